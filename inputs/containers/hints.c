#include "inputs/containers/hints.h"

#include "core/config/setting.h"
#include "core/config/yaml.h"
#include "core/event/json.h"

#include <ctype.h>

#define MAX_HINT_BYTES (16 * KIB)
enum { MAX_NAME_PARTS = 16 };

/* Those that need nothing but the event, leave its tag alone, and cannot multiply its size: a few
 * dozen doublings would exhaust the agent's memory. */
static const char *const allowed_processors[] = {
	"add_fields", "add_locale",  "add_tags",    "convert",	 "decode_json_fields", "dissect",
	"drop_event", "drop_fields", "fingerprint", "grok",	 "include_fields",     "kv",
	"lowercase",  "rate_limit",  "rename",	    "timestamp", "truncate_fields",    "uppercase",
	"urldecode",  NULL,
};

static const struct setting settings[] = {
	SETTING("enabled", as_bool, struct hints, enabled, NULL, "Read this container."),
	SETTING("json", as_section, struct hints, json, NULL, "Decode each line."),
	SETTING("multiline", as_section, struct hints, multiline, NULL, "Join lines."),
	SETTING("include_lines", as_section, struct hints, include_lines, NULL, "Keep only these."),
	SETTING("exclude_lines", as_section, struct hints, exclude_lines, NULL, "Leave out these."),
	SETTING("processors", as_section, struct hints, processors, NULL, "Shape the events."),
	SETTING("pipeline", as_section, struct hints, pipeline, NULL, "An ingest pipeline."),
	SETTING("module", as_section, struct hints, module, NULL, "A built-in module."),
	SETTING("fileset.stdout", as_section, struct hints, fileset[STREAM_STDOUT], NULL,
		"The module's fileset for standard output."),
	SETTING("fileset.stderr", as_section, struct hints, fileset[STREAM_STDERR], NULL,
		"The module's fileset for standard error."),
	SETTINGS_END,
};

static bool is_name(struct str name)
{
	size_t parts = 1;

	for (size_t i = 0; i < name.len; i++)
		parts += name.ptr[i] == '.';
	return parts <= MAX_NAME_PARTS;
}

static int set_hint(struct conf_node *tree, struct str name, struct str text, struct err *err)
{
	struct arena *arena = tree->arena;
	const char *path = arena_copy(arena, name).ptr;
	struct conf_node *node = is_name(name) ? conf_reach(tree, path) : NULL;

	if (!node || node->kind == CONF_MAP)
		return conf_error(tree, err, "%.100s is too deep, or clashes with another hint",
				  path);
	conf_set(node, arena_copy(arena, text).ptr);
	return 0;
}

/* Takes the labels that start with the prefix. */
static int collect(struct conf_node *tree, const struct value *labels, struct str prefix,
		   size_t *remaining, struct err *err)
{
	int rc = 0;

	for (uint32_t i = 0; rc == 0 && i < labels->count; i++) {
		const struct member *label = &labels->members[i];

		if (label->value.type != VALUE_STRING || !str_starts_with(label->key, prefix))
			continue;
		struct str name = str_skip(label->key, prefix.len);
		struct str text = label->value.text;
		if (label->key.len + text.len > *remaining)
			return conf_error(tree, err, "they are larger than 16 KiB");
		*remaining -= label->key.len + text.len;
		if (str_equal(name, STR("fileset"))) {
			rc = set_hint(tree, STR("fileset.stdout"), text, err);
			name = STR("fileset.stderr");
		}
		if (rc == 0)
			rc = set_hint(tree, name, text, err);
	}
	return rc;
}

static void split_at_commas(struct conf_node *node)
{
	if (!node || node->kind != CONF_SCALAR)
		return;
	struct str rest = str_from(node->text);
	node->text = NULL;
	for (bool more = true; more;) {
		struct str item;

		more = str_cut(&rest, ',', &item);
		conf_set(conf_append(node), arena_copy(node->arena, str_trim(item)).ptr);
	}
}

/* Filebeat's `json.*` is the ndjson parser, but writes under `json` by default. */
static int translate_json(struct conf_node *json, struct err *err)
{
	struct conf_node *under_root = conf_find(json, "keys_under_root");
	bool is_under_root = false;

	if (json->kind != CONF_MAP)
		return conf_error(json, err, "expected settings such as json.keys_under_root");
	if (conf_read_bool(under_root, &is_under_root, err) != 0)
		return -EINVAL;
	conf_detach(under_root);
	if (!conf_find(json, "target"))
		conf_set(conf_reach(json, "target"), is_under_root ? "" : "json");
	return 0;
}

static bool number_of(const struct conf_node *node, uint64_t *number)
{
	return node->key && str_to_u64(str_from(node->key), number);
}

/* The child with the lowest number, or else the first. */
static struct conf_node *next_in_order(const struct conf_node *map)
{
	struct conf_node *lowest = map->first;
	uint64_t lowest_number = UINT64_MAX;
	uint64_t number;

	CONF_EACH (child, map) {
		if (number_of(child, &number) && number < lowest_number) {
			lowest = child;
			lowest_number = number;
		}
	}
	return lowest;
}

/* Makes a map a list: numbered members in their order, then {key: value} for each other one. */
static void make_ordered_list(struct conf_node *map)
{
	struct conf_node *list = conf_new(map->arena, CONF_LIST, map->file);
	uint64_t number;

	for (struct conf_node *child; (child = next_in_order(map)); conf_detach(child)) {
		struct conf_node *item = conf_append(list);

		conf_copy(number_of(child, &number) ? item : conf_reach(item, child->key), child);
	}
	conf_copy(map, list);
}

