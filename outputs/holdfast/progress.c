#include "outputs/holdfast/progress.h"

#include "core/base/report.h"

static const cJSON *find_item(const cJSON *object, const char *list, const char *key,
			      const char *wanted)
{
	REPORT_EACH (item, object, list)
		if (strcmp(report_get_text(item, key), wanted) == 0)
			return item;
	return NULL;
}

static void add_gap(struct progress_report *progress, const cJSON *gap)
{
	const char *class_name = report_get_text(gap, "class");
	uint64_t first = report_get_count(gap, "first_seq");
	uint64_t end = report_get_count(gap, "last_seq") + 1;

	if (class_name && first < end)
		*array_add(&progress->gaps) =
			(struct relay_gap){STR(""), str_from(class_name), first, end};
}

static void read_gaps(struct progress_report *progress, const char *output_id)
{
	REPORT_EACH (gap, progress->status, "gaps") {
		const char *output = report_get_text(gap, "output");

		progress->unread_files += !report_get_text(gap, "class");
		if (!output || strcmp(output, output_id) == 0)
			add_gap(progress, gap);
	}
}

/* At most: the status does not count stored ones by class. */
static uint64_t stored_dead(const cJSON *output, const cJSON *cls)
{
	return MIN(report_get_count(cls, "dead"), report_get_count(output, "dead_letters"));
}

void progress_read(struct progress_report *progress, struct transport_context *context)
{
	*progress = (struct progress_report){0};
	if (!context->spool)
		return;
	progress->status = context->spool->status(context);

	const cJSON *spool = report_get(progress->status, "spool");
	const cJSON *output = find_item(progress->status, "outputs", "id", context->output_id);
	REPORT_EACH (own, output, "classes") {
		const char *name = report_get_text(own, "name");
		const cJSON *stored = find_item(spool, "classes", "name", name);

		*array_add(&progress->classes) = (struct class_progress){
			.told = {str_from(name), report_get_count(own, "cursor"),
				 report_get_count(own, "waiting"),
				 report_get_count(own, "gap") + report_get_count(own, "dead"),
				 stored_dead(output, own)},
			.first_seq = report_get_count(stored, "first_seq"),
			.end_seq = report_get_count(stored, "end_seq")};
	}
	progress->waiting = report_get_count(output, "waiting");
	progress->owed = report_get_count(output, "owed");
	progress->gap_count = report_get_count(spool, "gap_count");
	if (cJSON_IsObject(report_get(spool, "head")))
		progress->head = report_get(spool, "head");
	read_gaps(progress, context->output_id);
}

static void add_counts(struct progress_report *progress, const cJSON *output)
{
	ARRAY_EACH (cls, &progress->classes) {
		const cJSON *own = find_item(output, "classes", "name", cls->told.name.ptr);
		uint64_t waiting = report_get_count(own, "waiting");

		if (waiting > 0)
			cls->told.cursor = MIN(cls->told.cursor, report_get_count(own, "cursor"));
		cls->told.waiting += waiting;
		cls->told.lost += report_get_count(own, "gap") + report_get_count(own, "dead");
		cls->told.dead += stored_dead(output, own);
		progress->waiting += waiting;
	}
}

static bool is_configured(const struct progress_report *progress, const char *output_id)
{
	return report_get_flag(find_item(progress->status, "outputs", "id", output_id),
			       "configured");
}

void progress_add_removed(struct progress_report *progress,
			  bool (*is_wanted)(void *context, const char *output_id), void *context)
{
	REPORT_EACH (output, progress->status, "outputs")
		if (!report_get_flag(output, "configured") &&
		    is_wanted(context, report_get_text(output, "id")))
			add_counts(progress, output);
	REPORT_EACH (gap, progress->status, "gaps") {
		const char *output = report_get_text(gap, "output");

		if (output && !is_configured(progress, output) && is_wanted(context, output))
			add_gap(progress, gap);
	}
}

void progress_free(struct progress_report *progress)
{
	cJSON_Delete(progress->status);
	free(progress->classes.items);
	free(progress->gaps.items);
}

const struct class_progress *progress_find(const struct progress_report *progress, struct str name)
{
	ARRAY_EACH (cls, &progress->classes)
		if (str_equal(cls->told.name, name))
			return cls;
	return NULL;
}
