/* The last hour's figures, for the page's charts. It has no timer: whoever changes the figures is
 * awake already and records them, and a step in which nobody did is one without change. */
#pragma once

#include "spool/spool.h"

struct history;

/* The spool must be open whenever the history is used. */
struct history *history_new(const struct spool *spool);

/* The past of an output that stays is kept. */
void history_set_outputs(struct history *history, struct text_list output_ids);

/* After each commit and each delivery. Accepts NULL. */
void history_record(struct history *history);

/* Adds a JSON object. Its lists have an item for each step, of which the last is under way. */
void history_add_json(struct history *history, struct buf *out);

void history_free(struct history *history); /* accepts NULL */
