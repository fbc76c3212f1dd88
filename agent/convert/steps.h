/* Runs of processors that do what both Fluentd and Fluent Bit do in one step. They are for the
 * events of a `verbatim` input. Each is added to `list`; fields are named as names.h gives them. */
#pragma once

#include "agent/convert/converter.h"
#include "core/event/value.h"

/* Where a parser's result waits while the rest of the record is dealt with. */
#define STEPS_PARSED "@metadata.parsed"

/* An input's list of processors. */
struct conf_node *steps_of(struct conf_node *input);

void steps_remove(struct conf_node *list, const char *field);
void steps_rename(struct conf_node *list, const char *from,
		  const char *to); /* unless `to` exists */

/* Sets a field to a format. */
void steps_set(struct conf_node *list, const char *field, const char *format, bool overwrites);

/* Gives a file's events a tag in which the first * is its path, with dots for the slashes. It must
 * come before steps_file_record. */
void steps_tag_from_path(struct conf_node *list, const char *tag);

/* Makes a file's event a record with the line in `field`. The other two may be NULL. */
void steps_file_record(struct conf_node *list, const char *field, const char *path_field,
		       const char *offset_field);

/* A format for one of the parts between the dots of the tag, counted from 0. */
const char *steps_tag_part(struct conf_node *list, unsigned index);

enum { MOST_TIME_LAYOUTS = 3 };

struct text_parser {
	const struct directive *at;
	enum {
		SYNTAX_JSON,
		SYNTAX_REGEX,
		SYNTAX_LOGFMT,
		SYNTAX_LTSV,
		SYNTAX_CSV,
		SYNTAX_DECODED, /* the input has put the result in STEPS_PARSED */
	} syntax;
	const struct value *columns; /* of CSV: an array of their keys */
	const char *separator;	     /* likewise; NULL for a comma */
	const char *regex;	     /* Ruby's */
	bool dot_matches_newline;
	bool keeps_empty;  /* captures */
	const char *types; /* such as "code:integer took:float ok:bool"; may be NULL */

	const char *time_key; /* the time is read if there is a layout */
	const char *layouts[MOST_TIME_LAYOUTS];
	const char *timezone; /* NULL for UTC */
	bool keeps_time;
	bool tags_bad_time;
};

struct parser_use {
	const char *field;
	bool keeps_field;
	const char *target; /* the field that takes the result; NULL for the record itself */

	const char *failure_tag; /* for an event that does not parse, if the others are absent */
	bool keeps_event_time;

	/* What becomes of the record's other members once the field has parsed. */
	enum {
		OTHERS_ABSENT, /* there are none to speak of, which makes for fewer processors */
		OTHERS_DROPPED,
		OTHERS_WIN, /* over parsed members of the same name */
		OTHERS_LOSE,
	} others;
};

/* An event whose field does not parse stays as it is. Unless the others are absent, this returns
 * the `if` on whether it parsed, to whose `then` or `else` more can be added; otherwise NULL. */
struct conf_node *steps_parse(struct converter *converter, struct conf_node *list,
			      const struct text_parser *parser, struct parser_use use);
