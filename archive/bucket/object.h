/* An object of a bucket: the lines of line.h under zstd. All of this may run on any thread. */
#pragma once

#include "archive/line.h"
#include "core/base/time_range.h"
#include "spool/format/block.h"
#include "spool/format/keys.h"

/* Every object carries a signature of its key and hash in this header, so that one whose manifest
 * was never written can be told from a stranger's. */
#define OBJECT_SIGNATURE_HEADER "x-amz-meta-holdfast-signature"

struct object_summary {
	struct hash hash;
	uint64_t size;
	uint64_t events;
	uint64_t first_seq; /* the lowest and the highest; not all between them need be there */
	uint64_t last_seq;
	struct time_range times;
};

/* Counts an event in; a zeroed summary has none. */
void object_summary_add(struct object_summary *summary, const struct event *event);

void object_encode(struct buf *out, const struct event *const *events, size_t count);

/* Decompresses an object, in pieces of any size, into a line_reader. Set `lines` as that says and
 * zero the rest. */
struct object_reader {
	struct line_reader lines;
	struct ZSTD_DCtx_s *decompressor;
	bool is_whole;
};

int object_reader_feed(struct object_reader *reader, struct str bytes, struct err *err);

/* Releases it. Returns `rc`, the result so far, or else -EBADMSG if the object is cut short. */
int object_reader_end(struct object_reader *reader, int rc, struct err *err);

/* `name` is the key below the folder of its class. The signature is in base64. */
const char *object_sign(struct arena *arena, const struct signing_key *key, const char *name,
			const struct hash *hash);
bool object_is_signed_by(const struct public_key *key, const char *name, const struct hash *hash,
			 const char *signature /* or NULL */);
