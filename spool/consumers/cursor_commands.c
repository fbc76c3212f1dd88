/* Changing what an output is owed. Its new backlog may be the whole spool, so a job first counts
 * that, for a copy of the account as it is to be. Delivery goes on meanwhile, and no segment is
 * deleted. The last step makes the change, and what was delivered since the first comes again.
 * Classes are changed one after another. */
#include "spool/state.h"

#include "core/base/report.h"
#include "spool/consumers/cursors.h"
#include "spool/read/events.h"
#include "spool/read/letters.h"
#include "spool/write/accounts.h"
#include "spool/write/records.h"

#include <inttypes.h>

enum { MOST_TRIMMED_BLOCKS = 16 };

static cJSON *describe_change(const struct account *account, uint64_t count)
{
	cJSON *details = cJSON_CreateObject();

	report_text(details, "output", account->id);
	if (account->cls->id != CLASS_DEFAULT)
		report_text(details, "class", account->cls->name);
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
	if (job->next >= job->planned.cls->end.seq)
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

/* A gap ends with an event that was owed, or a receiver that gets them all by another way could
 * not see that it is filled. Past a few blocks, or one that cannot be read, it stays wider. */
static uint64_t end_of_owed(struct spool_view *view, const struct account *account, uint64_t end)
{
	for (int i = 0; i < MOST_TRIMMED_BLOCKS && end > account->cursor; i++) {
		struct spool_page page;
		struct block_ref ref;
		struct err ignored;

		if (view_find(view, account->cls, end - 1, &ref, &ignored) != 0 ||
		    ref.first_seq >= end ||
		    view_load(view, &ref, account, ref.first_seq, end, &page, &ignored) != 0)
			break;

		size_t count = page.batch.count;
		end = count ? page.batch.events[count - 1].seq + 1 : ref.first_seq;
		spool_page_free(&page);
		if (count)
			break;
	}
	return end;
}

static uint64_t skip_to(struct spool *spool, struct account *account, uint64_t seq, uint64_t left,
			const char *user)
{
	struct gap gap = {account->cursor, end_of_owed(&spool->view, account, seq),
			  .cause = GAP_CURSOR, .class_id = account->cls->id};

	gap.count = account_pass(&spool->staged, account, seq, sub_or_zero(account->waiting, left),
				 &account->lost);
	if (gap.count)
		records_add_gap(spool, gap, account->id, user);
	return gap.count;
}

static int step_set(struct spool *spool, struct job *job)
{
	struct account *account = class_account(job->planned.cls, job->output);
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

int spool_cursor_set(struct spool *spool, const char *output_id, const char *class_name,
		     uint64_t seq, const char *user, struct err *err)
{
	struct ledger *ledger = &spool->view.ledger;
	struct job *job = &spool->job;
	struct spool_class *cls;
	struct account *account;

	if (ledger_find_account(ledger, output_id, &account, err) != 0 ||
	    ledger_find_class(ledger, class_name ? class_name : DEFAULT_CLASS_NAME, &cls, err) != 0)
		return -ENOENT;
	if (seq > cls->end.seq)
		return err_set(err, -ERANGE,
			       "%" PRIu64 " is beyond the end%s of the spool, %" PRIu64, seq,
			       of_class(cls->name).text, cls->end.seq);
	account = class_account(cls, output_id);
	if (!account)
		return err_set(err, -ENOENT, "output %s was never owed events%s", output_id,
			       of_class(cls->name).text);
	if (job_start(job, "cursor set", step_set, output_id, user, err) != 0)
		return -EBUSY;
	job->next = job->planned.cursor = MAX(seq, class_first_seq(cls));
	job->planned.id = mem_strdup(output_id);
	job->planned.cls = cls;
	copy_ranges(&job->planned, account, 0);

	struct owed_range *own = &job->planned.owed_ranges.items[0];
	if (job->next < account->cursor)
		own->from = MIN(own->from, job->next);
	return 0;
}

/* Offline, the ledger knows only which outputs the agent last ran with. */
static bool stays(const struct spool *spool, const struct account *account, bool has_all_classes)
{
	return !has_all_classes || (account->is_configured && !spool->config.is_offline);
}

/* Events that are routed to `from` after this remain its own. */
static void hand_over(struct spool *spool, struct account *from, struct account *target)
{
	struct spool_class *cls = from->cls;
	bool is_kept = stays(spool, from, spool->job.has_all_classes);

	staging_cut_blocks(&spool->staged);

	uint64_t next_seq = spool->staged.classes[cls->id].next_seq;
	for (size_t i = 1; i < target->owed_ranges.count; i++)
		target->owed_ranges.items[i].until =
			MIN(target->owed_ranges.items[i].until, next_seq);
	ARRAY_EACH (range, &from->owed_ranges)
		range->from = MAX(range->from, next_seq);
	ARRAY_EACH (seq, &from->refused)
		account_refuse(target, *seq);
	ARRAY_EACH (replay, &cls->replays) {
		if (strcmp(replay->output, from->id) == 0 && !(replay->of_letters && is_kept)) {
			free(replay->output);
			replay->output = mem_strdup(target->id);
		}
	}
	target->owed_until = MAX(target->owed_until, from->owed_until);
	from->waiting = from->refused.count = 0;
	if (!is_kept && cls->id == CLASS_DEFAULT)
		cursors_set_successor(spool, from->id, str_from(target->id));
	if (is_kept)
		account_pass(&spool->staged, from, cls->end.seq, 0, &from->lost);
	else
		class_remove_account(cls, from);
}

/* A replay sends the letters that were its output's when it began. */
static int check_letter_replay(const struct account *account, const struct account *other,
			       struct err *err)
{
	const struct replay *replay = class_letter_replay(account->cls, account->id);

	if (!replay || letters_of(other->cls, other->id) == 0)
		return 0;
	return err_set(err, -EBUSY,
		       "the dead letters of output %s are being sent again: let that finish, or "
		       "end it with `replay --cancel %" PRIu64 "`",
		       account->id, replay->id);
}

static int check_move(const struct spool *spool, const struct account *from,
		      const struct account *target, bool has_all_classes, struct err *err)
{
	if (target && from == target)
		return err_set(err, -EINVAL, "an output cannot be moved to itself");
	if (from->owed_ranges.count + (target ? target->owed_ranges.count : 1) > MAX_OWED_RANGES)
		return err_set(err, -E2BIG,
			       "output %s has taken over too many others: let it catch up first",
			       (target && target->owed_ranges.count > 1 ? target : from)->id);
	if (target && !stays(spool, from, has_all_classes) &&
	    (check_letter_replay(from, target, err) != 0 ||
	     check_letter_replay(target, from, err) != 0))
		return -EBUSY;
	return 0;
}

static void plan_move(struct job *job, struct spool_class *cls, const struct account *from)
{
	const struct account *target = class_account(cls, job->target);
	struct account *planned = &job->planned;

	planned->id = mem_strdup(job->target);
	planned->cls = cls;
	planned->cursor = target ? target->cursor : cls->end.seq;
	if (target)
		copy_ranges(planned, target, target->cursor);
	else
		*array_add(&planned->owed_ranges) =
			(struct owed_range){mem_strdup(job->target), planned->cursor, UINT64_MAX};
	copy_ranges(planned, from, from->cursor);
	job->next = planned->cursor = MIN(planned->cursor, from->cursor);
}

static void ensure_account(struct spool_class *cls, const char *id)
{
	if (!class_account(cls, id))
		class_add_account(cls, str_from(id), cls->end.seq);
}

static void finish_move(struct spool *spool, struct job *job, struct spool_class *cls)
{
	ensure_account(cls, job->target);
	ensure_account(ledger_default(&spool->view.ledger), job->target);

	struct account *from = class_account(cls, job->output);
	struct account *target = class_account(cls, job->target);
	job->count += from->waiting;
	apply_planned(target, &job->planned);
	account_free(&job->planned);
	if (from->waiting || job->classes == UINT64_C(1) << cls->id) {
		cJSON *details = describe_change(target, from->waiting);

		report_text(details, "from", from->id);
		spool_record(spool, "cursor_move", job->user, details);
	}
	hand_over(spool, from, target);
	staging_note_change(&spool->staged);
}

static int next_class(struct job *job, const struct spool_class *cls)
{
	job->classes &= ~(UINT64_C(1) << cls->id);
	return job->classes ? -EINPROGRESS : 0;
}

static int step_move(struct spool *spool, struct job *job)
{
	struct spool_class *cls = job_class(job, &spool->view.ledger);
	const struct account *from = class_account(cls, job->output);

	if (!from)
		return next_class(job, cls);
	if (!job->planned.id)
		plan_move(job, cls, from);

	int rc = count_planned(&spool->view, job);
	if (rc != 0)
		return rc;
	finish_move(spool, job, cls);
	return next_class(job, cls);
}

int spool_cursor_move(struct spool *spool, const char *from_id, const char *to_id,
		      const char *class_name, const char *user, struct err *err)
{
	struct ledger *ledger = &spool->view.ledger;
	struct account *from;
	uint64_t classes = 0;
	int rc = ledger_find_account(ledger, from_id, &from, err);

	if (rc == 0)
		rc = job_find_classes(ledger, class_name, &classes, err);
	ARRAY_EACH (cls, &ledger->classes)
		if (rc == 0 && classes >> cls->id & 1 && (from = class_account(cls, from_id)))
			rc = check_move(spool, from, class_account(cls, to_id), !class_name, err);
	if (rc == 0)
		rc = job_start(&spool->job, "cursor move", step_move, from_id, user, err);
	if (rc != 0)
		return rc;
	spool->job.target = mem_strdup(to_id);
	spool->job.classes = classes;
	spool->job.has_all_classes = !class_name;
	return 0;
}

static int step_drop(struct spool *spool, struct job *job)
{
	struct spool_class *cls = job_class(job, &spool->view.ledger);
	struct account *account = class_account(cls, job->output);

	if (!account)
		return next_class(job, cls);

	uint64_t count = skip_to(spool, account, cls->end.seq, 0, job->user);
	job->count += count;
	for (size_t i = cls->replays.count; i-- > 0;)
		if (strcmp(cls->replays.items[i].output, account->id) == 0)
			class_remove_replay(cls, &cls->replays.items[i]);
	if (count || job->classes == UINT64_C(1) << cls->id)
		spool_record(spool, "cursor_drop", job->user, describe_change(account, count));
	if (!account->is_configured && job->has_all_classes)
		class_remove_account(cls, account);
	return next_class(job, cls);
}

int spool_cursor_drop(struct spool *spool, const char *output_id, const char *class_name,
		      const char *user, struct err *err)
{
	struct account *account;
	uint64_t classes;

	if (ledger_find_account(&spool->view.ledger, output_id, &account, err) != 0 ||
	    job_find_classes(&spool->view.ledger, class_name, &classes, err) != 0)
		return -ENOENT;
	if (job_start(&spool->job, "cursor drop", step_drop, output_id, user, err) != 0)
		return -EBUSY;
	spool->job.classes = classes;
	spool->job.has_all_classes = !class_name;
	return 0;
}
