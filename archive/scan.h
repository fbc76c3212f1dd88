/* Brings back the events of an export, of any format, or of a bucket. Nothing is visited before its
 * hash and signature have been checked. */
#pragma once

#include "archive/common.h"
#include "spool/spool.h"

/* Where the events of a visit come from. An archive may lack any of it. */
struct archive_origin {
	const char *host;
	const char *output;    /* if they are what an output was owed, with `skipped` as for that */
	const cJSON *manifest; /* of an export */
};

struct archive_scan {
	struct matcher *matcher; /* NULL selects all */
	struct signers signers;
	struct archive_origin *origin; /* optional; set for each visit */
	void *context;
	/* Selected events of one class, as if read from a spool but without arrivals_ns. They last
	 * until it returns, and a result other than 0 ends the walk and is returned.
	 * done of total is progress; a total of 0 is unknown. */
	int (*events)(void *context, const struct spool_page *page, uint64_t done, uint64_t total);
	/* Optional, and as for a spool: the losses on record in an export that touch the selection.
	 */
	void (*lost)(void *context, const char *class_name, uint64_t first_seq, uint64_t last_seq,
		     bool is_recorded);
	/* What a bucket lacks of the selection, or cannot vouch for. */
	void (*left_out)(void *context, const char *key, const char *finding);
};

/* `place` is a path or an s3:// URL. -EINVAL for a selection by what the archive did not keep.
 * -EBADMSG if it was changed or, after the walk, if it came from a spool with faults.
 * -ENODATA, after all else was visited, if something was left out. */
int archive_scan(const char *place, const struct archive_scan *scan, struct err *err);
