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

static void read_gaps(struct progress_report *progress, const char *output_id)
{
	REPORT_EACH (gap, progress->status, "gaps") {
		const char *output = report_get_text(gap, "output");
		const char *class_name = report_get_text(gap, "class");
		uint64_t first = report_get_count(gap, "first_seq");
		uint64_t end = report_get_count(gap, "last_seq") + 1;

		progress->unread_files += !class_name;
		if (class_name && first < end && (!output || strcmp(output, output_id) == 0))
			*array_add(&progress->gaps) =
				(struct relay_gap){STR(""), str_from(class_name), first, end};
	}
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
				 report_get_count(own, "gap") + report_get_count(own, "dead")},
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
