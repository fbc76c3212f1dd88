/* A comparison as people type it after --where: FIELD[,FIELD...] OPERATOR VALUE. */
#pragma once

#include "core/event/kinds.h"

enum { COMPARISON_MAX_SIZE = 4096, COMPARISON_MAX_FIELDS = 16 };

enum order { BELOW = 1, EQUAL = 2, ABOVE = 4 };

enum comparison_kind {
	COMPARE_EQUAL,	    /* with `text`, or with `value` where a field is not text */
	COMPARE_PATTERN,    /* `text` is a regular expression */
	COMPARE_NUMBER,	    /* with `value` */
	COMPARE_TEXT,	    /* with `text`, byte by byte */
	COMPARE_TIME,	    /* ISO 8601 in a field, with `time_ns` */
	COMPARE_EVENT_TIME, /* @timestamp, with `time_ns` */
};

struct comparison {
	struct path_list fields;
	const char *sign;
	unsigned orders; /* those that satisfy it */
	enum comparison_kind kind;
	struct str text; /* without its quotes */
	struct value
		value; /* a number, true, false or null if the text is one and was not quoted */
	int64_t time_ns;
};

/* Borrows the text. An age such as "2h" counts back from now_ns. */
int comparison_parse(struct comparison *comparison, struct arena *arena, struct str typed,
		     int64_t now_ns, struct err *err);

/* FIELD[,FIELD...] alone. Borrows the text. */
int comparison_parse_fields(struct path_list *fields, struct arena *arena, struct str typed,
			    struct err *err);
