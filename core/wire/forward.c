#include "core/wire/forward.h"

#include "core/base/clock.h"
#include "core/base/units.h"

enum { MAX_TAG = 1024, MAX_CHUNK_ID = 1024 };

/* Fluent Bit's markers have the seconds -1 and -2, as 32 bits. */
#define FIRST_MARKER_SECOND (UINT32_MAX - 1)

/* The bytes of a member of a map, or none. */
static struct str find_member(struct str map, struct str name)
{
	struct byte_reader in = {.rest = map};
	struct token head = msgpack_take_token(&in);

	for (uint64_t i = 0; head.kind == TOKEN_MAP && i < head.number && !in.failed; i++) {
		struct byte_reader key = {.rest = msgpack_take_raw(&in)};
		struct str value = msgpack_take_raw(&in);

		if (str_equal(msgpack_take_token(&key).bytes, name))
			return value;
	}
	return STR_NONE;
}

/* An absent member reads as the number 0. */
static struct token find_token(struct str map, struct str name)
{
	return msgpack_take_token(&(struct byte_reader){.rest = find_member(map, name)});
}

static int parse_options(struct str options, struct forward_message *message, struct err *err)
{
	struct token chunk = find_token(options, STR("chunk"));
	struct str packing = find_token(options, STR("compressed")).bytes;

	if (chunk.bytes.len > MAX_CHUNK_ID)
		return err_set(err, -EBADMSG, "a chunk id is longer than %d bytes", MAX_CHUNK_ID);
	if (chunk.kind == TOKEN_BYTES)
		message->chunk = chunk.bytes;
	message->signal = find_token(options, STR("fluent_signal")).number;
	if (message->is_single)
		message->metadata = find_member(options, STR("metadata"));
	if (str_equal(packing, STR("gzip")))
		message->compression = COMPRESSION_GZIP;
	else if (str_equal(packing, STR("zstd")))
		message->compression = COMPRESSION_ZSTD;
	else if (packing.len > 0 && !str_equal(packing, STR("text")))
		return err_set(err, -EBADMSG, "the option `compressed` is not gzip, zstd or text");
	return 0;
}

int forward_parse_message(struct str bytes, struct forward_message *message, struct err *err)
{
	struct byte_reader in = {.rest = bytes};
	struct token head = msgpack_take_token(&in);
	struct token tag = msgpack_take_token(&in);
	struct byte_reader body = in;
	struct token mode = msgpack_take_token(&body);
	bool is_single = mode.kind != TOKEN_ARRAY && mode.kind != TOKEN_BYTES;
	uint64_t required = is_single ? 3 : 2;

	if (head.kind != TOKEN_ARRAY || tag.kind != TOKEN_BYTES || head.number < required ||
	    head.number > required + 1)
		return err_set(err, -EBADMSG,
			       "not Forward: expected an array of a tag and entries");
	if (tag.bytes.len > MAX_TAG)
		return err_set(err, -EBADMSG, "a tag is longer than %d bytes", MAX_TAG);

	struct str start = is_single ? in.rest : body.rest;
	for (uint64_t i = 1; i < required; i++)
		msgpack_take_raw(&in);
	*message = (struct forward_message){
		.tag = tag.bytes,
		.entries = mode.kind == TOKEN_BYTES ? mode.bytes
						    : str_head(start, start.len - in.rest.len),
		.is_single = is_single,
	};
	int rc = parse_options(in.rest, message, err);
	/* Fluentd looks at `compressed` only in the packed mode, and senders rely on that. */
	if (mode.kind != TOKEN_BYTES)
		message->compression = COMPRESSION_NONE;
	return rc;
}

/* Besides EventTime, libraries send whole seconds, seconds as a float, or nil. 0 means now. */
static int read_time(const struct token *time, struct forward_entry *entry, struct err *err)
{
	const int64_t last_second = INT64_MAX / NS_PER_SECOND - 1;

	if (time->kind == TOKEN_UNSIGNED && time->number <= (uint64_t)last_second) {
		entry->time_ns = (int64_t)time->number * NS_PER_SECOND;
	} else if (time->kind == TOKEN_UNSIGNED && time->number <= (uint64_t)last_second * 1000) {
		entry->time_ns = (int64_t)time->number * NS_PER_MS;
	} else if (time->kind == TOKEN_NEGATIVE && time->negative >= -last_second) {
		entry->time_ns = time->negative * NS_PER_SECOND;
		entry->is_marker = time->negative >= -2;
	} else if (time->kind == TOKEN_FLOAT && time->real >= 0 &&
		   time->real <= (double)last_second) {
		entry->time_ns = (int64_t)(time->real * 1e6 + 0.5) * 1000;
	} else if (msgpack_token_time(time, &entry->time_ns)) {
		entry->is_marker =
			time->number == 0 && entry->time_ns / NS_PER_SECOND >= FIRST_MARKER_SECOND;
	} else if (time->kind != TOKEN_NIL) {
		return err_set(err, -EBADMSG,
			       "an entry's time is neither seconds nor an EventTime");
	}
	entry->has_time = entry->time_ns != 0;
	return 0;
}

