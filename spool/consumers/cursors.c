/* What each output is owed: reading it, acknowledging it, and changing it by command. */
#include "spool/consumers/cursors.h"

#include "core/base/report.h"
#include "core/base/units.h"
#include "spool/read/letters.h"
#include "spool/state.h"
#include "spool/upkeep/damage.h"
#include "spool/write/accounts.h"
#include "spool/write/records.h"

#include <inttypes.h>

enum { BLOCKS_PER_READ = 64 };

static bool is_named(const struct spool_output *outputs, size_t count, const char *id)
{
	for (size_t i = 0; i < count; i++)
		if (strcmp(outputs[i].id, id) == 0)
			return true;
	return false;
}

static void mark_unconfigured(struct spool *spool, struct account *account)
{
	if (account->waiting)
		log_warn("spool: %s events wait for output %s, which is not configured; they are "
			 "kept until `holdfast cursor move` or `holdfast cursor drop`",
			 units_count(account->waiting).text, account->id);
	if (account->is_configured)
		staging_note_change(&spool->staged);
	account->is_configured = false;
}

void spool_set_outputs(struct spool *spool, const struct spool_output *outputs, size_t count)
{
	struct ledger *ledger = &spool->view.ledger;

	staging_set_outputs(&spool->staged, outputs, count);
	ARRAY_EACH (account, &ledger->accounts)
		if (!is_named(outputs, count, account->id))
			mark_unconfigured(spool, account);
	for (size_t i = 0; i < count; i++) {
		struct account *account = ledger_account(ledger, outputs[i].id);

		if (!account)
			account = ledger_add_account(ledger, str_from(outputs[i].id),
						     spool->view.end_seq);
		if (!account->is_configured || account->is_required != outputs[i].required)
			staging_note_change(&spool->staged);
		account->is_configured = true;
		account->is_required = outputs[i].required;
	}
	records_announce(spool);
}

uint64_t spool_end(const struct spool *spool)
{
	return spool->view.end_seq;
}

uint64_t spool_cursor(const struct spool *spool, const char *output_id)
{
	const struct account *account = ledger_account(&spool->view.ledger, output_id);

	return account ? account->cursor : spool->view.end_seq;
}

uint64_t spool_cursor_revision(const struct spool *spool, const char *output_id)
{
	const struct account *account = ledger_account(&spool->view.ledger, output_id);

	return account ? account->revision : 0;
}

uint64_t spool_waiting(const struct spool *spool, const char *output_id)
{
	const struct account *account = ledger_account(&spool->view.ledger, output_id);

	return account ? account->waiting : 0;
}

int cursors_read(struct spool *spool, const char *output_id, struct matcher *matcher, uint64_t from,
		 uint64_t to, struct spool_page *page, struct err *err)
{
	struct spool_view *view = &spool->view;

	*page = (struct spool_page){.next_seq = from};
	for (int i = 0; i < BLOCKS_PER_READ && page->next_seq < to && page->batch.count == 0; i++) {
		const struct account *account =
			output_id ? ledger_account(&view->ledger, output_id) : NULL;
		struct block_ref ref;

		from = view_skip_unselected(view, matcher, page->next_seq);
		spool_page_free(page);
		int rc = view_find(view, from, &ref, err);
		page->next_seq = ref.end_seq;
		if (rc == 0 && ref.first_seq < to && block_ref_may_match(&ref, matcher))
			rc = view_load(view, &ref, account, from, to, page, err);
		if (rc == -EBADMSG) {
			rc = damage_salvage(spool, &ref, err);
			page->next_seq = from;
		}
		if (rc != 0)
			return rc;
		page_select(page, matcher);
		page->next_seq = MIN(page->next_seq, to);
	}
	return 0;
}

int spool_read(struct spool *spool, const char *output_id, uint64_t from, struct spool_page *page,
	       struct err *err)
{
	struct account *account;
	int rc = output_id ? ledger_find_account(&spool->view.ledger, output_id, &account, err) : 0;

	return rc != 0 ? rc
		       : cursors_read(spool, output_id, NULL, from, spool->view.end_seq, page, err);
}

