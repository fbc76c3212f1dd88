#include "spool/format/on_request.h"

#include "core/base/bytes.h"

#include <stdio.h>

static struct byte_reader read_value(const struct ledger *ledger, const char *key)
{
	const struct ledger_value *value = ledger_value(ledger, key);

	return (struct byte_reader){.rest = value ? buf_str(&value->bytes) : STR("")};
}

struct on_request_key on_request_key(const struct spool_class *cls)
{
	struct on_request_key key;

	snprintf(key.text, sizeof(key.text), "on_request/%u", cls->id);
	return key;
}

uint64_t on_request_end(const struct ledger *ledger, const struct spool_class *cls)
{
	struct byte_reader in = read_value(ledger, on_request_key(cls).text);

	return in.rest.len ? bytes_varint(&in) : 0;
}

void fetches_load(struct fetches *fetches, const struct ledger *ledger)
{
	struct byte_reader in = read_value(ledger, FETCHES_KEY);

	for (fetches->count = 0; in.rest.len && !in.failed && fetches->count < MOST_FETCHES;) {
		struct fetch *fetch = &fetches->items[fetches->count++];

		fetch->id = bytes_varint(&in);
		fetch->replay_id = bytes_varint(&in);
		fetch->classes_left = bytes_varint(&in);
		fetch->delivered = bytes_varint(&in);
		fetch->is_partial = bytes_varint(&in) != 0;
	}
}

void fetches_encode(const struct fetches *fetches, struct buf *out)
{
	for (size_t i = 0; i < fetches->count; i++) {
		buf_add_varint(out, fetches->items[i].id);
		buf_add_varint(out, fetches->items[i].replay_id);
		buf_add_varint(out, fetches->items[i].classes_left);
		buf_add_varint(out, fetches->items[i].delivered);
		buf_add_varint(out, fetches->items[i].is_partial);
	}
}

struct fetch *fetch_of_replay(struct fetches *fetches, uint64_t replay_id)
{
	for (size_t i = 0; i < fetches->count; i++)
		if (fetches->items[i].replay_id == replay_id)
			return &fetches->items[i];
	return NULL;
}
