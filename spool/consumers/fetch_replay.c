#include "spool/consumers/fetch_replay.h"

#include "spool/consumers/cursors.h"
#include "spool/state.h"

void fetches_save(struct spool *spool, const struct fetches *fetches)
{
	struct buf bytes = {0};

	fetches_encode(fetches, &bytes);
	spool_set_value(spool, FETCHES_KEY, buf_str(&bytes));
	buf_free(&bytes);
}

static bool may_select(const struct matcher *matcher, const struct missing_range *missing,
		       uint64_t first, uint64_t end)
{
	struct time_range any = {INT64_MIN, INT64_MAX};
	struct time_range times = missing->has_times ? missing->times : any;
	struct time_range arrivals = missing->has_times ? missing->arrivals : any;

	return first < end &&
	       matcher_may_match(matcher, &(struct event_bounds){first, end - 1, times.first_ns,
								 times.last_ns, arrivals.first_ns,
								 arrivals.last_ns});
}

/* Other events are deleted because they were delivered, which counts only if they are asked for by
 * their class. */
bool class_lacks_selected(const struct spool *spool, const struct spool_class *cls,
			  const struct matcher *matcher, uint64_t from, uint64_t to)
{
	if (!matcher->selection.class_name)
		to = MIN(to, on_request_end(&spool->view.ledger, cls));
	ARRAY_EACH (missing, &cls->missing_seqs)
		if (may_select(matcher, missing, MAX(missing->first, from), MIN(missing->end, to)))
			return true;
	return false;
}

int fetch_replay_read(struct spool *spool, struct spool_class *cls, const struct replay *replay,
		      struct matcher *matcher, uint64_t from, struct spool_page *page,
		      struct err *err)
{
	struct fetches fetches;
	struct arena arena = {0};

	fetches_load(&fetches, &spool->view.ledger);

	struct fetch *fetch = fetch_of_replay(&fetches, replay->id);
	struct owed_range names[] = {
		{replay->output, 0, UINT64_MAX},
		{arena_printf(&arena, ON_REQUEST_MARK "%s", replay->output), 0, UINT64_MAX}};
	const struct account routed = {.owed_ranges = {.items = names, .count = ARRAY_SIZE(names)}};
	int rc = cursors_read(spool, cls, replay->output, matcher, fetch ? &routed : NULL, from,
			      replay->end, page, err);

	arena_free(&arena);
	if (rc == 0 && fetch && class_lacks_selected(spool, cls, matcher, from, page->next_seq)) {
		fetch->is_partial = true;
		fetches_save(spool, &fetches);
	}
	return rc;
}

void fetch_replay_finish(struct spool *spool, const struct replay *replay)
{
	struct fetches fetches;

	fetches_load(&fetches, &spool->view.ledger);

	struct fetch *fetch = fetch_of_replay(&fetches, replay->id);
	if (!fetch)
		return;
	fetch->classes_left--;
	fetch->delivered += replay->delivered;
	fetches_save(spool, &fetches);
	staging_due_within(&spool->staged, 0);
}
