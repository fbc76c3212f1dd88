/* From a file to one tree of native settings: variables, included files, Filebeat's keys. */
#pragma once

#include "core/config/setting.h"

/* Warns of each key in a Filebeat file that has no effect. */
int config_file_read(struct conf_node **root, struct arena *arena, const char *path,
		     struct err *err);

/* For a command that wants only the `spool` section. Faults elsewhere are passed over: an operator
 * seldom has the variables and secret files that the agent is given. */
int config_file_read_quietly(struct conf_node **root, struct arena *arena, const char *path,
			     struct err *err);
