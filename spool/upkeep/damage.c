/* Putting damage on record: what was found becomes holes and gaps, and the accounts are corrected.
 * Nothing is rewritten or set aside, so this works on a full disk. */
#include "spool/write/state.h"

#include "core/base/report.h"

/* More than one segment can hold, so that no number is given twice. */
#define LOST_END_SKIP (UINT64_C(1) << 32)

/* The state that knew of the last events is lost; but their blocks name whom they are owed to. */
static void account_for_uncounted(struct spool *spool)
{
	struct spool_view *view = &spool->view;
	struct stored stored;
	struct owed owed;
	struct err ignored;

	for (uint64_t seq = view->counted_end; seq < view->end_seq; seq = stored.end_seq) {
		if (view_find(view, seq, &stored, &ignored) != 0 ||
		    stored.first_seq == view->end_seq ||
		    view_fetch_clear(view, &stored, &owed, &ignored) != 0)
			continue;
		for (size_t i = 0; i < owed.count; i++)
			if (!ledger_owner(&view->ledger, owed.names[i]))
				ledger_add_account(&view->ledger, owed.names[i], stored.first_seq);
	}
	ARRAY_EACH (account, &view->ledger.accounts) {
		uint64_t count;

		account->owed_until = view->end_seq;
		if (view_count(view, account, view->counted_end, view->end_seq, &count, &ignored) ==
		    0)
			account->waiting += count;
	}
}

/* A lost block cannot say whom it was owed to, so what is left is counted. */
static void account_for_loss(struct spool *spool, uint64_t end_seq)
{
	struct spool_view *view = &spool->view;
	struct err ignored;
	uint64_t left;

	ARRAY_EACH (account, &view->ledger.accounts) {
		if (account->cursor >= end_seq ||
		    view_count(view, account, account->cursor, account->owed_until, &left,
			       &ignored) != 0)
			continue;
		account->lost += less(account->waiting, left);
		account->waiting = left;
	}
}

static void record_lost_end(struct spool *spool, const char *user)
{
	struct spool_view *view = &spool->view;
	struct hole hole = {
		.first = view->end_seq, .end = view->end_seq + LOST_END_SKIP, .is_lost = true};

	holes_add(&view->ledger.seq_holes, hole);
	spool->next_seq = view->end_seq = hole.end;
	spool_add_gap(spool, (struct gap){hole.first, hole.end, .cause = GAP_LOST_END}, NULL, user);
}

/* A damaged file stays as it is, and its checksum is taken anew: its intact blocks are read in
 * place. */
static void accept_file(struct spool *spool, struct segment *segment)
{
	const struct folder *folder = &spool->view.folder;
	struct err ignored;

	if (segment->file.id == spool->view.active_id)
		return;
	segment->size = folder_file_size(folder, file_name(&segment->file).text);
	if (file_checksum(folder, &segment->file, &segment->checksum, &ignored) != 0)
		segment->checksum = 0;
}

static bool overlaps(const hole_list *holes, uint64_t first, uint64_t end)
{
	ARRAY_EACH (hole, holes)
		if (hole->first < end && hole->end > first)
			return true;
	return false;
}

void spool_record_damage(struct spool *spool, const struct findings *findings, const char *user)
{
	struct spool_view *view = &spool->view;
	struct ledger *ledger = &view->ledger;

	if (findings->faults.count == 0)
		return;
	ARRAY_EACH (fault, &findings->faults)
		log_warn("spool: %s", *fault);
	ARRAY_EACH (hole, &findings->links)
		holes_add(&ledger->link_holes, *hole);
	ARRAY_EACH (hole, &findings->seqs)
		holes_add(&ledger->seq_holes, *hole);
	if (view->counted_end < view->end_seq)
		account_for_uncounted(spool);
	if (findings->seqs.count)
		account_for_loss(spool, array_last(&findings->seqs)->end);
	if (findings->is_end_lost)
		record_lost_end(spool, user);
	ARRAY_EACH (hole, &findings->seqs)
		spool_add_gap(spool,
			      (struct gap){hole->first, hole->end, hole->end - hole->first,
					   .cause = GAP_DAMAGE},
			      NULL, user);
	if (findings->lost_letters)
		spool_add_gap(
			spool,
			(struct gap){.count = findings->lost_letters, .cause = GAP_DEAD_LETTERS},
			NULL, user);
	ARRAY_EACH (segment, &view->segments)
		if (overlaps(&findings->links, segment->start.link, segment->end.link) ||
		    overlaps(&findings->seqs, segment->file.first, segment->end_seq) ||
		    (findings == &view->findings && segment->file.id == view->newest_id))
			accept_file(spool, segment);

	cJSON *details = cJSON_CreateObject();
	report_count(details, "faults", findings->faults.count);
	report_text(details, "first_fault", findings->faults.items[0]);
	spool_record(spool, "repair", user, details);
	spool_schedule_roll(spool);
}

static bool reads_now(struct spool *spool, const struct stored *stored)
{
	struct spool_page page = {0};
	struct owed owed;
	struct err ignored;
	bool reads =
		stored->place.header.count &&
		view_fetch_clear(&spool->view, stored, &owed, &ignored) != -EBADMSG &&
		view_load(&spool->view, stored, NULL, 0, UINT64_MAX, &page, &ignored) != -EBADMSG;

	spool_page_free(&page);
	return reads;
}

int spool_salvage(struct spool *spool, const struct stored *stored, struct err *err)
{
	struct findings findings = {0};
	struct err cause = *err;
	/* On a disk that fails as a whole everything looks damaged, and nothing may be skipped. */
	int rc = folder_sync(&spool->view.folder, err);

	if (rc == 0 && stored->segment)
		rc = inspect_segment(&spool->view, stored->segment, &findings, NULL, NULL, err);

	/* A block with the right hash that still cannot be read must not hold delivery for ever. */
	if (rc == 0 && !holes_find(&findings.seqs, stored->first_seq) &&
	    !reads_now(spool, stored)) {
		findings_add(&findings, "%s", cause.text);
		holes_add(&findings.seqs, (struct hole){.first = stored->first_seq,
							.end = stored->end_seq,
							.is_lost = true});
	}
	if (rc == 0)
		spool_record_damage(spool, &findings, NULL);
	findings_free(&findings);
	return rc;
}

int spool_repair(struct spool *spool, const char *user, struct err *err)
{
	struct spool_view *view = &spool->view;
	struct findings findings = {0};
	size_t at_start = spool->config.is_visit ? view->findings.faults.count : 0;
	int rc = 0;

	ARRAY_EACH (segment, &view->segments) {
		size_t known = findings.faults.count;

		rc = inspect_file(view, segment, &findings, NULL, NULL, err);
		if (rc != 0)
			break;
		if (findings.faults.count > known)
			accept_file(spool, segment);
	}
	if (rc == 0 && !spool->is_committing && !spool->is_rewrite_planned && at_start == 0)
		rc = spool_count_letters(spool, &findings, err);
	spool_record_damage(spool, &findings, user);
	if (rc == 0 && findings.faults.count == 0) {
		cJSON *details = cJSON_CreateObject();

		report_count(details, "faults", at_start);
		spool_record(spool, "repair", user, details);
	}
	if (rc == 0)
		rc = (int)MIN(findings.faults.count + at_start, INT32_MAX);
	findings_free(&findings);
	return rc;
}
