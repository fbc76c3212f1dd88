/* Which stored events a command means. A selection is plain data, so that a replay can be kept in
 * the spool and an export can state it; a matcher is its compiled form. */
#pragma once

#include "core/base/cjson.h"
#include "core/config/setting.h"
#include "core/query/condition.h"

enum { SELECTION_MAX_COMPARISONS = 32 };

/* An event is selected if it meets all of these. */
struct selection {
	const char *class_name; /* NULL: all, or with sequence numbers `default` */
	uint64_t from_seq;	/* both ends included */
	uint64_t to_seq;
	int64_t since_ns; /* since <= time < until */
	int64_t until_ns;
	bool by_arrival;	/* the time is that of the commit, not the event's own */
	const char *tag;	/* a tag pattern, or NULL */
	const char *grep;	/* a regular expression, or NULL */
	struct text_list where; /* comparisons */
};

#define SELECT_ALL \
	((struct selection){.to_seq = UINT64_MAX, .since_ns = INT64_MIN, .until_ns = INT64_MAX})

/* As typed: SETTING_GROUP("", struct flags, select, selection_flags). */
struct selection_words {
	const char *class_name;
	const char *since;
	const char *until;
	const char *from_seq;
	const char *to_seq;
	bool by_arrival;
	const char *tag;
	const char *grep;
	struct text_list where;
};

extern const struct setting selection_flags[];

/* The selection borrows the words. Times such as "2h" count back from now_ns. */
int selection_parse(struct selection *selection, struct arena *arena,
		    const struct selection_words *words, int64_t now_ns, struct err *err);

bool selection_is_all(const struct selection *selection);

/* A matcher does not look at an event's class: ask this first. */
bool selection_has_class(const struct selection *selection, const char *class_name);

/* An object with the members that restrict, exact to the nanosecond. Reading copies into the
 * arena. */
cJSON *selection_to_json(const struct selection *selection);
int selection_from_json(struct selection *selection, struct arena *arena, const cJSON *json,
			struct err *err);

/* Serves one thread. */
struct matcher {
	struct selection selection;
	struct tag_pattern *tag;
	struct regex *grep;
	struct condition *where_shared; /* on fields that an origin gives to its plain events */
	struct condition *where_own;
	struct arena scratch;
	bool has_pattern;	/* that is held against what events contain, and so may give up */
	uint64_t undecided_seq; /* the first event on which a pattern gave up; 0 for none */
};

/* The matcher lives in the arena, and needs nothing of `selection` afterwards. */
int matcher_compile(struct matcher **matcher, struct arena *arena,
		    const struct selection *selection, struct err *err);

/* What is known of a block or a segment without decoding it. All ends are included. */
struct event_bounds {
	uint64_t first_seq;
	uint64_t last_seq;
	int64_t earliest_ns; /* of the events' own times */
	int64_t latest_ns;
	int64_t first_arrival_ns;
	int64_t last_arrival_ns;
};

/* False if nothing within the bounds can be selected. */
bool matcher_may_match(const struct matcher *matcher, const struct event_bounds *bounds);

/* An event on which a pattern gives up is selected, and noted in undecided_seq. */
bool matcher_matches(struct matcher *matcher, const struct event *event, int64_t arrival_ns);

/* The same for many events, deciding once for neighbours that share an origin. Set the matcher and
 * zero the rest; use it only while the events that it has seen still exist. */
struct matching {
	struct matcher *matcher;
	const struct origin *origin; /* the latest, of which the rest tells */
	enum truth tag;
	enum truth shared;
	bool has_shared;
};

bool matching_selects(struct matching *matching, const struct event *event, int64_t arrival_ns);
