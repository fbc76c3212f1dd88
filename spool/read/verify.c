#include "spool/verify.h"

#include "core/base/report.h"
#include "spool/disk/folder.h"
#include "spool/format/mac.h"
#include "spool/read/events.h"
#include "spool/read/losses.h"

#include <inttypes.h>

/* What became of a head that was kept elsewhere: the worst of its checkpoints counts. */
enum outcome {
	HEAD_MATCHED,
	HEAD_IN_MISSING,
	HEAD_CUT_OFF,
	HEAD_DIFFERS,
	HEAD_FOREIGN,
	HEAD_UNTRUSTED
};

/* Where a head says that a class's chain once ended. */
struct checkpoint {
	struct chain_position chain;
	uint64_t end_seq;
	enum outcome *outcome; /* of a given head; NULL for one that is in the spool */
};

typedef ARRAY(struct checkpoint) checkpoint_list;

/* `default` is walked first, as its signatures are the other classes' checkpoints. */
struct walk {
	struct spool_view *view;
	struct verification *result;
	struct damage *damage;
	checkpoint_list checkpoints[MAX_CLASSES];
	struct findings findings;
	enum outcome *outcomes;
	struct head last_head;	 /* as the ledger has it */
	struct head signed_head; /* the latest that was valid */
	ARRAY(struct key_id) other_keys;
	size_t own_faults;	  /* those that are no damage, and that `repair` would not cure */
	bool has_missed_segment;  /* a running agent deleted it meanwhile */
	bool has_compared_events; /* with a given head */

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

#define add_fault(walk, ...) ((walk)->own_faults++, damage_add((walk)->damage, __VA_ARGS__))

static bool is_trusted(const struct verification *result, const struct head *head)
{
	for (size_t i = 0; i < result->key_count; i++)
		if (head_is_signed_by(head, &result->keys[i]))
			return true;
	return result->key_count == 0;
}

/* One fault for each key, however much it has signed. */
static void refuse_signature(struct walk *walk, const struct head *head, const char *what)
{
	struct verification *result = walk->result;

	for (size_t i = 0; i < result->key_count; i++) {
		struct key_id given = public_key_id(&result->keys[i]);

		if (key_equal(&given, &head->key)) {
			add_fault(walk, "%s at link %" PRIu64 " has a false signature", what,
				  head->chain.link);
			return;
		}
	}
	ARRAY_EACH (known, &walk->other_keys)
		if (key_equal(known, &head->key))
			return;
	*array_add(&walk->other_keys) = head->key;
	add_fault(walk, "%s at link %" PRIu64 " is not signed by a given key; it names key %s",
		  what, head->chain.link, key_id_name(&head->key).text);
}

static bool accept_signature(struct walk *walk, const struct head *head)
{
	if (is_trusted(walk->result, head))
		return true;
	if (!walk->result->allows_earlier_keys)
		refuse_signature(walk, head, "the spool's head");
	return false;
}

static void add_checkpoint(struct walk *walk, const struct class_head *end, enum outcome *outcome)
{
	const struct spool_class *cls = ledger_named_class(&walk->view->ledger, end->name);

	if (cls) {
		checkpoint_list *list = &walk->checkpoints[cls->id];
		const struct checkpoint *last = list->count ? array_last(list) : NULL;

		if (outcome || !last || last->outcome || last->chain.link != end->chain.link ||
		    !hash_equal(&last->chain.hash, &end->chain.hash))
			*array_add(list) = (struct checkpoint){end->chain, end->end_seq, outcome};
	} else if (outcome) {
		*outcome = MAX(*outcome, HEAD_CUT_OFF);
	} else {
		add_fault(walk, "a signed head lists the class %s, which the spool does not have",
			  end->name);
	}
}

/* For a head that is not met as a block of the chain. */
static void add_checkpoints(struct walk *walk, const struct head *head, enum outcome *outcome)
{
	struct class_head of_default = head_of_class(head, DEFAULT_CLASS_NAME);

	add_checkpoint(walk, &of_default, outcome);
	ARRAY_EACH (end, &head->classes)
		add_checkpoint(walk, end, outcome);
}

/* Takes the head. */
static void note_signed(struct walk *walk, struct head *head)
{
	ARRAY_EACH (end, &head->classes)
		add_checkpoint(walk, end, NULL);
	head_free(&walk->signed_head);
	walk->signed_head = *head;
	walk->result->signatures++;
}

static void compare_heads(struct walk *walk)
{
	const checkpoint_list *list = &walk->checkpoints[walk->cls->id];

	for (; walk->next_checkpoint < list->count; walk->next_checkpoint++) {
		const struct checkpoint *point = &list->items[walk->next_checkpoint];
		enum outcome outcome = HEAD_MATCHED;

		if (point->chain.link > walk->chain.link)
			return;
		/* If that part went for no lawful reason, that is a fault of its own. */
		if (point->chain.link < walk->chain.link ||
		    (point->chain.link && hash_is_unknown(&walk->chain.hash)))
			outcome = HEAD_IN_MISSING;
		else if (!hash_equal(&point->chain.hash, &walk->chain.hash))
			outcome = HEAD_DIFFERS;
		walk->has_compared_events |= point->outcome && outcome != HEAD_IN_MISSING &&
					     point->chain.link && !class_is_built_in(walk->cls);
		if (point->outcome)
			*point->outcome = MAX(*point->outcome, outcome);
		else if (outcome == HEAD_DIFFERS)
			add_fault(walk,
				  "the history%s before event %" PRIu64 " is not what was signed",
				  walk->of_class.text, point->end_seq);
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
		    !hash_may_equal(&missing->before, &walk->chain.hash))
			add_fault(walk,
				  "events%s before %" PRIu64
				  " were changed: the chain does not lead to link %" PRIu64,
				  walk->of_class.text, walk->seq, missing->first);
		walk->chain = (struct chain_position){missing->end, missing->after};
		compare_heads(walk);
	}
}

