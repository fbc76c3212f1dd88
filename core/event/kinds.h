/* The kinds of setting that name fields or hold values. */
#pragma once

#include "core/config/setting.h"
#include "core/event/path.h"

struct path_list {
	struct path *items;
	size_t count;
};

typedef struct path as_field_type;
typedef struct path_list as_fields_type;
typedef struct value as_object_type; /* VALUE_NULL if left out */

extern const struct setting_kind as_field, as_fields, as_object;

/* Unquoted numbers, true and false keep their type. The value lives in the node's arena. */
struct value value_from_conf(const struct conf_node *node);

/* Parses a field's name that was written at the node. Borrows the name. */
int field_from_conf(struct path *field, const char *name, const struct conf_node *node,
		    struct err *err);
