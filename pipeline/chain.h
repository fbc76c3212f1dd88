/* A list of processors and if/then/else branches, as written under `processors`. */
#pragma once

#include "core/query/condition.h"
#include "pipeline/processor.h"

struct rule;
struct step;
struct table;

/* How far an event has come. The pipeline and the router keep it, and a chain only copies it. */
struct progress {
	enum { IN_INPUT_PROCESSORS, IN_GLOBAL_PROCESSORS, IN_ROUTES, IN_ERROR_ROUTES } stage;
	struct table *table;
	const struct rule *rule; /* the latest that applied, or NULL */
	bool has_outputs;	 /* from a match since it entered this stage */
	bool is_matched;	 /* before it went to @ERROR */
};

/* An event that was split off another, and waits to go on from there. */
struct part {
	struct part *next;
	struct event event;
	struct step *steps; /* the rest of the chain that it was in */
	struct progress progress;
	const char *failure;
};

/* What processors and routes share while they handle one event. */
struct chain_context {
	struct workspace work;
	const char *failure; /* the first one, or NULL; in the batch's arena */
	struct buf *notes;   /* if set, it is told what happens in place of the log */
	struct progress progress;
	struct part *parts; /* in their order; there are none unless work.parts_left was set */
};

static inline void chain_begin_batch(struct chain_context *context, struct batch *batch)
{
	context->work.arena = &batch->arena;
	context->work.batch_number += batch->processed == 0;
}

static inline void chain_begin_event(struct chain_context *context)
{
	context->failure = NULL;
	context->work.event_number++;
}

/* A chain is its first step, or NULL if it is empty. `list` may be NULL. */
int chain_build(struct step **chain, struct conf_node *list, struct err *err);

/* Whether an event may leave the chain with another tag. */
bool chain_sets_tag(const struct step *chain);

void chain_each_pod_lookup(const struct step *chain, pod_lookup_fn visit, void *context);

/* False if the event is dropped. */
bool chain_run(struct step *chain, struct event *event, struct chain_context *context);

/* condition_test, where a condition that cannot be decided is a failure of the event. */
enum truth chain_test(struct chain_context *context, const struct condition *condition,
		      struct event *event);

/* Tags the event as one on which a regular expression ran into its limit. */
void chain_give_up(struct chain_context *context, struct event *event, const char *what);

/* Refuses a key that is there but empty, which settings_load would take for one left out. */
int chain_refuse_empty(const struct conf_node *map, const char *key, struct err *err);
