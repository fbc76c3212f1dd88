/* A processor changes, splits or drops one event at a time, on the loop thread.
 * A new one is a file in pipeline/processors/ and a line in pipeline/registry.c. */
#pragma once

#include "core/event/event.h"
#include "core/event/kinds.h"

enum processor_result {
	PROCESSOR_DONE,
	PROCESSOR_DROP,
	PROCESSOR_FAILED,  /* the event is tagged and counted, and goes on */
	PROCESSOR_GAVE_UP, /* the same, because a regular expression ran into its limit */
};

/* How many events one may become, by all processors together. */
enum { MOST_PARTS = 10000 };

/* What a processor is lent for one call. */
struct workspace {
	struct arena *arena;   /* the batch's: for all that the event is given */
	uint64_t batch_number; /* from 1; an origin's address means nothing in the next batch */
	struct buf scratch;    /* holds anything; set len to 0 before use */
	struct err reason;     /* of the latest failure */

	uint64_t event_number; /* from 1, as inputs made them; the parts of one event share it */
	size_t parts_left;     /* how many more events may be split off this one */
	struct event *parts;   /* split off in this call */
	size_t part_count;
};

struct pod_lookup;
typedef void (*pod_lookup_fn)(void *context, struct pod_lookup *lookup);

struct processor_type {
	const char *name;
	const char *summary; /* one sentence, for help */
	const struct setting *settings;
	size_t size; /* of `self`: zeroed, filled from the settings, in the configuration's arena */

	const char *failure_tag; /* "_grokparsefailure"; by default "_<name>_failure" */
	const char *gave_up_tag; /* by default "_regextimeout" */
	bool runs_if_undecided;	 /* also when its `when` cannot be decided */
	bool sets_tag;

	/* Optional. Checks what the table cannot, and prepares. What it keeps goes into
	 * node->arena. */
	int (*check)(void *self, struct conf_node *node, struct err *err);

	/* The event may be given text and values that `self` owns; pass a container through
	 * value_share. A failure should leave the event as it was. */
	enum processor_result (*run)(void *self, struct event *event, struct workspace *work);

	/* Optional. True if `run` does the same to all the plain lines of a source, because it
	 * touches only fields for which field_is_shared holds. It then runs once for all of them.
	 */
	bool (*is_uniform)(const void *self);

	/* Optional. What it asks Kubernetes with, for the agent to connect and inputs to wait for.
	 */
	struct pod_lookup *(*pod_lookup)(void *self);
};

/* What every processor takes beside its own settings: when, ignore_failure, tag_on_failure. */
extern const struct setting processor_settings[];

/* Records the reason and returns PROCESSOR_FAILED. The reason reaches the agent's log before
 * anything is redacted, so it names fields and never quotes their values. */
enum processor_result processor_fail(struct workspace *work, const char *format, ...)
	PRINTF_LIKE(2);

/* For a field that is not there: PROCESSOR_DONE if that is to be ignored, else a failure. */
enum processor_result processor_missing(struct workspace *work, const struct path *field,
					bool ignore_missing);

/* Reads a field that must be text. If it cannot, text->ptr is NULL and the result is the one to
 * return: that of processor_missing, or a failure for another type. */
enum processor_result processor_get_text(struct workspace *work, const struct event *event,
					 const struct path *field, bool ignore_missing,
					 struct str *text);

/* event_set, with a failure that names the field. */
enum processor_result processor_set(struct workspace *work, struct event *event,
				    const struct path *field, struct value value);

/* Copies a reason to error.message, unless the event has one. */
void processor_explain(struct workspace *work, struct event *event, const char *reason);

/* An is_uniform that always holds. */
bool processor_always_uniform(const void *self);

/* The event as it is now. Assigning the result to *event undoes all later changes. */
struct event processor_checkpoint(struct workspace *work, struct event *event);

/* Makes work->parts `count` copies of the event, for the processor to change. If it then returns
 * PROCESSOR_DONE they follow the event, each on its own way from the next processor on. */
enum processor_result processor_split(struct workspace *work, struct event *event, size_t count);

#define KEEP_FIELD_SETTING(owner)                                                      \
	SETTING("keep_field", as_bool, owner, keep_field, "true",                      \
		"If false, remove the source field once it has parsed. One that does " \
		"not parse always stays.")

/* For a parser that is about to store its results: a checkpoint, after which the source is removed
 * unless it is kept. So a result may take the source's name. */
struct event processor_take_source(struct workspace *work, struct event *event,
				   const struct path *source, bool keep_field);

/* False for what differs between plain lines: message, @timestamp, log.offset, and what holds it.
 */
bool field_is_shared(const struct path *field);

/* The field with a dotted `name` below `parent`, which may be the top level. */
int field_below(struct path *field, const struct path *parent, struct str name, struct arena *arena,
		struct err *err);

/* What a processor made of the latest origin that it saw, so that a run of events shares that. */
struct origin_memo {
	uint64_t batch_number;
	const struct origin *before;
	const struct origin *after;
};

/* True if memo->after was made from this origin. Otherwise it is NULL, for the caller to set. */
static inline bool origin_memo_recall(struct origin_memo *memo, const struct origin *origin,
				      const struct workspace *work)
{
	if (memo->before == origin && memo->batch_number == work->batch_number)
		return true;
	*memo = (struct origin_memo){work->batch_number, origin, NULL};
	return false;
}

/* What the scratch buffer holds, as text that the event may keep. */
static inline struct value workspace_text(struct workspace *work)
{
	return value_string(arena_copy(work->arena, buf_str(&work->scratch)));
}
