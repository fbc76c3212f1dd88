#include "spool/verify.h"

#include "spool/disk/folder.h"
#include "spool/read/events.h"

#include <inttypes.h>

/* Where a head says that a class's chain once ended. */
struct checkpoint {
	struct chain_position chain;
	uint64_t end_seq;
	bool is_given; /* kept elsewhere, and not a signature in the spool */
};

typedef ARRAY(struct checkpoint) checkpoint_list;

/* `default` is walked first, as its signatures are the other classes' checkpoints. */
struct walk {
	struct spool_view *view;
	struct verification *result;
	struct damage *damage;
	checkpoint_list checkpoints[MAX_CLASSES];
	struct head signed_head; /* the latest that was valid */

	/* In the class that is being walked. */
	struct spool_class *cls;
	struct class_phrase of_class;
	const struct segment *segment;
	struct chain_position chain; /* a hash of zeroes is unknown, but for the first link */
	uint64_t seq;		     /* after the last block of events */
	uint64_t last_first_seq;     /* the first event of that block */
	size_t next_checkpoint;
	uint64_t signed_link; /* the blocks before it are signed */
	uint64_t unsigned_events;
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

static void add_checkpoints(struct walk *walk, const struct head *head, bool is_given)
{
	ARRAY_EACH (cls, &walk->view->ledger.classes) {
		struct class_head end = head_of_class(head, cls->name);
		checkpoint_list *list = &walk->checkpoints[cls->id];
		bool is_new = end.chain.link &&
			      (!list->count || array_last(list)->chain.link != end.chain.link ||
			       !hash_equal(&array_last(list)->chain.hash, &end.chain.hash));

		if (cls->id == CLASS_DEFAULT ? is_given : is_new)
			*array_add(list) = (struct checkpoint){end.chain, end.end_seq, is_given};
	}
	ARRAY_EACH (end, &head->classes) {
		struct spool_class *cls = NULL;

		ARRAY_EACH (known, &walk->view->ledger.classes)
			if (strcmp(known->name, end->name) == 0)
				cls = known;
		if (!cls)
			damage_add(walk->damage,
				   "the head at link %" PRIu64
				   " lists the class %s, which the spool does not have",
				   head->chain.link, end->name);
	}
}

static void compare_heads(struct walk *walk)
{
	const checkpoint_list *list = &walk->checkpoints[walk->cls->id];
	bool counts = walk->cls->id == CLASS_DEFAULT;

	for (; walk->next_checkpoint < list->count; walk->next_checkpoint++) {
		const struct checkpoint *point = &list->items[walk->next_checkpoint];

		if (point->chain.link > walk->chain.link)
			return;
		if (point->chain.link < walk->chain.link ||
		    (point->chain.link && is_unknown(&walk->chain.hash)))
			walk->result->heads_in_missing += counts;
		else if (hash_equal(&point->chain.hash, &walk->chain.hash))
			walk->result->heads_matched += counts;
		else
			damage_add(walk->damage, "the history%s before event %" PRIu64 " is not %s",
				   walk->of_class.text, point->end_seq,
				   point->is_given ? "that of the given head: it was rewritten, or "
						     "the head is another spool's"
						   : "what was signed");
	}
}

/* A missing range keeps the hashes at its ends, so the chain can be followed across it. */
static void cross_missing(struct walk *walk, uint64_t link)
{
	const struct missing_range *missing;

	compare_heads(walk);
	while (walk->chain.link < link &&
	       (missing = ranges_find(&walk->cls->missing_links, walk->chain.link))) {
		if (missing->first == walk->chain.link &&
		    !may_be_equal(&missing->before, &walk->chain.hash))
			damage_add(walk->damage,
				   "events%s before %" PRIu64
				   " were changed: the chain does not lead to link %" PRIu64,
				   walk->of_class.text, walk->seq, missing->first);
		walk->chain = (struct chain_position){missing->end, missing->after};
		compare_heads(walk);
	}
}

static void check_signature(struct walk *walk, const struct block_header *header, struct str bytes)
{
	struct verification *result = walk->result;
	uint64_t first = MAX(walk->signed_head.end_seq, class_first_seq(walk->cls));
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
		walk->unsigned_events = 0;
		add_checkpoints(walk, &head, false);
		head_free(&walk->signed_head);
		walk->signed_head = head;
		return;
	} else if (!result->allows_earlier_keys) {
		damage_add(walk->damage,
			   "%s: the signature of the events before %" PRIu64
			   " is not from a given key; it names key %s",
			   block_file_name(&walk->segment->file).text, header->first_seq,
			   key_id_name(&head.key).text);
	}
	head_free(&head);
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
	if (header->link >= walk->signed_link)
		walk->unsigned_events += header->count;
}

