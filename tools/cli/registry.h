/* Every subcommand. */
#pragma once

#include "tools/cli/command.h"

/* In the order of `holdfast help`, then NULL. */
extern const struct command *const commands[];

/* The error gives the nearest name. */
int command_find(const struct command **command, const char *name, struct err *err);
