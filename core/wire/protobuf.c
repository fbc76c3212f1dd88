#include "core/wire/protobuf.h"

#include "core/base/utf8.h"

static void add_tag(struct buf *out, unsigned field, enum protobuf_type type)
{
	buf_add_varint(out, (uint64_t)field << 3 | type);
}

void protobuf_add_varint(struct buf *out, unsigned field, uint64_t number)
{
	add_tag(out, field, PROTOBUF_VARINT);
	buf_add_varint(out, number);
}

void protobuf_add_fixed64(struct buf *out, unsigned field, uint64_t bits)
{
	add_tag(out, field, PROTOBUF_FIXED64);
	buf_add_le(out, bits, sizeof(bits));
}

void protobuf_add_bytes(struct buf *out, unsigned field, struct str bytes)
{
	add_tag(out, field, PROTOBUF_SIZED);
	buf_add_sized(out, bytes);
}

void protobuf_add_string(struct buf *out, unsigned field, struct str text)
{
	size_t begun = protobuf_begin(out, field);

	utf8_add_valid(out, text);
	protobuf_end(out, begun);
}

/* One byte is left for the length, which is enough for most fields. */
size_t protobuf_begin(struct buf *out, unsigned field)
{
	add_tag(out, field, PROTOBUF_SIZED);
	buf_add_char(out, 0);
	return out->len;
}

void protobuf_end(struct buf *out, size_t begun)
{
	size_t len = out->len - begun;
	size_t extra = 0;

	for (size_t rest = len >> 7; rest; rest >>= 7)
		extra++;
	if (extra) {
		buf_reserve(out, extra);
		memmove(out->data + begun + extra, out->data + begun, len);
		out->len += extra;
	}
	for (size_t i = 0; i <= extra; i++, len >>= 7)
		out->data[begun - 1 + i] = (char)((len & 0x7f) | (i < extra ? 0x80 : 0));
}

bool protobuf_next(struct byte_reader *in, struct protobuf_field *field)
{
	if (in->rest.len == 0 || in->failed)
		return false;

	uint64_t tag = bytes_varint(in);
	*field = (struct protobuf_field){tag >> 3, (enum protobuf_type)(tag & 7), 0, STR("")};
	if (field->type == PROTOBUF_VARINT)
		field->integer = bytes_varint(in);
	else if (field->type == PROTOBUF_FIXED64)
		field->integer = bytes_le(in, 8);
	else if (field->type == PROTOBUF_FIXED32)
		field->integer = bytes_le(in, 4);
	else if (field->type == PROTOBUF_SIZED)
		field->bytes = bytes_sized(in);
	else
		in->failed = true;
	in->failed = in->failed || field->number == 0;
	return !in->failed;
}
