/* What the audit chain says against a spool, and how much of that a person has acknowledged. */
#pragma once

#include "core/base/array.h"
#include "spool/view.h"

typedef ARRAY(cJSON *) json_list;

struct findings {
	json_list faults;	/* the `repair` records that found any, oldest first */
	size_t acknowledged;	/* so many of them are no later than a person's `repair` */
	bool has_been_repaired; /* by a person */
	json_list takeovers;	/* since a person's last `repair` */
	json_list restores;
};

/* Passes over records that are damaged. findings_free follows even if this fails. */
int findings_read(struct findings *findings, struct spool_view *view, struct err *err);
void findings_free(struct findings *findings);

/* Adds the time and the faults of one of `faults`, as a line without its end. */
void finding_describe(const cJSON *record, struct buf *text);
