#include "agent/convert/fluent_bit/connection.h"
#include "agent/convert/fluent_bit/words.h"

#include <ctype.h>

/* A label that an accessor alone gives is named after its last key. */
static const char *name_of(struct arena *arena, const char *field)
{
	struct str rest = str_from(field);
	struct buf name = {0};
	struct str last = rest;

	str_cut_last(&rest, field[0] == '[' ? '[' : '.', &last);
	for (size_t i = 0; i < last.len && last.ptr[i] != ']'; i++)
		buf_add_char(&name,
			     (char)(isalnum((unsigned char)last.ptr[i]) ? last.ptr[i] : '_'));
	return arena_take(arena, &name).ptr;
}

static bool is_accessor(const char *text)
{
	return text[0] == '$' && text[1] != '{';
}

/* What becomes a label leaves the line. */
static void add_label(struct converter *converter, const struct directive *setting,
		      struct conf_node *to, const char *item)
{
	struct arena *arena = converter->arena;
	struct str rest = str_from(item);
	struct str key = STR_NONE;

	if (!is_accessor(item) && !str_cut(&rest, '=', &key)) {
		converter_fail(converter, setting, "expected name=value or $key");
		return;
	}
	const char *value = arena_copy(arena, str_trim(rest)).ptr;
	const char *name =
		key.ptr ? names_resolve(converter, setting, arena_copy(arena, str_trim(key)).ptr)
			: NULL;
	if (strcmp(value, "$TAG") == 0) {
		DRAFT_SET(to, "{labels: {$1: '%{@tag}'}}", name ? name : "TAG");
	} else if (str_starts_with(str_from(value), STR("$TAG["))) {
		converter_fail(converter, setting, "a label cannot take a part of the tag");
	} else if (is_accessor(value)) {
		const char *field = names_field(converter, setting, value);

		DRAFT_SET(to, "{labels: {$1: $2}, record.exclude: [$3]}",
			  name ? name : name_of(arena, field), names_reference(arena, field, NULL),
			  field);
	} else {
		DRAFT_SET(to, "{labels: {$1: $2}}", name, draft_literal_format(arena, value));
	}
}

static void map_labels(struct converter *converter, const struct mapping *mapping,
		       const struct directive *setting, struct conf_node *to)
{
	struct str rest = str_from(setting->value);

	for (const char *item; (item = words_take_item(converter, &rest));)
		add_label(converter, setting, to, item);
}

static void map_removed(struct converter *converter, const struct mapping *mapping,
			const struct directive *setting, struct conf_node *to)
{
	struct str rest = str_from(setting->value);

	for (const char *item; (item = words_take_item(converter, &rest));)
		DRAFT_SET(to, "{record.exclude: [$1]}", names_field(converter, setting, item));
}

static const struct mapping settings[] = {
	{"uri", map_text, "path"},
	{"tenant_id", map_text, "tenant_id"},
	{"bearer_token", map_text, "bearer_token"},
	{"labels", map_labels},
	{"label_keys", map_labels},
	{"remove_keys", map_removed},
	{"line_format", map_choice, .text = "json"},
	{"drop_single_key", map_choice, .text = "off false"},
	{"auto_kubernetes_labels", map_if_off, .text = "name each label in Labels"},
	MAPPING_GROUP(connection_http_settings),
	MAPPINGS_END,
};

void loki_convert(struct reader *reader, struct plugin *output)
{
	connection_dial(reader->converter, output, "3100");
	mapping_apply(reader->converter, settings, output->section, output->node);
	if (!conf_find(output->node, "labels"))
		DRAFT_SET(output->node, "{labels.job: fluent-bit}");
}
