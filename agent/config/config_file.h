/* From a file to one tree of native settings: variables, included files, Filebeat's keys. */
#pragma once

#include "core/config/setting.h"

#include <glob.h>

/* Warns of each key in a Filebeat file that has no effect. */
int config_file_read(struct conf_node **root, struct arena *arena, const char *path,
		     struct err *err);

/* For a command that wants only the `spool` section. Faults elsewhere are passed over: an operator
 * seldom has the variables and secret files that the agent is given. */
int config_file_read_quietly(struct conf_node **root, struct arena *arena, const char *path,
			     struct err *err);

/* A relative pattern starts at the folder of the file at `path`. Release `found` with globfree. */
int config_file_find(const char *path, const char *pattern, glob_t *found, struct err *err);

/* A number that changes when the file, or a file that `include` matches, is added, changed or
 * removed. */
uint64_t config_file_stamp(const char *path, const struct text_list *include);
