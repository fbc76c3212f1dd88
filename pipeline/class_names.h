/* The names of a configuration's classes, listed by event->class_index. */
#pragma once

#include "core/config/setting.h"

/* Finds `default` or a class of the configuration. The error gives the nearest name, and the place
 * of `at` unless that is NULL. */
int class_names_find(const struct text_list *names, const char *name, const struct conf_node *at,
		     uint8_t *class_index, struct err *err);

/* The same for a name that may be NULL or unknown, which is `default`. */
uint8_t class_names_index(const struct text_list *names, const char *name);
