/* A source as it is kept in the spool. */
#pragma once

#include "inputs/filestream/mark.h"

/* The texts are borrowed. */
struct saved {
	struct file_id id;
	struct mark mark;
	struct checkpoints checkpoints;
	uint64_t known_end;  /* how long the log has been seen to be; at least mark.end */
	uint32_t known_hash; /* of the excerpt before that, if it lies beyond the mark */
	uint64_t seal;	     /* of the archive that holds it, or 0 */
	bool is_complete;    /* that archive ends at the mark */
	bool is_displaced;   /* the file with that id holds something else now */
	/* In a position that was imported, or saved without those of the log's older rotated files:
	 * the time of the newest file when reading began. Otherwise 0. */
	int64_t followed_since_ns;
	int64_t missing_since_ns; /* of its folder, or 0 */
	struct str path;
	struct str alias; /* through which its family was found, or empty */
};

void saved_encode(struct buf *out, const struct saved *saved);
bool saved_decode(struct saved *saved, struct str bytes);

/* Whether the log is known to hold something that has not been emitted, and at least how much. */
bool saved_has_unread(const struct saved *saved, uint64_t *bytes);