void spool_acknowledge(struct spool *spool, const char *output_id, uint64_t next_seq,
		       uint64_t delivered)
{
	struct account *account = ledger_account(&spool->view.ledger, output_id);

	next_seq = MIN(next_seq, spool->view.end_seq);
	if (!account || next_seq <= account->cursor)
		return;

	bool leaves_segment =
		view_segment(&spool->view, account->cursor) != view_segment(&spool->view, next_seq);
	uint64_t passed = MIN(delivered + account_count_refused(account, next_seq),
			      next_seq - account->cursor);
	account_pass(&spool->staged, account, next_seq, passed, &account->delivered);
	account->is_lagging &= account->waiting > 0;
	staging_note_acks(&spool->staged, passed);
	if (leaves_segment && space_is_full(&spool->space))
		staging_due_within(&spool->staged, 0);
}

static cJSON *describe_change(const struct account *account, uint64_t count)
{
	cJSON *details = cJSON_CreateObject();

	report_text(details, "output", account->id);
	report_count(details, "cursor", account->cursor);
	report_count(details, "count", count);
	return details;
}

static int skip_to(struct spool *spool, struct account *account, uint64_t seq, const char *user,
		   uint64_t *skipped, struct err *err)
{
	struct gap gap = {account->cursor, seq, .cause = GAP_CURSOR};
	int rc = seq < spool->view.end_seq
			 ? view_count(&spool->view, account, account->cursor, seq, &gap.count, err)
			 : 0;

	if (rc != 0)
		return rc;
	*skipped = gap.count =
		account_pass(&spool->staged, account, seq, gap.count, &account->lost);
	if (gap.count)
		records_add_gap(spool, gap, account->id, user);
	return 0;
}

static int rewind_to(struct spool *spool, struct account *account, uint64_t seq, uint64_t *count,
		     struct err *err)
{
	struct owed_range *own = &account->owed_ranges.items[0];
	uint64_t own_from = own->from;
	uint64_t waiting;

	own->from = MIN(own->from, seq);
	int rc = view_count(&spool->view, account, seq, UINT64_MAX, &waiting, err);
	if (rc != 0) {
		own->from = own_from;
		return rc;
	}
	*count = sub_or_zero(waiting, account->waiting);
	account->waiting = waiting;
	account->owed_until = MAX(account->owed_until, account->cursor);
	account->cursor = seq;
	account->revision++;
	return 0;
}

int spool_cursor_set(struct spool *spool, const char *output_id, uint64_t seq, const char *user,
		     struct err *err)
{
	struct account *account;
	uint64_t count = 0;
	int rc = ledger_find_account(&spool->view.ledger, output_id, &account, err);

	if (rc != 0)
		return rc;
	if (seq > spool->view.end_seq)
		return err_set(err, -ERANGE, "%" PRIu64 " is beyond the end of the spool, %" PRIu64,
			       seq, spool->view.end_seq);

	uint64_t previous = account->cursor;
	seq = MAX(seq, view_first_seq(&spool->view));
	rc = seq >= previous ? skip_to(spool, account, seq, user, &count, err)
			     : rewind_to(spool, account, seq, &count, err);
	if (rc != 0)
		return rc;

	cJSON *details = describe_change(account, count);
	report_count(details, "previous_cursor", previous);
	spool_record(spool, "cursor_set", user, details);
	return 0;
}

/* Offline, the ledger knows only which outputs the agent last ran with. */
static bool stays(const struct spool *spool, const struct account *account)
{
	return account->is_configured && !spool->config.is_offline;
}

