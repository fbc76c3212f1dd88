#include "spool/format/mac.h"

#include "core/base/bytes.h"

/* Frees the text. */
static struct hash mac_of(const struct signing_key *key, struct buf *text)
{
	struct hash mac;

	signing_key_mac(key, buf_str(text), mac.bytes);
	buf_free(text);
	return mac;
}

static void add_hash(struct buf *text, struct hash hash)
{
	buf_add(text, hash.bytes, HASH_SIZE);
}

static void add_chain(struct buf *text, struct chain_position chain)
{
	buf_add_le(text, chain.link, 8);
	add_hash(text, chain.hash);
}

static void add_times(struct buf *text, struct time_range range)
{
	buf_add_le(text, (uint64_t)range.first_ns, 8);
	buf_add_le(text, (uint64_t)range.last_ns, 8);
}

struct hash mac_of_state(const struct signing_key *key, const struct hash *current,
			 const struct class_end *ends, size_t count)
{
	struct buf text = {0};

	buf_add_str(&text, STR("state"));
	add_hash(&text, *current);
	for (size_t id = 0; id < count; id++) {
		add_chain(&text, ends[id].chain);
		buf_add_le(&text, ends[id].seq, 8);
	}
	return mac_of(key, &text);
}

struct hash mac_of_events(const struct signing_key *key, const struct block *block)
{
	const struct block_header *header = &block->header;
	struct buf text = {0};

	buf_add_str(&text, STR("events"));
	buf_add_le(&text, header->class_id, 1);
	buf_add_le(&text, header->first_seq, 8);
	buf_add_le(&text, header->count, 4);
	add_times(&text, header->times);
	add_times(&text, header->arrivals);
	buf_add(&text, header->writer, WRITER_ID_SIZE);
	add_hash(&text, hash_of(buf_str(&block->clear)));
	add_hash(&text, hash_of(buf_str(&block->plain)));
	return mac_of(key, &text);
}

struct segment_code mac_of_segment(const struct signing_key *key, const struct segment *segment)
{
	struct segment_code code;
	struct buf text = {0};

	buf_add_str(&text, STR("segment"));
	buf_add_le(&text, segment->file.class_id, 1);
	buf_add_le(&text, segment->file.first, 8);
	buf_add_le(&text, segment->end_seq, 8);
	add_chain(&text, segment->start);
	add_chain(&text, segment->end);
	add_times(&text, segment->times);
	add_times(&text, segment->arrivals);
	memcpy(code.bytes, mac_of(key, &text).bytes, sizeof(code.bytes));
	return code;
}

bool segment_has_code(const struct signing_key *key, const struct segment *segment)
{
	return key && memcmp(mac_of_segment(key, segment).bytes, segment->code.bytes,
			     sizeof(segment->code.bytes)) == 0;
}
