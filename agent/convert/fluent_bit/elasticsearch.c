/* The outputs `es` and `opensearch`. */
#include "agent/convert/fluent_bit/connection.h"

static const struct mapping settings[] = {
	{"path", map_text, "path"},
	{"pipeline", map_format, "pipeline"},
	{"http_api_key", map_text, "api_key"},
	{"time_key", map_text, "record.time_field", .fallback = "@timestamp"},
	{"replace_dots", map_switch, "record.dedot", "true -"},
	{"write_operation", map_choice, .text = "create index"},
	{"current_time_index", map_if_off, .text = "Holdfast names an index by the event's time"},
	{"type", map_note, .text = "Holdfast sends no type, so it needs Elasticsearch 7 or later"},
	{"suppress_type_name", map_nothing},
	{"generate_id", map_nothing},
	{"trace_*", map_nothing},
	MAPPING_GROUP(connection_http_settings),
	MAPPINGS_END,
};

/* Variables stay unless it has a date in it. */
static const char *dated(struct converter *converter, const struct directive *at, const char *text)
{
	return strchr(text, '%') ? names_date(converter, at, text) : text;
}

static const char *take_index(struct converter *converter, struct directive *section)
{
	struct arena *arena = converter->arena;
	const char *index = directive_take_value(section, "index", "fluent-bit");
	const char *prefix = directive_take_value(section, "logstash_prefix", "logstash");
	const struct directive *key = directive_take(section, "logstash_prefix_key");
	const char *separator = directive_take_value(section, "logstash_prefix_separator", "-");
	const char *date = directive_take_value(section, "logstash_dateformat", "%Y.%m.%d");

	if (!mapping_truth(converter, directive_take(section, "logstash_format"), false)) {
		if (strchr(tags_of_value(arena, index), '$'))
			converter_fail(converter, section,
				       "write the Index with %%{field} by hand");
		if (strchr(index, '%'))
			converter_note(converter, section,
				       "the date in the Index is the event's, not that of sending");
		return dated(converter, section, index);
	}
	prefix = key ? names_reference(arena, names_field(converter, key, key->value), prefix)
		     : draft_literal_format(arena, prefix);
	return arena_printf(arena, "%s%s%s", prefix, draft_literal_format(arena, separator),
			    dated(converter, section, date));
}

void elasticsearch_convert(struct reader *reader, struct plugin *output)
{
	struct converter *converter = reader->converter;
	struct directive *section = output->section;
	const char *seconds = directive_take_value(section, "time_key_format", "%Y-%m-%dT%H:%M:%S");
	bool has_nanos = mapping_truth(converter, directive_take(section, "time_key_nanos"), false);
	const char *tag_key = directive_take_value(section, "tag_key", "flb-key");

	connection_dial(converter, output, "9200");
	DRAFT_SET(output->node, "{index: $1}", take_index(converter, section));
	mapping_apply(converter, settings, section, output->node);
	DRAFT_SET(output->node, "{record.time_format: $1}",
		  names_date(converter, section,
			     arena_printf(converter->arena, "%s.%%%cNZ", seconds,
					  has_nanos ? '9' : '3')));
	if (mapping_truth(converter, directive_take(section, "include_tag_key"), false))
		DRAFT_SET(output->node, "{record.tag_field: $1}", tag_key);
}
