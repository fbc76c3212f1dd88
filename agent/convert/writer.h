/* A drafted configuration as a file that someone will go on to maintain. */
#pragma once

#include "core/config/node.h"

/* Adds the tree as YAML that gives the same tree again. What fits a line stands on one, and a
 * comment says where each input, route and output came from. */
void writer_add_config(struct buf *out, const struct conf_node *root);

/* Adds a comment of one line, whatever the text holds. */
void writer_add_comment(struct buf *out, int indent, const char *text);
