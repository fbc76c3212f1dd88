#include "core/wire/relay.h"

#include "core/base/units.h"
#include "core/base/utf8.h"

#include <inttypes.h>

int relay_take_frame(struct str *bytes, size_t limit, struct relay_frame *frame, struct err *err)
{
	struct byte_reader in = {.rest = *bytes};

	frame->type = (uint8_t)bytes_le(&in, 1);
	uint64_t len = bytes_varint(&in);
	if (in.failed && bytes->len > LONGEST_VARINT)
		return err_set(err, -EBADMSG, "a frame's length is malformed");
	if (len > limit)
		return err_set(err, -EMSGSIZE, "a frame is longer than %s", units_size(limit).text);
	frame->body = bytes_take(&in, len);
	if (in.failed)
		return -EAGAIN;
	*bytes = in.rest;
	return 0;
}

void relay_add_frame(struct buf *out, enum relay_type type, struct str body)
{
	buf_add_le(out, type, 1);
	buf_add_sized(out, body);
}

/* Frees the body. */
static void finish_frame(struct buf *out, enum relay_type type, struct buf *body)
{
	relay_add_frame(out, type, buf_str(body));
	buf_free(body);
}

int relay_take_magic(struct str *bytes, struct err *err)
{
	if (str_take(bytes, STR(RELAY_MAGIC)))
		return 0;
	if (str_starts_with(STR(RELAY_MAGIC), *bytes))
		return -EAGAIN;
	return err_set(err, -EPROTO, "the peer does not speak Holdfast's relay protocol%s",
		       str_starts_with(*bytes, STR("\x15\x03")) ? " in the clear; it wants TLS"
								: "");
}

bool relay_is_name(struct str name)
{
	if (name.len == 0 || name.len > RELAY_LONGEST_NAME || !utf8_is_valid(name))
		return false;
	while (name.len > 0) {
		uint32_t code = utf8_take(&name);

		if (code < ' ' || (code >= 0x7f && code < 0xa0))
			return false;
	}
	return true;
}

static int is_class_character(int byte)
{
	return (byte >= 'a' && byte <= 'z') || (byte >= '0' && byte <= '9') || byte == '_' ||
	       byte == '-';
}

bool relay_is_class_name(struct str name)
{
	size_t len = name.len;

	return len > 0 && len <= LONGEST_CLASS_NAME &&
	       str_take_while(&name, is_class_character).len == len;
}

static void expect(struct byte_reader *in, bool holds)
{
	in->failed = in->failed || !holds;
}

static struct str take_name(struct byte_reader *in, bool may_be_empty)
{
	struct str name = bytes_sized(in);

	expect(in, (may_be_empty && name.len == 0) || relay_is_name(name));
	return name;
}

static struct str take_class_name(struct byte_reader *in)
{
	struct str name = bytes_sized(in);

	expect(in, relay_is_class_name(name));
	return name;
}

static struct str take_text(struct byte_reader *in)
{
	struct str text = bytes_sized(in);

	expect(in, text.len <= RELAY_LONGEST_TEXT);
	return text;
}

static size_t take_count(struct byte_reader *in, size_t most)
{
	uint64_t count = bytes_varint(in);

	expect(in, count <= most);
	return in->failed ? 0 : (size_t)count;
}

static int finish_reading(const struct byte_reader *in, const char *what, struct err *err)
{
	return in->failed ? err_set(err, -EBADMSG, "%s is malformed", what) : 0;
}

void relay_add_hello(struct buf *out, const struct relay_hello *hello)
{
	struct buf body = {0};

	buf_add_varint(&body, hello->lowest_version);
	buf_add_varint(&body, hello->highest_version);
	buf_add_sized(&body, hello->name);
	buf_add(&body, hello->run, RELAY_ID_SIZE);
	buf_add_sized(&body, hello->output);
	buf_add_varint(&body, hello->history);
	buf_add_varint(&body, hello->question_count);
	for (size_t i = 0; i < hello->question_count; i++) {
		buf_add_sized(&body, hello->questions[i].former_name);
		buf_add_sized(&body, hello->questions[i].class_name);
		buf_add_varint(&body, hello->questions[i].first);
		buf_add_varint(&body, hello->questions[i].count);
	}
	finish_frame(out, RELAY_HELLO, &body);
}

