#include "agent/config/loop_check.h"

#include "core/base/log.h"

#include <libgen.h>
#include <unistd.h>

const struct configured_input *loop_check_find_reader(const struct config *config, const char *path)
{
	for (size_t i = 0; i < config->input_count; i++) {
		const struct configured_input *input = &config->inputs[i];

		if (input->type->reads_path && input->type->reads_path(input->self, path))
			return input;
	}
	return NULL;
}

/* The file may not exist yet, so this goes by its name alone. */
static const char *make_absolute(struct arena *arena, const char *path)
{
	char *current = path[0] == '/' ? NULL : getcwd(NULL, 0);
	struct str rest = str_from(arena_printf(arena, "%s/%s", current ? current : "", path));
	const char *absolute = "";

	free(current);
	for (struct str part; rest.len;) {
		str_cut(&rest, '/', &part);
		if (part.len && !str_equal(part, STR(".")))
			absolute = arena_printf(arena, "%s/%.*s", absolute, STR_ARG(part));
	}
	return absolute;
}

static int check_path(const struct config *config, const struct conf_node *output, const char *path,
		      struct err *err)
{
	const struct configured_input *reader = loop_check_find_reader(config, path);

	if (!reader)
		return 0;
	return conf_error(conf_at(output, "path"), err,
			  "input %s would read back what is written to %s; write elsewhere, or "
			  "leave it out with prospector.scanner.exclude_files",
			  reader->component.id, path);
}

/* Checks the path as it is written, and with the symbolic links of its folder resolved. */
static int check_file(struct config *config, const struct conf_node *output, const char *path,
		      struct err *err)
{
	struct arena *arena = &config->arena;
	char *copy = arena_printf(arena, "%s", path);
	const char *name = basename(copy);
	int rc = check_path(config, output, make_absolute(arena, path), err);
	char *folder = rc == 0 ? realpath(dirname(copy), NULL) : NULL;

	if (folder)
		rc = check_path(config, output, arena_printf(arena, "%s/%s", folder, name), err);
	free(folder);
	return rc;
}

static int check_output(struct config *config, const struct configured_output *output,
			struct err *err)
{
	const struct destination *destination = &output->destination;
	struct text_list paths = {0};
	int rc = 0;

	if (destination->type->written_paths)
		paths = destination->type->written_paths(destination->type_config, &config->arena);
	for (size_t i = 0; rc == 0 && i < paths.count; i++)
		rc = check_file(config, output->component.node, paths.items[i], err);
	return rc;
}

int loop_check(struct config *config, struct err *err)
{
	for (size_t i = 0; i < config->output_count; i++) {
		if (check_output(config, &config->outputs[i], err) == 0)
			continue;
		if (!config->routing.routes && !config->routing.labels)
			return -EINVAL;
		log_warn("%s, unless the routes keep its events from this output", err->text);
	}
	return 0;
}
