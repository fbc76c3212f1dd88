/* The columns of any record, written again in quotes, decode to the same columns. */
#include "core/config/yaml.h"
#include "pipeline/pipeline.h"
#include "test/fuzz/fuzz.h"

/* NULL if the processor fails. */
static bool retains(const void *context, unsigned class_index)
{
	return true;
}

static const struct value *decode(struct pipeline_entry *entry, struct batch *batch,
				  struct str record)
{
	static const struct origin origin = {.fields = {.type = VALUE_OBJECT}};
	struct pipeline_counts counts = {0};
	struct buf notes = {0};

	batch_add(batch, &origin, 0, record);
	pipeline_explain(entry, batch, (struct retention_query){retains, NULL}, &counts, &notes);
	buf_free(&notes);
	return value_get(event_view(batch->events), STR("columns"));
}

static void add_quoted(struct buf *record, struct str column)
{
	buf_add_char(record, '"');
	for (size_t i = 0; i < column.len; i++) {
		if (column.ptr[i] == '"')
			buf_add_char(record, '"');
		buf_add_char(record, column.ptr[i]);
	}
	buf_add_char(record, '"');
}

static void check_again(struct pipeline_entry *entry, const struct value *columns,
			const char *separator)
{
	struct batch batch = {0};
	struct buf record = {0};

	for (uint32_t i = 0; i < columns->count; i++) {
		buf_add_str(&record, str_from(i ? separator : ""));
		add_quoted(&record, columns->members[i].value.text);
	}
	const struct value *again = decode(entry, &batch, buf_str(&record));
	if (!again || again->count != columns->count)
		abort();
	for (uint32_t i = 0; i < columns->count; i++)
		if (!str_equal(again->members[i].value.text, columns->members[i].value.text))
			abort();
	buf_free(&record);
	batch_free(&batch);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	const char *separator = (const char *[]){",", "\t", "\xc2\xa7"}[size % 3];
	const char *output = "out";
	struct pipeline_config config = {.output_ids = {&output, 1}};
	struct arena arena = {0};
	struct batch batch = {0};
	struct pipeline_entry *entry;
	struct pipeline *pipeline;
	struct err err;
	const char *yaml = arena_printf(&arena,
					"- decode_csv_fields: {fields.message: columns, "
					"separator: '%s', trim_leading_space: %s}",
					separator, size % 2 ? "true" : "false");

	if (conf_parse(&config.processors, &arena, "fuzz", str_from(yaml), &err) != 0 ||
	    pipeline_build(&pipeline, &arena, &config, &err) != 0 ||
	    pipeline_add_entry(pipeline, &entry, &(struct entry_config){0}, &err) != 0)
		abort();
	const struct value *columns = decode(entry, &batch, str_of(data, size));
	if (columns)
		check_again(entry, columns, separator);
	batch_free(&batch);
	arena_free(&arena);
	return 0;
}
