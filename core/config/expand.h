/* Variables in values:
 *   ${NAME}           another key of the configuration, else the environment; empty is unset
 *   ${NAME:default}   ${NAME:?message if unset}   ${NAME:+text if set}
 *   ${file:PATH}      the file's contents without the final newline, treated as a secret
 *   $${  and  $}      a literal ${ and, inside a variable, a literal }
 * They nest 16 deep, a value may grow to 1 MiB, and the tree to 32 MiB. What they yield is text,
 * never YAML. */
#pragma once

#include "core/config/node.h"

/* Expands every value at or below `node`. Keys are looked up in `scope`, which may be NULL.
 * A value that is just ${key}, where the key holds a list or map, becomes a copy of it. */
int conf_expand(struct conf_node *node, const struct conf_node *scope, struct err *err);

/* The environment's value, or NULL. HOSTNAME, which shells do not export and systemd does not set,
 * is otherwise the machine's name. */
const char *conf_environment(struct arena *arena, const char *name);
