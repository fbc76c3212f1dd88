/* A line that becomes an event, then the YAML of processors and routes to put it through. This
 * reaches formats, tag patterns, conditions and dissect's tokenizer. */
#include "core/config/yaml.h"
#include "core/event/json.h"
#include "pipeline/pipeline.h"
#include "test/fuzz/fuzz.h"

enum { EVENTS = 2 };

static bool retains(const void *context, unsigned class_index)
{
	return false;
}

static void run(struct pipeline_entry *entry, struct str line)
{
	const struct origin origin = {.tag = line, .fields = VALUE_EMPTY_OBJECT};
	struct pipeline_counts counts = {0};
	struct batch batch = {0};
	struct buf text = {0};

	for (uint64_t i = 0; i < EVENTS; i++)
		batch_add(&batch, &origin, 0, line)->offset = i;
	pipeline_explain(entry, &batch, (struct retention_query){retains, NULL}, &counts, &text);
	if (batch.count + counts.filtered != EVENTS || origin.fields.count != 0)
		abort();
	json_add_lines(&text, batch.events, batch.count);
	buf_free(&text);
	batch_free(&batch);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	const char *outputs[] = {"a", "b"};
	const char *classes[] = {"default", "holdfast", "a"};
	struct str text = str_of(data, size);
	struct arena arena = {0};
	struct pipeline_entry *entry;
	struct pipeline *pipeline;
	struct conf_node *root;
	struct str line;
	struct err err;

	/* `timezone` names a file to read. */
	if (str_cut(&text, '\n', &line) && !str_find(text, STR("timezone")) &&
	    conf_parse(&root, &arena, "fuzz", text, &err) == 0) {
		const struct pipeline_config config = {conf_find(root, "processors"),
						       conf_find(root, "routes"),
						       conf_find(root, "labels"),
						       {outputs, ARRAY_SIZE(outputs)},
						       {classes, ARRAY_SIZE(classes)}};

		if (pipeline_build(&pipeline, &arena, &config, &err) == 0 &&
		    pipeline_add_entry(pipeline, &entry, &(struct entry_config){0}, &err) == 0)
			run(entry, line);
	}
	arena_free(&arena);
	return 0;
}
