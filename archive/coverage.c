#include "archive/coverage.h"

#include "archive/common.h"
#include "core/base/clock.h"
#include "core/base/report.h"
#include "spool/read/events.h"

#define ALL_TIME ((struct time_range){INT64_MIN, INT64_MAX})

static const char *const absent_lists[] = {"deleted", "lost", "unreadable"};

typedef ARRAY(struct time_range) time_list;

static bool has_text(const cJSON *object, const char *name, const char *text)
{
	const char *own = report_get_text(object, name);

	return own && strcmp(own, text) == 0;
}

/* Events that a cursor skipped, or whose dead letters went, were not taken from the spool. When a
 * gap's events happened is lost with them, so it is listed whatever times were selected. */
static bool is_selected_gap(const struct selection *selection, const cJSON *gap)
{
	const char *class_name = report_get_text(gap, "class");

	if (has_text(gap, "cause", "cursor") || has_text(gap, "cause", "dead_letters"))
		return false;
	if (cJSON_HasObjectItem(gap, "path")) /* lines that were never read have no numbers */
		return true;
	return (!class_name || selection_has_class(selection, class_name)) &&
	       report_get_count(gap, "last_seq") >= selection->from_seq &&
	       report_get_count(gap, "first_seq") <= selection->to_seq;
}

static bool is_filter(const char *member)
{
	return strcmp(member, "since") != 0 && strcmp(member, "until") != 0 &&
	       strcmp(member, "arrival_time") != 0 && strcmp(member, "class") != 0;
}

void coverage_begin(const struct coverage *coverage, const cJSON *status)
{
	cJSON *manifest = coverage->manifest;
	cJSON *filters = cJSON_AddArrayToObject(manifest, "filtered_by");
	cJSON *gaps = cJSON_AddArrayToObject(manifest, "gaps");

	for (size_t i = 0; i < ARRAY_SIZE(absent_lists); i++)
		cJSON_AddArrayToObject(manifest, absent_lists[i]);
	for (const cJSON *member = report_get(manifest, "selection")->child; member;
	     member = member->next)
		if (is_filter(member->string))
			cJSON_AddItemToArray(filters, cJSON_CreateString(member->string));
	REPORT_EACH (gap, status, "gaps")
		if (is_selected_gap(&coverage->matcher->selection, gap))
			cJSON_AddItemToArray(gaps, cJSON_Duplicate(gap, true));
}

/* Of the kind that the selection goes by. A segment is deleted whole, also while it is read. */
static struct time_range times_of_deleted(const struct spool_class *cls, uint64_t seq,
					  bool by_arrival)
{
	const struct missing_range *missing = ranges_find(&cls->missing_seqs, seq);
	const struct segment *segment = missing ? NULL : class_segment(cls, seq);

	if (missing && missing->has_times)
		return by_arrival ? missing->arrivals : missing->times;
	if (segment && segment_has_events(segment))
		return by_arrival ? segment->arrivals : segment->times;
	return ALL_TIME;
}

void coverage_add_absent(const struct coverage *coverage, const char *list, const char *class_name,
			 uint64_t first_seq, uint64_t last_seq)
{
	const struct selection *selection = &coverage->matcher->selection;
	struct time_range times = ALL_TIME;

	ARRAY_EACH (cls, &coverage->view->ledger.classes)
		if (strcmp(cls->name, class_name) == 0 && strcmp(list, "deleted") == 0)
			times = times_of_deleted(cls, first_seq, selection->by_arrival);
	if (times.last_ns < selection->since_ns || times.first_ns >= selection->until_ns)
		return;

	cJSON *entry = report_item(report_get(coverage->manifest, list));
	report_text(entry, "class", class_name);
	report_count(entry, "first_seq", first_seq);
	report_count(entry, "last_seq", last_seq);
	archive_report_times(entry, times);
}

static int by_start(const void *left, const void *right)
{
	const struct time_range *a = left;
	const struct time_range *b = right;

	return (a->first_ns > b->first_ns) - (a->first_ns < b->first_ns);
}

static void add_period(cJSON *list, const char *class_name, int64_t since_ns, int64_t until_ns)
{
	if (since_ns >= until_ns)
		return;
	cJSON *period = report_item(list);

	report_text(period, "class", class_name);
	archive_report_time(period, "since", since_ns);
	archive_report_time(period, "until", until_ns);
}

static void add_periods(const cJSON *manifest, cJSON *list, const char *class_name,
			int64_t since_ns, int64_t until_ns)
{
	time_list absent = {0};

	for (size_t i = 0; i < ARRAY_SIZE(absent_lists); i++)
		REPORT_EACH (entry, manifest, absent_lists[i])
			if (has_text(entry, "class", class_name))
				*array_add(&absent) = archive_get_times(entry);
	if (absent.count)
		qsort(absent.items, absent.count, sizeof(*absent.items), by_start);
	ARRAY_EACH (times, &absent) {
		add_period(list, class_name, since_ns, MIN(times->first_ns, until_ns));
		since_ns = MAX(since_ns, MIN(times->last_ns, INT64_MAX - 1) + 1);
	}
	add_period(list, class_name, since_ns, until_ns);
	free(absent.items);
}

void coverage_end(const struct coverage *coverage, int64_t now_ns)
{
	const struct selection *selection = &coverage->matcher->selection;
	cJSON *list = cJSON_AddArrayToObject(coverage->manifest, "complete");

	if (report_get_first(coverage->manifest, "faults"))
		return;
	ARRAY_EACH (cls, &coverage->view->ledger.classes)
		if (cls->end.seq > 1 && selection_has_class(selection, cls->name))
			add_periods(coverage->manifest, list, cls->name, selection->since_ns,
				    MIN(selection->until_ns, now_ns));
}
