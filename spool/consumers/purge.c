#include "spool/consumers/purge.h"

#include "core/base/report.h"
#include "spool/consumers/replay.h"
#include "spool/format/letter.h"
#include "spool/keys.h"
#include "spool/read/letters.h"
#include "spool/read/quota.h"
#include "spool/state.h"
#include "spool/upkeep/damage.h"
#include "spool/write/records.h"

struct plan {
	struct spool *spool;
	uint64_t dropped_classes;
	struct buf kept;
	struct gap removed[MAX_CLASSES];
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
	block_encode(&view->block_context, &plan->kept, &header, buf_str(&again->clear),
		     buf_str(&again->plain));
	if (str_equal(letter_output(again), letter->output) &&
	    (block_size(&header) <= letter->bytes.len ||
	     letters_size(view) + plan->kept.len <= view_letter_share(view))) {
		if (!key_is_set(&letter->file->key))
			letter->file->key = header.key;
		letters_replace(letter, again);
		return;
	}
	plan->kept.len = start;
	buf_add_str(&plan->kept, letter->bytes);
}

static bool is_purging(const struct job *job)
{
	return job->name && !job->step;
}

static bool is_purged(const struct spool *spool, const struct letter *letter)
{
	if (key_is_listed(spool->config.lost_keys, &letter->header->key))
		return true;
	return is_purging(&spool->job) && letter->header->link < spool->job.end &&
	       spool->job.classes >> letter->cls->id & 1 &&
	       letters_belong(letter->cls, letter->output, spool->job.output);
}