static void check_block(void *context, const struct block_header *header, struct str bytes)
{
	struct walk *walk = context;
	const struct missing_range *missing = ranges_find(&walk->cls->missing_links, header->link);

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
			   MIN(MAX(walk->last_first_seq, class_first_seq(walk->cls)),
			       sub_or_zero(block_end_seq(header), 1)),
			   sub_or_zero(block_end_seq(header), 1));
	if (header->kind == BLOCK_EVENTS)
		check_events(walk, header);
	else if (header->kind == BLOCK_SIGNATURE && walk->cls->id == CLASS_DEFAULT)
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

static void check_class_end(struct walk *walk)
{
	const checkpoint_list *list = &walk->checkpoints[walk->cls->id];

	cross_missing(walk, walk->cls->end.chain.link);
	if (walk->next_checkpoint < list->count) {
		const struct checkpoint *latest = array_last(list);

		damage_add(walk->damage,
			   "the end%s was cut off: a %s head has link %" PRIu64
			   " and events up to %" PRIu64 ", but the chain stops at link %" PRIu64
			   " and event %" PRIu64,
			   walk->of_class.text, latest->is_given ? "given" : "signed",
			   latest->chain.link, sub_or_zero(latest->end_seq, 1), walk->chain.link,
			   sub_or_zero(walk->seq, 1));
	}
	ARRAY_EACH (block, &walk->cls->tail) {
		walk->result->events += (*block)->header.count;
		walk->unsigned_events += (*block)->header.count;
	}
	walk->result->unsigned_events += walk->unsigned_events;
}

static int by_link(const void *left, const void *right)
{
	const struct checkpoint *a = left;
	const struct checkpoint *b = right;

	return (a->chain.link > b->chain.link) - (a->chain.link < b->chain.link);
}

static int check_class(struct walk *walk, struct spool_class *cls, size_t total, struct err *err)
{
	struct verification *result = walk->result;
	checkpoint_list *list = &walk->checkpoints[cls->id];

	walk->cls = cls;
	walk->of_class = of_class(cls->name);
	walk->chain = (struct chain_position){0};
	walk->seq = walk->last_first_seq = walk->unsigned_events = 0;
	walk->next_checkpoint = 0;
	walk->signed_link = head_of_class(&walk->signed_head, cls->name).chain.link;
	if (list->count)
		qsort(list->items, list->count, sizeof(*list->items), by_link);
	ARRAY_EACH (segment, &cls->segments) {
		int rc = check_segment(walk, segment, err);

		if (rc != 0)
			return rc;
		result->segments++;
		if (result->progress)
			result->progress(result, result->segments, total);
	}
	check_class_end(walk);
	return 0;
}

static void check_last_signature(struct walk *walk)
{
	struct verification *result = walk->result;
	struct ledger *ledger = &walk->view->ledger;
	const segment_list *segments = &ledger_default(ledger)->segments;
	struct hash missing_hash = ledger_hash_missing(ledger, walk->signed_head.format);
	bool has_had_events = false;

	ARRAY_EACH (cls, &ledger->classes)
		has_had_events |= cls->end.seq > 1;
	if (result->key_count == 0 || !has_had_events)
		return;
	if (result->signatures == 0)
		damage_add(walk->damage, "nothing in the spool is signed by a given key");
	else if (!hash_equal(&missing_hash, &walk->signed_head.missing_hash))
		damage_add(walk->damage, "the deletions and gaps that the spool lists are not "
					 "those that were last signed, as after tampering or a "
					 "repair without the signing key");
	else if (result->unsigned_events && array_last(segments)->checksum)
		damage_add(walk->damage,
			   "the last %" PRIu64
			   " events are not signed, although the agent stopped cleanly",
			   result->unsigned_events);
}

int spool_verify(struct spool_view *view, struct verification *verification, struct err *err)
{
	struct walk walk = {view, verification, .damage = &verification->damage};
	size_t total = 0;
	int rc = 0;

	verification->damage = view->damage;
	view->damage = (struct damage){0};
	for (size_t i = 0; i < verification->head_count; i++) {
		const struct head *head = &verification->heads[i];

		if (verification->key_count && !is_trusted(verification, head))
			damage_add(walk.damage,
				   "the given head at link %" PRIu64
				   " is not signed by a given key",
				   head->chain.link);
		else
			add_checkpoints(&walk, head, true);
	}
	ARRAY_EACH (cls, &view->ledger.classes)
		total += cls->segments.count;
	ARRAY_EACH (cls, &view->ledger.classes)
		rc = rc ? rc : check_class(&walk, cls, total, err);
	if (rc == 0)
		check_last_signature(&walk);
	for (size_t id = 0; id < MAX_CLASSES; id++)
		free(walk.checkpoints[id].items);
	head_free(&walk.signed_head);
	return rc;
}
