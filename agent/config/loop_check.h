/* An output that writes where an input reads would fill the disk with its own events. Paths are
 * compared by name, so a symbolic link that leads from an input's pattern to the file goes
 * unnoticed. */
#pragma once

#include "agent/config/config.h"

/* Refuses such an output. With routes it only warns: they may send those events elsewhere. */
int loop_check(struct config *config, struct err *err);

/* The input that reads the file at this absolute path, or NULL. */
const struct configured_input *loop_check_find_reader(const struct config *config,
						      const char *path);