static int sort_letter(void *context, const struct letter *letter)
{
	struct plan *plan = context;
	const struct resent_letter *resent = NULL;
	uint64_t seq = letter->header->first_seq;

	ARRAY_EACH (replay, &letter->cls->replays)
		if (!resent && letters_belong(letter->cls, letter->output, replay->output))
			resent = find_settled(replay, letter->header->link);
	if (plan->dropped_classes >> letter->cls->id & 1 || is_purged(plan->spool, letter) ||
	    (resent && !resent->refusal)) {
		letters_remove(letter);
		gap_add_event(&plan->removed[letter->cls->id], seq);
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
	if (is_purging(&spool->job))
		spool->job.rc = err_set(&spool->job.err, -EIO, "%s; some dead letters remain",
					failure->text);
	spool->view.letters_need_count = true;
}

/* False if some of its letters are damaged: a rewrite would drop them, so they must be recorded
 * as a gap first. */
static bool prepare_file(struct spool *spool, struct letter_file *file, uint64_t dropped_classes)
{
	struct spool_view *view = &spool->view;
	struct plan plan = {spool, .dropped_classes = dropped_classes};
	struct err err;

	if (letters_each_in_file(view, file, 0, sort_letter, &plan, &err) != 0) {
		report_failure(spool, &err);
		return true;
	}
	if (view->letters_need_count) {
		buf_free(&plan.kept);
		return false;
	}
	letters_apply_removals(view);
	file->classes &= ~dropped_classes;
	spool->purge.rewrite = (struct rewrite){file->file, plan.kept};
	ARRAY_EACH (cls, &view->ledger.classes) {
		struct gap gap = plan.removed[cls->id];

		file->count = sub_or_zero(file->count, gap.count);
		gap.cause = GAP_DEAD_LETTERS;
		gap.class_id = cls->id;
		if (dropped_classes >> cls->id & 1 && gap.count)
			records_add_gap(spool, gap, NULL, NULL);
	}
	return true;
}

/* The number of the first letter that waits for a rewrite; UINT64_MAX if none does. */
static uint64_t first_due(const struct spool *spool, bool is_closing)
{
	uint64_t number = is_purging(&spool->job) && !is_closing ? spool->job.next : UINT64_MAX;

	ARRAY_EACH (cls, &spool->view.ledger.classes)
		ARRAY_EACH (replay, &cls->replays)
			if (replay->resent.count && replay->resent.items[0].number < replay->next)
				number = MIN(number, replay->resent.items[0].number);
	return number;
}

static const struct letter_file *oldest_of(const struct spool_view *view, uint64_t classes)
{
	ARRAY_EACH (file, &view->letter_files)
		if (file->classes & classes)
			return file;
	return NULL;
}

void purge_prepare(struct spool *spool, bool is_closing)
{
	struct spool_view *view = &spool->view;
	struct purge *purge = &spool->purge;
	const struct letter_file *oldest = is_closing ? NULL : oldest_of(view, purge->droppable);
	uint64_t number = oldest ? oldest->file.first : first_due(spool, is_closing);
	struct letter_file *file = letters_file(view, number);

	if (purge->is_prepared)
		return;
	do
		damage_record_letters(spool, NULL);
	while (file && !prepare_file(spool, file, oldest ? purge->droppable : 0));
	purge->droppable = 0;
	if (number == UINT64_MAX)
		return;
	purge->is_prepared = true;
	/* Dropping may pass over files that a replay or a purge has yet to deal with. */
	if (number <= first_due(spool, is_closing) ||
	    file == letters_file(view, first_due(spool, is_closing)))
		purge->covers_to =
			MIN(letters_file_end(view, file), staging_letters_end(&spool->staged));
	ARRAY_EACH (cls, &view->ledger.classes)
		ARRAY_EACH (replay, &cls->replays)
			replay->rewritten_to = MIN(purge->covers_to, replay->next);
	staging_note_urgent_change(&spool->staged);
}

static void apply_rewrite(struct spool_view *view, const struct rewrite *rewrite)
{
	struct letter_file *file = letters_file(view, rewrite->file.first);

	if (!file || file->file.id != rewrite->file.id)
		return;
	file->size = rewrite->bytes.len;
	if (file->size == 0)
		array_remove(&view->letter_files, array_index(&view->letter_files, file), 1);
}

void purge_apply(struct spool *spool, const struct err *failure)
{
	struct purge *purge = &spool->purge;
	struct job *job = &spool->job;

	if (!purge->is_prepared)
		return;
	if (failure)
		report_failure(spool, failure);
	else
		apply_rewrite(&spool->view, &purge->rewrite);
	if (is_purging(job)) {
		job->next = MAX(job->next, purge->covers_to);
		if (job->next >= job->end)
			job_end(job);
	}
	buf_free(&purge->rewrite.bytes);
	*purge = (struct purge){0};
	replays_finish(spool);
	staging_note_urgent_change(&spool->staged);
}

int spool_purge_dead(struct spool *spool, const char *output_id, const char *class_name,
		     const char *user, struct err *err)
{
	struct ledger *ledger = &spool->view.ledger;
	struct account *account;
	uint64_t classes;
	uint64_t count = 0;

	if (job_find_classes(ledger, class_name, &classes, err) != 0)
		return -ENOENT;
	for (size_t id = 0; id < ledger->classes.count; id++)
		count += classes >> id & 1 ? letters_of(&ledger->classes.items[id], output_id) : 0;
	if (output_id && count == 0 && ledger_find_account(ledger, output_id, &account, err))
		return -ENOENT;
	if (job_start(&spool->job, "purge", NULL, output_id, user, err) != 0)
		return -EBUSY;
	ARRAY_EACH (letter, &spool->staged.letters) {
		uint8_t id = (*letter)->header.class_id;

		count -= classes >> id & 1 && letters_belong(ledger_class(ledger, id),
							     letter_output(*letter), output_id);
	}
	spool->job.classes = classes;
	spool->job.count = count;
	spool->job.end = staging_letters_end(&spool->staged);
	spool->purge.covers_to = 0; /* a rewrite that is prepared knows nothing of this job */

	cJSON *details = cJSON_CreateObject();
	report_text(details, "output", output_id);
	if (class_name)
		report_text(details, "class", class_name);
	report_count(details, "count", count);
	spool_record(spool, "purge", user, details);
	staging_due_within(&spool->staged, 0);
	return 0;
}