static void inherit(struct spool *spool, struct account *target, struct account *from)
{
	ARRAY_EACH (range, &target->owed_ranges)
		range->from = MAX(range->from, target->cursor);
	ARRAY_EACH (range, &from->owed_ranges) {
		*array_add(&target->owed_ranges) =
			(struct owed_range){mem_strdup(range->name), MAX(range->from, from->cursor),
					    MIN(range->until, spool->staged.events.next_seq)};
		range->from = MAX(range->from, spool->staged.events.next_seq);
	}
	ARRAY_EACH (seq, &from->refused)
		account_refuse(target, *seq);
	ARRAY_EACH (replay, &spool->view.ledger.replays) {
		if (strcmp(replay->output, from->id) == 0 &&
		    !(replay->of_letters && stays(spool, from))) {
			free(replay->output);
			replay->output = mem_strdup(target->id);
		}
	}
	target->cursor = MIN(target->cursor, from->cursor);
	target->owed_until = MAX(target->owed_until, from->owed_until);
	target->arriving += from->arriving;
	target->revision++;
	from->waiting = from->arriving = from->refused.count = 0;
}

/* A replay sends the letters that were its output's when it began. */
static int check_letter_replay(const struct spool_view *view, const struct account *account,
			       const struct account *other, struct err *err)
{
	const struct replay *replay = ledger_letter_replay(&view->ledger, account->id);

	if (!replay || letters_of(view, other->id) == 0)
		return 0;
	return err_set(err, -EBUSY,
		       "the dead letters of output %s are being sent again: let that finish, or "
		       "end it with `replay --cancel %" PRIu64 "`",
		       account->id, replay->id);
}

static int check_move(const struct spool *spool, const struct account *from,
		      const struct account *target, struct err *err)
{
	if (from == target)
		return err_set(err, -EINVAL, "an output cannot be moved to itself");
	if (from->owed_ranges.count + (target ? target->owed_ranges.count : 1) > MAX_OWED_RANGES)
		return err_set(err, -E2BIG,
			       "output %s has taken over too many others: let it catch up first",
			       (target && target->owed_ranges.count > 1 ? target : from)->id);
	if (target && !stays(spool, from) &&
	    (check_letter_replay(&spool->view, from, target, err) != 0 ||
	     check_letter_replay(&spool->view, target, from, err) != 0))
		return -EBUSY;
	return 0;
}

int spool_cursor_move(struct spool *spool, const char *from_id, const char *to_id, const char *user,
		      uint64_t *moved, struct err *err)
{
	struct spool_view *view = &spool->view;
	struct account *target = ledger_account(&view->ledger, to_id);
	struct account *from;
	int rc = ledger_find_account(&view->ledger, from_id, &from, err);

	if (rc == 0)
		rc = check_move(spool, from, target, err);
	if (rc != 0)
		return rc;
	if (!target) {
		target = ledger_add_account(&view->ledger, str_from(to_id), view->end_seq);
		from = ledger_account(&view->ledger, from_id);
	}

	uint64_t waiting;
	*moved = from->waiting;
	staging_cut_block(&spool->staged);
	inherit(spool, target, from);
	/* An event that both were owed is sent once. */
	bool is_counted = view_count(view, target, target->cursor, UINT64_MAX, &waiting, err) == 0;
	target->waiting = is_counted ? waiting : target->waiting + *moved;

	cJSON *details = describe_change(target, *moved);
	report_text(details, "from", from_id);
	spool_record(spool, "cursor_move", user, details);
	if (stays(spool, from))
		account_pass(&spool->staged, from, view->end_seq, 0, &from->lost);
	else
		ledger_remove_account(&view->ledger, from);
	return 0;
}

int spool_cursor_drop(struct spool *spool, const char *output_id, const char *user,
		      uint64_t *dropped, struct err *err)
{
	struct ledger *ledger = &spool->view.ledger;
	struct account *account;
	int rc = ledger_find_account(ledger, output_id, &account, err);

	if (rc != 0)
		return rc;
	rc = skip_to(spool, account, spool->view.end_seq, user, dropped, err);
	if (rc != 0)
		return rc;
	for (size_t i = ledger->replays.count; i-- > 0;)
		if (strcmp(ledger->replays.items[i].output, output_id) == 0)
			ledger_remove_replay(ledger, &ledger->replays.items[i]);
	spool_record(spool, "cursor_drop", user, describe_change(account, *dropped));
	if (!account->is_configured)
		ledger_remove_account(ledger, account);
	return 0;
}
