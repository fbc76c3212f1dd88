#include "spool/read/contents.h"

#include "core/base/report.h"
#include "spool/disk/block_file.h"
#include "spool/disk/lmdb_meta.h"
#include "spool/disk/marker.h"
#include "spool/read/events.h"
#include "spool/read/letters.h"
#include "spool/read/quota.h"
#include "spool/read/report.h"

#include <inttypes.h>
#include <sys/stat.h>

enum { OPEN_ATTEMPTS = 20 };

/* Changes with each commit, roll and deletion. */
struct activity {
	int64_t folder_changed_ns;
	uint32_t commits;
};

static struct activity observe(const struct folder *folder)
{
	struct lmdb_meta meta = {0};
	struct stat info = {0};
	struct marker marker;
	struct err ignored;

	if (fstat(folder->fd, &info) == 0 && marker_read(folder, &marker, &ignored) == 0)
		lmdb_meta_read(folder, &marker.newest, &meta, &ignored);
	return (struct activity){(int64_t)info.st_mtim.tv_sec * 1000000000 + info.st_mtim.tv_nsec,
				 meta.commits};
}

/* -EAGAIN if what looks like damage may be the work of a running agent. */
static int try_open(struct spool_view *view, const struct spool_config *config, struct err *err)
{
	int rc = view_init(view, config, err);

	if (rc == 0)
		rc = folder_open(&view->folder, view->folder.path, err);
	if (rc != 0)
		return rc;
	struct activity before = observe(&view->folder);
	rc = view_recover(view, false, err);
	if (rc != 0 || view->damage.faults.count == 0)
		return rc;
	struct activity after = observe(&view->folder);
	return before.commits != after.commits ||
			       before.folder_changed_ns != after.folder_changed_ns
		       ? -EAGAIN
		       : 0;
}

int spool_view_open(struct spool_view **view, const struct spool_config *config, struct err *err)
{
	int rc;

	*view = mem_alloc(sizeof(**view));
	for (int attempt = 1; (rc = try_open(*view, config, err)) == -EAGAIN; attempt++) {
		if (attempt == OPEN_ATTEMPTS)
			return 0;
		view_free(*view);
	}
	if (rc != 0) {
		spool_view_close(*view);
		*view = NULL;
	}
	return rc;
}

void spool_view_close(struct spool_view *view)
{
	if (view)
		view_free(view);
	free(view);
}

void spool_view_report(struct spool_view *view, cJSON *status)
{
	view_report(view,
		    view->ledger.max_size && view_intake_room(view) < view_intake_margin(view),
		    status);
}

cJSON *spool_view_head(const struct spool_view *view)
{
	return head_describe(&view->chain, view->final_end);
}

bool view_segment_was_deleted(const struct spool_view *view, const struct segment *segment)
{
	struct spool_view *now;
	struct err ignored;

	if (!segment || folder_file_size(&view->folder, block_file_name(&segment->file).text) > 0 ||
	    spool_view_open(&now, &(struct spool_config){.path = view->folder.path}, &ignored) != 0)
		return false;
	bool is_listed = false;
	ARRAY_EACH (other, &now->segments)
		is_listed |= other->file.id == segment->file.id;
	bool has_moved_on = now->newest_id > segment->file.id;
	spool_view_close(now);
	return has_moved_on && !is_listed;
}

enum absence { ABSENT_DELETED, ABSENT_RECORDED, ABSENT_UNRECORDED };

static void report_absent(const struct spool_scan *scan, uint64_t first, uint64_t end,
			  enum absence absence)
{
	if (scan->matcher) {
		first = MAX(first, scan->matcher->selection.from_seq);
		end = MIN(end - 1, scan->matcher->selection.to_seq) + 1;
	}
	if (first < end && absence == ABSENT_DELETED && scan->deleted)
		scan->deleted(scan->context, first, end - 1);
	if (first < end && absence != ABSENT_DELETED && scan->lost)
		scan->lost(scan->context, first, end - 1, absence == ABSENT_RECORDED);
}