static void check_signature(struct walk *walk, const struct block_header *header, struct str bytes)
{
	uint64_t first = MAX(walk->signed_head.end_seq, class_first_seq(walk->cls));
	struct head head;

	if (!head_parse(&head, block_clear(header, bytes)) || head.chain.link != header->link ||
	    !hash_equal(&head.chain.hash, &header->previous)) {
		add_fault(walk,
			  "%s: events %" PRIu64 " to %" PRIu64
			  ", or records among them, are not what was signed",
			  block_file_name(&walk->segment->file).text,
			  MIN(first, header->first_seq - 1), header->first_seq - 1);
	} else if (accept_signature(walk, &head)) {
		walk->unsigned_events = 0;
		note_signed(walk, &head);
		return;
	}
	head_free(&head);
}

/* A search skips segments by the catalog, so a false entry would hide events. */
static void check_events(struct walk *walk, const struct block_header *header)
{
	const struct segment *segment = walk->segment;

	if (header->first_seq < walk->seq || !segment_spans(segment, header))
		add_fault(walk, "%s: events %" PRIu64 " to %" PRIu64 " are out of place",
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
	    (header->link == walk->chain.link && !hash_is_unknown(&walk->chain.hash) &&
	     !hash_equal(&header->previous, &walk->chain.hash)))
		add_fault(walk,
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
	size_t own = walk->own_faults;
	size_t other_keys = walk->other_keys.count;

	walk->segment = segment;
	int rc = integrity_check_file(walk->view, segment, damage, check_block, walk, err);
	if (rc == 0 && damage->faults.count > known &&
	    view_segment_was_deleted(walk->view, segment)) {
		while (damage->faults.count > known)
			free(damage->faults.items[--damage->faults.count]);
		walk->own_faults = own;
		walk->other_keys.count = other_keys;
		walk->chain = segment->end;
		walk->has_missed_segment = true;
	}
	return rc;
}

static bool has_given_head(const struct walk *walk, const struct segment *segment)
{
	const checkpoint_list *list = &walk->checkpoints[walk->cls->id];

	for (size_t i = walk->next_checkpoint;
	     i < list->count && list->items[i].chain.link < segment->end.link; i++)
		if (list->items[i].outcome && list->items[i].chain.link > segment->start.link)
			return true;
	return false;
}

/* Against a key or a head, the catalog is believed only where it has a code and the last
 * signature covers its hashes: a false entry could hide selected events. */
static bool is_needed(const struct walk *walk, const struct segment *segment)
{
	const struct verification *result = walk->result;
	const struct spool_class *cls = walk->cls;

	if (!result->matcher || cls->id == CLASS_AUDIT || segment == array_last(&cls->segments) ||
	    has_given_head(walk, segment))
		return true;
	bool is_selected = selection_has_class(&result->matcher->selection, cls->name);
	if (is_selected && segment_has_events(segment) &&
	    class_skip_unselected(cls, result->matcher, segment->file.first) == segment->file.first)
		return true;
	if (!result->head_count &&
	    (!result->key_count || (!is_selected && cls->id != CLASS_DEFAULT)))
		return false;
	return !segment_has_code(result->own_key, segment) ||
	       segment->end.link > head_of_class(&walk->last_head, cls->name).chain.link;
}

/* What was read before it must lead to it, and it leads to what is read next. */
static void pass_segment(struct walk *walk, const struct segment *segment)
{
	if (!segment_has_links(segment))
		return;
	cross_missing(walk, segment->start.link);
	if (walk->chain.link == segment->start.link &&
	    !hash_may_equal(&walk->chain.hash, &segment->start.hash))
		add_fault(walk,
			  "events%s before %" PRIu64 " were changed: the chain does not lead to %s",
			  walk->of_class.text, segment->file.first,
			  block_file_name(&segment->file).text);
	walk->chain = segment->end;
	walk->seq = segment->end_seq;
}

/* The ledger's copy stands in for a last signature whose segment went before it could be read. */
static void recall_last_head(struct walk *walk)
{
	struct head head;

	if (!walk->has_missed_segment || !walk->last_head.format ||
	    (walk->signed_head.format &&
	     walk->signed_head.chain.link >= walk->last_head.chain.link) ||
	    !accept_signature(walk, &walk->last_head))
		return;
	head_parse(&head, str_from(walk->view->ledger.head));
	walk->unsigned_events =
		MIN(walk->unsigned_events, sub_or_zero(walk->cls->end.final_end, head.end_seq));
	note_signed(walk, &head);
}

static void check_class_end(struct walk *walk)
{
	const checkpoint_list *list = &walk->checkpoints[walk->cls->id];
	const struct checkpoint *latest = NULL;

	cross_missing(walk, walk->cls->end.chain.link);
	for (size_t i = walk->next_checkpoint; i < list->count; i++) {
		enum outcome *outcome = list->items[i].outcome;

		if (outcome)
			*outcome = MAX(*outcome, HEAD_CUT_OFF);
		else
			latest = &list->items[i];
	}
	if (latest)
		add_fault(walk,
			  "the end%s was cut off: a signed head has link %" PRIu64
			  " and events up to %" PRIu64 ", but the chain stops at link %" PRIu64
			  " and event %" PRIu64,
			  walk->of_class.text, latest->chain.link, sub_or_zero(latest->end_seq, 1),
			  walk->chain.link, sub_or_zero(walk->seq, 1));
	if (walk->cls->id == CLASS_DEFAULT)
		recall_last_head(walk);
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
		int rc = 0;

		if (is_needed(walk, segment))
			rc = check_segment(walk, segment, err);
		else
			pass_segment(walk, segment);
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
	const struct spool_class *audit = ledger_class(ledger, CLASS_AUDIT);
	const segment_list *segments = &ledger_default(ledger)->segments;
	bool is_empty = audit->end.chain.link == 0;

	ARRAY_EACH (cls, &ledger->classes)
		is_empty &= cls->end.seq == 1;
	if (result->key_count == 0 || is_empty || walk->other_keys.count)
		return;
	if (result->signatures == 0)
		add_fault(walk, "nothing in the spool is signed by a given key");
	else if (!head_covers_ledger(&walk->signed_head, ledger))
		add_fault(walk, "the deletions, gaps, holds and periods that the spool lists are "
				"not those that were last signed");
	else if (audit->end.chain.link > head_of_class(&walk->signed_head, audit->name).chain.link)
		add_fault(walk, "the latest audit records are not signed");
	else if (result->unsigned_events && array_last(segments)->checksum)
		add_fault(walk,
			  "the last %" PRIu64
			  " events are not signed, although the agent stopped cleanly",
			  result->unsigned_events);
}

/* The agent went on from these heads on trust, as it could not check them itself. */
static void take_takeovers(struct walk *walk)
{
	ARRAY_EACH (record, &walk->findings.takeovers) {
		struct head head;

		if (head_from_json(&head, report_get(*record, "head")) &&
		    accept_signature(walk, &head))
			add_checkpoints(walk, &head, NULL);
		head_free(&head);
	}
}

static void take_given_heads(struct walk *walk)
{
	const struct verification *result = walk->result;

	for (size_t i = 0; i < result->head_count; i++) {
		const struct head *head = &result->heads[i];

		if (!is_trusted(result, head)) {
			walk->outcomes[i] = HEAD_UNTRUSTED;
			refuse_signature(walk, head, "the given head");
		} else if (heads_are_of_different_spools(head, &walk->last_head)) {
			walk->outcomes[i] = HEAD_FOREIGN;
		} else {
			add_checkpoints(walk, head, &walk->outcomes[i]);
		}
	}
}

static bool was_given_up(const struct findings *findings, const struct head *head)
{
	ARRAY_EACH (record, &findings->restores)
		if (head->time_ns >= report_get_time(*record, "first_head") &&
		    head->time_ns <= report_get_time(*record, "last_head"))
			return true;
	return false;
}

/* One fault for each way of not matching, which names the first such head. */
static void judge_given_heads(struct walk *walk)
{
	static const char *const faults[] = {
		[HEAD_CUT_OFF] = "is beyond the end: that was cut off, or an older copy put back",
		[HEAD_DIFFERS] =
			"does not match: the history was rewritten, or an older copy put back",
		[HEAD_FOREIGN] = "is of another spool",
	};
	struct verification *result = walk->result;
	bool is_told[ARRAY_SIZE(faults)] = {0};

	for (size_t i = 0; i < result->head_count; i++) {
		const struct head *head = &result->heads[i];
		enum outcome outcome = walk->outcomes[i];

		result->heads_matched += outcome == HEAD_MATCHED;
		result->heads_in_missing += outcome == HEAD_IN_MISSING;
		if (outcome < HEAD_CUT_OFF || outcome == HEAD_UNTRUSTED)
			continue;
		if (was_given_up(&walk->findings, head)) {
			result->heads_restored++;
			continue;
		}
		result->heads_unmatched++;
		result->may_be_restored |= outcome != HEAD_FOREIGN;
		time_range_widen(&result->unmatched_times,
				 (struct time_range){head->time_ns, head->time_ns});
		if (!is_told[outcome])
			add_fault(walk,
				  "the given head at link %" PRIu64 ", with events up to %" PRIu64
				  ", %s",
				  head->chain.link, sub_or_zero(head->end_seq, 1), faults[outcome]);
		is_told[outcome] = true;
	}
	if (result->heads_in_missing && !walk->has_compared_events)
		add_fault(walk,
			  "no given head is of a part that the spool still has: give a later one");
}

static int check_spool(struct walk *walk, struct err *err)
{
	struct ledger *ledger = &walk->view->ledger;
	size_t total = 0;
	int rc = findings_read(&walk->findings, walk->view, err);

	take_takeovers(walk);
	take_given_heads(walk);
	ARRAY_EACH (cls, &ledger->classes)
		total += cls->segments.count;
	ARRAY_EACH (cls, &ledger->classes)
		rc = rc ? rc : check_class(walk, cls, total, err);
	if (rc != 0)
		return rc;
	check_last_signature(walk);
	judge_given_heads(walk);
	walk->result->needs_repair = walk->damage->faults.count > walk->own_faults;
	walk->result->lacks_key = walk->other_keys.count > 0;
	return losses_judge(walk->view, &walk->findings, walk->result, err);
}

int spool_verify(struct spool_view *view, struct verification *verification, struct err *err)
{
	struct walk walk = {
		view, verification, .damage = &verification->damage,
		.outcomes = mem_alloc((verification->head_count + 1) * sizeof(enum outcome))};

	verification->unmatched_times = NO_TIME_RANGE;
	verification->damage = view->damage;
	view->damage = (struct damage){0};
	if (view->ledger.head)
		head_parse(&walk.last_head, str_from(view->ledger.head));

	int rc = check_spool(&walk, err);
	for (size_t id = 0; id < MAX_CLASSES; id++)
		free(walk.checkpoints[id].items);
	findings_free(&walk.findings);
	free(walk.outcomes);
	free(walk.other_keys.items);
	head_free(&walk.last_head);
	head_free(&walk.signed_head);
	return rc;
}
