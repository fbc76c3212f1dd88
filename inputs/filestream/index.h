/* Finds sources by how their content starts, in a time that does not depend on their number.
 * A match here is only a candidate: many logs may start alike. */
#pragma once

#include "inputs/filestream/mark.h"

#include <sys/queue.h>

/* Lives in its owner. A zeroed one is in no index. */
struct index_entry {
	LIST_ENTRY(index_entry) link;
	struct content_index *index;
	uint64_t key;
	void *owner;
};

/* A zeroed one is empty. */
struct content_index {
	LIST_HEAD(index_bucket, index_entry) * buckets;
	size_t bucket_count;
	size_t count;
	uint64_t head_lengths[EXCERPT_SIZE / 64 + 1]; /* a bit for each that entries have had */
};

/* Files the entry under the head of the mark or, if that is empty, under an archive's seal. A
 * `scope` narrows a later search. The entry leaves the place where it was. */
void index_put(struct content_index *index, struct index_entry *entry, const struct mark *mark,
	       uint64_t seal, uint64_t scope);
void index_remove(struct index_entry *entry);

/* Visits the owners of the entries in that scope which a file with this head and seal may hold.
 * The visit must not change the index. */
void index_find(const struct content_index *index, const struct excerpt *head, uint64_t seal,
		uint64_t scope, void (*visit)(void *context, void *owner), void *context);

void index_free(struct content_index *index);