/* A label is flat text, so structure is spelled with numbers in its name or JSON in its value. */
static int unfold(struct conf_node *node, struct err *err)
{
	struct conf_node *parsed;
	struct value value;
	uint64_t number;

	if (node->kind == CONF_SCALAR &&
	    json_parse(&value, node->arena, str_from(node->text), err) == 0 &&
	    value_has_members(&value)) {
		int rc = conf_parse(&parsed, node->arena, node->file, str_from(node->text), err);

		if (rc == 0)
			conf_copy(node, parsed);
		return rc;
	}
	CONF_EACH (child, node)
		if (unfold(child, err) != 0)
			return -EINVAL;
	if (node->first && number_of(next_in_order(node), &number))
		make_ordered_list(node);
	return 0;
}

static bool contains_format(const struct conf_node *node)
{
	CONF_EACH (child, node)
		if (contains_format(child))
			return true;
	return node->text && strstr(node->text, "%{");
}

static int check_processor(const struct conf_node *processor, struct err *err)
{
	if (conf_find(processor, "pattern_files"))
		return conf_error(processor, err, "a hint cannot name files");
	if (processor->key && str_starts_with(str_from(processor->key), STR("add_")) &&
	    contains_format(processor))
		return conf_error(processor, err, "a hint can add only fixed text");
	if (processor->key && str_is_one_of(str_from(processor->key), allowed_processors))
		return 0;
	return conf_error(processor, err, "is not a processor that a hint may use");
}

static int translate_processors(struct conf_node *processors, struct err *err)
{
	int rc = unfold(processors, err);

	if (rc == 0 && processors->kind == CONF_MAP)
		make_ordered_list(processors);
	CONF_EACH (item, processors)
		CONF_EACH (processor, item)
			if (rc == 0)
				rc = check_processor(processor, err);
	return rc;
}

int hints_expect_names(const struct hints *hints, struct err *err)
{
	const struct conf_node *scalars[] = {hints->pipeline, hints->module,
					     hints->fileset[STREAM_STDOUT],
					     hints->fileset[STREAM_STDERR]};

	for (size_t i = 0; i < ARRAY_SIZE(scalars); i++)
		if (scalars[i] && scalars[i]->kind != CONF_SCALAR)
			return conf_error(scalars[i], err, "expected a name");
	return 0;
}

static int translate(struct hints *hints, struct err *err)
{
	if (hints_expect_names(hints, err) != 0)
		return -EINVAL;
	split_at_commas(hints->include_lines);
	split_at_commas(hints->exclude_lines);
	if (hints->json && translate_json(hints->json, err) != 0)
		return -EINVAL;
	return hints->processors ? translate_processors(hints->processors, err) : 0;
}

/* Of the labels for any container, or of those for this one, which take precedence. */
static const char *prefix_of(struct arena *arena, const struct container_description *container,
			     bool is_own)
{
	return is_own ? arena_printf(arena, HINT_PREFIX ".%.*s/", STR_ARG(container->name))
		      : HINT_PREFIX "/";
}

int hints_read(struct hints *hints, struct arena *arena,
	       const struct container_description *container, struct err *err)
{
	struct conf_node *tree = conf_new(arena, CONF_MAP, "hints");
	size_t remaining = MAX_HINT_BYTES;
	int rc = 0;

	*hints = (struct hints){0};
	for (int is_own = 0; rc == 0 && is_own <= 1; is_own++)
		rc = collect(tree, &container->labels,
			     str_from(prefix_of(arena, container, is_own)), &remaining, err);
	if (rc == 0)
		rc = settings_load(tree, settings, hints, err);
	return rc != 0 ? rc : translate(hints, err);
}

bool hints_enable(struct arena *arena, const struct container_description *container,
		  bool by_default)
{
	for (int is_own = 1; is_own >= 0; is_own--) {
		const char *name =
			arena_printf(arena, "%senabled", prefix_of(arena, container, is_own));
		const struct value *label = value_get(&container->labels, str_from(name));
		bool is_enabled;
		struct err ignored; /* hints_read reports it */

		if (label && label->type == VALUE_STRING &&
		    conf_read_bool(conf_set(conf_new(arena, CONF_NULL, ""), label->text.ptr),
				   &is_enabled, &ignored) == 0)
			return is_enabled;
	}
	return by_default;
}

static bool mentions_masking(struct str text)
{
	struct str word = str_head(text, 0);

	for (size_t at = 0; at <= text.len; at++) {
		if (at < text.len &&
		    (isalnum((unsigned char)text.ptr[at]) || text.ptr[at] == '_')) {
			word.len++;
			continue;
		}
		if (STR_IS_ONE_OF(word, "redact", "replace", "script", "drop_fields",
				  "include_fields"))
			return true;
		word = str_of(text.ptr + MIN(at + 1, text.len), 0);
	}
	return false;
}

/* By their text, because this is asked of hints that could not be read. */
bool hints_may_mask(struct arena *arena, const struct container_description *container)
{
	struct str own = str_from(prefix_of(arena, container, true));

	for (uint32_t i = 0; i < container->labels.count; i++) {
		const struct member *label = &container->labels.members[i];
		struct str prefix = str_starts_with(label->key, own) ? own : STR(HINT_PREFIX "/");

		if (label->value.type != VALUE_STRING || !str_starts_with(label->key, prefix))
			continue;
		struct str name = str_skip(label->key, prefix.len);
		bool may_name_processors =
			str_find(name, STR("processors")) || str_equal(name, STR("raw"));
		bool is_json = str_find(label->value.text, STR("{"));
		if (mentions_masking(name) ||
		    (may_name_processors && is_json && mentions_masking(label->value.text)))
			return true;
	}
	return false;
}
