#include "spool/read/losses.h"

#include "core/base/report.h"
#include "core/base/units.h"

#include <inttypes.h>

static void judge_findings(const struct findings *findings, struct verification *result)
{
	result->acknowledged = findings->acknowledged;
	result->needs_repair |= findings->faults.count > findings->acknowledged;
	for (size_t i = result->is_strict ? 0 : findings->acknowledged; i < findings->faults.count;
	     i++) {
		struct buf text = {0};

		finding_describe(findings->faults.items[i], &text);
		damage_add(&result->damage, "%s, from %s",
			   i < findings->acknowledged ? "acknowledged" : "not acknowledged",
			   buf_cstr(&text));
		buf_free(&text);
	}
	for (size_t i = 0; result->is_strict && i < findings->restores.count; i++) {
		const char *time = report_get_text(findings->restores.items[i], "time");

		damage_add(&result->damage,
			   "acknowledged, from %s: the spool was restored or replaced",
			   time ? time : "-");
	}
}

/* The record of a loss may be gone: format 1 kept only the latest few. */
static void judge_lost(const struct spool_class *cls, const struct findings *findings,
		       struct verification *result)
{
	if (findings->faults.count || (findings->has_been_repaired && !result->is_strict))
		return;
	ARRAY_EACH (missing, &cls->missing_seqs) {
		if (!missing->is_lost)
			continue;
		damage_add(&result->damage, "events %" PRIu64 " to %" PRIu64 "%s were lost",
			   missing->first, missing->end - 1, of_class(cls->name).text);
		result->needs_repair |= !findings->has_been_repaired;
	}
}

static void judge_deleted(const struct spool_class *cls, struct verification *result)
{
	ARRAY_EACH (missing, &cls->missing_seqs) {
		if (missing->is_lost || missing->kept_ms >= result->min_retention_ms)
			continue;
		damage_add(&result->damage,
			   "of events %" PRIu64 " to %" PRIu64 "%s, some were deleted after %s",
			   missing->first, missing->end - 1, of_class(cls->name).text,
			   missing->has_times ? units_duration(missing->kept_ms).text
					      : "a time that is not on record");
	}
}

int losses_judge(struct spool_view *view, const struct findings *findings,
		 struct verification *result, struct err *err)
{
	struct spool_class *chosen = NULL;

	if (result->retained_class &&
	    ledger_find_class(&view->ledger, result->retained_class, &chosen, err) != 0)
		return -ENOENT;
	judge_findings(findings, result);
	ARRAY_EACH (cls, &view->ledger.classes) {
		judge_lost(cls, findings, result);
		if (chosen ? cls == chosen : !class_is_built_in(cls))
			judge_deleted(cls, result);
	}
	return 0;
}
