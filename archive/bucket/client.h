/* A bucket as commands read it. Each call waits for its reply, and tries again for a while after
 * an error that may pass. */
#pragma once

#include "archive/bucket/manifest.h"
#include "archive/common.h"
#include "core/net/s3_listing.h"

#include <stdio.h>

struct bucket;

/* -EINVAL if the URL or the AWS_* variables are at fault. */
int bucket_open(struct bucket **opened, const char *url, struct err *err);
void bucket_close(struct bucket *bucket);

struct bucket_walk {
	bool has_versions;
	void *context;
	/* Is given each entry in turn, and then the contents of a folder unless it returns
	 * WALK_SKIP. Any other result but 0 ends the walk. The arena is reset after each. */
	int (*visit)(void *context, struct arena *arena, const struct s3_entry *entry,
		     const struct key_parts *parts, struct err *err);
};

enum { WALK_SKIP = 1 };

/* Walks all under the URL's prefix. It holds one page of the listing for each level of folders. */
int bucket_walk(struct bucket *bucket, const struct bucket_walk *walk, struct err *err);

/* A download, of which only this is kept. */
struct download {
	const char *key;
	const char *version; /* NULL for the latest */
	FILE *copy;	     /* optional: is overwritten with the bytes */

	struct hash hash;
	int64_t retain_until_ns; /* as the server says; 0 without a lock */
	const char *signature;	 /* of object.h, or NULL; in the arena */
};

/* These two give -ENOENT if there is no such key. */
int bucket_download(struct bucket *bucket, struct arena *arena, struct download *download,
		    struct err *err);

/* Reads the manifest with this class and id. Also -EBADMSG, in words that do not name it, if it was
 * changed, belongs elsewhere, or is not from one of the signers. */
int bucket_read_manifest(struct bucket *bucket, struct arena *arena, const struct key_parts *parts,
			 struct signers signers, struct manifest *manifest, struct err *err);

/* The same for an object that the walk has listed; -ENOENT if no manifest names it. A running agent
 * is given a few seconds from that listing to add one. */
int bucket_find_manifest(struct bucket *bucket, struct arena *arena, const struct key_parts *object,
			 struct signers signers, struct manifest *manifest, struct err *err);
