/* All that has a settings table, as one JSON array: what `holdfast help` shows and the manual
 * pages are made from. */
#pragma once

#include "tools/cli/command.h"

/* Each item has "kind" (command, section, input, output or processor), "name", "summary" and
 * "settings"; a command also has "usage", and an output "schemes". The caller deletes it. */
cJSON *topics_describe(const struct command *const *commands);
