/* Forward: entries that pass the check can all be decoded; nobody gets through the handshake. */
#include "core/wire/forward.h"
#include "core/wire/forward_handshake.h"
#include "core/wire/forward_json.h"
#include "test/fuzz/fuzz.h"

static void decode_entries(const struct forward_message *message)
{
	struct byte_reader in = {.rest = message->entries};
	struct arena arena = {0};
	struct forward_entry entry;
	struct value record;
	struct err err;

	if (forward_check_entries(message->entries, message->is_single, SIZE_MAX, &err) != 0)
		return;
	while (in.rest.len > 0)
		if (forward_take_entry(&in, message->is_single, &entry, &err) != 0 ||
		    msgpack_take_value(&in, &arena, &record, &err) != 0)
			abort();
	arena_free(&arena);
}

static void shake_hands(struct str bytes)
{
	const struct forward_identity identity = {"key", "host", "user", "password"};
	const struct forward_challenge challenge = {"nonce", "auth"};
	struct buf out = {0};
	struct buf nonce = {0};
	struct err err;

	forward_answer_helo(&out, bytes, &identity, STR("salt"), &nonce, &err);
	if (forward_answer_ping(&out, bytes, &identity, &challenge, &err) == 0 ||
	    forward_check_pong(bytes, &identity, STR("salt"), STR("nonce"), &err) == 0)
		abort();
	buf_free(&out);
	buf_free(&nonce);
}

static void translate_json(struct str bytes)
{
	struct forward_message message;
	struct buf whole = {0};
	struct err err;

	if (forward_take_json(&bytes, &(struct forward_json_scan){0}, bytes.len, &whole, &err) ==
		    0 &&
	    forward_parse_message(buf_str(&whole), &message, &err) == 0)
		decode_entries(&message);
	buf_free(&whole);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	struct str bytes = str_of(data, size);
	struct forward_message message;
	struct str whole;
	struct str chunk;
	struct err err;

	translate_json(bytes);
	if (msgpack_take_whole(&bytes, &(struct msgpack_scan){0}, size, &whole, &err) != 0)
		return 0;
	if (forward_parse_message(whole, &message, &err) == 0)
		decode_entries(&message);
	forward_parse_ack(whole, &chunk, &err);
	shake_hands(whole);
	return 0;
}
