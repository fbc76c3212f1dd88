#include "spool/verify.h"

#include "spool/disk/folder.h"
#include "spool/read/events.h"

#include <inttypes.h>

struct walk {
	struct spool_view *view;
	struct verification *result;
	struct damage *damage;
	const struct segment *segment;
	struct chain_position chain; /* a hash of zeroes is unknown, but for the first link */
	uint64_t seq;		     /* after the last block of events */
	uint64_t last_first_seq;     /* the first event of that block */
	size_t next_head;
	struct head signed_head; /* the latest that was valid */
};

static bool is_unknown(const struct hash *hash)
{
	return hash_equal(hash, &(struct hash){0});
}

static bool may_be_equal(const struct hash *a, const struct hash *b)
{
	return is_unknown(a) || is_unknown(b) || hash_equal(a, b);
}

static bool is_trusted(const struct verification *result, const struct head *head)
{
	for (size_t i = 0; i < result->key_count; i++)
		if (head_is_signed_by(head, &result->keys[i]))
			return true;
	return false;
}

static void compare_heads(struct walk *walk)
{
	struct verification *result = walk->result;

	for (; walk->next_head < result->head_count; walk->next_head++) {
		const struct head *head = &result->heads[walk->next_head];

		if (head->chain.link > walk->chain.link)
			return;
		if (result->key_count && !is_trusted(result, head))
			damage_add(walk->damage,
				   "the given head at link %" PRIu64
				   " is not signed by a given key",
				   head->chain.link);
		else if (head->chain.link < walk->chain.link ||
			 (head->chain.link && is_unknown(&walk->chain.hash)))
			result->heads_in_missing++;
		else if (hash_equal(&head->chain.hash, &walk->chain.hash))
			result->heads_matched++;
		else
			damage_add(walk->damage,
				   "the history before event %" PRIu64
				   " is not that of the given head: it was rewritten, or the "
				   "head is another spool's",
				   head->end_seq);
	}
}

/* A missing range keeps the hashes at its ends, so the chain can be followed across it. */
static void cross_missing(struct walk *walk, uint64_t link)
{
	const struct missing_range *missing;

	compare_heads(walk);
	while (walk->chain.link < link &&
	       (missing = ranges_find(&walk->view->ledger.missing_links, walk->chain.link))) {
		if (missing->first == walk->chain.link &&
		    !may_be_equal(&missing->before, &walk->chain.hash))
			damage_add(walk->damage,
				   "events before %" PRIu64
				   " were changed: the chain does not lead to link %" PRIu64,
				   walk->seq, missing->first);
		walk->chain = (struct chain_position){missing->end, missing->after};
		compare_heads(walk);
	}
}

static void check_signature(struct walk *walk, const struct block_header *header, struct str bytes)
{
	struct verification *result = walk->result;
	uint64_t first = MAX(walk->signed_head.end_seq, view_first_seq(walk->view));
	struct head head;

	if (!head_parse(&head, block_clear(header, bytes)) || head.chain.link != header->link ||
	    !hash_equal(&head.chain.hash, &header->previous)) {
		damage_add(walk->damage,
			   "%s: events %" PRIu64 " to %" PRIu64
			   ", or records among them, are not what was signed",
			   block_file_name(&walk->segment->file).text,
			   MIN(first, header->first_seq - 1), header->first_seq - 1);
	} else if (result->key_count == 0 || is_trusted(result, &head)) {
		result->signatures++;
		result->unsigned_events = 0;
		walk->signed_head = head;
	} else if (!result->allows_earlier_keys) {
		damage_add(walk->damage,
			   "%s: the signature of the events before %" PRIu64
			   " is not from a given key; it names key %s",
			   block_file_name(&walk->segment->file).text, header->first_seq,
			   key_id_name(&head.key).text);
	}
}

static bool is_within(struct time_range inner, struct time_range outer)
{
	return inner.first_ns >= outer.first_ns && inner.last_ns <= outer.last_ns;
}

/* A search skips segments by the catalog, so a false entry would hide events. */
static void check_events(struct walk *walk, const struct block_header *header)
{
	const struct segment *segment = walk->segment;

	if (header->first_seq < MAX(walk->seq, segment->file.first) ||
	    block_end_seq(header) > segment->end_seq || !is_within(header->times, segment->times) ||
	    !is_within(header->arrivals, segment->arrivals))
		damage_add(walk->damage, "%s: events %" PRIu64 " to %" PRIu64 " are out of place",
			   block_file_name(&segment->file).text, header->first_seq,
			   block_end_seq(header) - 1);
	walk->last_first_seq = header->first_seq;
	walk->seq = block_end_seq(header);
	walk->result->events += header->count;
	walk->result->unsigned_events += header->count;
}

