#include "spool/write/encode.h"

#include "core/base/clock.h"
#include "spool/disk/block_file.h"
#include "spool/format/mac.h"
#include "spool/format/state.h"

#include <stdio.h>

/* Where blocks go: the next commit of one class's segment. */
struct encoding {
	struct commit *commit;
	struct class_commit *host;
	uint32_t part;
	struct block_context *dense; /* if not NULL, it stands in for the writer's */
};

static void add_block(struct encoding *encoding, struct block_header header, struct str clear,
		      struct str plain, struct frames *frames)
{
	struct writer *writer = encoding->commit->writer;
	struct segment *segment = &encoding->host->segment;
	struct buf *out = header.flags & BLOCK_PROVISIONAL ? &writer->provisional : &writer->final;
	size_t offset = out->len;

	header.file = segment->file.id;
	header.commit = segment->commits + 1;
	header.part = encoding->part++;
	header.link = segment->end.link;
	if (header.kind != BLOCK_EVENTS || block_is_chained(&header))
		header.previous = segment->end.hash;

	struct block_context *context = encoding->dense ? encoding->dense : &writer->block_context;
	struct hash hash = block_encode_columns(context, out, &header, clear, plain, frames);
	segment_note(segment, &header);
	if (block_is_chained(&header)) {
		segment->end = (struct chain_position){header.link + 1, hash};
		encoding->host->end.chain = segment->end;
		*array_add(&segment->index) = (struct block_location){offset, header, true};
	}
}

static void add_events(struct encoding *encoding, struct block *const *blocks, size_t count,
		       uint8_t flags)
{
	struct writer *writer = encoding->commit->writer;
	struct block_context dense = {writer->block_context.keyring, .is_dense = true};
	struct block *block = blocks[0];

	if (count > 1) {
		block = &writer->joined;
		columns_join(block, blocks, count);
		/* A trickle may have to be kept for weeks, and leaves the time for this. */
		if (cpu_is_spare(&writer->cpu))
			encoding->dense = &dense;
	}
	struct block_header header = block->header;
	header.flags = flags;
	if (flags & BLOCK_PROVISIONAL && encoding->commit->signing_key)
		header.previous = mac_of_events(encoding->commit->signing_key, block);
	add_block(encoding, header, buf_str(&block->clear), buf_str(&block->plain), &block->frames);
	encoding->dense = NULL;
	block_context_free(&dense); /* too large to keep */
}

/* Where the blocks end that make one final block together with the one at `first`. */
static size_t group_end(const block_list *blocks, size_t first)
{
	size_t size = blocks->items[first]->plain.len;
	size_t end = first + 1;

	while (end < blocks->count && (size += blocks->items[end]->plain.len) <= BLOCK_TARGET &&
	       columns_can_join(blocks->items[end - 1], blocks->items[end]))
		end++;
	return end;
}

static struct block_header stamped(const struct encoding *encoding, uint8_t kind, uint8_t flags)
{
	int64_t now_ns = encoding->commit->now_ns;

	return (struct block_header){.kind = kind,
				     .flags = flags,
				     .class_id = encoding->host->segment.file.class_id,
				     .first_seq = encoding->host->end.seq,
				     .arrivals = {now_ns, now_ns}};
}

/* Joins small blocks into final ones. The last may still grow, and so stays provisional. */
static void add_events_and_records(struct encoding *encoding)
{
	struct class_commit *part = encoding->host;
	const block_list *blocks = &part->blocks;

	scratch_reset(&encoding->commit->writer->final);
	while (part->final_count < blocks->count) {
		size_t end = group_end(blocks, part->final_count);

		if (end == blocks->count && !part->finalises)
			break;
		add_events(encoding, blocks->items + part->final_count, end - part->final_count, 0);
		part->final_count = end;
	}
	part->segment.end_seq = part->final_count < blocks->count
					? blocks->items[part->final_count]->header.first_seq
					: part->end.seq;
	part->end.final_end = part->segment.end_seq;
	ARRAY_EACH (record, &part->records)
		add_block(encoding, stamped(encoding, BLOCK_RECORD, 0), str_from(*record), STR(""),
			  NULL);
}

