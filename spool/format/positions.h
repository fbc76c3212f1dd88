/* The small values that commit with the events. They lie in layers, by how far they have come, so
 * that a commit costs what changed and not what there is. Upper layers hide lower ones. */
#pragma once

#include "core/base/buf.h"
#include "core/base/map.h"
#include "spool/spool.h"

enum layer {
	LAYER_STAGED,
	LAYER_WRITING,	   /* in the commit that is under way */
	LAYER_PROVISIONAL, /* on disk, in provisional blocks */
	LAYER_FINAL,
	LAYER_COUNT,
};

/* A zeroed one is empty and ready. While a commit is under way only the staged layer changes, so
 * the committing thread may read the others. */
struct positions {
	struct map layers[LAYER_COUNT];
	uint64_t size; /* of all keys and values */
};

/* Whether this changed anything. */
bool positions_save(struct positions *positions, const char *owner, struct str key,
		    struct str value);
/* STR_NONE if there is none. Valid until the next change. */
struct str positions_get(const struct positions *positions, const char *owner, struct str key);
void positions_each(const struct positions *positions, const char *owner, spool_state_fn visit,
		    void *context);

/* Looks at the final layer, which is all that a view has. */
int positions_each_owner(const struct positions *positions, struct str key,
			 int (*visit)(void *context, const char *owner), void *context);

/* Moves a layer's values into the next one down. */
void positions_merge_down(struct positions *positions, enum layer layer);

/* The commit failed: what it carried is staged again. */
void positions_restage(struct positions *positions);

/* Adds the layers from LAYER_WRITING down to `lowest`. */
void positions_encode(const struct positions *positions, enum layer lowest, struct buf *out);

/* Applies what was encoded to the final layer. */
bool positions_decode(struct positions *positions, struct str bytes);

void positions_free(struct positions *positions);
