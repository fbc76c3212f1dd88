/* Text with parts of an event in it:
 *   %{a.b}  %{[a.b]}  %{[a][b]}    a field; %{[a]:text} gives the text if it is missing
 *   %{+yyyy.MM.dd}  %{{yyyy.MM.dd}}  the event's time in UTC, in Joda's letters
 *   %{+%s}                         the same in seconds since 1970
 *   \%{                            a literal %{ */
#pragma once

#include "core/event/event.h"
#include "core/event/kinds.h"

struct format {
	struct str text; /* as written; ptr is NULL for a setting that was left out */
	const struct format_part *parts;
	size_t count;
};

typedef struct format as_format_type;
extern const struct setting_kind as_format;

/* The format borrows text. */
int format_parse(struct format *format, struct arena *arena, struct str text, struct err *err);

/* One part as a format of its own. The text of a constant one is what it gives. */
struct format format_slice(const struct format *format, size_t index);

/* Whether it gives the same text for every event. */
bool format_is_constant(const struct format *format);

/* Adds the text for an event; the arena is scratch. Lists are joined by commas and objects are
 * JSON. If a field is missing or null, it adds nothing and returns -ENOENT, naming the field. */
int format_add(struct buf *out, const struct format *format, const struct event *event,
	       struct arena *arena, struct err *err);

/* For settings that are the same in all events. Refuses a %{ at or below the node, which may be
 * NULL, naming the remedy, and makes each \%{ a plain %{. */
int format_expect_fixed(struct conf_node *node, const char *remedy, struct err *err);
