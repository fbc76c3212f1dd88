/* Walking a view's records, in the order of their numbers. The chain of `default` has the routine
 * ones and the signatures. Those that outlive its segments are the audit chain's, and the latest
 * few in the ledger. */
#include "spool/read/audit.h"

#include "core/base/report.h"
#include "spool/disk/block_file.h"
#include "spool/read/events.h"

struct walk {
	struct spool_view *view;
	ARRAY(cJSON *) lasting;
	ARRAY(uint64_t) routine; /* the numbers in the chain of `default` */
	uint64_t first_link;	 /* only these are read */
	uint64_t end_link;
	bool skips_signatures;
	size_t next_lasting;
	size_t next_routine;
	uint64_t last_number; /* of those that were visited */
	spool_record_fn visit;
	void *context;
	bool is_incomplete;
	struct err *err;
};

/* Both take the record. */
typedef int (*record_fn)(struct walk *walk, cJSON *record);

static int keep(struct walk *walk, cJSON *record)
{
	*array_add(&walk->lasting) = record;
	return 0;
}

static int keep_number(struct walk *walk, cJSON *record)
{
	*array_add(&walk->routine) = report_get_count(record, "number");
	cJSON_Delete(record);
	return 0;
}

static int by_number(const void *left, const void *right)
{
	uint64_t a = report_get_count(*(cJSON *const *)left, "number");
	uint64_t b = report_get_count(*(cJSON *const *)right, "number");

	return (a > b) - (a < b);
}

/* Visits the lasting records before `number` that were not shown yet. */
static int visit_lasting(struct walk *walk, uint64_t number)
{
	int rc = 0;

	for (; rc == 0 && walk->next_lasting < walk->lasting.count; walk->next_lasting++) {
		const cJSON *record = walk->lasting.items[walk->next_lasting];
		uint64_t own = report_get_count(record, "number");

		if (own >= number)
			break;
		if (own != walk->last_number)
			rc = walk->visit(walk->context, record);
		walk->last_number = own;
	}
	return rc;
}

/* A signature has no number, so it follows the records that are no later than it. Its clock may
 * have been ahead, so it never follows those that come after the next of its own chain. */
static uint64_t number_after(const struct walk *walk, int64_t time_ns)
{
	uint64_t limit = walk->next_routine < walk->routine.count
				 ? walk->routine.items[walk->next_routine]
				 : UINT64_MAX;

	for (size_t i = walk->next_lasting; i < walk->lasting.count; i++)
		if (report_get_time(walk->lasting.items[i], "time") > time_ns)
			return MIN(report_get_count(walk->lasting.items[i], "number"), limit);
	return limit;
}

static int visit_in_turn(struct walk *walk, cJSON *record)
{
	uint64_t number = report_get_count(record, "number");
	int rc = visit_lasting(walk, number ? number
					    : number_after(walk, report_get_time(record, "time")));

	walk->next_routine += number != 0;
	/* One that has a lasting copy is visited as that. */
	if (rc == 0 &&
	    !(walk->lasting.count && bsearch(&record, walk->lasting.items, walk->lasting.count,
					     sizeof(cJSON *), by_number)))
		rc = walk->visit(walk->context, record);
	cJSON_Delete(record);
	return rc;
}

static int read_record(struct walk *walk, const struct segment *segment,
		       const struct block_location *location, record_fn take)
{
	struct buf *text = &walk->view->scratch;
	int rc = block_file_read_clear(&walk->view->folder, &segment->file, location, text,
				       walk->err);
	cJSON *record = rc == 0 ? cJSON_ParseWithLength(text->data, text->len) : NULL;

	if (!record)
		return rc;
	if (location->header.kind == BLOCK_SIGNATURE) {
		report_text(record, "action", "sign");
		report_text(record, "user", NULL);
	}
	return take(walk, record);
}

