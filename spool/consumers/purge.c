/* Removing dead letters: those that a replay has delivered, those that a command purges, and under
 * drop_oldest the oldest. It goes one file at a time. The loop works out what stays of the file;
 * the next commit records the smaller count, and then replaces the file. */
#include "spool/write/state.h"

#include "core/base/report.h"

struct plan {
	struct spool *spool;
	bool drops_all;
	struct buf kept;
	struct gap removed;
};

static struct resent_letter *find_settled(struct replay *replay, uint64_t number)
{
	ARRAY_EACH (resent, &replay->resent)
		if (resent->number >= MIN(number, replay->next))
			return resent->number == number && number < replay->next ? resent : NULL;
	return NULL;
}

/* The letter gets its new reason and time, unless that would grow it beyond the share. */
static void keep_refused(struct plan *plan, const struct letter *letter, const struct block *again)
{
	struct spool_view *view = &plan->spool->view;
	struct block_header header = again->header;
	size_t start = plan->kept.len;

	header.file = letter->header->file;
	header.part = letter->header->part;
	header.link = letter->header->link;
	block_encode(&view->codec, &plan->kept, &header, buf_str(&again->clear),
		     buf_str(&again->plain));
	if (str_equal(staged_letter_output(again), letter->output) &&
	    (block_size(&header) <= letter->bytes.len ||
	     letters_size(view) + plan->kept.len <= view_letter_share(view))) {
		if (key_is_set(&header.key))
			letter->file->key = header.key;
		return;
	}
	plan->kept.len = start;
	buf_add_str(&plan->kept, letter->bytes);
}

static bool is_purged(const struct spool *spool, const struct letter *letter)
{
	const struct job *job = &spool->job;

	return job->kind == JOB_PURGE && letter->header->link < job->end &&
	       letters_belong(&spool->view, letter->output, job->output);
}

static int sort_letter(void *context, const struct letter *letter)
{
	struct plan *plan = context;
	struct spool_view *view = &plan->spool->view;
	const struct resent_letter *resent = NULL;
	uint64_t seq = letter->header->first_seq;

	ARRAY_EACH (replay, &view->ledger.replays)
		if (!resent && letters_belong(view, letter->output, replay->output))
			resent = find_settled(replay, letter->header->link);
	if (plan->drops_all || is_purged(plan->spool, letter) || (resent && !resent->refusal)) {
		letters_remove(view, letter->output, seq);
		plan->removed.count++;
		plan->removed.first_seq = MIN(plan->removed.first_seq, seq);
		plan->removed.end_seq = MAX(plan->removed.end_seq, seq + 1);
	} else if (resent) {
		keep_refused(plan, letter, resent->refusal);
	} else {
		buf_add_str(&plan->kept, letter->bytes);
	}
	return 0;
}

static void report_failure(struct spool *spool, const struct err *failure)
{
	log_warn("spool: %s; some dead letters that were to be removed remain", failure->text);
	if (spool->job.kind == JOB_PURGE)
		spool->job.rc = err_set(&spool->job.err, -EIO, "%s; some dead letters remain",
					failure->text);
	spool->view.letters_need_count = true;
}

static void plan_file(struct spool *spool, struct letter_file *file, bool drops_all)
{
	struct spool_view *view = &spool->view;
	struct plan plan = {spool, drops_all,
			    .removed = {.first_seq = UINT64_MAX, .cause = GAP_DEAD_LETTERS}};
	struct err err;
	int rc = letters_each_in_file(view, file, 0, sort_letter, &plan, &err);

	/* A rewrite keeps only intact letters, so the others must become a gap first. */
	if (rc == 0 && view->letters_need_count) {
		buf_free(&plan.kept);
		spool->is_rewrite_planned = false;
		return;
	}
	if (rc != 0) {
		report_failure(spool, &err);
		return;
	}
	letters_apply_removals(view);
	file->count = sub_or_zero(file->count, plan.removed.count);
	if (file->file.id == spool->writer.letters.file.id)
		spool->writer.letters.file.id = 0;
	spool->rewrite = (struct rewrite){file->file, plan.kept};
	if (drops_all && plan.removed.count)
		spool_add_gap(spool, plan.removed, NULL, NULL);
}

