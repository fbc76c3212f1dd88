#include "spool/upkeep/damage.h"

#include "core/base/report.h"
#include "spool/disk/block_file.h"
#include "spool/format/on_request.h"
#include "spool/read/integrity.h"
#include "spool/read/letters.h"
#include "spool/state.h"
#include "spool/write/records.h"

/* More than one segment can hold, so that no number is given twice. */
#define LOST_END_SKIP (UINT64_C(1) << 32)

/* The ledger that counted the last events is lost, but their blocks name their outputs. */
static void account_for_uncounted(struct spool_view *view, struct spool_class *cls)
{
	struct block_ref ref;
	struct block_outputs owed;
	struct err ignored;

	for (uint64_t seq = cls->counted_end; seq < cls->end.seq; seq = ref.end_seq) {
		if (view_find(view, cls, seq, &ref, &ignored) != 0 ||
		    ref.first_seq == cls->end.seq ||
		    view_fetch_clear(view, &ref, &owed, &ignored) != 0)
			continue;
		for (size_t i = 0; i < owed.count; i++) {
			struct spool_class *first = ledger_default(&view->ledger);

			if (str_starts_with(owed.names[i], STR(ON_REQUEST_MARK)))
				continue;
			if (!class_letter_owner(cls, owed.names[i]))
				class_add_account(cls, owed.names[i], ref.first_seq);
			if (!class_letter_owner(first, owed.names[i]))
				class_add_account(first, owed.names[i], first->end.seq);
		}
	}
	ARRAY_EACH (account, &cls->accounts) {
		uint64_t count;

		account->owed_until = cls->end.seq;
		if (view_count(view, account, cls->counted_end, cls->end.seq, &count, &ignored) ==
		    0)
			account->waiting += count;
	}
}

/* A lost block cannot say which outputs it was owed to, so what is left of each is counted. */
void damage_recount(struct spool_view *view, struct spool_class *cls, uint64_t end_seq)
{
	struct err ignored;
	uint64_t left;

	ARRAY_EACH (account, &cls->accounts) {
		if (account->cursor >= end_seq ||
		    view_count(view, account, account->cursor, account->owed_until, &left,
			       &ignored) != 0)
			continue;
		account->lost += sub_or_zero(account->waiting, left);
		account->waiting = left;
	}
}

static void record_lost_end(struct spool *spool, struct spool_class *cls, const char *user)
{
	struct missing_range missing = {
		.first = cls->end.seq, .end = cls->end.seq + LOST_END_SKIP, .is_lost = true};

	ranges_add(&cls->missing_seqs, missing);
	spool->staged.classes[cls->id].next_seq = cls->end.seq = missing.end;
	records_add_gap(spool,
			(struct gap){missing.first, missing.end, .cause = GAP_LOST_END,
				     .class_id = cls->id},
			NULL, user);
}

/* A damaged file stays as it is, and its checksum is taken anew: its intact blocks are read in
 * place. */
static void rechecksum_file(struct spool *spool, struct segment *segment)
{
	const struct folder *folder = &spool->view.folder;
	struct spool_class *cls = ledger_class(&spool->view.ledger, segment->file.class_id);
	struct err ignored;

	if (segment->file.id == cls->active_id)
		return;
	segment->size = folder_file_size(folder, block_file_name(&segment->file).text);
	if (block_file_checksum(folder, &segment->file, &segment->checksum, &ignored) != 0)
		segment->checksum = 0;
	view_recatalog(&spool->view, segment);
	class_recount(cls);
}

static bool overlaps(const range_list *ranges, uint64_t first, uint64_t end)
{
	ARRAY_EACH (missing, ranges)
		if (missing->first < end && missing->end > first)
			return true;
	return false;
}

static void record_in_class(struct spool *spool, struct spool_class *cls,
			    const struct damage *damage, const char *user)
{
	const struct class_damage *found = &damage->classes[cls->id];
	struct spool_view *view = &spool->view;

	ARRAY_EACH (missing, &found->links)
		ranges_add(&cls->missing_links, *missing);
	ARRAY_EACH (missing, &found->seqs)
		ranges_add(&cls->missing_seqs, *missing);
	if (cls->counted_end < cls->end.seq)
		account_for_uncounted(view, cls);
	if (found->seqs.count)
		damage_recount(view, cls, array_last(&found->seqs)->end);
	if (damage->is_end_lost && !class_is_built_in(cls))
		record_lost_end(spool, cls, user);
	ARRAY_EACH (segment, &cls->segments)
		if (overlaps(&found->links, segment->start.link, segment->end.link) ||
		    overlaps(&found->seqs, segment->file.first, segment->end_seq) ||
		    (damage == &view->damage && segment->file.id == view->newest_id))
			rechecksum_file(spool, segment);
	ARRAY_EACH (missing, &found->seqs)
		records_add_gap(spool,
				(struct gap){missing->first, missing->end,
					     missing->end - missing->first, GAP_DAMAGE,
					     .class_id = cls->id},
				NULL, user);
	staging_request_roll(&spool->staged, cls->id);
}

