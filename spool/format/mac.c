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
		buf_add_le(&text, ends[id].chain.link, 8);
		add_hash(&text, ends[id].chain.hash);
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
