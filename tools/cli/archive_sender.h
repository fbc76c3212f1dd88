/* Whose events an archive holds. An export says it in its manifest, so that `import` stores them
 * under the name, and in the ranges, that a connection from that agent would use:
 *
 *	"sender": {"name", "certified_name",
 *	           "former": [{"name", "certified_name", "class", "end_seq"}, ...]}
 *
 * The former names are those under which waiting events were stored, as in a cloned image. */
#pragma once

#include "archive/scan.h"
#include "spool/view.h"

struct archive_sender {
	const char *name;
	const char *certified_name; /* or NULL */
};

/* From what this `holdfast` output has noted, or else the first that has; it may be NULL. If none
 * has, the manifest's "host" stands for the sender. `status` is from spool_view_report. */
void archive_sender_describe(cJSON *manifest, const struct spool_view *view, const cJSON *status,
			     const char *output_id);

/* The names borrow from the origin. */
struct archive_sender archive_sender_of(const struct archive_origin *origin,
					const struct event *event);
