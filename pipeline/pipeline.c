#include "pipeline/pipeline.h"

#include "core/base/log.h"
#include "core/base/utf8.h"
#include "pipeline/router.h"

struct pipeline {
	struct arena *arena;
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
	arena_defer(arena, release_scratch, &made->context.work.scratch);
	*pipeline = made;
	return rc != 0 ? rc : router_build(&made->router, arena, config, err);
}

int pipeline_add_entry(struct pipeline *pipeline, struct pipeline_entry **entry,
		       struct conf_node *processors, struct conf_node *label, struct err *err)
{
	struct pipeline_entry *made = ARENA_NEW(pipeline->arena, struct pipeline_entry);
	int rc = chain_build(&made->processors, processors, err);

	made->pipeline = pipeline;
	*entry = made;
	return rc != 0 ? rc : router_find_entry(pipeline->router, label, &made->table, err);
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

/* False if the event is to be removed. */
static bool run_event(struct pipeline_entry *entry, struct event *event, bool keep_unmatched,
		      struct pipeline_counts *counts)
{
	struct pipeline *pipeline = entry->pipeline;
	struct chain_context *context = &pipeline->context;
	enum routing routing = ROUTING_DROPPED;

	context->failure = NULL;
	event->outputs = 0;
	if (chain_run(entry->processors, event, context) &&
	    chain_run(pipeline->processors, event, context))
		routing = router_route(pipeline->router, entry->table, event, context);
	counts->failed += context->failure != NULL;
	if (routing != ROUTING_UNMATCHED)
		return routing == ROUTING_MATCHED;
	counts->unmatched++;
	warn_unmatched(pipeline, event->origin->tag, keep_unmatched);
	return keep_unmatched;
}

void pipeline_run(struct pipeline_entry *entry, struct batch *batch, bool keep_unmatched,
		  struct pipeline_counts *counts)
{
	struct pipeline *pipeline = entry->pipeline;
	bool only_routes = !entry->processors && !pipeline->processors && !pipeline->context.notes;
	const struct origin *origin = NULL;
	bool is_direct = false;
	uint64_t outputs = 0;
	size_t kept = batch->processed;

	chain_begin_batch(&pipeline->context, batch);
	for (size_t i = kept; i < batch->count; i++) {
		struct event *event = &batch->events[i];

		if (only_routes && event->origin != origin) {
			origin = event->origin;
			is_direct = router_is_direct(entry->table, origin->tag, &outputs);
		}
		if (is_direct)
			event->outputs = outputs;
		else if (!run_event(entry, event, keep_unmatched, counts))
			continue;
		if (kept < i)
			batch->events[kept] = *event;
		kept++;
	}
	counts->filtered += batch->count - kept;
	batch->count = batch->processed = kept;
}

bool pipeline_only_routes(const struct pipeline_entry *entry, struct str tag)
{
	uint64_t outputs;

	return !entry->processors && !entry->pipeline->processors &&
	       router_is_direct(entry->table, tag, &outputs);
}

void pipeline_explain(struct pipeline_entry *entry, struct batch *batch, bool keep_unmatched,
		      struct pipeline_counts *counts, struct buf *notes)
{
	entry->pipeline->context.notes = notes;
	pipeline_run(entry, batch, keep_unmatched, counts);
	entry->pipeline->context.notes = NULL;
}
