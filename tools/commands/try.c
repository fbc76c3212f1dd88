/* Feeds standard input to one input's parsers and to the pipeline, and prints what comes out.
 * It touches neither the spool nor the input's sources, and sends nothing. */
#include "agent/config/classes.h"
#include "core/base/escape.h"
#include "core/base/file.h"
#include "core/base/utf8.h"
#include "core/event/json.h"
#include "tools/cli/command.h"

#include <stdio.h>

#define LARGEST_SAMPLE (64 * MIB)

struct try_flags {
	struct config_choice config;
	const char *input;
	const char *tag;
	bool json;
};

static const struct setting try_flags[] = {
	SETTING_GROUP("", struct try_flags, config, config_flags),
	SETTING("input", as_text, struct try_flags, input, NULL,
		"The id of the input that the lines come from; needed if there are several."),
	SETTING("tag", as_text, struct try_flags, tag, NULL,
		"The tag that the lines arrive with, in place of the input's."),
	SETTING("json", as_bool, struct try_flags, json, NULL,
		"Print one JSON object for each event: dropped, tag, class, outputs, steps, "
		"metadata, "
		"event."),
	SETTINGS_END,
};

struct dry_run {
	struct intake intake;
	const struct try_flags *flags;
	const struct config *config;
	const struct configured_input *input;
	struct batch single; /* the event in hand */
	struct buf notes;
	struct buf out;
	size_t count;
};

static struct value list_steps(struct str notes, struct arena *arena)
{
	struct value steps = VALUE_EMPTY_ARRAY;

	for (struct str line; str_cut(&notes, '\n', &line);)
		value_append(arena, &steps, STR_NONE, value_string(line));
	return steps;
}

static struct value list_outputs(const struct config *config, uint64_t bits, struct arena *arena)
{
	struct value outputs = VALUE_EMPTY_ARRAY;

	for (size_t i = 0; i < config->output_count; i++)
		if (bits >> i & 1)
			value_append(arena, &outputs, STR_NONE,
				     value_string(str_from(config->outputs[i].component.id)));
	return outputs;
}

static const char *class_of(const struct config *config, const struct event *event)
{
	return config->routing.class_names.items[event->class_index];
}

/* `event` is NULL if it was dropped. */
static void add_json(struct buf *out, const struct config *config, const struct event *event,
		     const struct value *steps, const struct value *outputs)
{
	const struct value *metadata = event ? event_metadata(event) : NULL;

	buf_printf(out, "{\"dropped\":%s,\"steps\":", event ? "false" : "true");
	json_add_value(out, steps);
	buf_add_str(out, STR(",\"outputs\":"));
	json_add_value(out, outputs);
	if (metadata) {
		buf_add_str(out, STR(",\"metadata\":"));
		json_add_value(out, metadata);
	}
	if (event) {
		buf_add_str(out, STR(",\"tag\":"));
		json_add_string(out, event->origin->tag);
		buf_printf(out, ",\"class\":\"%s\",\"event\":", class_of(config, event));
		json_add_lines(out, event, 1);
		out->len--; /* its newline */
	}
	buf_add_str(out, STR("}\n"));
}

static void add_text(struct buf *out, const struct config *config, const struct event *event,
		     const struct value *steps, const struct value *outputs)
{
	if (event)
		json_add_lines(out, event, 1);
	else
		buf_add_str(out, STR("(dropped)\n"));
	for (uint32_t i = 0; i < steps->count; i++) {
		buf_add_str(out, STR("  "));
		utf8_add_printable(out, steps->members[i].value.text);
		buf_add_char(out, '\n');
	}
	if (!event)
		return;
	const struct value *metadata = event_metadata(event);
	if (metadata) {
		buf_add_str(out, STR("  @metadata "));
		json_add_value(out, metadata);
		buf_add_char(out, '\n');
	}
	buf_add_str(out, STR("  tag "));
	utf8_add_printable(out, event->origin->tag);
	if (config->class_section)
		buf_printf(out, ", in class %s,", class_of(config, event));
	buf_add_str(out,
		    outputs->count ? STR(" goes to ") : STR(" is stored and goes to no output"));
	for (uint32_t i = 0; i < outputs->count; i++)
		buf_printf(out, "%s%.*s", i ? ", " : "", STR_ARG(outputs->members[i].value.text));
	buf_add_char(out, '\n');
}

static bool retains(const void *config, unsigned class_index)
{
	return classes_get(config, class_index).retain_ms > 0;
}

