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

static struct str value_of(const struct ledger *ledger, struct str prefix, struct str output_id)
{
	ARRAY_EACH (value, &ledger->values) {
		struct str key = str_from(value->key);

		if (str_take(&key, prefix) && str_equal(key, output_id))
			return buf_str(&value->bytes);
	}
	return STR_NONE;
}

bool fetch_may_ask_for(const struct ledger *ledger, const char *asker, const char *output_id)
{
	const struct account *account = class_account(ledger_default(ledger), output_id);
	struct str receiver = value_of(ledger, STR(FETCH_RECEIVER_KEY), str_from(asker));
	struct str id = str_from(output_id);

	if (account && account->is_configured)
		return str_equal(id, str_from(asker));
	/* Moves may have gone in a circle. */
	for (int moves = 0; id.ptr && moves < MAX_OWED_RANGES; moves++) {
		if (str_equal(id, str_from(asker)) ||
		    (receiver.len &&
		     str_equal(receiver, value_of(ledger, STR(FETCH_RECEIVER_KEY), id))))
			return true;
		id = value_of(ledger, STR(SUCCESSOR_KEY), id);
	}
	return false;
}

static void add_id(struct account *routed, const char *output_id)
{
	struct buf marked = {0};

	buf_printf(&marked, ON_REQUEST_MARK "%s", output_id);
	*array_add(&routed->owed_ranges) =
		(struct owed_range){mem_strdup(output_id), 0, UINT64_MAX};
	*array_add(&routed->owed_ranges) =
		(struct owed_range){mem_strdup(buf_cstr(&marked)), 0, UINT64_MAX};
	buf_free(&marked);
}

/* An account that is owed all that was routed to the output, under this id or a former one. */
static struct account all_routed_to(const struct ledger *ledger, const char *output_id)
{
	struct account routed = {0};

	add_id(&routed, output_id);
	ARRAY_EACH (value, &ledger->values) {
		struct str id = str_from(value->key);
		bool is_id = str_take(&id, STR(FETCH_RECEIVER_KEY)) ||
			     (str_take(&id, STR(SUCCESSOR_KEY)) &&
			      !value_of(ledger, STR(FETCH_RECEIVER_KEY), id).ptr);

		if (is_id && strcmp(id.ptr, output_id) != 0 &&
		    routed.owed_ranges.count + 2 <= MAX_OWED_RANGES &&
		    fetch_may_ask_for(ledger, output_id, id.ptr))
			add_id(&routed, id.ptr);
	}
	return routed;
}

int fetch_replay_read(struct spool *spool, struct spool_class *cls, const struct replay *replay,
		      struct matcher *matcher, uint64_t from, struct spool_page *page,
		      struct err *err)
{
	struct fetches fetches;

	fetches_load(&fetches, &spool->view.ledger);

	struct fetch *fetch = fetch_of_replay(&fetches, replay->id);
	struct account routed = all_routed_to(&spool->view.ledger, replay->output);
	int rc = cursors_read(spool, cls, replay->output, matcher, fetch ? &routed : NULL, from,
			      replay->end, page, err);

	account_free(&routed);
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