/* The number of the first letter that waits for a rewrite; UINT64_MAX if none does. */
static uint64_t first_due(const struct spool *spool)
{
	const struct job *job = &spool->job;
	uint64_t number = UINT64_MAX;

	if (job->kind == JOB_PURGE && !spool->is_closing)
		number = job->next;
	ARRAY_EACH (replay, &spool->view.ledger.replays)
		if (replay->resent.count && replay->resent.items[0].number < replay->next)
			number = MIN(number, replay->resent.items[0].number);
	return number;
}

static void recount(struct spool *spool)
{
	struct damage damage = {0};
	struct err err;

	if (spool_count_letters(spool, &damage, &err) != 0)
		log_warn("spool: %s; the count of dead letters may be wrong", err.text);
	spool_record_damage(spool, &damage, NULL);
	damage_free(&damage);
}

void spool_plan_rewrite(struct spool *spool)
{
	struct spool_view *view = &spool->view;

	if (spool->is_rewrite_planned || spool->has_failed)
		return;
	if (view->letters_need_count)
		recount(spool);

	bool drops_oldest = spool->letters_need_room && !spool->is_closing;
	uint64_t number = drops_oldest ? 0 : first_due(spool);
	if (number == UINT64_MAX)
		return;

	struct letter_file *file = letters_file(view, number);
	uint64_t end = MIN(letters_file_end(view, file), spool_letters_end(spool));
	spool->is_rewrite_planned = true;
	if (file)
		plan_file(spool, file, drops_oldest);
	if (spool->is_rewrite_planned) {
		spool->job.planned_to = end;
		ARRAY_EACH (replay, &view->ledger.replays)
			replay->rewritten_to = MIN(end, replay->next);
	}
	spool_schedule_change(spool);
	spool_schedule_commit(spool, 0);
}

static void take_over_file(struct spool_view *view, const struct rewrite *rewrite)
{
	ARRAY_EACH (file, &view->letter_files) {
		if (file->file.id != rewrite->file.id)
			continue;
		file->size = rewrite->bytes.len;
		if (file->size == 0)
			array_remove(&view->letter_files, array_index(&view->letter_files, file),
				     1);
		break;
	}
}

void spool_finish_rewrite(struct spool *spool, const struct err *failure)
{
	struct job *job = &spool->job;

	if (!spool->is_rewrite_planned)
		return;
	if (failure)
		report_failure(spool, failure);
	else
		take_over_file(&spool->view, &spool->rewrite);
	buf_free(&spool->rewrite.bytes);
	spool->rewrite = (struct rewrite){0};
	spool->is_rewrite_planned = spool->letters_need_room = false;
	job->next = MAX(job->next, job->planned_to);
	if (job->kind == JOB_PURGE && job->next >= job->end)
		job->kind = JOB_NONE;
	spool_finish_replays(spool);
	spool_schedule_change(spool);
	spool_schedule_commit(spool, 0);
}

int spool_purge_dead(struct spool *spool, const char *output_id, const char *user, struct err *err)
{
	struct spool_view *view = &spool->view;
	uint64_t count = letters_of(view, output_id);
	struct account *account;

	if (spool->job.kind != JOB_NONE)
		return err_set(err, -EBUSY,
			       "another purge is under way; try again when it is done");
	if (output_id && count == 0 && ledger_find_account(&view->ledger, output_id, &account, err))
		return -ENOENT;
	ARRAY_EACH (letter, &spool->letters)
		count -= letters_belong(view, staged_letter_output(*letter), output_id);
	free(spool->job.output);
	spool->job = (struct job){JOB_PURGE, output_id ? mem_strdup(output_id) : NULL,
				  .end = spool_letters_end(spool), .count = count};

	cJSON *details = cJSON_CreateObject();
	report_text(details, "output", output_id);
	report_count(details, "count", count);
	spool_record(spool, "purge", user, details);
	spool_schedule_commit(spool, 0);
	return 0;
}

int spool_job_result(const struct spool *spool, uint64_t *count, struct err *err)
{
	if (spool->job.kind != JOB_NONE)
		return -EINPROGRESS;
	*count = spool->job.count;
	*err = spool->job.err;
	return spool->job.rc;
}
