/* The archive that `export` writes: a tar file under zstd, which needs no Holdfast to be read or
 * checked. Its files are in one folder:
 *
 *	events-000001.jsonl ...   the events, in order
 *	manifest.json             what was selected, the counts and the gaps
 *	signer.pub                the public key, if it is signed
 *	SHA256SUMS                the hash of every file above, as sha256sum writes it
 *	SHA256SUMS.sig            its Ed25519 signature, if it is signed
 *
 * Limits: 200,000 files, and 32 MiB for each of the last four. */
#pragma once

#include "archive/common.h"

#define ARCHIVE_FOLDER "holdfast-export/"
#define ARCHIVE_MANIFEST "manifest.json"
#define ARCHIVE_SIGNER "signer.pub"
#define ARCHIVE_SUMS "SHA256SUMS"
#define ARCHIVE_SIGNATURE "SHA256SUMS.sig"

enum { ARCHIVE_MOST_FILES = 200000 };

struct archive;

/* The archive lives in the arena, and writes to a descriptor that stays the caller's. */
struct archive *archive_begin(struct arena *arena, int fd);
int archive_add(struct archive *archive, const char *name, struct str contents, struct err *err);

/* Adds the hashes and, unless the key is NULL, signs them. */
int archive_finish(struct archive *archive, const struct signing_key *key, struct err *err);

struct archive_check {
	struct signers signers;
	void (*progress)(void *context, uint64_t bytes_read); /* optional */
	void *context;

	/* Of an archive that passed. The manifest lives in the arena. */
	cJSON *manifest;
	bool is_signed;
	struct key_id signer;
};

/* -EBADMSG, naming the file, if anything was changed, added or removed.
 * -EPROTONOSUPPORT for a newer format. */
int archive_check(struct archive_check *check, struct arena *arena, int fd, struct err *err);

/* -EBADMSG if the manifest says that the spool failed its check, or that events were unreadable. */
int archive_check_source(const cJSON *manifest, struct err *err);