static void run_sample(struct dry_run *dry_run, const struct event *sample)
{
	struct batch *single = &dry_run->single;
	struct pipeline_counts counts = {0};

	*batch_add(single, NULL, 0, STR_NONE) = *sample;
	dry_run->notes.len = dry_run->out.len = 0;
	pipeline_explain(dry_run->input->entry, single,
			 (struct retention_query){retains, dry_run->config}, &counts,
			 &dry_run->notes);

	struct value steps = list_steps(buf_str(&dry_run->notes), &single->arena);
	for (size_t i = 0; i < MAX(single->count, 1); i++) {
		const struct event *event = single->count ? &single->events[i] : NULL;
		struct value outputs =
			list_outputs(dry_run->config, event ? event->outputs : 0, &single->arena);

		(dry_run->flags->json ? add_json : add_text)(&dry_run->out, dry_run->config, event,
							     &steps, &outputs);
		steps = VALUE_EMPTY_ARRAY; /* those of all its parts come with the first */
	}
	fwrite(dry_run->out.data, 1, dry_run->out.len, stdout);
	dry_run->count++;
	batch_clear(single);
}

static void emit(struct intake *intake, struct batch *batch)
{
	for (size_t i = 0; i < batch->count; i++)
		run_sample(CONTAINER_OF(intake, struct dry_run, intake), &batch->events[i]);
	batch_clear(batch);
}

static bool has_room(struct intake *intake)
{
	return true;
}

static void save(struct intake *intake, struct str key, struct str position)
{
}

/* For an input without a `sample` of its own. */
static int sample_lines(void *self, struct intake *intake, struct str bytes, struct err *err)
{
	struct batch batch = {0};

	bytes = utf8_without_bom(bytes);
	for (struct str line; bytes.len;) {
		str_cut(&bytes, '\n', &line);
		line.len -= str_ends_with(line, STR("\r"));
		if (line.len)
			batch_add(&batch, &intake->origin, event_read_time(), line);
	}
	intake_emit(intake, &batch);
	batch_free(&batch);
	return 0;
}

static int choose_input(struct config *config, const char *id, struct configured_input **input,
			struct err *err)
{
	struct buf ids = {0};

	*input = config->inputs;
	if (id)
		return config_find_input(config, id, input, err);
	if (config->input_count == 1)
		return 0;
	for (size_t i = 0; i < config->input_count; i++)
		buf_printf(&ids, "%s%s", i ? ", " : "", config->inputs[i].component.id);
	err_set(err, 0, "name an input with --input; the configuration has %s",
		ids.len ? buf_cstr(&ids) : "none");
	buf_free(&ids);
	return -EINVAL;
}

static int feed(struct dry_run *dry_run, struct err *err)
{
	static const struct intake_ops ops = {.has_room = has_room, .emit = emit, .save = save};
	const struct configured_input *input = dry_run->input;
	struct buf bytes = {0};

	dry_run->intake = (struct intake){.ops = &ops,
					  .id = input->component.id,
					  .origin = input->origin,
					  .max_event_size = LARGEST_SAMPLE,
					  .once = true};
	/* No API server is asked, so a rule on a pod's labels cannot be decided. */
	dry_run->intake.origin.lacks_pod = input->pods.lookup_count && input->type->each_source;
	if (dry_run->flags->tag)
		dry_run->intake.origin.tag = str_from(dry_run->flags->tag);
	int rc = file_read("/dev/stdin", LARGEST_SAMPLE, &bytes, err);
	if (rc == 0)
		rc = (input->type->sample ? input->type->sample : sample_lines)(
			input->self, &dry_run->intake, buf_str(&bytes), err);
	if (rc == 0 && dry_run->count == 0)
		log_info("%s",
			 bytes.len ? "the input's parsers and line filters made no event of this"
				   : "standard input was empty; pipe some sample lines in");
	buf_free(&bytes);
	return rc;
}

static enum exit_status try_sample(const struct invocation *invocation)
{
	const struct try_flags *flags = invocation->flags;
	struct configured_input *input;
	enum exit_status status = EXIT_DONE;
	struct config *config;
	struct err err;

	if (config_read(&config, flags->config.path, &err) != 0 ||
	    choose_input(config, flags->input, &input, &err) != 0) {
		config_release(config);
		return command_fail(EXIT_USAGE, &err);
	}

	struct dry_run dry_run = {.flags = flags, .config = config, .input = input};
	if (feed(&dry_run, &err) != 0)
		status = command_fail(EXIT_FAILED, &err);
	batch_free(&dry_run.single);
	buf_free(&dry_run.notes);
	buf_free(&dry_run.out);
	config_release(config);
	return status;
}

const struct command try_command = {
	.name = "try",
	.usage = "[-c FILE] [--input ID] [--tag TAG] [--json] < LINES",
	.summary = "Show what sample lines become and where they would go.",
	.flags = try_flags,
	.size = sizeof(struct try_flags),
	.run = try_sample,
};
