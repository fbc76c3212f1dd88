#include "spool/findings.h"

#include "core/base/report.h"
#include "spool/read/audit.h"

#include <inttypes.h>

static void clear(json_list *list)
{
	ARRAY_EACH (record, list)
		cJSON_Delete(*record);
	free(list->items);
	*list = (json_list){0};
}

static int note_record(void *context, const cJSON *record)
{
	struct findings *findings = context;
	const char *action = report_get_text(record, "action");
	bool is_repair = action && strcmp(action, "repair") == 0;

	if (is_repair && report_get_count(record, "faults"))
		*array_add(&findings->faults) = cJSON_Duplicate(record, true);
	if (is_repair && report_get_text(record, "user")) {
		findings->acknowledged = findings->faults.count;
		findings->has_been_repaired = true;
		clear(&findings->takeovers);
	}
	if (action && strcmp(action, "takeover") == 0)
		*array_add(&findings->takeovers) = cJSON_Duplicate(record, true);
	if (action && strcmp(action, "restore") == 0)
		*array_add(&findings->restores) = cJSON_Duplicate(record, true);
	return 0;
}

int findings_read(struct findings *findings, struct spool_view *view, struct err *err)
{
	*findings = (struct findings){0};
	return audit_each_lasting(view, note_record, findings, err);
}

void findings_free(struct findings *findings)
{
	clear(&findings->faults);
	clear(&findings->takeovers);
	clear(&findings->restores);
}

void finding_describe(const cJSON *record, struct buf *text)
{
	const char *time = report_get_text(record, "time");
	const char *first = report_get_text(record, "first_fault");
	const char *last = report_get_text(record, "last_fault");
	uint64_t between = sub_or_zero(report_get_count(record, "faults"), last ? 2 : 1);

	buf_printf(text, "%s: %s", time ? time : "-", first ? first : "damage");
	if (between)
		buf_printf(text, "; %" PRIu64 " more", between);
	if (last)
		buf_printf(text, "; %s", last);
}
