/* A filebeat.yml as native settings. Nothing else in the program knows that there was one. */
#pragma once

#include "core/config/node.h"

/* Whether the tree has a `filebeat` or an `output` section, which no native one has. */
bool filebeat_detect(const struct conf_node *root);

/* Takes the tree as it was read, and leaves native settings that keep their files and lines, with
 * variables expanded and external files read. Adds a line to `warnings` for each key that has no
 * effect, and fails on one without which events would be lost or exposed. */
int filebeat_translate(struct conf_node *root, struct buf *warnings, struct err *err);
