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
static bool run_event(struct pipeline_entry *entry, struct event *event,
		      struct retention_query query, struct pipeline_counts *counts)
{
	struct pipeline *pipeline = entry->pipeline;
	struct chain_context *context = &pipeline->context;
	enum routing routing = ROUTING_DROPPED;

	context->failure = NULL;
	event->outputs = 0;
	event->class_index = class_on_entry(entry, event->origin->class_name);
	if (chain_run(entry->processors, event, context) &&
	    chain_run(pipeline->processors, event, context))
		routing = router_route(pipeline->router, entry->table, event, context);
	counts->failed += context->failure != NULL;
	if (routing != ROUTING_UNMATCHED)
		return routing == ROUTING_MATCHED;
	counts->unmatched++;

	bool is_kept = query.retains(query.context, event->class_index);
	warn_unmatched(pipeline, event->origin->tag, is_kept);
	return is_kept;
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
	for (size_t i = kept; i < batch->count; i++) {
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