void encode_appended(struct commit *commit, struct class_commit *part)
{
	add_events_and_records(&(struct encoding){commit, .host = part});
}

static void add_signature(struct encoding *encoding)
{
	struct commit *commit = encoding->commit;
	struct head head = {SPOOL_FORMAT,
			    encoding->host->end.chain,
			    encoding->host->end.seq,
			    .ledger_hash = commit->ledger_hash,
			    .spool = commit->spool_id,
			    .time_ns = commit->now_ns / NS_PER_MS * NS_PER_MS};

	ARRAY_EACH (part, &commit->classes) {
		if (part == encoding->host || part->end.chain.link == 0)
			continue;

		struct class_head *end = array_add(&head.classes);
		*end = (struct class_head){.chain = part->end.chain, .end_seq = part->end.seq};
		snprintf(end->name, sizeof(end->name), "%s", part->name);
	}
	commit->head = head_sign(&head, commit->signing_key);
	head_free(&head);
	add_block(encoding, stamped(encoding, BLOCK_SIGNATURE, 0), str_from(commit->head), STR(""),
		  NULL);
}

static struct hash state_mac(const struct commit *commit)
{
	struct hash current = hash_of(buf_str(&commit->current));
	struct class_end ends[MAX_CLASSES];

	for (size_t id = 0; id < commit->classes.count; id++)
		ends[id] = commit->classes.items[id].end;
	return mac_of_state(commit->signing_key, &current, ends, commit->classes.count);
}

/* `lowest` is the last layer of positions to include; LAYER_STAGED includes none. */
static void add_state(struct encoding *encoding, uint8_t flags, enum layer lowest)
{
	struct commit *commit = encoding->commit;
	struct writer *writer = commit->writer;
	const struct segment *segment = &encoding->host->segment;
	struct state state = {segment->start, segment->end_seq, segment->kept_from_ns,
			      .current = buf_str(&commit->current)};
	struct buf clear = {0};

	if (commit->signing_key)
		state.mac = state_mac(commit);
	if (!(flags & BLOCK_PROVISIONAL))
		state.history = buf_str(&commit->history);
	ARRAY_EACH (part, &commit->classes)
		if (part != encoding->host)
			*array_add(&state.ends) = part->end;
	scratch_reset(&writer->scratch);
	state_encode(&state, &writer->scratch);
	block_compress(&writer->block_context, &clear, buf_str(&writer->scratch));
	scratch_reset(&writer->scratch);
	positions_encode(commit->positions, lowest, &writer->scratch);
	add_block(encoding, stamped(encoding, BLOCK_STATE, flags), buf_str(&clear),
		  buf_str(&writer->scratch), NULL);
	buf_free(&clear);
	free(state.ends.items);
}

/* With final blocks the current state is written twice, on different pages, so that one damaged
 * page does not lose it. The history has the previous signature, so the new one comes after it. */
void encode_transaction(struct commit *commit)
{
	struct encoding encoding = {commit, .host = commit_default(commit)};
	struct writer *writer = commit->writer;

	scratch_reset(&writer->provisional);
	add_events_and_records(&encoding);
	commit->has_final_state =
		writer->final.len || commit->history.len || encoding.host->finalises;
	if (encoding.host->is_new)
		add_state(&encoding, BLOCK_SNAPSHOT, LAYER_FINAL);
	else if (commit->has_final_state)
		add_state(&encoding, 0, LAYER_PROVISIONAL);
	if (commit->signs)
		add_signature(&encoding);
	ARRAY_EACH (part, &commit->classes)
		for (size_t i = MAX(part->final_count, part->tail_count); i < part->blocks.count;
		     i++)
			add_events(&encoding, part->blocks.items + i, 1, BLOCK_PROVISIONAL);
	add_state(&encoding, BLOCK_PROVISIONAL,
		  commit->has_final_state ? LAYER_STAGED : LAYER_WRITING);
}
