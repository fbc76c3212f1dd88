/* What the s3 output keeps in the spool for each class. The bucket alone says which events are
 * stored; this lets a chain run on across restarts, and finds an object that lacks its manifest. */
#pragma once

#include "archive/bucket/manifest.h"
#include "core/net/s3_settings.h"
#include "outputs/output.h"

/* The end of one writer's chain of manifests. */
struct chain_end {
	struct manifest_link link; /* number 0 if it has none */
	uint64_t end_seq;
};

/* An object that may be in the bucket, and whose manifest may not. */
struct pending_object {
	struct object_id id; /* number 0 for none */
	int64_t key_time_ns;
	struct hash hash;
};

struct position {
	struct chain_end last;
	struct pending_object pending;
	uint64_t gaps_end_seq; /* gaps before this are in a manifest */
	uint64_t gap_count;    /* if they are among the first so many that the spool recorded */
};

/* It goes by the bucket and the prefix, so it outlives the output's name. */
const char *position_key(struct arena *arena, const struct s3_config *bucket,
			 const char *class_name);

struct position position_load(struct transport_context *context,
			      const char *key); /* zeroed at first */
void position_save(struct transport_context *context, const char *key,
		   const struct position *position);

/* The pending object has its manifest, and its chain this end. */
void position_pass_pending(struct position *position, const struct chain_end *end);

/* From now on this output's gaps are the bucket's, also once it has another id. */
void position_note_output(struct transport_context *context, const struct s3_config *bucket);

/* A list of what the bucket has lost of the manifest's class, before its end, and no other manifest
 * tells. The caller deletes it, and gives *gap_count to the position once that one is stored. */
cJSON *position_new_gaps(const struct position *position, struct transport_context *context,
			 const struct s3_config *bucket, const struct manifest *manifest,
			 uint64_t *gap_count);
