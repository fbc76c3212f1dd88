/* Where the definitions of modules come from. */
#pragma once

#include "core/config/node.h"

/* Reads the module that `name`, a scalar, names into its arena: `folder`/NAME.yml if there is a
 * folder with that file, else the built-in one. The result is its map of filesets. */
int catalog_find(struct conf_node **filesets, const char *folder, const struct conf_node *name,
		 struct err *err);

/* Whether the fileset is read only where the module's entry names it. */
bool fileset_is_optional(const struct conf_node *definition);