static int check_decided(const struct matcher *matcher, struct err *err)
{
	if (!matcher || !matcher->undecided_seq)
		return 0;
	return err_set(err, -E2BIG,
		       "the pattern backtracks too much to tell whether event %" PRIu64
		       " matches; avoid nested repeats such as (a+)+",
		       matcher->undecided_seq);
}

/* Visits the block at *seq, or steps over what is not there, and moves *seq on.
 * -ESTALE if the agent has deleted it, and the scan has no use for that. */
static int scan_step(struct spool_view *view, const struct spool_scan *scan,
		     const struct account *account, uint64_t *seq, struct err *err)
{
	const struct missing_range *missing = ranges_find(&view->ledger.missing_seqs, *seq);
	uint64_t from = *seq;
	struct spool_page page = {0};
	struct block_ref ref;

	*seq = view_skip_unselected(view, scan->matcher, from);
	if (*seq > from)
		return 0;
	if (missing) {
		report_absent(scan, from, missing->end,
			      missing->is_lost ? ABSENT_RECORDED : ABSENT_DELETED);
		*seq = missing->end;
		return 0;
	}
	int rc = view_find(view, from, &ref, err);
	*seq = ref.end_seq;
	if (rc == 0 && block_ref_may_match(&ref, scan->matcher))
		rc = view_load(view, &ref, account, from, UINT64_MAX, &page, err);
	if (rc == -EBADMSG) {
		bool is_deleted = view_segment_was_deleted(view, ref.segment);

		if (is_deleted && !scan->deleted)
			return err_set(err, -ESTALE,
				       "the agent deleted the events from %" PRIu64
				       " on before they could be read; to keep them, set "
				       "spool.retain or add a hold",
				       MAX(from, ref.first_seq));
		if (is_deleted)
			*seq = ref.segment->end_seq;
		report_absent(scan, MAX(from, ref.first_seq), *seq,
			      is_deleted ? ABSENT_DELETED : ABSENT_UNRECORDED);
		return 0;
	}
	uint64_t first = view_first_seq(view);
	page_select(&page, scan->matcher);
	if (rc == 0)
		rc = check_decided(scan->matcher, err);
	if (rc == 0)
		rc = scan->events(scan->context, &page, *seq - first, view->end_seq - first);
	spool_page_free(&page);
	return rc;
}

int spool_view_scan(struct spool_view *view, const struct spool_scan *scan, struct err *err)
{
	const struct selection selection = scan->matcher ? scan->matcher->selection : SELECT_ALL;
	struct account *account = NULL;
	uint64_t seq = MAX(selection.from_seq, 1);
	int rc = 0;

	if (scan->pending_for) {
		rc = ledger_find_account(&view->ledger, scan->pending_for, &account, err);
		if (rc != 0)
			return rc;
		seq = MAX(seq, account->cursor);
	}
	while (rc == 0 && seq < view->end_seq && seq <= selection.to_seq)
		rc = scan_step(view, scan, account, &seq, err);
	if (rc == 0 && view->damage.is_end_lost)
		report_absent(scan, view->end_seq, view->end_seq + 1, ABSENT_UNRECORDED);
	return rc;
}

struct letter_walk {
	struct spool_view *view;
	struct matcher *matcher;
	dead_letter_fn visit;
	void *context;
	struct err *err;
};

static int visit_letter(void *context, const struct letter *letter)
{
	const struct letter_walk *walk = context;
	struct dead_letter shown = {.number = letter->header->link,
				    .time_ns = letter->header->arrivals.last_ns};
	struct spool_page page;
	int rc = letter_open(walk->view, letter, walk->matcher, &page, &shown.reason, walk->err);

	if (rc == 0)
		rc = check_decided(walk->matcher, walk->err);
	if (rc == 0 && page.batch.count) {
		shown.output_id = arena_copy(&page.batch.arena, letter->output).ptr;
		shown.event = &page.batch.events[0];
		rc = walk->visit(walk->context, &shown);
	}
	spool_page_free(&page);
	return rc;
}

