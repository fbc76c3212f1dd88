/* The further files that a configuration names by patterns. */
#pragma once

#include "core/config/setting.h"

#include <glob.h>

/* A relative pattern starts at the folder of the file at `path`. Release `found` with globfree. */
int includes_find(const char *path, const char *pattern, glob_t *found, struct err *err);

/* A number that changes when the file, or a file that `include` matches, is added, changed or
 * removed. */
uint64_t includes_stamp(const char *path, const struct text_list *include);
