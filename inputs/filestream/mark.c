#include "inputs/filestream/mark.h"

#include <math.h>

/* More than a power cut takes, or than is written during a copy. */
#define FARTHEST_CHECKPOINT (16 * MIB)

static int hash_before(struct content *content, uint64_t end, struct str known, uint64_t *hash,
		       struct err *err)
{
	size_t len = (size_t)MIN(end, EXCERPT_SIZE);

	if (known.len < len)
		return content_hash_before(content, end, hash, err);
	*hash = content_hash(str_skip(known, known.len - len));
	return 0;
}

int mark_advance(struct mark *mark, struct content *content, uint64_t end, struct str last,
		 struct err *err)
{
	size_t head_len = (size_t)MIN(end, EXCERPT_SIZE);
	struct excerpt head;

	/* From the bytes that were read, where they reach: the file may have changed since. */
	if (mark->end < EXCERPT_SIZE && last.len == end) {
		mark->head = content_hash(str_head(last, head_len));
	} else if (mark->end < EXCERPT_SIZE) {
		int rc = content_head(content, &head, err);

		if (rc != 0 || head.len < head_len)
			return rc != 0 ? rc : -ENODATA;
		mark->head = content_hash(str_of(head.bytes, head_len));
	}
	mark->end = end;
	return hash_before(content, end, last, &mark->tail, err);
}

enum mark_match mark_check_head(const struct mark *mark, const struct excerpt *head)
{
	size_t len = (size_t)MIN(mark->end, EXCERPT_SIZE);

	if (head->len < len)
		return MARK_BEYOND_END;
	return len == 0 || content_hash(str_of(head->bytes, len)) == mark->head ? MARK_MATCHES
										: MARK_DIFFERS;
}

int mark_check(const struct mark *mark, struct content *content, const struct excerpt *head,
	       struct err *err)
{
	enum mark_match match = mark_check_head(mark, head);
	uint64_t tail = 0;

	if (match != MARK_MATCHES || mark->end <= EXCERPT_SIZE)
		return (int)match;
	int rc = content_hash_before(content, mark->end, &tail, err);
	if (rc != 0)
		return rc == -ENODATA ? MARK_BEYOND_END : rc;
	return tail == mark->tail ? MARK_MATCHES : MARK_DIFFERS;
}

static void remove_checkpoint(struct checkpoints *list, size_t index)
{
	memmove(&list->at[index], &list->at[index + 1],
		(--list->count - index) * sizeof(list->at[0]));
}

/* The one whose neighbours are closest in proportion to their distance from the latest, so that
 * those that stay lie ever further apart. */
static size_t least_useful(const struct checkpoints *list, uint64_t latest)
{
	double smallest = INFINITY;
	size_t found = 0;

	if (latest - list->at[1].end > FARTHEST_CHECKPOINT && !list->at[0].is_of_copy)
		return 0;
	for (size_t i = 1; i + 1 < list->count; i++) {
		double ratio = (double)(latest - list->at[i - 1].end + 1) /
			       (double)(latest - list->at[i + 1].end + 1);

		if (ratio < smallest && !list->at[i].is_of_copy) {
			smallest = ratio;
			found = i;
		}
	}
	return found;
}

void checkpoints_add(struct checkpoints *list, struct checkpoint added)
{
	for (size_t i = list->count; i-- > 0;) {
		const struct checkpoint *old = &list->at[i];

		if (old->end == added.end && !added.is_of_copy)
			return;
		if (old->end == added.end || (old->is_of_copy && added.is_of_copy))
			remove_checkpoint(list, i);
	}
	if (list->count == MOST_CHECKPOINTS)
		remove_checkpoint(
			list, least_useful(list, MAX(added.end, list->at[list->count - 1].end)));

	size_t index = list->count++;
	for (; index > 0 && list->at[index - 1].end > added.end; index--)
		list->at[index] = list->at[index - 1];
	list->at[index] = added;
}

int checkpoints_check(const struct checkpoints *list, struct content *content,
		      struct checkpoint *last, struct err *err)
{
	*last = (struct checkpoint){0};
	for (const struct checkpoint *next = list->at; next < list->at + list->count; next++) {
		uint64_t hash = 0;
		int rc = content_hash_before(content, next->end, &hash, err);

		if (rc != 0)
			return rc == -ENODATA ? MARK_BEYOND_END : rc;
		if ((uint32_t)hash != next->hash)
			return MARK_DIFFERS;
		*last = *next;
	}
	return MARK_MATCHES;
}