static void check_block(void *context, const struct block_header *header, struct str bytes)
{
	struct walk *walk = context;
	const struct missing_range *missing =
		ranges_find(&walk->view->ledger.missing_links, header->link);

	if (missing && missing->is_lost)
		return;
	cross_missing(walk, header->link);
	if (header->link < walk->chain.link ||
	    (header->link == walk->chain.link && !is_unknown(&walk->chain.hash) &&
	     !hash_equal(&header->previous, &walk->chain.hash)))
		damage_add(walk->damage,
			   "%s: the chain breaks at link %" PRIu64 ": of events %" PRIu64
			   " to %" PRIu64
			   " and the records among them, a block was changed, inserted or moved",
			   block_file_name(&walk->segment->file).text, header->link,
			   MIN(MAX(walk->last_first_seq, view_first_seq(walk->view)),
			       sub_or_zero(block_end_seq(header), 1)),
			   sub_or_zero(block_end_seq(header), 1));
	if (header->kind == BLOCK_EVENTS)
		check_events(walk, header);
	else if (header->kind == BLOCK_SIGNATURE)
		check_signature(walk, header, bytes);
	walk->chain = (struct chain_position){header->link + 1, block_stated_hash(bytes)};
	walk->result->blocks++;
}

static int check_segment(struct walk *walk, struct segment *segment, struct err *err)
{
	struct damage *damage = walk->damage;
	size_t known = damage->faults.count;

	walk->segment = segment;
	int rc = integrity_check_file(walk->view, segment, damage, check_block, walk, err);
	if (rc == 0 && damage->faults.count > known &&
	    view_segment_was_deleted(walk->view, segment)) {
		while (damage->faults.count > known)
			free(damage->faults.items[--damage->faults.count]);
		walk->chain = segment->end;
	}
	return rc;
}

static void check_end(struct walk *walk)
{
	struct verification *result = walk->result;
	struct spool_view *view = walk->view;
	struct hash missing_hash = ledger_hash_missing(&view->ledger);
	bool was_stopped = view->segments.count && array_last(&view->segments)->checksum;

	cross_missing(walk, view->chain.link);
	if (walk->next_head < result->head_count) {
		const struct head *latest = &result->heads[result->head_count - 1];

		damage_add(walk->damage,
			   "the end was cut off: a given head has link %" PRIu64
			   " and events up to %" PRIu64 ", but the chain stops at link %" PRIu64
			   " and event %" PRIu64,
			   latest->chain.link, sub_or_zero(latest->end_seq, 1), walk->chain.link,
			   sub_or_zero(walk->seq, 1));
	}
	ARRAY_EACH (block, &view->tail) {
		result->events += (*block)->header.count;
		result->unsigned_events += (*block)->header.count;
	}
	if (result->key_count == 0 || view->end_seq == 1)
		return;
	if (result->signatures == 0)
		damage_add(walk->damage, "nothing in the spool is signed by a given key");
	else if (!hash_equal(&missing_hash, &walk->signed_head.missing_hash))
		damage_add(walk->damage, "the deletions and gaps that the spool lists are not "
					 "those that were last signed, as after tampering or a "
					 "repair without the signing key");
	else if (was_stopped && result->unsigned_events)
		damage_add(walk->damage,
			   "events from %" PRIu64
			   " on are not signed, although the agent stopped cleanly",
			   walk->signed_head.end_seq);
}

static int by_link(const void *left, const void *right)
{
	const struct head *a = left;
	const struct head *b = right;

	return (a->chain.link > b->chain.link) - (a->chain.link < b->chain.link);
}

int spool_verify(struct spool_view *view, struct verification *verification, struct err *err)
{
	struct walk walk = {view, verification, .damage = &verification->damage};

	verification->damage = view->damage;
	view->damage = (struct damage){0};
	if (verification->head_count)
		qsort(verification->heads, verification->head_count, sizeof(struct head), by_link);
	ARRAY_EACH (segment, &view->segments) {
		int rc = check_segment(&walk, segment, err);

		if (rc != 0)
			return rc;
		if (verification->progress)
			verification->progress(verification,
					       array_index(&view->segments, segment) + 1,
					       view->segments.count);
	}
	check_end(&walk);
	return 0;
}
