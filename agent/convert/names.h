/* How Fluentd and Fluent Bit name the parts of a record, and Holdfast's spelling of the same.
 * Arguments are spelled as a directive's value. What cannot be said is a failure at `at`, and gives
 * a harmless stand-in, so that a reader can go on. */
#pragma once

#include "agent/convert/converter.h"
#include "agent/convert/ruby_regex.h"

/* The field for one member of `parent`, which is a field, or NULL for the record. Dots in the key
 * are plain text. */
const char *names_member(struct converter *converter, const struct directive *at,
			 const char *parent, const char *key);

/* The field for a key, or for a record accessor: $a, $a['b'][0], $['a']['b'] or $.a.b. */
const char *names_field(struct converter *converter, const struct directive *at, const char *text);

/* The same for the accessor that plain text starts with, which it passes over. */
const char *names_take_accessor(struct converter *converter, const struct directive *at,
				struct str *text);

/* The format that gives a field. Where it is missing it gives `fallback`, or fails if that is NULL.
 */
const char *names_reference(struct arena *arena, const char *field, const char *fallback);

/* A strftime format as one of Holdfast's. %L and %3N are milliseconds, %N nanoseconds. */
const char *names_date(struct converter *converter, const struct directive *at, const char *text);

/* A Ruby regular expression as one of Holdfast's; `use` may be NULL. */
const char *names_regex(struct converter *converter, const struct directive *at, const char *text,
			const struct ruby_regex_use *use);

/* Adds plain text to a regular expression, which then matches just that. */
void names_add_quoted(struct buf *regex, struct str text);

/* A part of the directive's value as plain text, by converter_resolve. */
const char *names_resolve(struct converter *converter, const struct directive *at,
			  const char *text);
