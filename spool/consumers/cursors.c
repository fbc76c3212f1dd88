/* What each output is owed: reading it and acknowledging it. */
#include "spool/consumers/cursors.h"

#include "core/base/units.h"
#include "spool/format/on_request.h"
#include "spool/state.h"
#include "spool/upkeep/damage.h"
#include "spool/write/accounts.h"
#include "spool/write/records.h"

/* A read decodes one block, and looks at the headers of this many to find it. */
enum { BLOCKS_PER_READ = 64 };

static bool is_named(const struct spool_output *outputs, size_t count, const char *id)
{
	for (size_t i = 0; i < count; i++)
		if (strcmp(outputs[i].id, id) == 0)
			return true;
	return false;
}

static void mark_unconfigured(struct spool *spool, const char *id)
{
	uint64_t waiting = 0;

	ARRAY_EACH (cls, &spool->view.ledger.classes) {
		struct account *account = class_account(cls, id);

		if (!account)
			continue;
		if (account->is_configured)
			staging_note_change(&spool->staged);
		account->is_configured = false;
		waiting += account->waiting;
	}
	if (waiting)
		log_warn("spool: %s events wait for output %s, which is not configured; they are "
			 "kept until `holdfast cursor move` or `holdfast cursor drop`",
			 units_count(waiting).text, id);
}

static void mark_configured(struct spool *spool, struct spool_class *cls,
			    struct spool_output output)
{
	struct account *account = class_account(cls, output.id);

	if (cls->id == CLASS_AUDIT)
		return;
	if (!account)
		account = class_add_account(cls, str_from(output.id), cls->end.seq);
	if (!account->is_configured || account->is_required != output.required)
		staging_note_change(&spool->staged);
	account->is_configured = true;
	account->is_required = output.required;
}

void cursors_set_successor(struct spool *spool, const char *id, struct str successor)
{
	struct buf key = {0};

	buf_printf(&key, SUCCESSOR_KEY "%s", id);
	spool_set_value(spool, buf_cstr(&key), successor);
	buf_free(&key);
}

void spool_set_outputs(struct spool *spool, const struct spool_output *outputs, size_t count)
{
	struct ledger *ledger = &spool->view.ledger;

	staging_set_outputs(&spool->staged, outputs, count);
	ARRAY_EACH (account, &ledger_default(ledger)->accounts)
		if (!is_named(outputs, count, account->id))
			mark_unconfigured(spool, account->id);
	ARRAY_EACH (cls, &ledger->classes)
		for (size_t i = 0; i < count; i++)
			mark_configured(spool, cls, outputs[i]);
	for (size_t i = 0; i < count; i++)
		cursors_set_successor(spool, outputs[i].id, STR_NONE);
	records_announce(spool);
}

void cursors_add_class(struct spool *spool, struct spool_class *cls)
{
	ARRAY_EACH (account, &ledger_default(&spool->view.ledger)->accounts)
		if (account->is_configured)
			mark_configured(spool, cls,
					(struct spool_output){account->id, account->is_required});
}

static const struct account *find_account(const struct spool *spool, unsigned class_id,
					  const char *output_id)
{
	return class_account(&spool->view.ledger.classes.items[class_id], output_id);
}

int spool_find_output(const struct spool *spool, const char *output_id, struct err *err)
{
	struct account *account;

	return ledger_find_account(&spool->view.ledger, output_id, &account, err);
}

uint64_t spool_end(const struct spool *spool, unsigned class_id)
{
	return spool->view.ledger.classes.items[class_id].end.seq;
}

uint64_t spool_cursor(const struct spool *spool, unsigned class_id, const char *output_id)
{
	const struct account *account = find_account(spool, class_id, output_id);

	return account ? account->cursor : spool_end(spool, class_id);
}

size_t spool_output_count(const struct spool *spool)
{
	return spool->staged.outputs.count;
}

uint64_t spool_cursor_revision(const struct spool *spool, unsigned class_id, const char *output_id)
{
	const struct account *account = find_account(spool, class_id, output_id);

	return account ? account->revision : 0;
}

uint64_t spool_waiting(const struct spool *spool, unsigned class_id, const char *output_id)
{
	const struct account *account = find_account(spool, class_id, output_id);

	return account ? account->waiting : 0;
}

uint64_t spool_delivered(const struct spool *spool, unsigned class_id, const char *output_id)
{
	const struct account *account = find_account(spool, class_id, output_id);

	return account ? account->delivered : 0;
}

int cursors_read(struct spool *spool, struct spool_class *cls, const char *output_id,
		 struct matcher *matcher, const struct account *within, uint64_t from, uint64_t to,
		 struct spool_page *page, struct err *err)
{
	struct spool_view *view = &spool->view;

	*page = (struct spool_page){.next_seq = from};
	for (int i = 0; i < BLOCKS_PER_READ && page->next_seq < to && page->batch.count == 0; i++) {
		const struct account *account =
			output_id && !matcher ? class_account(cls, output_id) : within;
		const uint64_t previous_end = page->next_seq;
		const uint64_t skipped = page->skipped;
		struct block_ref ref;

		from = class_skip_unselected(cls, matcher, page->next_seq);
		spool_page_free(page);
		int rc = view_find(view, cls, from, &ref, err);
		page->next_seq = ref.end_seq;
		if (rc == 0 && ref.first_seq < to && block_ref_may_match(&ref, matcher))
			rc = view_load_for(view, &ref, account, output_id, from, to, page, err);
		if (rc == -EBADMSG) {
			rc = damage_salvage(spool, &ref, err);
			page->next_seq = from;
		}
		if (rc != 0)
			return rc;
		if (page->next_seq > to)
			page->skipped = 0;
		page->next_seq = MIN(page->next_seq, to);
		spool_page_continue(page, previous_end, skipped);
	}
	page_select(page, matcher);
	return 0;
}

int spool_read(struct spool *spool, unsigned class_id, const char *output_id, uint64_t from,
	       struct spool_page *page, struct err *err)
{
	struct spool_class *cls = &spool->view.ledger.classes.items[class_id];

	if (output_id && !class_account(cls, output_id))
		return err_set(err, -ENOENT, "the spool knows no output \"%s\"", output_id);
	return cursors_read(spool, cls, output_id, NULL, NULL, from, cls->end.seq, page, err);
}

void spool_acknowledge(struct spool *spool, unsigned class_id, const char *output_id,
		       uint64_t next_seq, uint64_t delivered)
{
	struct spool_class *cls = &spool->view.ledger.classes.items[class_id];
	struct account *account = class_account(cls, output_id);

	next_seq = MIN(next_seq, cls->end.seq);
	if (!account || next_seq <= account->cursor)
		return;

	bool leaves_segment = class_segment(cls, account->cursor) != class_segment(cls, next_seq);
	uint64_t passed = MIN(delivered + account_count_refused(account, next_seq),
			      next_seq - account->cursor);
	account_pass(&spool->staged, account, next_seq, passed, &account->delivered);
	account->is_lagging &= account->waiting > 0;
	staging_note_acks(&spool->staged, passed);
	if (leaves_segment && space_is_full(&spool->space))
		staging_due_within(&spool->staged, 0);
}
