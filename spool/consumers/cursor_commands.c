/* Changing what an output is owed. Its new backlog may be the whole spool, so a job first counts
 * that, for a copy of the account as it is to be. Delivery goes on meanwhile, and no segment is
 * deleted. The last step makes the change, and what was delivered since the first comes again. */
#include "spool/state.h"

#include "core/base/report.h"
#include "spool/read/events.h"
#include "spool/read/letters.h"
#include "spool/write/accounts.h"
#include "spool/write/records.h"

#include <inttypes.h>

static cJSON *describe_change(const struct account *account, uint64_t count)
{
	cJSON *details = cJSON_CreateObject();

	report_text(details, "output", account->id);
	report_count(details, "cursor", account->cursor);
	report_count(details, "count", count);
	return details;
}

static void copy_ranges(struct account *to, const struct account *from, uint64_t from_seq)
{
	ARRAY_EACH (range, &from->owed_ranges)
		*array_add(&to->owed_ranges) = (struct owed_range){
			mem_strdup(range->name), MAX(range->from, from_seq), range->until};
}

static int count_planned(struct spool_view *view, struct job *job)
{
	if (job->next >= view->end_seq)
		return 0;
	int rc = view_count_next(view, &job->planned, &job->next, UINT64_MAX, &job->planned.waiting,
				 &job->err);
	return rc != 0 ? rc : -EINPROGRESS;
}

/* The job gets the old ranges, to free them. */
static void apply_planned(struct account *account, struct account *planned)
{
	__typeof__(account->owed_ranges) old = account->owed_ranges;

	account->owed_ranges = planned->owed_ranges;
	planned->owed_ranges = old;
	account->owed_until = MAX(account->owed_until, account->cursor);
	account->cursor = planned->cursor;
	account->waiting = planned->waiting;
	account->revision++;
}

static uint64_t skip_to(struct spool *spool, struct account *account, uint64_t seq, uint64_t left,
			const char *user)
{
	struct gap gap = {account->cursor, seq, .cause = GAP_CURSOR};

	gap.count = account_pass(&spool->staged, account, seq, sub_or_zero(account->waiting, left),
				 &account->lost);
	if (gap.count)
		records_add_gap(spool, gap, account->id, user);
	return gap.count;
}

static int step_set(struct spool *spool, struct job *job)
{
	struct account *account = ledger_account(&spool->view.ledger, job->output);
	struct account *planned = &job->planned;
	uint64_t previous = account->cursor;
	int rc = count_planned(&spool->view, job);

	if (rc != 0)
		return rc;
	if (planned->cursor >= previous) {
		job->count = skip_to(spool, account, planned->cursor, planned->waiting, job->user);
	} else {
		job->count = sub_or_zero(planned->waiting, account->waiting);
		apply_planned(account, planned);
	}

	cJSON *details = describe_change(account, job->count);
	report_count(details, "previous_cursor", previous);
	spool_record(spool, "cursor_set", job->user, details);
	return 0;
}

int spool_cursor_set(struct spool *spool, const char *output_id, uint64_t seq, const char *user,
		     struct err *err)
{
	struct job *job = &spool->job;
	struct account *account;

	if (ledger_find_account(&spool->view.ledger, output_id, &account, err) != 0)
		return -ENOENT;
	if (seq > spool->view.end_seq)
		return err_set(err, -ERANGE, "%" PRIu64 " is beyond the end of the spool, %" PRIu64,
			       seq, spool->view.end_seq);
	if (job_start(job, "cursor set", step_set, output_id, user, err) != 0)
		return -EBUSY;
	job->next = job->planned.cursor = MAX(seq, view_first_seq(&spool->view));
	job->planned.id = mem_strdup(output_id);
	copy_ranges(&job->planned, account, 0);

	struct owed_range *own = &job->planned.owed_ranges.items[0];
	if (job->next < account->cursor)
		own->from = MIN(own->from, job->next);
	return 0;
}

/* Offline, the ledger knows only which outputs the agent last ran with. */
static bool stays(const struct spool *spool, const struct account *account)
{
	return account->is_configured && !spool->config.is_offline;
}