void damage_record(struct spool *spool, const struct damage *damage, const char *user)
{
	if (damage->faults.count == 0)
		return;
	ARRAY_EACH (fault, &damage->faults)
		log_warn("spool: %s", *fault);
	ARRAY_EACH (cls, &spool->view.ledger.classes)
		record_in_class(spool, cls, damage, user);
	if (damage->lost_letters)
		records_add_gap(
			spool,
			(struct gap){.count = damage->lost_letters, .cause = GAP_DEAD_LETTERS},
			NULL, user);

	cJSON *details = cJSON_CreateObject();
	report_count(details, "faults", damage->faults.count);
	report_text(details, "first_fault", damage->faults.items[0]);
	if (damage->faults.count > 1)
		report_text(details, "last_fault", *array_last(&damage->faults));
	spool_record(spool, "repair", user, details);
}

size_t damage_record_letters(struct spool *spool, const char *user)
{
	struct damage damage = {0};
	struct err err;

	if (spool->view.letters_need_count &&
	    staging_count_letters(&spool->staged, &damage, &err) != 0)
		log_warn("spool: %s; the count of dead letters may be wrong", err.text);
	damage_record(spool, &damage, user);

	size_t faults = damage.faults.count;
	damage_free(&damage);
	return faults;
}

static bool is_readable(struct spool *spool, const struct block_ref *ref)
{
	struct spool_page page = {0};
	struct block_outputs owed;
	struct err ignored;
	bool reads = ref->location.header.count &&
		     view_fetch_clear(&spool->view, ref, &owed, &ignored) != -EBADMSG &&
		     view_load(&spool->view, ref, NULL, 0, UINT64_MAX, &page, &ignored) != -EBADMSG;

	spool_page_free(&page);
	return reads;
}

int damage_salvage(struct spool *spool, const struct block_ref *ref, struct err *err)
{
	struct damage damage = {0};
	range_list *seqs = &damage.classes[ref->cls->id].seqs;
	struct err cause = *err;
	/* On a disk that fails as a whole everything looks damaged, and nothing may be skipped. */
	int rc = folder_sync(&spool->view.folder, err);

	if (rc == 0 && ref->segment)
		rc = integrity_check_segment(&spool->view, ref->segment, &damage, NULL, NULL, err);

	/* A block with the right hash that still cannot be read must not hold delivery for ever. */
	if (rc == 0 && !ranges_find(seqs, ref->first_seq) && !is_readable(spool, ref)) {
		damage_add(&damage, "%s", cause.text);
		ranges_add(seqs, (struct missing_range){.first = ref->first_seq,
							.end = ref->end_seq,
							.is_lost = true});
	}
	if (rc == 0)
		damage_record(spool, &damage, NULL);
	damage_free(&damage);
	return rc;
}

/* Offline, what opening the spool found and recorded is part of the same repair. */
static uint64_t faults_at_opening(const struct spool *spool)
{
	return spool->config.is_offline ? spool->view.damage.faults.count : 0;
}

static int skip_letter(void *context, const struct letter *letter)
{
	return 0;
}

/* Reading a file notices if it lacks letters. */
static int repair_next_letters(struct spool *spool, struct job *job)
{
	struct spool_view *view = &spool->view;
	struct letter_file *file = letters_file(view, job->next);

	if (file) {
		int rc = letters_each_in_file(view, file, 0, skip_letter, NULL, &job->err);

		job->next = letters_file_end(view, file);
		if (!spool->purge.is_prepared)
			job->count += damage_record_letters(spool, job->user);
		return rc != 0 ? rc : -EINPROGRESS;
	}
	/* A record with the user's name is what acknowledges the faults before it. */
	if (job->count == faults_at_opening(spool)) {
		cJSON *details = cJSON_CreateObject();

		report_count(details, "faults", 0);
		spool_record(spool, "repair", job->user, details);
	}
	return 0;
}

/* The segment with the lowest id that the job has yet to read, or NULL. */
static struct segment *next_to_repair(const struct spool_class *cls, const struct job *job)
{
	struct segment *found = NULL;

	ARRAY_EACH (segment, &cls->segments)
		if (segment->file.id >= job->next && segment->file.id <= job->end &&
		    (!found || segment->file.id < found->file.id))
			found = segment;
	return found;
}

/* It goes by the ids of the segments, which may be deleted between two steps. Those that are made
 * after it has come to their class are left out. */
static int repair_next_segment(struct spool *spool, struct job *job)
{
	struct spool_class *cls = job_class(job, &spool->view.ledger);
	struct damage damage = {0};

	if (job->next == 0)
		job->end = MAX(spool->view.newest_id, spool->view.last_appended_id);

	struct segment *segment = next_to_repair(cls, job);
	if (!segment) {
		job->next = 0;
		job->classes &= ~(UINT64_C(1) << cls->id);
		if (!job->classes)
			job->step = repair_next_letters;
		return -EINPROGRESS;
	}
	int rc = integrity_check_file(&spool->view, segment, &damage, NULL, NULL, &job->err);
	if (rc == 0 && damage.faults.count)
		rechecksum_file(spool, segment);
	job->next = segment->file.id + 1;
	job->count += damage.faults.count;
	damage_record(spool, &damage, job->user);
	damage_free(&damage);
	return rc != 0 ? rc : -EINPROGRESS;
}

int spool_repair(struct spool *spool, const char *user, struct err *err)
{
	if (job_start(&spool->job, "repair", repair_next_segment, NULL, user, err) != 0)
		return -EBUSY;
	spool->job.count = faults_at_opening(spool);
	return job_find_classes(&spool->view.ledger, NULL, &spool->job.classes, err);
}
