/* A configuration as a tree that remembers where each part was written.
 * Dotted keys are nesting: `a.b: 1` and `a: {b: 1}` give the same tree.
 * A tree, and all that is parsed from it, lives in the one arena that its nodes point to. */
#pragma once

#include "core/base/arena.h"
#include "core/base/buf.h"
#include "core/base/err.h"

enum conf_kind { CONF_NULL, CONF_SCALAR, CONF_LIST, CONF_MAP };

struct conf_node {
	enum conf_kind kind;
	const char *key;  /* in a map */
	const char *text; /* of a scalar */
	bool is_quoted;	  /* a string, whatever it looks like */
	bool is_default;  /* filled in from a settings table */
	bool is_secret;	  /* never shown */
	const char *file;
	unsigned line; /* 0 if it was not read from a file */
	struct arena *arena;
	struct conf_node *parent;
	struct conf_node *next;
	struct conf_node *first; /* children, in the order written */
	struct conf_node *last;
	size_t count;
};

/* Walks the children; `parent` may be NULL. */
#define CONF_EACH(child, parent) \
	for (struct conf_node *child = conf_first(parent); child; (child) = (child)->next)

static inline struct conf_node *conf_first(const struct conf_node *parent)
{
	return parent ? parent->first : NULL;
}

/* A root. `file` names it in messages. */
struct conf_node *conf_new(struct arena *arena, enum conf_kind kind, const char *file);

/* The node at a dotted path, or NULL; `map` may be NULL. */
struct conf_node *conf_find(const struct conf_node *map, const char *path);

/* The text of the scalar at a path, or NULL. */
const char *conf_text(const struct conf_node *map, const char *path);

/* Whether the user wrote the path, as opposed to a default or nothing. */
bool conf_given(const struct conf_node *map, const char *path);

/* The node at a path, made as CONF_NULL if absent. NULL if a scalar or list is in the way. */
struct conf_node *conf_reach(struct conf_node *map, const char *path);

/* A new CONF_NULL item at the end of a list; a CONF_NULL parent becomes a list. */
struct conf_node *conf_append(struct conf_node *list);

/* Makes the node a scalar with a copy of text, and returns it. */
struct conf_node *conf_set(struct conf_node *node, const char *text);

/* Makes the node a deep copy of `from`, which may be in another arena, places included. */
void conf_copy(struct conf_node *node, const struct conf_node *from);

/* Takes the node, which may be NULL, out of its parent, and returns it. */
struct conf_node *conf_detach(struct conf_node *node);

/* Visits all below a map that is not itself a map, with its dotted path from that map. The path
 * lives in the arena. Stops at, and returns, the first result that is not 0. */
typedef int (*conf_leaf_fn)(void *context, const char *path, struct conf_node *leaf,
			    struct err *err);
int conf_each_leaf(struct conf_node *map, conf_leaf_fn visit, void *context, struct err *err);

/* Writes "file:line: outputs[0].url: <format>" and returns -EINVAL. */
int conf_error(const struct conf_node *node, struct err *err, const char *format, ...)
	PRINTF_LIKE(3);

/* The node at a path if there is one, else the map: where to point a message about that key. */
const struct conf_node *conf_at(const struct conf_node *map, const char *path);
