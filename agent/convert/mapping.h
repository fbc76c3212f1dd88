/* What becomes of a plugin's settings, as a table:
 *
 *	static const struct mapping tail[] = {
 *		{"path", map_list, "paths"},
 *		{"read_from_head", map_switch, "tail_files", "false true", .fallback = "off"},
 *		{"mem_buf_limit", map_nothing},
 *		{"pos_file", map_note, .text = "positions are kept in the spool"},
 *		MAPPING_GROUP(tls),
 *		MAPPINGS_END,
 *	};
 */
#pragma once

#include "agent/convert/converter.h"

/* A row names only the members that it needs. */
#pragma GCC diagnostic ignored "-Wmissing-field-initializers"

struct mapping;

typedef void mapping_fn(struct converter *converter, const struct mapping *mapping,
			const struct directive *setting, struct conf_node *to);

struct mapping {
	const char *name; /* as for directive_is */
	mapping_fn *apply;
	const char *key;      /* the native one, dotted */
	const char *text;     /* its meaning is the function's */
	const char *fallback; /* the other shipper's default, where Holdfast's differs */
	const struct mapping *group;
};

#define MAPPING_GROUP(table)                 \
	{                                    \
		.name = "", .group = (table) \
	}
#define MAPPINGS_END \
	{            \
		0    \
	}

mapping_fn map_text;	/* as it is */
mapping_fn map_format;	/* to a format, in which it is plain text */
mapping_fn map_number;	/* as it is, without quotes */
mapping_fn map_list;	/* split at commas, or at the characters in `text` */
mapping_fn map_switch;	/* a truth; `text` may be two words, for on and for off; - sets nothing */
mapping_fn map_choice;	/* `text` is like "gzip text=none plain=-"; any other value is a failure */
mapping_fn map_nothing; /* tuning that Holdfast has no need of, passed over in silence */
mapping_fn map_note;	/* has no effect, for the reason in `text` */
mapping_fn map_failure; /* cannot be carried over, for the reason in `text` */
mapping_fn map_if_off;	/* the same, unless it is a truth that is off */

/* Takes the settings of a section that the table has, in the order of the table. */
void mapping_apply(struct converter *converter, const struct mapping *table,
		   struct directive *section, struct conf_node *to);

/* Makes a failure of each that is left, since nothing says that it is harmless. */
void mapping_finish(struct converter *converter, struct directive *section);

/* on, true, yes or no value; off, false or no. Anything else is a failure. `setting` may be NULL.
 */
bool mapping_truth(struct converter *converter, const struct directive *setting, bool fallback);
