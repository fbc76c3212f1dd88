/* A receiver's request for stored events. It becomes a replay, and is remembered beyond that, since
 * the receiver asks again until it has heard the outcome. */
#include "core/base/report.h"
#include "spool/consumers/fetch_replay.h"
#include "spool/consumers/replay.h"
#include "spool/state.h"

static bool is_running(const struct spool *spool, const struct fetch *fetch)
{
	ARRAY_EACH (cls, &spool->view.ledger.classes)
		if (class_replay(cls, fetch->replay_id))
			return true;
	return false;
}

/* One that began before the output was renamed would wait for the old id for ever. */
static void take_over(struct spool *spool, const struct fetch *fetch, const char *output_id)
{
	ARRAY_EACH (cls, &spool->view.ledger.classes) {
		struct replay *replay = class_replay(cls, fetch->replay_id);

		if (!replay || strcmp(replay->output, output_id) == 0 ||
		    !fetch_may_ask_for(&spool->view.ledger, output_id, replay->output))
			continue;
		free(replay->output);
		replay->output = mem_strdup(output_id);
		staging_note_urgent_change(&spool->staged);
	}
}

static bool make_room(const struct spool *spool, struct fetches *fetches)
{
	struct fetch *oldest = fetches->items;
	struct fetch *end = fetches->items + fetches->count;

	if (fetches->count < MOST_FETCHES)
		return true;
	while (oldest < end && is_running(spool, oldest))
		oldest++;
	if (oldest == end)
		return false;
	memmove(oldest, oldest + 1, (size_t)(end - oldest - 1) * sizeof(*oldest));
	fetches->count--;
	return true;
}

static int begin(struct spool *spool, const char *output_id, struct matcher *matcher,
		 struct fetch *fetch, struct err *err)
{
	cJSON *details;
	int rc = replay_add(spool, output_id, &matcher->selection, false, &details, err);

	if (rc != 0)
		return rc;
	fetch->replay_id = report_get_count(details, "id");
	ARRAY_EACH (cls, &spool->view.ledger.classes) {
		const struct replay *replay = class_replay(cls, fetch->replay_id);

		fetch->classes_left += replay != NULL;
		if (selection_has_class(&matcher->selection, cls->name) &&
		    class_lacks_selected(spool, cls, matcher, 0,
					 replay ? replay->next : cls->end.seq))
			fetch->is_partial = true;
	}
	report_count(details, "request", fetch->id);
	spool_record(spool, "fetch", "the output's receiver", details);
	return 0;
}

static int add(struct spool *spool, struct fetches *fetches, const char *output_id, uint64_t id,
	       const char *selection, struct err *err)
{
	struct fetch fetch = {.id = id};
	struct arena arena = {0};
	struct matcher *matcher;
	int rc = replay_compile(&matcher, &arena, selection, err);

	if (rc == 0 && !make_room(spool, fetches))
		rc = err_set(err, -EBUSY, "%d fetches are under way already", MOST_FETCHES);
	if (rc == 0)
		rc = begin(spool, output_id, matcher, &fetch, err);
	arena_free(&arena);
	if (rc != 0)
		return rc;
	fetches->items[fetches->count++] = fetch;
	fetches_save(spool, fetches);
	staging_due_within(&spool->staged, 0);
	return 0;
}

int spool_fetch(struct spool *spool, const char *output_id, uint64_t id, const char *selection,
		struct fetch_outcome *outcome, struct err *err)
{
	struct fetches fetches;
	const struct fetch *fetch = NULL;

	fetches_load(&fetches, &spool->view.ledger);
	for (size_t i = 0; i < fetches.count; i++)
		if (fetches.items[i].id == id)
			fetch = &fetches.items[i];
	if (!fetch) {
		int rc = add(spool, &fetches, output_id, id, selection, err);

		return rc != 0 ? rc : -EINPROGRESS;
	}
	take_over(spool, fetch, output_id);
	if (is_running(spool, fetch))
		return -EINPROGRESS;
	if (fetch->classes_left > 0)
		return err_set(err, -ECANCELED, "it was cancelled on the device");
	*outcome = (struct fetch_outcome){fetch->delivered, fetch->is_partial,
					  spool_value_is_saved(spool, FETCHES_KEY)};
	return 0;
}
