#include "agent/config/loop_check.h"

#include "core/base/log.h"
#include "inputs/filestream/filestream.h"

#include <unistd.h>

const struct configured_input *feedback_find_reader(const struct config *config, const char *path)
{
	for (size_t i = 0; i < config->input_count; i++) {
		const struct configured_input *input = &config->inputs[i];

		if (input->type == &filestream_input && filestream_wants(input->self, path))
			return input;
	}
	return NULL;
}

/* The folder may not exist yet, so this goes by its name alone. */
static const char *make_absolute(struct arena *arena, const char *folder)
{
	char *current = folder[0] == '/' ? NULL : getcwd(NULL, 0);
	struct str rest = str_from(arena_printf(arena, "%s/%s", current ? current : "", folder));
	const char *absolute = "";

	free(current);
	for (struct str part; rest.len;) {
		str_cut(&rest, '/', &part);
		if (part.len && !str_equal(part, STR(".")))
			absolute = arena_printf(arena, "%s/%.*s", absolute, STR_ARG(part));
	}
	return absolute;
}

static int check_folder(struct config *config, const struct conf_node *output, const char *folder,
			struct err *err)
{
	const char *path =
		arena_printf(&config->arena, "%s/%s", folder, conf_text(output, "filename"));
	const struct configured_input *reader = feedback_find_reader(config, path);

	if (!reader && strcmp(conf_text(output, "rotate_every_kb"), "0") != 0) {
		path = arena_printf(&config->arena, "%s.000001", path);
		reader = feedback_find_reader(config, path);
	}
	if (!reader)
		return 0;
	return conf_error(conf_at(output, "path"), err,
			  "input %s would read back what is written to %s; write elsewhere, or "
			  "leave it out with prospector.scanner.exclude_files",
			  reader->component.id, path);
}

static int check_output(struct config *config, const struct conf_node *output, struct err *err)
{
	const char *folder = conf_text(output, "path");
	int rc = check_folder(config, output, make_absolute(&config->arena, folder), err);
	char *real = rc == 0 ? realpath(folder, NULL) : NULL;

	if (real)
		rc = check_folder(config, output, real, err);
	free(real);
	return rc;
}

int feedback_check(struct config *config, struct err *err)
{
	for (size_t i = 0; i < config->output_count; i++) {
		const struct component *output = &config->outputs[i].component;

		if (strcmp(output->type, "file") != 0 ||
		    check_output(config, output->node, err) == 0)
			continue;
		if (!config->routing.routes && !config->routing.labels)
			return -EINVAL;
		log_warn("%s, unless the routes keep its events from this output", err->text);
	}
	return 0;
}
