/* MessagePack: framing, checking and decoding agree, and what is decoded can be written again. */
#include "core/event/json.h"
#include "core/event/msgpack.h"
#include "test/fuzz/fuzz.h"

static void require_round_trip(const struct value *value, struct arena *arena)
{
	struct buf packed = {0};
	struct buf before = {0};
	struct buf after = {0};
	msgpack_packer packer = msgpack_packer_into(&packed);
	struct value again;
	struct err err;

	msgpack_add_value(&packer, value);
	if (msgpack_take_value(&(struct byte_reader){.rest = buf_str(&packed)}, arena, &again,
			       &err) != 0)
		abort();
	json_add_value(&before, value);
	json_add_value(&after, &again);
	if (!str_equal(buf_str(&before), buf_str(&after)))
		abort();
	buf_free(&packed);
	buf_free(&before);
	buf_free(&after);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	struct str bytes = str_of(data, size);
	struct byte_reader checked = {.rest = bytes};
	struct byte_reader decoded = {.rest = bytes};
	struct str half = str_head(bytes, size / 2);
	struct msgpack_scan scan = {0};
	struct arena arena = {0};
	struct value value;
	struct str whole;
	struct err err;
	int framed = msgpack_take_whole(&half, &scan, size, &whole, &err);

	if (framed == -EAGAIN)
		framed = msgpack_take_whole(&bytes, &scan, size, &whole, &err);
	int rc = msgpack_take_value(&decoded, &arena, &value, &err);
	if (rc != msgpack_check_value(&checked, &err))
		abort();
	if (rc == 0) {
		if (framed != 0 || whole.len != size - decoded.rest.len ||
		    checked.rest.len != decoded.rest.len)
			abort();
		require_round_trip(&value, &arena);
	}
	arena_free(&arena);
	return 0;
}
