#include "pipeline/pipeline.h"

#include "core/base/log.h"
#include "core/base/utf8.h"
#include "pipeline/router.h"

struct pipeline {
	struct arena *arena;
	const struct pipeline_config *config;
	struct step *processors;
	struct router *router;
	struct chain_context context;
	struct log_fault unmatched;
	uint64_t warned_in_batch;
};

struct pipeline_entry {
	struct pipeline *pipeline;
	struct step *processors;
	struct table *table;
	uint8_t class_index;
	struct class_reach reach;
};

static void release_scratch(void *scratch)
{
	buf_free(scratch);
}

int pipeline_build(struct pipeline **pipeline, struct arena *arena,
		   const struct pipeline_config *config, struct err *err)
{
	struct pipeline *made = ARENA_NEW(arena, struct pipeline);
	int rc = chain_build(&made->processors, config->processors, err);

	made->arena = arena;
	made->config = config;
	arena_defer(arena, release_scratch, &made->context.work.scratch);
	*pipeline = made;
	return rc != 0 ? rc : router_build(&made->router, arena, config, err);
}

int pipeline_add_entry(struct pipeline *pipeline, struct pipeline_entry **entry,
		       const struct entry_config *config, struct err *err)
{
	struct pipeline_entry *made = ARENA_NEW(pipeline->arena, struct pipeline_entry);
	int rc = chain_build(&made->processors, config->processors, err);

	made->pipeline = pipeline;
	made->class_index = config->class_index;
	*entry = made;
	if (rc == 0)
		rc = router_find_entry(pipeline->router, config->label, &made->table, err);
	if (rc != 0)
		return rc;

	bool keeps_tag = !chain_sets_tag(made->processors) && !chain_sets_tag(pipeline->processors);
	made->reach =
		router_reach(pipeline->router, made->table, keeps_tag ? config->tag : STR_NONE,
			     made->processors || pipeline->processors);
	return 0;
}

static uint8_t class_on_entry(const struct pipeline_entry *entry, const char *class_name)
{
	return entry->class_index == CLASS_FROM_ORIGIN
		       ? class_names_index(&entry->pipeline->config->class_names, class_name)
		       : entry->class_index;
}

uint64_t pipeline_classes(const struct pipeline_entry *entry, const char *class_name)
{
	return entry->reach.given | (uint64_t)entry->reach.may_keep
					    << class_on_entry(entry, class_name);
}

void pipeline_each_pod_lookup(const struct pipeline_entry *entry, pod_lookup_fn visit,
			      void *context)
{
	chain_each_pod_lookup(entry->processors, visit, context);
	chain_each_pod_lookup(entry->pipeline->processors, visit, context);
	router_each_pod_lookup(entry->pipeline->router, visit, context);
}

static void warn_unmatched(struct pipeline *pipeline, struct str tag, bool is_kept)
{
	struct chain_context *context = &pipeline->context;

	if (context->notes) {
		buf_add_str(context->notes, STR("no route matches\n"));
	} else if (pipeline->warned_in_batch != context->work.batch_number) {
		pipeline->warned_in_batch = context->work.batch_number;
		log_fault(&pipeline->unmatched,
			  "no route matches the tag \"%.*s\", so its events are %s; add a `match` "
			  "for it",
			  STR_ARG(utf8_head(tag, 200)),
			  is_kept ? "stored but not sent" : "dropped");
	}
}

/* Runs `steps`, and all that context->progress has yet to come to. False if the event is to be
 * removed. */
static bool finish_event(struct pipeline_entry *entry, struct event *event, struct step *steps,
			 struct retention_query query, struct pipeline_counts *counts)
{
	struct pipeline *pipeline = entry->pipeline;
	struct chain_context *context = &pipeline->context;
	bool goes_on = chain_run(steps, event, context);

	if (goes_on && context->progress.stage == IN_INPUT_PROCESSORS) {
		context->progress.stage = IN_GLOBAL_PROCESSORS;
		goes_on = chain_run(pipeline->processors, event, context);
	}

	enum routing routing =
		goes_on ? router_route(pipeline->router, entry->table, event, context)
			: ROUTING_DROPPED;
	counts->failed += context->failure != NULL;
	if (routing != ROUTING_UNMATCHED)
		return routing == ROUTING_MATCHED;
	counts->unmatched++;

	bool is_kept = query.retains(query.context, event->class_index);
	counts->unmatched_dropped += !is_kept;
	warn_unmatched(pipeline, event->origin->tag, is_kept);
	return is_kept;
}

static bool run_event(struct pipeline_entry *entry, struct event *event,
		      struct retention_query query, struct pipeline_counts *counts)
{
	struct chain_context *context = &entry->pipeline->context;

	chain_begin_event(context);
	context->progress.stage = IN_INPUT_PROCESSORS;
	context->work.parts_left = MOST_PARTS - 1;
	event->outputs = 0;
	event->class_index = class_on_entry(entry, event->origin->class_name);
	return finish_event(entry, event, entry->processors, query, counts);
}

/* Puts the first waiting part into the batch at `index`, and runs it there. */
static bool run_part(struct pipeline_entry *entry, struct batch *batch, size_t index,
		     struct retention_query query, struct pipeline_counts *counts)
{
	struct chain_context *context = &entry->pipeline->context;
	const struct part *part = context->parts;

	batch_add(batch, NULL, 0, STR_NONE);
	struct event *event = &batch->events[index];
	memmove(event + 1, event, (batch->count - 1 - index) * sizeof(*event));
	*event = part->event;
	context->parts = part->next;
	context->progress = part->progress;
	context->failure = part->failure;
	counts->added++;
	return finish_event(entry, event, part->steps, query, counts);
}

void pipeline_run(struct pipeline_entry *entry, struct batch *batch, struct retention_query query,
		  struct pipeline_counts *counts)
{
	struct pipeline *pipeline = entry->pipeline;
	bool only_routes = !entry->processors && !pipeline->processors && !pipeline->context.notes;
	const struct origin *origin = &(struct origin){0}; /* of the latest event */
	bool is_direct = false;
	struct direct_route direct = {0};
	size_t kept = batch->processed;

	chain_begin_batch(&pipeline->context, batch);
	for (size_t i = kept; i < batch->count || pipeline->context.parts; i++) {
		if (pipeline->context.parts) {
			if (run_part(entry, batch, i, query, counts))
				batch->events[kept++] = batch->events[i];
			continue;
		}

		struct event *event = &batch->events[i];
		if (only_routes && event->origin != origin) {
			origin = event->origin;
			direct.class_index = class_on_entry(entry, origin->class_name);
			is_direct = router_is_direct(entry->table, origin->tag, &direct);
		}
		if (is_direct) {
			event->outputs = direct.outputs;
			event->class_index = direct.class_index;
		} else if (!run_event(entry, event, query, counts)) {
			continue;
		}
		if (kept < i)
			batch->events[kept] = *event;
		kept++;
	}
	counts->filtered += batch->count - kept;
	batch->count = batch->processed = kept;
}

bool pipeline_only_routes(const struct pipeline_entry *entry, struct str tag)
{
	struct direct_route direct;

	return !entry->processors && !entry->pipeline->processors &&
	       router_is_direct(entry->table, tag, &direct);
}

void pipeline_explain(struct pipeline_entry *entry, struct batch *batch,
		      struct retention_query query, struct pipeline_counts *counts,
		      struct buf *notes)
{
	entry->pipeline->context.notes = notes;
	pipeline_run(entry, batch, query, counts);
	entry->pipeline->context.notes = NULL;
}
