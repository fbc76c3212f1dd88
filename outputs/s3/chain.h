/* What the s3 output has learnt of each writer's manifests in the bucket. Any of it may be
 * forgotten, and is then read again. */
#pragma once

#include "core/base/map.h"
#include "outputs/s3/position.h"

/* As much of a manifest as it takes to tell whether its object may hold an event. */
struct stored_object {
	struct object_id id;
	uint64_t first_seq; /* these three are 0 if the manifest is unreadable */
	uint64_t last_seq;
	uint64_t end_seq;
	int64_t key_time_ns;
	struct hash hash;
};

struct chain {
	struct chain_end end;	/* its link always has the writer */
	bool is_listed;		/* the bucket was asked for later ones */
	uint64_t newest_number; /* that is known to exist */
	struct map objects;	/* by number: those that were looked up, as for a replay */
	uint64_t looked_up_ms;
	struct chain *next;
};

/* Finds the writer's chain, or begins it at `known` if that is the same writer's. The list keeps
 * the few that were used last, so the result lasts until the next call. */
struct chain *chains_find(struct chain **list, const uint8_t *writer,
			  const struct chain_end *known);
void chains_free(struct chain **list);

const struct stored_object *chain_object(struct chain *chain, uint64_t number); /* or NULL */
void chain_add_object(struct chain *chain, const struct manifest *manifest);

/* Makes this manifest the end. */
void chain_extend(struct chain *chain, const struct manifest *manifest);