int spool_view_each_dead_letter(struct spool_view *view, struct matcher *matcher,
				dead_letter_fn visit, void *context, struct err *err)
{
	int rc = letters_each(view, visit_letter,
			      &(struct letter_walk){view, matcher, visit, context, err}, err);

	if (rc == 0 && (view->letters_need_count || view->damage.lost_letters))
		return err_set(err, -EBADMSG,
			       "some dead letters are left out: the agent removed them before they "
			       "could be read, or they are damaged; see `holdfast verify`");
	return rc;
}

struct record_walk {
	const struct ledger *ledger;
	size_t next_kept; /* of the ledger's copies */
	spool_record_fn visit;
	void *context;
	bool is_incomplete;
};

/* Visits the copies of records, up to `number`, that the chain has not shown. */
static int visit_copies(struct record_walk *walk, uint64_t number)
{
	int rc = 0;

	for (; rc == 0 && walk->next_kept < walk->ledger->records.count; walk->next_kept++) {
		cJSON *record = cJSON_Parse(walk->ledger->records.items[walk->next_kept]);
		uint64_t own = report_get_count(record, "number");

		if (record && own < number)
			rc = walk->visit(walk->context, record);
		cJSON_Delete(record);
		if (own > number)
			break;
	}
	return rc;
}

static int visit_record(struct record_walk *walk, const struct block_header *header,
			struct str text)
{
	cJSON *record = cJSON_ParseWithLength(text.ptr, text.len);

	if (!record)
		return 0;
	if (header->kind == BLOCK_SIGNATURE) {
		report_text(record, "action", "sign");
		report_text(record, "user", NULL);
	}
	int rc = visit_copies(walk, report_get_count(record, "number"));
	if (rc == 0)
		rc = walk->visit(walk->context, record);
	cJSON_Delete(record);
	return rc;
}

/* Whether links from `link` to just before `reached` are gone without a record. */
static bool skips_links(const struct spool_view *view, uint64_t link, uint64_t reached)
{
	return ranges_skip(&view->ledger.missing_links, link) < reached;
}

static int visit_records_in(struct record_walk *walk, struct spool_view *view,
			    struct segment *segment, struct err *err)
{
	uint64_t link = segment->start.link;
	bool is_whole = true;
	int rc = view_index(view, segment, err);

	for (size_t i = 0; rc == 0 && i < segment->index.count; i++) {
		const struct block_location *location = &segment->index.items[i];

		if (location->header.kind != BLOCK_EVENTS) {
			rc = block_file_read_clear(&view->folder, &segment->file, location,
						   &view->scratch, err);
			if (rc == -EBADMSG) {
				rc = 0;
				continue;
			}
			if (rc == 0)
				rc = visit_record(walk, &location->header, buf_str(&view->scratch));
		}
		is_whole = is_whole && !skips_links(view, link, location->header.link);
		link = location->header.link + 1;
	}
	if (!is_whole || skips_links(view, link, segment->end.link))
		walk->is_incomplete =
			walk->is_incomplete || !view_segment_was_deleted(view, segment);
	return rc;
}

int spool_view_each_record(struct spool_view *view, spool_record_fn visit, void *context,
			   struct err *err)
{
	struct record_walk walk = {&view->ledger, 0, visit, context, view->damage.faults.count > 0};

	ARRAY_EACH (segment, &view->segments) {
		int rc = visit_records_in(&walk, view, segment, err);

		if (rc != 0)
			return rc;
	}
	int rc = visit_copies(&walk, UINT64_MAX);
	if (rc == 0 && walk.is_incomplete)
		return err_set(err, -EBADMSG,
			       "part of the spool is damaged or missing, so records may be left "
			       "out; see `holdfast verify`");
	return rc;
}
