/* What happens to files and sources because time passes: timeouts, polling and closing. */
#pragma once

#include "inputs/filestream/tailer.h"

/* Returns when it is next needed. */
uint64_t tailer_upkeep(struct tailer *tailer);
