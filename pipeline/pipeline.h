/* What happens to events between their input and the spool: the input's processors, the global
 * ones, then the routes, which decide each event's class and the outputs that it is owed to. */
#pragma once

#include "core/event/event.h"
#include "pipeline/class_names.h"
#include "pipeline/processor.h"

struct pipeline;
struct pipeline_entry; /* one input's way in */

/* Sections that are left out are NULL. */
struct pipeline_config {
	struct conf_node *processors;
	struct conf_node *routes;
	struct conf_node *labels;
	struct text_list output_ids;  /* output i is bit i of event->outputs */
	struct text_list class_names; /* by event->class_index */
};

/* In place of a class index: each event's origin names its class. */
enum { CLASS_FROM_ORIGIN = UINT8_MAX };

struct entry_config {
	struct conf_node *processors; /* may be NULL */
	struct conf_node *label;      /* the table of routes that it enters; may be NULL */
	struct str tag;		      /* of all its events; STR_NONE if they bring their own */
	uint8_t class_index;	      /* of those that no route gives a class */
};

/* The keys of one item in `routes` or under a label. */
extern const struct setting route_settings[];

/* Both live in the arena, which is the configuration's, and so must `config`. */
int pipeline_build(struct pipeline **pipeline, struct arena *arena,
		   const struct pipeline_config *config, struct err *err);
int pipeline_add_entry(struct pipeline *pipeline, struct pipeline_entry **entry,
		       const struct entry_config *config, struct err *err);

/* Bit i is set if an event whose origin has this class_name can end up with class_index i. It is
 * exact as long as the tag is fixed, but for conditions, which are taken to go either way. */
uint64_t pipeline_classes(const struct pipeline_entry *entry, const char *class_name);

/* Of the processors that the entry's events may meet. */
void pipeline_each_pod_lookup(const struct pipeline_entry *entry, pod_lookup_fn visit,
			      void *context);

/* Says whether events that no route takes are kept. */
struct retention_query {
	bool (*retains)(const void *context, unsigned class_index);
	const void *context;
};

/* Of the events that went in or were added, `filtered` did not come out. */
struct pipeline_counts {
	uint64_t added;		    /* by splitting */
	uint64_t filtered;	    /* by a processor, or unmatched and not kept */
	uint64_t unmatched;	    /* no route took them */
	uint64_t unmatched_dropped; /* those of them that were not kept */
	uint64_t failed;	    /* a processor failed on them */
};

/* Changes the events that are not yet processed in place, sets their class and outputs, and
 * removes those that are dropped. One that is split grows the batch, which may move its events.
 * Unmatched events stay, owed to no output, if their class retains.
 * Adds to counts. */
void pipeline_run(struct pipeline_entry *entry, struct batch *batch, struct retention_query query,
		  struct pipeline_counts *counts);

/* Whether events with this tag pass unchanged, and so take next to no time. */
bool pipeline_only_routes(const struct pipeline_entry *entry, struct str tag);

/* As pipeline_run, adding a line to `notes` for each route taken, each failure and each drop. */
void pipeline_explain(struct pipeline_entry *entry, struct batch *batch,
		      struct retention_query query, struct pipeline_counts *counts,
		      struct buf *notes);
