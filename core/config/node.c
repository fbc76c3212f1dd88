#include "core/config/node.h"

#include <stdarg.h>
#include <stdio.h>

struct conf_node *conf_new(struct arena *arena, enum conf_kind kind, const char *file)
{
	struct conf_node *node = ARENA_NEW(arena, struct conf_node);

	node->kind = kind;
	node->arena = arena;
	node->file = arena_copy(arena, str_from(file)).ptr;
	return node;
}

static struct conf_node *add_child(struct conf_node *parent, const char *key)
{
	struct conf_node *child = ARENA_NEW(parent->arena, struct conf_node);

	*child = (struct conf_node){.key = key,
				    .file = parent->file,
				    .line = parent->line,
				    .arena = parent->arena,
				    .parent = parent};
	*(parent->last ? &parent->last->next : &parent->first) = child;
	parent->last = child;
	parent->count++;
	return child;
}

static struct conf_node *find_child(const struct conf_node *map, struct str key)
{
	if (!map || map->kind != CONF_MAP)
		return NULL;
	CONF_EACH (child, map)
		if (str_equal(str_from(child->key), key))
			return child;
	return NULL;
}

struct conf_node *conf_find(const struct conf_node *map, const char *path)
{
	struct str rest = str_from(path);
	struct str key;

	while (str_cut(&rest, '.', &key))
		map = find_child(map, key);
	return find_child(map, key);
}

const char *conf_text(const struct conf_node *map, const char *path)
{
	const struct conf_node *node = conf_find(map, path);

	return node ? node->text : NULL;
}

bool conf_given(const struct conf_node *map, const char *path)
{
	const struct conf_node *node = conf_find(map, path);

	return node && !node->is_default;
}

struct conf_node *conf_reach(struct conf_node *map, const char *path)
{
	struct str rest = str_from(path);
	struct conf_node *node = map;

	for (bool more = true; more;) {
		struct str key;

		more = str_cut(&rest, '.', &key);
		if (node->kind != CONF_NULL && node->kind != CONF_MAP)
			return NULL;
		node->kind = CONF_MAP;
		struct conf_node *child = find_child(node, key);
		node = child ? child : add_child(node, arena_copy(node->arena, key).ptr);
	}
	return node;
}

struct conf_node *conf_append(struct conf_node *list)
{
	list->kind = CONF_LIST;
	return add_child(list, NULL);
}

static void reset(struct conf_node *node, enum conf_kind kind, const char *text)
{
	node->kind = kind;
	node->text = text ? arena_copy(node->arena, str_from(text)).ptr : NULL;
	node->first = node->last = NULL;
	node->count = 0;
}

struct conf_node *conf_set(struct conf_node *node, const char *text)
{
	reset(node, CONF_SCALAR, text);
	return node;
}

void conf_copy(struct conf_node *node, const struct conf_node *from)
{
	struct conf_node *child = from->first; /* read first: `from` may be below `node` */
	bool same_arena = node->arena == from->arena;

	reset(node, from->kind, from->text);
	node->is_quoted = from->is_quoted;
	node->is_default = from->is_default;
	node->is_secret = from->is_secret;
	node->file = same_arena ? from->file : arena_copy(node->arena, str_from(from->file)).ptr;
	node->line = from->line;
	for (; child; child = child->next) {
		const char *key =
			child->key ? arena_copy(node->arena, str_from(child->key)).ptr : NULL;

		conf_copy(add_child(node, key), child);
	}
}

struct conf_node *conf_detach(struct conf_node *node)
{
	if (!node)
		return NULL;

	struct conf_node *parent = node->parent;
	struct conf_node *before = NULL;

	for (struct conf_node *at = parent->first; at != node; at = at->next)
		before = at;
	*(before ? &before->next : &parent->first) = node->next;
	if (parent->last == node)
		parent->last = before;
	parent->count--;
	return node;
}

static int visit_leaves(struct conf_node *map, const char *prefix, conf_leaf_fn visit,
			void *context, struct err *err)
{
	CONF_EACH (child, map) {
		const char *path =
			prefix ? arena_printf(map->arena, "%s.%s", prefix, child->key) : child->key;
		int rc = child->kind == CONF_MAP ? visit_leaves(child, path, visit, context, err)
						 : visit(context, path, child, err);
		if (rc != 0)
			return rc;
	}
	return 0;
}

int conf_each_leaf(struct conf_node *map, conf_leaf_fn visit, void *context, struct err *err)
{
	if (!map || map->kind == CONF_NULL)
		return 0;
	if (map->kind != CONF_MAP)
		return conf_error(map, err, "expected keys with values");
	return visit_leaves(map, NULL, visit, context, err);
}

static void add_path(struct buf *out, const struct conf_node *node)
{
	if (!node->parent)
		return;
	add_path(out, node->parent);
	if (node->key) {
		buf_printf(out, "%s%s", out->len ? "." : "", node->key);
		return;
	}
	size_t index = 0;
	for (const struct conf_node *at = node->parent->first; at && at != node; at = at->next)
		index++;
	buf_printf(out, "[%zu]", index);
}

int conf_error(const struct conf_node *node, struct err *err, const char *format, ...)
{
	struct buf path = {0};
	struct err cause;
	va_list args;

	va_start(args, format);
	vsnprintf(cause.text, sizeof(cause.text), format, args);
	va_end(args);
	*err = cause;
	add_path(&path, node);
	if (path.len)
		err_prefix(err, 0, "%s", buf_cstr(&path));
	buf_free(&path);
	return node->line ? err_prefix(err, -EINVAL, "%s:%u", node->file, node->line)
			  : err_prefix(err, -EINVAL, "%s", node->file);
}

const struct conf_node *conf_at(const struct conf_node *map, const char *path)
{
	const struct conf_node *node = conf_find(map, path);

	return node ? node : map;
}
