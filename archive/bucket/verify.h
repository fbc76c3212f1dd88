/* Checks all under a prefix of a bucket with nothing but public keys: each manifest against its
 * signature and the manifests that it names, each object against its manifest, and that there is
 * nothing else, old versions included. What has outlived its lock may be gone.
 *
 * It makes two requests for each object, and its memory follows only the number of senders. */
#pragma once

#include "archive/common.h"
#include "core/base/array.h"

/* What one host has stored in the folder of one class. */
struct bucket_sender {
	const char *class_folder;
	const char *host;
	uint64_t objects;
	uint64_t events;
	struct time_range times;
	int64_t last_stored_ns;
	uint64_t gaps;
	uint64_t gap_events;
};

struct bucket_verification {
	struct signers signers;
	void *context;
	void (*fault)(void *context, const char *key, const char *finding);
	void (*progress)(void *context, uint64_t objects);

	/* Results. The senders live in the arena. */
	uint64_t faults;
	uint64_t unsigned_manifests;
	uint64_t expired; /* objects, and starts of chains, that are gone since their lock ended */
	ARRAY(struct bucket_sender *) senders; /* the caller frees the items */
};

/* Fails only if the bucket could not be read. */
int bucket_verify(const char *url, struct bucket_verification *verification, struct arena *arena,
		  struct err *err);
