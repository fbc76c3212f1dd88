#include "core/event/msgpack.h"

#include "core/base/clock.h"
#include "core/base/units.h"
#include "core/event/json.h"

#include <math.h>

enum { EXTENSION_EVENT_TIME = 0, EXTENSION_TIMESTAMP = 0xff };

static struct token numbered(enum token_kind kind, uint64_t number)
{
	return (struct token){.kind = kind, .number = number};
}

/* Of 1, 2, 4 or 8 bytes for the orders 0 to 3. Constant widths make single loads. */
static ALWAYS_INLINE uint64_t take_number(struct byte_reader *in, unsigned order)
{
	if (order < 2)
		return order == 0 ? bytes_be(in, 1) : bytes_be(in, 2);
	return order == 2 ? bytes_be(in, 4) : bytes_be(in, 8);
}

static ALWAYS_INLINE struct token take_bytes(struct byte_reader *in, uint64_t len)
{
	return (struct token){.kind = TOKEN_BYTES, .number = len, .bytes = bytes_take(in, len)};
}

static ALWAYS_INLINE struct token take_extension(struct byte_reader *in, uint64_t len)
{
	struct token token = numbered(TOKEN_EXTENSION, bytes_be(in, 1));

	token.bytes = bytes_take(in, len);
	return token;
}

static ALWAYS_INLINE struct token take_signed(struct byte_reader *in, unsigned order)
{
	uint64_t sign = UINT64_C(1) << ((8U << order) - 1);
	uint64_t bits = take_number(in, order);

	return numbered(bits & sign ? TOKEN_NEGATIVE : TOKEN_UNSIGNED, (bits ^ sign) - sign);
}

/* The bits of the same number as a double. */
static uint64_t widen_float(uint32_t bits)
{
	float real;

	memcpy(&real, &bits, sizeof(real));
	return (struct token){.real = real}.number;
}

/* Each family of lead bytes counts up through the widths 1, 2, 4 and so on. */
static ALWAYS_INLINE struct token take_rare_form(struct byte_reader *in, unsigned lead)
{
	if (lead == 0xc0)
		return numbered(TOKEN_NIL, 0);
	if (lead == 0xc1) {
		in->failed = true;
		return numbered(TOKEN_INVALID, 0);
	}
	if (lead <= 0xc3)
		return numbered(TOKEN_BOOL, lead == 0xc3);
	if (lead <= 0xc6)
		return take_bytes(in, take_number(in, lead - 0xc4));
	if (lead <= 0xc9)
		return take_extension(in, take_number(in, lead - 0xc7));
	if (lead == 0xca)
		return numbered(TOKEN_FLOAT, widen_float((uint32_t)bytes_be(in, sizeof(float))));
	if (lead == 0xcb)
		return numbered(TOKEN_FLOAT, bytes_be(in, sizeof(double)));
	if (lead <= 0xcf)
		return numbered(TOKEN_UNSIGNED, take_number(in, lead - 0xcc));
	if (lead <= 0xd3)
		return take_signed(in, lead - 0xd0);
	return numbered(lead <= 0xdd ? TOKEN_ARRAY : TOKEN_MAP, take_number(in, 1 + (lead & 1)));
}

/* Inlined into the loops of this file, where the token then stays in registers. */
static ALWAYS_INLINE struct token take_token(struct byte_reader *in)
{
	unsigned lead = (unsigned)bytes_le(in, 1);

	if (lead < 0x80)
		return numbered(TOKEN_UNSIGNED, lead);
	if (lead < 0xa0)
		return numbered(lead < 0x90 ? TOKEN_MAP : TOKEN_ARRAY, lead & 0x0f);
	if (lead < 0xc0)
		return take_bytes(in, lead & 0x1f);
	if (lead >= 0xd9 && lead <= 0xdb)
		return take_bytes(in, take_number(in, lead - 0xd9));
	if (lead >= 0xd4 && lead <= 0xd8)
		return take_extension(in, 1U << (lead - 0xd4));
	if (lead >= 0xe0)
		return numbered(TOKEN_NEGATIVE, (uint64_t)lead - 0x100);
	return take_rare_form(in, lead);
}

struct token msgpack_take_token(struct byte_reader *in)
{
	return take_token(in);
}

