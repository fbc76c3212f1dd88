/* What sets a replay apart that is a fetch. Each function accepts any replay. */
#pragma once

#include "spool/format/on_request.h"
#include "spool/manage.h"

void fetches_save(struct spool *spool, const struct fetches *fetches);

/* Whether the class has lost or dropped events in this range that the matcher might have selected.
 */
bool class_lacks_selected(const struct spool *spool, const struct spool_class *cls,
			  const struct matcher *matcher, uint64_t from, uint64_t to);

/* spool_replay_read, of stored events. A fetch gets only those that were routed to its output. */
int fetch_replay_read(struct spool *spool, struct spool_class *cls, const struct replay *replay,
		      struct matcher *matcher, uint64_t from, struct spool_page *page,
		      struct err *err);

/* The replay has reached its end in one class. */
void fetch_replay_finish(struct spool *spool, const struct replay *replay);

/* Whether `output_id` is the asker's own id, or a former one; see FETCH_RECEIVER_KEY and
 * SUCCESSOR_KEY. */
bool fetch_may_ask_for(const struct ledger *ledger, const char *asker, const char *output_id);
