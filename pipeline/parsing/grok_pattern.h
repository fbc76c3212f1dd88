/* Grok: regular expressions built from named parts.
 *   %{NAME}   %{NAME:field}   %{NAME:field:type}   (?<field>...)   (?<field:type>...)
 * A dot matches a newline too. Limits: parts nest 32 deep, and expand to 256 KiB. */
#pragma once

#include "core/base/map.h"
#include "core/base/regex.h"
#include "core/event/path.h"

/* Names and what they stand for. Its text lives in the arena, and so does the library. */
struct grok_library {
	struct arena *arena;
	struct map definitions; /* to const char * */
};

/* Starts with the built-in patterns. */
struct grok_library *grok_library_new(struct arena *arena);
void grok_library_define(struct grok_library *library, struct str name, struct str pattern);

/* Defines what a file of "NAME pattern" lines does. An error starts with the line's number. */
int grok_library_read(struct grok_library *library, struct str text, struct err *err);

enum grok_type {
	GROK_STRING,
	GROK_INT,
	GROK_FLOAT,
	GROK_BOOLEAN,
	GROK_LOWERCASE,
	GROK_HEX,
	GROK_NANOSECONDS,
	GROK_PERCENT,
	GROK_LIST,
	GROK_SUM,
};

struct grok_capture {
	size_t group;
	struct path field;
	enum grok_type type;
};

struct grok_pattern {
	struct regex *regex;
	struct grok_capture *captures;
	size_t count;
};

/* The pattern lives in the arena and does not need the library afterwards. */
int grok_compile(struct grok_pattern *pattern, struct arena *arena,
		 const struct grok_library *library, struct str text, struct err *err);

/* Text that is not of the type stays text. The value may borrow it. */
struct value grok_convert(struct arena *arena, struct str text, enum grok_type type);
