#include "core/config/yaml.h"

#include "core/base/file.h"
#include "core/base/utf8.h"

#include <yaml.h>

enum { MAX_DEPTH = 64, MAX_VALUES = 200000, MAX_KEYS = 10000 };

struct builder {
	yaml_document_t document;
	size_t values;
	size_t text_bytes;
	struct buf *repeats; /* see conf_parse_with_repeats */
	struct err *err;
};

static int build(struct builder *builder, struct conf_node *node, int index, unsigned depth);

static unsigned line_of(yaml_mark_t mark)
{
	return (unsigned)mark.line + 1;
}

static int build_scalar(struct builder *builder, struct conf_node *node, const yaml_node_t *from)
{
	const char *text = (const char *)from->data.scalar.value;
	bool is_plain = from->data.scalar.style == YAML_PLAIN_SCALAR_STYLE;

	if (strlen(text) != from->data.scalar.length)
		return conf_error(node, builder->err, "a value cannot hold a NUL character");
	if (is_plain && (!*text || strcmp(text, "~") == 0 || strcmp(text, "null") == 0))
		return 0;
	builder->text_bytes += from->data.scalar.length;
	conf_set(node, text)->is_quoted = !is_plain;
	return 0;
}

static int build_list(struct builder *builder, struct conf_node *node, const yaml_node_t *from,
		      unsigned depth)
{
	node->kind = CONF_LIST;
	for (const yaml_node_item_t *item = from->data.sequence.items.start;
	     item < from->data.sequence.items.top; item++) {
		struct conf_node *child = conf_append(node);

		child->line =
			line_of(yaml_document_get_node(&builder->document, *item)->start_mark);
		int rc = build(builder, child, *item, depth + 1);
		if (rc != 0)
			return rc;
	}
	return 0;
}

/* `<<: *anchor` supplies the keys that the map does not have. */
static void merge_missing(struct conf_node *map, const struct conf_node *from)
{
	CONF_EACH (child, from) {
		if (from->kind == CONF_LIST)
			merge_missing(map, child);
		else if (!conf_find(map, child->key))
			conf_copy(conf_reach(map, child->key), child);
	}
}

static void forget_earlier(struct builder *builder, struct conf_node *earlier)
{
	struct err warning;

	conf_error(earlier, &warning, "has no effect: it is given again further down");
	utf8_add_printable(builder->repeats, str_from(warning.text));
	buf_add_char(builder->repeats, '\n');
	conf_copy(earlier, &(struct conf_node){.arena = earlier->arena, .file = earlier->file});
}

static int build_pair(struct builder *builder, struct conf_node *map, const yaml_node_pair_t *pair,
		      unsigned depth)
{
	const yaml_node_t *key = yaml_document_get_node(&builder->document, pair->key);
	const yaml_node_t *value = yaml_document_get_node(&builder->document, pair->value);

	map->line = line_of(key->start_mark); /* new children and messages take it from here */
	if (key->type != YAML_SCALAR_NODE)
		return conf_error(map, builder->err,
				  "a key must be text; quote a value that starts with {");

	const char *path = (const char *)key->data.scalar.value;
	for (const char *dot = path; (dot = strchr(dot, '.')); dot++)
		depth++;
	if (depth > MAX_DEPTH || map->count >= MAX_KEYS)
		return conf_error(map, builder->err, "over %d levels or %d keys", MAX_DEPTH,
				  MAX_KEYS);

	builder->text_bytes += key->data.scalar.length;
	struct conf_node *child = conf_reach(map, path);
	bool is_repeat = child && child->kind != CONF_NULL &&
			 (child->kind != CONF_MAP || value->type != YAML_MAPPING_NODE);
	if (!child || (is_repeat && !builder->repeats))
		return conf_error(map, builder->err, "%s is given twice", path);
	if (is_repeat)
		forget_earlier(builder, child);
	/* What this key made has inherited the line of an earlier key with the same prefix. */
	for (struct conf_node *made = child; made != map && made->count <= (made != child);
	     made = made->parent)
		made->line = map->line;
	return build(builder, child, pair->value, depth + 1);
}

static int build_map(struct builder *builder, struct conf_node *node, const yaml_node_t *from,
		     unsigned depth)
{
	unsigned line = node->line;

	node->kind = CONF_MAP;
	for (const yaml_node_pair_t *pair = from->data.mapping.pairs.start;
	     pair < from->data.mapping.pairs.top; pair++) {
		int rc = build_pair(builder, node, pair, depth);

		if (rc != 0)
			return rc;
	}
	node->line = line;

	struct conf_node *merge = conf_find(node, "<<");
	if (merge) {
		conf_detach(merge);
		merge_missing(node, merge);
	}
	return 0;
}