bool msgpack_token_time(const struct token *token, int64_t *time_ns)
{
	struct byte_reader bytes = {.rest = token->bytes};
	size_t len = token->bytes.len;
	bool is_timestamp = token->number == EXTENSION_TIMESTAMP;
	uint64_t seconds;
	uint64_t nanos = 0;

	if (token->kind != TOKEN_EXTENSION)
		return false;
	if (token->number == EXTENSION_EVENT_TIME && len == 8) {
		seconds = bytes_be(&bytes, 4);
		nanos = bytes_be(&bytes, 4);
	} else if (is_timestamp && (len == 4 || len == 8)) {
		uint64_t both = take_number(&bytes, len == 4 ? 2 : 3);

		nanos = both >> 34;
		seconds = both - (nanos << 34);
	} else if (is_timestamp && len == 12) {
		nanos = bytes_be(&bytes, 4);
		seconds = bytes_be(&bytes, 8);
	} else {
		return false;
	}
	return !__builtin_mul_overflow((int64_t)seconds, NS_PER_SECOND, time_ns) &&
	       !__builtin_add_overflow(*time_ns, nanos, time_ns);
}

static uint64_t values_inside(const struct token *token)
{
	if (token->kind == TOKEN_MAP)
		return 2 * token->number;
	return token->kind == TOKEN_ARRAY ? token->number : 0;
}

static int too_long(size_t limit, struct err *err)
{
	return err_set(err, -EMSGSIZE, "a message is longer than %s", units_size(limit).text);
}

static int measure(struct msgpack_scan *scan, struct str bytes, size_t limit, struct err *err)
{
	struct byte_reader in = {.rest = str_skip(bytes, scan->len)};

	if (scan->len == 0)
		scan->owed = 1;
	while (scan->owed > 0) {
		struct token token = take_token(&in);

		if (token.kind == TOKEN_INVALID)
			return err_set(err, -EBADMSG, "not MessagePack: it has the byte 0xc1");
		if (in.failed) {
			uint64_t claimed = token.kind == TOKEN_BYTES ? token.number : 0;

			return bytes.len >= limit || scan->len + claimed > limit
				       ? too_long(limit, err)
				       : -EAGAIN;
		}
		scan->len = bytes.len - in.rest.len;
		scan->owed += values_inside(&token) - 1;
		if (scan->len + scan->owed > limit)
			return too_long(limit, err);
	}
	return 0;
}

int msgpack_take_whole(struct str *bytes, struct msgpack_scan *scan, size_t limit,
		       struct str *whole, struct err *err)
{
	int rc = measure(scan, *bytes, limit, err);

	if (rc != 0)
		return rc;
	*whole = str_head(*bytes, scan->len);
	*bytes = str_skip(*bytes, scan->len);
	scan->len = 0;
	return 0;
}

struct str msgpack_take_raw(struct byte_reader *in)
{
	struct str start = in->rest;

	for (uint64_t owed = 1; owed > 0 && !in->failed; owed--) {
		struct token token = take_token(in);

		owed += values_inside(&token);
	}
	return str_head(start, start.len - in->rest.len);
}

struct walk {
	struct byte_reader *in;
	struct arena *arena;
	struct err *err;
	uint64_t values; /* in all the containers so far */
};

static bool is_container(enum token_kind kind)
{
	return kind == TOKEN_ARRAY || kind == TOKEN_MAP;
}

static int cut_short(struct walk *walk)
{
	return err_set(walk->err, -EBADMSG, "MessagePack is invalid or cut short");
}

/* Checks a container against the limits, before anything is allocated for it. */
static inline int enter(struct walk *walk, unsigned depth, uint64_t count)
{
	if (depth == VALUE_MAX_DEPTH)
		return err_set(walk->err, -EBADMSG, "a record nests deeper than %d levels",
			       VALUE_MAX_DEPTH);
	walk->values += count;
	if (walk->values > MSGPACK_MAX_VALUES)
		return err_set(walk->err, -EBADMSG, "a record holds more than %s values",
			       units_count(MSGPACK_MAX_VALUES).text);
	return 0;
}

/* JSON inside a key would be escaped again at every level, and double in size each time. */
static inline int check_key(struct walk *walk, enum token_kind kind)
{
	if (is_container(kind))
		return err_set(walk->err, -EBADMSG, "a record has an array or a map as a key");
	return walk->in->failed ? cut_short(walk) : 0;
}

static int check_value(struct walk *walk, unsigned depth)
{
	struct token token = take_token(walk->in);

	if (walk->in->failed)
		return cut_short(walk);
	if (!is_container(token.kind))
		return 0;

	int rc = enter(walk, depth, token.number);
	for (uint64_t i = 0; rc == 0 && i < token.number; i++) {
		if (token.kind == TOKEN_MAP)
			rc = check_key(walk, take_token(walk->in).kind);
		if (rc == 0)
			rc = check_value(walk, depth + 1);
	}
	return rc;
}

int msgpack_check_value(struct byte_reader *in, struct err *err)
{
	return check_value(&(struct walk){.in = in, .err = err}, 0);
}

/* Of any scalar but bytes. */
static struct value scalar_value(struct arena *arena, struct token token)
{
	struct buf text = {0};
	int64_t time_ns;

