#include "agent/convert/draft.h"

#include "core/base/instance.h"
#include "core/config/yaml.h"

#include <ctype.h>

enum { LONGEST_ID_STEM = 40 };

static struct conf_node *append_from(struct conf_node *list, const struct directive *at)
{
	struct conf_node *item = conf_append(list);

	item->file = at->file;
	item->line = at->line;
	return item;
}

/* The words of the name, joined by hyphens. */
static const char *id_stem(struct arena *arena, const char *name, const char *fallback)
{
	struct str rest = str_head(str_from(name), LONGEST_ID_STEM);
	struct buf stem = {0};

	while (rest.len) {
		struct str word = str_take_while(&rest, isalnum);

		if (word.len)
			buf_printf(&stem, "%s%.*s", stem.len ? "-" : "", STR_ARG(word));
		else
			rest = str_skip(rest, 1);
	}
	return stem.len ? arena_take(arena, &stem).ptr : fallback;
}

static struct conf_node *add_component(struct converter *converter, const struct directive *at,
				       const char *list, const char *type, const char *name)
{
	struct arena *arena = converter->arena;
	const char *id = id_stem(arena, name ? name : type, type);
	struct str key = str_from(arena_printf(arena, "%s/%s", list, id));
	unsigned *uses = map_get(&converter->ids, key);

	if (!uses) {
		uses = ARENA_NEW(arena, unsigned);
		map_put(&converter->ids, key, uses);
	}
	if (++*uses > 1)
		id = arena_printf(arena, "%s_%u", id, *uses);
	return DRAFT_SET(append_from(conf_reach(converter->native, list), at), "{type: $1, id: $2}",
			 type, id);
}

struct conf_node *draft_input(struct converter *converter, const struct directive *at,
			      const char *type, const char *name)
{
	return add_component(converter, at, "inputs", type, name);
}

struct conf_node *draft_output(struct converter *converter, const struct directive *at,
			       const char *type, const char *name)
{
	return add_component(converter, at, "outputs", type, name);
}

/* As conf_reach, but a later setting replaces a value that is in its way. */
static struct conf_node *reach(struct conf_node *node, const char *path)
{
	struct str rest = str_from(path);
	struct str key;

	for (bool more = true; more;) {
		more = str_cut(&rest, '.', &key);
		if (node->kind != CONF_MAP) {
			conf_set(node, NULL);
			node->kind = CONF_MAP;
		}
		node = conf_reach(node, arena_copy(node->arena, key).ptr);
	}
	return node;
}

static struct conf_node *add_route(struct converter *converter, const struct directive *at,
				   const char *label)
{
	const char *table = label ? arena_printf(converter->arena, "labels.%s", label) : "routes";

	return append_from(reach(converter->native, table), at);
}

struct conf_node *draft_filter(struct converter *converter, const struct directive *at,
			       const char *label, const char *pattern)
{
	struct conf_node *route = add_route(converter, at, label);

	return conf_find(DRAFT_SET(route, "{filter: $1, processors: []}", pattern), "processors");
}

struct conf_node *draft_match(struct converter *converter, const struct directive *at,
			      const char *label, const char *pattern)
{
	return DRAFT_SET(add_route(converter, at, label), "{match: $1}", pattern);
}

static bool is_placeholder(const char *text)
{
	return text && (text[0] == '$' || text[0] == '=') && text[1] >= '1' && text[1] <= '9' &&
	       !text[2];
}

static const char *substitute(const char *text, const char *const *arguments)
{
	return is_placeholder(text) ? arguments[text[1] - '0'] : text;
}

static bool is_left_out(const char *text, const char *const *arguments)
{
	return text && !substitute(text, arguments);
}

static void fill(struct conf_node *node, const struct conf_node *model,
		 const char *const *arguments)
{
	if (model->kind == CONF_SCALAR) {
		conf_set(node, substitute(model->text, arguments))->is_quoted =
			is_placeholder(model->text) ? model->text[0] == '$' : model->is_quoted;
		return;
	}
	if (node->kind != model->kind) {
		conf_set(node, NULL);
		node->kind = model->kind;
	}
	CONF_EACH (child, model)
		if (!is_left_out(child->key, arguments) && !is_left_out(child->text, arguments))
			fill(child->key ? reach(node, substitute(child->key, arguments))
					: conf_append(node),
			     child, arguments);
}

struct conf_node *draft_set(struct conf_node *node, const char *const *yaml_and_arguments)
{
	struct arena scratch = {0};
	struct conf_node *model;
	struct err err;
	int rc = conf_parse(&model, &scratch, "", str_from(yaml_and_arguments[0]), &err);

	if (rc != 0)
		instance_fail(rc, err.text);
	fill(node, model, yaml_and_arguments);
	arena_free(&scratch);
	return node;
}

const char *draft_literal_format(struct arena *arena, const char *text)
{
	struct buf format = {0};

	for (; *text; text++) {
		if (text[0] == '%' && text[1] == '{')
			buf_add_char(&format, '\\');
		buf_add_char(&format, *text);
	}
	return arena_take(arena, &format).ptr;
}

const char *draft_literal(struct arena *arena, struct str text)
{
	struct buf value = {0};

	directive_add_literal(&value, text);
	return arena_take(arena, &value).ptr;
}