static int build(struct builder *builder, struct conf_node *node, int index, unsigned depth)
{
	const yaml_node_t *from = yaml_document_get_node(&builder->document, index);

	if (depth > MAX_DEPTH || ++builder->values > MAX_VALUES ||
	    builder->text_bytes > CONF_MAX_TEXT)
		return err_set(
			builder->err, -EINVAL,
			"%s:%u: over %d levels, %d values or 4 MiB once aliases are expanded",
			node->file, node->line, MAX_DEPTH, MAX_VALUES);
	if (from->type == YAML_SEQUENCE_NODE)
		return build_list(builder, node, from, depth);
	if (from->type == YAML_MAPPING_NODE)
		return build_map(builder, node, from, depth);
	return build_scalar(builder, node, from);
}

const char *conf_syntax_advice(const char *problem, struct str text)
{
	if (strstr(problem, "cannot start any token"))
		return "; indent with spaces, and quote values that start with @ or %";
	if (strstr(problem, "Unicode character escape"))
		return "; write the character itself, not a surrogate pair";
	if (str_find(text, STR("\xc2\xa0")))
		return "; the file has no-break spaces, which YAML does not take for spaces";
	return "";
}

static int syntax_error(const yaml_parser_t *parser, const char *file, struct str text,
			struct err *err)
{
	if (parser->error == YAML_MEMORY_ERROR || !parser->problem)
		mem_exhausted();
	if (parser->error == YAML_READER_ERROR)
		return err_set(err, -EINVAL, "%s: %s at byte %zu; save the file as UTF-8", file,
			       parser->problem, parser->problem_offset);
	return err_set(err, -EINVAL, "%s:%u: not valid YAML: %s%s", file,
		       line_of(parser->problem_mark), parser->problem,
		       conf_syntax_advice(parser->problem, text));
}

static void start_parser(yaml_parser_t *parser, struct str text)
{
	if (!yaml_parser_initialize(parser))
		mem_exhausted();
	yaml_parser_set_input_string(parser, (const unsigned char *)text.ptr, text.len);
}

/* libyaml's loader takes time quadratic in the nesting and stops after one document, so a first
 * pass over the events refuses deep nesting and a second document. */
static int check_structure(const char *file, struct str text, struct err *err)
{
	yaml_parser_t parser;
	yaml_event_type_t type = YAML_NO_EVENT;
	int depth = 0;
	int documents = 0;
	int rc = 0;

	start_parser(&parser, text);
	while (rc == 0 && type != YAML_STREAM_END_EVENT) {
		yaml_event_t event;

		if (!yaml_parser_parse(&parser, &event)) {
			rc = syntax_error(&parser, file, text, err);
			break;
		}
		type = event.type;
		bool opens = type == YAML_SEQUENCE_START_EVENT || type == YAML_MAPPING_START_EVENT;
		documents += opens && depth == 0;
		depth +=
			opens - (type == YAML_SEQUENCE_END_EVENT || type == YAML_MAPPING_END_EVENT);
		if (depth > MAX_DEPTH)
			rc = err_set(err, -EINVAL, "%s:%u: nested deeper than %d levels", file,
				     line_of(event.start_mark), MAX_DEPTH);
		else if (documents > 1)
			rc = err_set(err, -EINVAL, "%s:%u: a second document; remove the --- above",
				     file, line_of(event.start_mark));
		yaml_event_delete(&event);
	}
	yaml_parser_delete(&parser);
	return rc;
}

int conf_parse_with_repeats(struct conf_node **root, struct arena *arena, const char *file,
			    struct str text, struct buf *repeats, struct err *err)
{
	struct builder builder = {.repeats = repeats, .err = err};
	yaml_parser_t parser;
	int rc = check_structure(file, text, err);

	if (rc != 0)
		return rc;
	*root = conf_new(arena, CONF_NULL, file);
	(*root)->line = 1;
	start_parser(&parser, text);
	if (yaml_parser_load(&parser, &builder.document)) {
		if (yaml_document_get_root_node(&builder.document))
			rc = build(&builder, *root, 1, 0);
		yaml_document_delete(&builder.document);
	} else {
		rc = syntax_error(&parser, file, text, err);
	}
	yaml_parser_delete(&parser);
	return rc;
}

int conf_parse(struct conf_node **root, struct arena *arena, const char *file, struct str text,
	       struct err *err)
{
	return conf_parse_with_repeats(root, arena, file, text, NULL, err);
}

int conf_read(struct conf_node **root, struct arena *arena, const char *path, struct err *err)
{
	struct buf text = {0};
	int rc = file_read(path, CONF_MAX_TEXT, &text, err);

	if (rc == 0)
		rc = conf_parse(root, arena, path, buf_str(&text), err);
	buf_free(&text);
	return rc;
}
