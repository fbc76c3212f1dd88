/* What is in one folder of a bucket, a page at a time. Folders are listed one by one because
 * servers disagree on the order of keys across them, and some then skip keys between pages. */
#pragma once

#include "core/base/arena.h"
#include "core/base/array.h"
#include "core/base/buf.h"
#include "core/base/err.h"

enum s3_entry_kind {
	S3_FOLDER, /* its key ends with a slash */
	S3_OBJECT,
	S3_OLD_VERSION, /* behind a newer one or a delete marker; markers themselves are left out */
};

struct s3_entry {
	enum s3_entry_kind kind;
	const char *key;
	const char *version; /* of an old one */
	bool is_empty;
};

/* Set the first three members and zero the rest. */
struct s3_listing {
	const char *folder;	 /* "", or it ends with a slash */
	const char *start_after; /* a key, or NULL; not with versions */
	bool has_versions;

	ARRAY(struct s3_entry) entries; /* of the latest page */
	bool is_complete;
	char *marker; /* these two say where the next page begins */
	char *version_marker;
	struct buf query;
	struct arena arena;
};

/* Asks for the next page. Valid until the listing is used again. */
const char *s3_listing_query(struct s3_listing *listing);

/* Takes the reply. -EPROTO if it is not that page, which may then be asked for again. */
int s3_listing_read(struct s3_listing *listing, struct str reply, struct err *err);
void s3_listing_free(struct s3_listing *listing);
