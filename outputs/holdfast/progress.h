/* How far an output has come, from the spool's status. Without a spool, the report is empty. */
#pragma once

#include "core/wire/relay.h"
#include "outputs/output.h"

struct class_progress {
	struct relay_progress told;
	uint64_t first_seq; /* that the spool still has */
	uint64_t end_seq;
};

struct progress_report {
	cJSON *status; /* the rest borrows from it */
	ARRAY(struct class_progress) classes;
	ARRAY(struct relay_gap) gaps; /* the latest ones that concern the output */
	uint64_t unread_files;
	uint64_t gap_count; /* of the spool, ever */
	uint64_t waiting;
	uint64_t owed;	   /* ever, with those that wait */
	const cJSON *head; /* or NULL */
};

void progress_read(struct progress_report *progress, struct transport_context *context);
void progress_free(struct progress_report *progress);

/* Adds what waits or was lost for the wanted ones of the outputs that are no longer configured.
 * `owed` stays the output's own. */
void progress_add_removed(struct progress_report *progress,
			  bool (*is_wanted)(void *context, const char *output_id), void *context);

/* NULL if there is no such class. */
const struct class_progress *progress_find(const struct progress_report *progress, struct str name);
