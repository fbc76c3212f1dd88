/* YAML, and so JSON, to a configuration tree and back.
 * Limits: 4 MiB of text, 64 levels, 200,000 values with aliases counted at their full size,
 * and 10,000 keys in one map. */
#pragma once

#include "core/config/node.h"

#define CONF_MAX_TEXT (4 * MIB)

/* The tree lives in the arena. An empty document gives CONF_NULL. Variables are left as written. */
int conf_parse(struct conf_node **root, struct arena *arena, const char *file, struct str text,
	       struct err *err);
int conf_read(struct conf_node **root, struct arena *arena, const char *path, struct err *err);

/* As conf_parse, but of a key that is given twice the last counts, and `repeats` gets a line. */
int conf_parse_with_repeats(struct conf_node **root, struct arena *arena, const char *file,
			    struct str text, struct buf *repeats, struct err *err);

/* What to add to one of libyaml's problems with this text: "; " and a remedy, or "". */
const char *conf_syntax_advice(const char *problem, struct str text);

/* Adds the tree as YAML. Secrets, and passwords in URLs, are masked unless `reveal` is set. */
void conf_print(struct buf *out, const struct conf_node *node, bool reveal);
