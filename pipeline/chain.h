/* A list of processors and if/then/else branches, as written under `processors`. */
#pragma once

#include "core/query/condition.h"
#include "pipeline/processor.h"

struct step;

/* What processors and routes share while they handle one event. */
struct chain_context {
	struct workspace work;
	const char *failure; /* the first one, or NULL; in the batch's arena */
	struct buf *notes;   /* if set, it is told what happens in place of the log */
};

static inline void chain_begin_batch(struct chain_context *context, struct batch *batch)
{
	context->work.arena = &batch->arena;
	context->work.batch_number += batch->processed == 0;
}

/* A chain is its first step, or NULL if it is empty. `list` may be NULL. */
int chain_build(struct step **chain, struct conf_node *list, struct err *err);

/* Whether an event may leave the chain with another tag. */
bool chain_sets_tag(const struct step *chain);

/* False if the event is dropped. */
bool chain_run(struct step *chain, struct event *event, struct chain_context *context);

/* condition_test, where a condition that cannot be decided is a failure of the event. */
enum truth chain_test(struct chain_context *context, const struct condition *condition,
		      struct event *event);

/* Tags the event as one on which a regular expression ran into its limit. */
void chain_give_up(struct chain_context *context, struct event *event, const char *what);

/* Refuses a key that is there but empty, which settings_load would take for one left out. */
int chain_refuse_empty(const struct conf_node *map, const char *key, struct err *err);