int relay_read_hello(struct relay_hello *hello, struct str body, struct err *err)
{
	struct byte_reader in = {.rest = body};

	hello->lowest_version = bytes_varint(&in);
	hello->highest_version = bytes_varint(&in);
	if (!in.failed &&
	    (hello->lowest_version > RELAY_VERSION || hello->highest_version < RELAY_VERSION))
		return err_set(err, -EPROTONOSUPPORT,
			       "the sender speaks versions %" PRIu64 " to %" PRIu64
			       " of the protocol, and the receiver only %d; upgrade the older one",
			       hello->lowest_version, hello->highest_version, RELAY_VERSION);
	hello->name = take_text(&in); /* a certificate may stand in for it */
	bytes_copy(&in, hello->run, RELAY_ID_SIZE);
	hello->output = take_name(&in, false);
	hello->history = bytes_varint(&in);
	hello->question_count = take_count(&in, RELAY_MOST_QUESTIONS);
	for (size_t i = 0; i < hello->question_count; i++) {
		hello->questions[i].former_name = take_name(&in, true);
		hello->questions[i].class_name = take_class_name(&in);
		hello->questions[i].first = bytes_varint(&in);
		hello->questions[i].count = bytes_varint(&in);
	}
	return finish_reading(&in, "the hello", err);
}

void relay_add_welcome(struct buf *out, const struct relay_welcome *welcome)
{
	struct buf body = {0};

	buf_add_varint(&body, RELAY_VERSION);
	buf_add(&body, welcome->receiver, RELAY_ID_SIZE);
	buf_add_sized(&body, welcome->device);
	buf_add_varint(&body, welcome->is_proven);
	buf_add_varint(&body, welcome->history);
	buf_add_varint(&body, welcome->piece_limit);
	buf_add_varint(&body, welcome->life_every_ms);
	buf_add_sized(&body, welcome->ranges);
	buf_add_varint(&body, welcome->is_relay);
	buf_add_sized(&body, welcome->other_ranges);
	finish_frame(out, RELAY_WELCOME, &body);
}

static struct str take_ranges(struct byte_reader *in)
{
	struct str all = bytes_sized(in);
	struct byte_reader ranges = {.rest = all};
	struct str latest = STR("");

	for (size_t classes = 0; ranges.rest.len > 0 && !ranges.failed;) {
		struct str class_name = take_class_name(&ranges);

		classes += !str_equal(class_name, latest);
		expect(&ranges, classes <= RELAY_MOST_TOLD_STREAMS);
		latest = class_name;
		relay_take_range(&ranges);
	}
	expect(in, !ranges.failed);
	return all;
}

int relay_read_welcome(struct relay_welcome *welcome, struct str body, struct err *err)
{
	struct byte_reader in = {.rest = body};

	expect(&in, bytes_varint(&in) == RELAY_VERSION);
	bytes_copy(&in, welcome->receiver, RELAY_ID_SIZE);
	welcome->device = take_name(&in, false);
	welcome->is_proven = bytes_varint(&in) != 0;
	welcome->history = bytes_varint(&in);
	welcome->piece_limit = bytes_varint(&in);
	welcome->life_every_ms = bytes_varint(&in);
	welcome->ranges = take_ranges(&in);
	welcome->is_relay = bytes_varint(&in) != 0;
	welcome->other_ranges = take_ranges(&in);
	return finish_reading(&in, "the welcome", err);
}

void relay_add_answer(struct buf *out, enum relay_answer answer)
{
	relay_add_frame(out, RELAY_ANSWER, str_of(&(uint8_t){(uint8_t)answer}, 1));
}

int relay_read_answer(enum relay_answer *answer, struct str body, struct err *err)
{
	struct byte_reader in = {.rest = body};
	uint64_t number = bytes_varint(&in);

	expect(&in, number <= RELAY_FULL);
	*answer = number == RELAY_STORED ? RELAY_STORED : RELAY_FULL;
	return finish_reading(&in, "an answer", err);
}