static int read_segment(struct walk *walk, const struct spool_class *cls, struct segment *segment,
			record_fn take)
{
	uint64_t link = segment->start.link;
	bool is_whole = true;
	int rc = view_index(walk->view, segment, walk->err);

	for (size_t i = 0; rc == 0 && i < segment->index.count; i++) {
		const struct block_location *location = &segment->index.items[i];

		if (location->header.kind != BLOCK_EVENTS &&
		    (location->header.kind != BLOCK_SIGNATURE || !walk->skips_signatures) &&
		    location->header.link >= walk->first_link &&
		    location->header.link < walk->end_link)
			rc = read_record(walk, segment, location, take);
		if (rc == -EBADMSG) {
			rc = 0;
			continue;
		}
		is_whole &= ranges_skip(&cls->missing_links, link) >= location->header.link;
		link = location->header.link + 1;
	}
	if (!is_whole || ranges_skip(&cls->missing_links, link) < segment->end.link)
		walk->is_incomplete =
			walk->is_incomplete || !view_segment_was_deleted(walk->view, segment);
	return rc;
}

static int read_chain(struct walk *walk, uint8_t class_id, record_fn take)
{
	const struct spool_class *cls = ledger_class(&walk->view->ledger, class_id);
	int rc = 0;

	ARRAY_EACH (segment, &cls->segments)
		if (rc == 0 && segment->end.link > walk->first_link &&
		    segment->start.link < walk->end_link)
			rc = read_segment(walk, cls, segment, take);
	return rc;
}

static int visit_at_once(struct walk *walk, cJSON *record)
{
	int rc = walk->visit(walk->context, record);

	cJSON_Delete(record);
	return rc;
}

int audit_each_in_links(struct spool_view *view, uint64_t first, uint64_t end,
			spool_record_fn visit, void *context, struct err *err)
{
	struct walk walk = {view,	    .first_link = first, .end_link = end,
			    .visit = visit, .context = context,	 .is_incomplete = true,
			    .err = err};

	return read_chain(&walk, CLASS_AUDIT, visit_at_once);
}

/* Format 1 has them among its copies. Nothing signs those, so later ones speak for no person. */
static void keep_copies(struct walk *walk)
{
	ARRAY_EACH (text, &walk->view->ledger.records) {
		cJSON *record = cJSON_Parse(*text);

		if (record && (walk->view->format < 2 || !report_get_text(record, "user")))
			keep(walk, record);
		else
			cJSON_Delete(record);
	}
}

static int finish(struct walk *walk, int rc)
{
	if (rc == 0)
		rc = visit_lasting(walk, UINT64_MAX);
	ARRAY_EACH (record, &walk->lasting)
		cJSON_Delete(*record);
	free(walk->lasting.items);
	free(walk->routine.items);
	return rc;
}

int audit_each_lasting(struct spool_view *view, spool_record_fn visit, void *context,
		       struct err *err)
{
	struct walk walk = {view, .visit = visit, .context = context};

	if (view->format >= 2)
		return audit_each_in_links(view, 0, UINT64_MAX, visit, context, err);
	keep_copies(&walk);
	return finish(&walk, 0);
}

int spool_view_each_record(struct spool_view *view, spool_record_fn visit, void *context,
			   struct err *err)
{
	struct walk walk = {view,
			    .end_link = UINT64_MAX,
			    .visit = visit,
			    .context = context,
			    .is_incomplete = view->damage.faults.count > 0,
			    .err = err};
	int rc = read_chain(&walk, CLASS_AUDIT, keep);

	keep_copies(&walk);
	if (walk.lasting.count)
		qsort(walk.lasting.items, walk.lasting.count, sizeof(cJSON *), by_number);
	walk.skips_signatures = true;
	if (rc == 0)
		rc = read_chain(&walk, CLASS_DEFAULT, keep_number);
	walk.skips_signatures = false;
	if (rc == 0)
		rc = read_chain(&walk, CLASS_DEFAULT, visit_in_turn);
	rc = finish(&walk, rc);
	if (rc == 0 && walk.is_incomplete)
		return err_set(err, -EBADMSG,
			       "part of the spool is damaged or missing, so records may be left "
			       "out; see `holdfast verify`");
	return rc;
}