	switch (token.kind) {
	case TOKEN_BOOL:
		return value_bool(token.number);
	case TOKEN_NEGATIVE:
		return value_int(token.negative);
	case TOKEN_UNSIGNED:
		if (token.number <= INT64_MAX)
			return value_int((int64_t)token.number);
		buf_add_u64(&text, token.number);
		return value_number(arena_take(arena, &text));
	case TOKEN_FLOAT:
		return value_double(arena, token.real);
	case TOKEN_EXTENSION:
		if (msgpack_token_time(&token, &time_ns))
			time_add_rfc3339(&text, time_ns);
		else
			buf_add_base64(&text, token.bytes);
		return value_string(arena_take(arena, &text));
	default:
		return (struct value){.type = VALUE_NULL};
	}
}

static int take_key(struct walk *walk, struct str *key)
{
	struct token token = take_token(walk->in);
	int rc = check_key(walk, token.kind);

	*key = token.bytes;
	if (rc != 0 || token.kind == TOKEN_BYTES)
		return rc;

	struct value value = scalar_value(walk->arena, token);
	struct buf text = {0};
	value_add_text(&text, &value);
	*key = arena_take(walk->arena, &text);
	return 0;
}

static int take_value(struct walk *walk, unsigned depth, struct value *value)
{
	struct token token = take_token(walk->in);

	if (walk->in->failed)
		return cut_short(walk);
	if (!is_container(token.kind)) {
		*value = token.kind == TOKEN_BYTES ? value_string(token.bytes)
						   : scalar_value(walk->arena, token);
		return 0;
	}

	int rc = enter(walk, depth, token.number);
	if (rc != 0)
		return rc;
	*value = token.kind == TOKEN_MAP ? VALUE_EMPTY_OBJECT : VALUE_EMPTY_ARRAY;
	value->count = value->capacity = (uint32_t)token.number;
	value->members = arena_alloc(walk->arena, value->count * sizeof(struct member));
	for (uint32_t i = 0; rc == 0 && i < value->count; i++) {
		struct member *member = &value->members[i];

		member->key = STR_NONE;
		if (token.kind == TOKEN_MAP)
			rc = take_key(walk, &member->key);
		if (rc == 0)
			rc = take_value(walk, depth + 1, &member->value);
	}
	if (rc == 0)
		value_drop_repeated_keys(value);
	return rc;
}

int msgpack_take_value(struct byte_reader *in, struct arena *arena, struct value *value,
		       struct err *err)
{
	return take_value(&(struct walk){.in = in, .arena = arena, .err = err}, 0, value);
}

static int add_packed(void *out, const char *bytes, size_t len)
{
	buf_add(out, bytes, len);
	return 0;
}

msgpack_packer msgpack_packer_into(struct buf *out)
{
	return (msgpack_packer){.data = out, .callback = add_packed};
}

void msgpack_add_text(msgpack_packer *packer, struct str text)
{
	msgpack_pack_str_with_body(packer, text.ptr, text.len);
}

static bool has_fraction_or_exponent(struct str number)
{
	return str_find(number, STR(".")) || str_find(number, STR("e")) ||
	       str_find(number, STR("E"));
}

static void add_number(msgpack_packer *packer, const struct value *value)
{
	uint64_t whole;
	double real;

	if (str_to_u64(value->text, &whole))
		msgpack_pack_uint64(packer, whole);
	else if (value_to_double(value, &real) && isfinite(real) &&
		 (real == 0 || has_fraction_or_exponent(value->text)))
		msgpack_pack_double(packer, real);
	else
		msgpack_add_text(packer, value->text);
}

static void add_container(msgpack_packer *packer, const struct value *container)
{
	bool is_object = container->type == VALUE_OBJECT;

	(is_object ? msgpack_pack_map : msgpack_pack_array)(packer, container->count);
	for (uint32_t i = 0; i < container->count; i++) {
		if (is_object)
			msgpack_add_text(packer, container->members[i].key);
		msgpack_add_value(packer, &container->members[i].value);
	}
}

void msgpack_add_value(msgpack_packer *packer, const struct value *value)
{
	switch (value->type) {
	case VALUE_NULL:
		msgpack_pack_nil(packer);
		break;
	case VALUE_BOOL:
		(value->boolean ? msgpack_pack_true : msgpack_pack_false)(packer);
		break;
	case VALUE_INT:
		msgpack_pack_int64(packer, value->integer);
		break;
	case VALUE_NUMBER:
		add_number(packer, value);
		break;
	case VALUE_STRING:
		msgpack_add_text(packer, value->text);
		break;
	case VALUE_ARRAY:
	case VALUE_OBJECT:
		add_container(packer, value);
		break;
	}
}