void relay_add_life(struct buf *out, const struct relay_life *life)
{
	struct buf body = {0};

	buf_add_sized(&body, life->device);
	buf_add_sized(&body, life->version);
	buf_add_sized(&body, life->head);
	buf_add_varint(&body, life->class_count);
	for (size_t i = 0; i < life->class_count; i++) {
		buf_add_sized(&body, life->classes[i].name);
		buf_add_varint(&body, life->classes[i].cursor);
		buf_add_varint(&body, life->classes[i].waiting);
		buf_add_varint(&body, life->classes[i].lost);
		buf_add_varint(&body, life->classes[i].dead);
	}
	if (life->unread_files || life->output.len)
		buf_add_varint(&body, life->unread_files);
	if (life->output.len) {
		buf_add_sized(&body, life->output);
		buf_add_sized(&body, life->via);
		buf_add_varint(&body, life->hops);
		buf_add_varint(&body, life->quiet_ms);
		buf_add_varint(&body, life->period_ms);
	}
	finish_frame(out, RELAY_LIFE, &body);
}

int relay_read_life(struct relay_life *life, struct str body, struct err *err)
{
	struct byte_reader in = {.rest = body};

	life->device = take_name(&in, true);
	life->version = take_name(&in, true);
	life->head = take_text(&in);
	life->class_count = take_count(&in, RELAY_MOST_CLASSES);
	for (size_t i = 0; i < life->class_count; i++) {
		life->classes[i].name = take_class_name(&in);
		life->classes[i].cursor = bytes_varint(&in);
		life->classes[i].waiting = bytes_varint(&in);
		life->classes[i].lost = bytes_varint(&in);
		life->classes[i].dead = bytes_varint(&in);
	}
	life->unread_files = in.rest.len ? bytes_varint(&in) : 0;
	life->output = in.rest.len ? take_name(&in, true) : STR("");
	life->via = life->output.len ? take_name(&in, true) : STR("");
	life->hops = life->output.len ? take_count(&in, RELAY_MOST_HOPS) : 0;
	life->quiet_ms = life->output.len ? bytes_varint(&in) : 0;
	life->period_ms = life->output.len ? bytes_varint(&in) : 0;
	return finish_reading(&in, "a sign of life", err);
}

void relay_add_gap(struct buf *out, const struct relay_gap *gap)
{
	struct buf body = {0};

	buf_add_sized(&body, gap->device);
	buf_add_sized(&body, gap->class_name);
	buf_add_varint(&body, gap->first);
	buf_add_varint(&body, gap->end - gap->first);
	finish_frame(out, RELAY_GAP, &body);
}

int relay_read_gap(struct relay_gap *gap, struct str body, struct err *err)
{
	struct byte_reader in = {.rest = body};

	gap->device = take_name(&in, true);
	gap->class_name = take_class_name(&in);
	gap->first = bytes_varint(&in);
	gap->end = gap->first + bytes_varint(&in);
	expect(&in, gap->end > gap->first);
	return finish_reading(&in, "a gap", err);
}

void relay_add_fetch(struct buf *out, enum relay_type type, const struct relay_fetch *fetch)
{
	struct buf body = {0};

	buf_add_varint(&body, fetch->id);
	buf_add_varint(&body, fetch->state);
	buf_add_sized(&body, fetch->text);
	buf_add_varint(&body, fetch->events);
	buf_add_varint(&body, fetch->is_partial);
	finish_frame(out, type, &body);
}

int relay_read_fetch(struct relay_fetch *fetch, struct str body, struct err *err)
{
	struct byte_reader in = {.rest = body};

	fetch->id = bytes_varint(&in);
	fetch->state = bytes_varint(&in);
	fetch->text = take_text(&in);
	fetch->events = bytes_varint(&in);
	fetch->is_partial = bytes_varint(&in) != 0;
	expect(&in, fetch->state <= RELAY_FETCH_REFUSED);
	return finish_reading(&in, "a fetch", err);
}
