/* What an export's manifest says of the events that it lacks, and so for which times it is
 * complete: it has every event of those times that the spool took, unless a filter left it out. */
#pragma once

#include "spool/view.h"

struct coverage {
	struct spool_view *view;
	const struct matcher *matcher;
	cJSON *manifest;
};

/* Adds the lists, and fills "gaps" and "filtered_by". `status` is from spool_view_report. */
void coverage_begin(const struct coverage *coverage, const cJSON *status);

/* Lists events that the scan could not give, under "deleted", "lost" or "unreadable". Those whose
 * times are known and were not selected are left out. */
void coverage_add_absent(const struct coverage *coverage, const char *list, const char *class_name,
			 uint64_t first_seq, uint64_t last_seq);

/* Fills "complete", for each selected class that has had events. The faults must be listed. */
void coverage_end(const struct coverage *coverage, int64_t now_ns);