/* Events that are routed to `from` after this remain its own. */
static void hand_over(struct spool *spool, struct account *from, struct account *target)
{
	staging_cut_block(&spool->staged);

	uint64_t next_seq = spool->staged.events.next_seq;
	for (size_t i = 1; i < target->owed_ranges.count; i++)
		target->owed_ranges.items[i].until =
			MIN(target->owed_ranges.items[i].until, next_seq);
	ARRAY_EACH (range, &from->owed_ranges)
		range->from = MAX(range->from, next_seq);
	ARRAY_EACH (seq, &from->refused)
		account_refuse(target, *seq);
	ARRAY_EACH (replay, &spool->view.ledger.replays) {
		if (strcmp(replay->output, from->id) == 0 &&
		    !(replay->of_letters && stays(spool, from))) {
			free(replay->output);
			replay->output = mem_strdup(target->id);
		}
	}
	target->owed_until = MAX(target->owed_until, from->owed_until);
	from->waiting = from->refused.count = 0;
	if (stays(spool, from))
		account_pass(&spool->staged, from, spool->view.end_seq, 0, &from->lost);
	else
		ledger_remove_account(&spool->view.ledger, from);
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
	if (target && from == target)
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

static int step_move(struct spool *spool, struct job *job)
{
	struct ledger *ledger = &spool->view.ledger;
	int rc = count_planned(&spool->view, job);

	if (rc != 0)
		return rc;
	if (!ledger_account(ledger, job->planned.id))
		ledger_add_account(ledger, str_from(job->planned.id), spool->view.end_seq);

	struct account *from = ledger_account(ledger, job->output);
	struct account *target = ledger_account(ledger, job->planned.id);
	job->count = from->waiting;
	apply_planned(target, &job->planned);

	cJSON *details = describe_change(target, job->count);
	report_text(details, "from", from->id);
	spool_record(spool, "cursor_move", job->user, details);
	hand_over(spool, from, target);
	return 0;
}

int spool_cursor_move(struct spool *spool, const char *from_id, const char *to_id, const char *user,
		      struct err *err)
{
	struct account *target = ledger_account(&spool->view.ledger, to_id);
	struct account *planned = &spool->job.planned;
	struct account *from;
	int rc = ledger_find_account(&spool->view.ledger, from_id, &from, err);

	if (rc == 0)
		rc = check_move(spool, from, target, err);
	if (rc == 0)
		rc = job_start(&spool->job, "cursor move", step_move, from_id, user, err);
	if (rc != 0)
		return rc;
	planned->id = mem_strdup(to_id);
	planned->cursor = target ? target->cursor : spool->view.end_seq;
	if (target)
		copy_ranges(planned, target, target->cursor);
	else
		*array_add(&planned->owed_ranges) =
			(struct owed_range){mem_strdup(to_id), planned->cursor, UINT64_MAX};
	copy_ranges(planned, from, from->cursor);
	spool->job.next = planned->cursor = MIN(planned->cursor, from->cursor);
	return 0;
}

static int step_drop(struct spool *spool, struct job *job)
{
	struct ledger *ledger = &spool->view.ledger;
	struct account *account = ledger_account(ledger, job->output);

	job->count = skip_to(spool, account, spool->view.end_seq, 0, job->user);
	for (size_t i = ledger->replays.count; i-- > 0;)
		if (strcmp(ledger->replays.items[i].output, account->id) == 0)
			ledger_remove_replay(ledger, &ledger->replays.items[i]);
	spool_record(spool, "cursor_drop", job->user, describe_change(account, job->count));
	if (!account->is_configured)
		ledger_remove_account(ledger, account);
	return 0;
}

int spool_cursor_drop(struct spool *spool, const char *output_id, const char *user, struct err *err)
{
	struct account *account;
	int rc = ledger_find_account(&spool->view.ledger, output_id, &account, err);

	return rc != 0 ? rc
		       : job_start(&spool->job, "cursor drop", step_drop, output_id, user, err);
}
