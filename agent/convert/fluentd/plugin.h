/* What all of Fluentd's plugins share: their common settings, and the ways to write a value. */
#pragma once

#include "agent/convert/mapping.h"
#include "core/event/value.h"

/* Takes @type, and the settings that are for Fluentd's own log. "" after a failure. */
const char *plugin_take_type(struct converter *converter, struct directive *section);
const char *plugin_take_id(struct directive *section, const char *fallback);

/* Fails for a type that Holdfast lacks. */
void plugin_refuse(struct converter *converter, const struct directive *section, const char *type);

/* Takes a setting. Its absence is a failure, and gives an empty one. */
const struct directive *plugin_require(struct converter *converter, struct directive *section,
				       const char *name);
bool plugin_take_truth(struct converter *converter, struct directive *section, const char *name,
		       bool fallback);

/* An array or a hash, written as JSON or as a,b and a:1,b:2. `setting` may be NULL. The members
 * are strings, which are spelled as a directive's value and end in a NUL, as do the keys. */
struct value plugin_array(struct converter *converter, const struct directive *setting);
struct value plugin_hash(struct converter *converter, const struct directive *setting);

mapping_fn map_seconds;
mapping_fn map_bytes;
mapping_fn map_array;
mapping_fn map_hash;	    /* its values become formats if `text` is set */
mapping_fn map_tls_version; /* the lowest that is allowed */
