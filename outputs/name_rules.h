/* Chooses a name for each event, such as its index or topic, from a list of rules:
 *
 *	indices:
 *	  - {index: "errors-%{+yyyy.MM}", when.equals.log.level: error}
 *	  - {index: "%{fields.team}", mappings: {web: front, db: back}, default: other}
 *
 * A rule fits if its condition holds and it gives a name that is not empty. */
#pragma once

#include "core/event/format.h"

/* A zeroed one has no rules. */
struct name_rules {
	struct name_rule *items;
	size_t count;
};

/* `list` is what an as_section setting gave, and may be NULL. `key` is what a rule calls its
 * name: "index". The rules live in the arena of the configuration. */
int name_rules_build(struct name_rules *rules, struct conf_node *list, const char *key,
		     struct err *err);

/* Adds the name from the first rule that fits, else from `fallback`, and fails as format_add
 * does. A fallback that was left out adds nothing. The arena is scratch. */
int name_rules_add(struct buf *out, const struct name_rules *rules, const struct format *fallback,
		   const struct event *event, struct arena *arena, struct err *err);
