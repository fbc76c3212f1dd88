/* Building the native configuration. Each part remembers the directive that it came from, so that
 * a fault in it is reported there. Text is spelled as a directive's value is. */
#pragma once

#include "agent/convert/converter.h"

/* A new input or output. Its id is made from `name`, and is unique. */
struct conf_node *draft_input(struct converter *converter, const struct directive *at,
			      const char *type, const char *name);
struct conf_node *draft_output(struct converter *converter, const struct directive *at,
			       const char *type, const char *name);

/* A new route at the end of a label's table, or of `routes` if the label is NULL. A filter gives
 * its empty list of processors, and a match the route, which still needs `to` or `label`. */
struct conf_node *draft_filter(struct converter *converter, const struct directive *at,
			       const char *label, const char *pattern);
struct conf_node *draft_match(struct converter *converter, const struct directive *at,
			      const char *label, const char *pattern);

/* Merges a piece of YAML into a node, or into a new item of a list, and returns that node:
 *
 *	DRAFT_ADD(processors, "{drop_event: {when.regexp: {$1: $2}}}", field, pattern);
 *
 * A key or value $1 to $9 is that argument as text, which is never read as YAML. A value =1 to =9
 * is the same without quotes, for a number or a truth. Where the argument is NULL, the key or item
 * is left out. Lists are added to. */
#define DRAFT_SET(node, ...) draft_set(node, (const char *const[]){__VA_ARGS__})
#define DRAFT_ADD(list, ...) DRAFT_SET(conf_append(list), __VA_ARGS__)
struct conf_node *draft_set(struct conf_node *node, const char *const *yaml_and_arguments);

/* Text as a format in which nothing is a field or a date. */
const char *draft_literal_format(struct arena *arena, const char *text);

/* Text, with its variables resolved, as a value in which nothing is a variable. */
const char *draft_literal(struct arena *arena, struct str text);