static bool is_pair(struct token token)
{
	return token.kind == TOKEN_ARRAY && token.number == 2;
}

int forward_take_entry(struct byte_reader *entries, bool is_single, struct forward_entry *entry,
		       struct err *err)
{
	*entry = (struct forward_entry){0};
	if (!is_single && !is_pair(msgpack_take_token(entries)))
		return err_set(err, -EBADMSG, "an entry is not an array of a time and a record");

	struct token time = msgpack_take_token(entries);
	if (!is_pair(time))
		return read_time(&time, entry, err);
	time = msgpack_take_token(entries);
	entry->metadata = msgpack_take_raw(entries);
	return read_time(&time, entry, err);
}

/* Of the record itself, or of one of its members. */
static size_t longest_text(struct byte_reader record)
{
	struct token head = msgpack_take_token(&record);
	size_t longest = head.kind == TOKEN_BYTES ? head.bytes.len : 0;

	for (uint64_t i = 0; head.kind == TOKEN_MAP && i < head.number; i++) {
		msgpack_take_raw(&record);
		struct token value = msgpack_take_token(
			&(struct byte_reader){.rest = msgpack_take_raw(&record)});
		if (value.kind == TOKEN_BYTES)
			longest = MAX(longest, value.bytes.len);
	}
	return longest;
}

int forward_check_entries(struct str entries, bool is_single, size_t limit, struct err *err)
{
	struct byte_reader in = {.rest = entries};

	while (in.rest.len > 0) {
		size_t before = in.rest.len;
		struct forward_entry entry;
		int rc = forward_take_entry(&in, is_single, &entry, err);
		struct byte_reader record = in;

		if (rc == 0 && entry.metadata.len > 0)
			rc = msgpack_check_value(&(struct byte_reader){.rest = entry.metadata},
						 err);
		if (rc == 0)
			rc = msgpack_check_value(&in, err);
		if (rc != 0)
			return rc;
		size_t size = before - in.rest.len;
		if (size > limit && size - longest_text(record) > limit / 2)
			return err_set(
				err, -EMSGSIZE,
				"an event of %s is longer than %s, and has no one long text to cut",
				units_size(size).text, units_size(limit).text);
	}
	return 0;
}

static bool fits_event_time(int64_t time_ns)
{
	return time_ns > 0 && time_ns / NS_PER_SECOND < FIRST_MARKER_SECOND;
}

void forward_add_entry(struct buf *out, const struct event *event, struct value record,
		       struct arena *arena)
{
	msgpack_packer packer = msgpack_packer_into(out);
	int64_t time_ns = event->time_ns;

	/* The entry then says "now", and the record keeps the truth. */
	if (!fits_event_time(time_ns)) {
		event_get(event, arena, PATH("@timestamp"),
			  value_slot(arena, &record, STR("@timestamp")));
		time_ns = 0;
	}
	msgpack_pack_array(&packer, 2);
	msgpack_pack_ext(&packer, 8, 0);
	buf_add_be(out, (uint64_t)(time_ns / NS_PER_SECOND), 4);
	buf_add_be(out, (uint64_t)(time_ns % NS_PER_SECOND), 4);
	msgpack_add_value(&packer, &record);
}

void forward_add_message(struct buf *out, const struct forward_message *message, size_t count)
{
	msgpack_packer packer = msgpack_packer_into(out);
	bool is_compressed = message->compression != COMPRESSION_NONE;
	bool wants_ack = message->chunk.ptr != NULL;

	msgpack_pack_array(&packer, 3);
	msgpack_add_text(&packer, message->tag);
	msgpack_pack_bin_with_body(&packer, message->entries.ptr, message->entries.len);
	msgpack_pack_map(&packer, 1U + is_compressed + wants_ack);
	msgpack_add_text(&packer, STR("size"));
	msgpack_pack_uint64(&packer, count);
	if (is_compressed) {
		msgpack_add_text(&packer, STR("compressed"));
		msgpack_add_text(&packer, message->compression == COMPRESSION_GZIP ? STR("gzip")
										   : STR("zstd"));
	}
	if (wants_ack) {
		msgpack_add_text(&packer, STR("chunk"));
		msgpack_add_text(&packer, message->chunk);
	}
}

void forward_add_ack(struct buf *out, struct str chunk)
{
	msgpack_packer packer = msgpack_packer_into(out);

	msgpack_pack_map(&packer, 1);
	msgpack_add_text(&packer, STR("ack"));
	msgpack_add_text(&packer, chunk);
}

int forward_parse_ack(struct str bytes, struct str *chunk, struct err *err)
{
	struct token ack = find_token(bytes, STR("ack"));

	*chunk = ack.bytes;
	if (ack.kind != TOKEN_BYTES)
		return err_set(err, -EBADMSG, "the reply is not a Forward acknowledgement");
	return 0;
}
