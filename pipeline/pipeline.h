/* What happens to events between their input and the spool: the input's processors, the global
 * ones, then the routes, which decide the outputs that each event is owed to. */
#pragma once

#include "core/config/setting.h"
#include "core/event/event.h"

struct pipeline;
struct pipeline_entry; /* one input's way in */

/* Sections that are left out are NULL. */
struct pipeline_config {
	struct conf_node *processors;
	struct conf_node *routes;
	struct conf_node *labels;
	struct text_list output_ids; /* output i is bit i of event->outputs */
};

/* The keys of one item in `routes` or under a label. */
extern const struct setting route_settings[];

/* Both live in the arena, which is the configuration's. `label` names the table of routes that
 * the input enters; it and `processors` may be NULL. */
int pipeline_build(struct pipeline **pipeline, struct arena *arena,
		   const struct pipeline_config *config, struct err *err);
int pipeline_add_entry(struct pipeline *pipeline, struct pipeline_entry **entry,
		       struct conf_node *processors, struct conf_node *label, struct err *err);

/* Of the events that went in, `filtered` did not come out. */
struct pipeline_counts {
	uint64_t filtered;  /* by a processor, or unmatched and not kept */
	uint64_t unmatched; /* no route took them */
	uint64_t failed;    /* a processor failed on them */
};

/* Changes the events that are not yet processed in place, sets their outputs, and removes those
 * that are dropped. Unmatched events stay, owed to no output, if `keep_unmatched` is set. Adds to
 * counts.
 */
void pipeline_run(struct pipeline_entry *entry, struct batch *batch, bool keep_unmatched,
		  struct pipeline_counts *counts);

/* Whether events with this tag pass unchanged, and so take next to no time. */
bool pipeline_only_routes(const struct pipeline_entry *entry, struct str tag);

/* As pipeline_run, adding a line to `notes` for each route taken, each failure and each drop. */
void pipeline_explain(struct pipeline_entry *entry, struct batch *batch, bool keep_unmatched,
		      struct pipeline_counts *counts, struct buf *notes);
