#include "inputs/reader/charset.h"

#include "core/base/log.h"
#include "core/base/utf8.h"

enum { MOST_GROWTH = 4, LARGEST_KEPT_SCRATCH = 64 * 1024, MOST_NAMED_SOURCES = 1000 };

/* Converts as far as it can and leaves the rest in *text. Returns 0, EILSEQ or EINVAL. */
static int convert(iconv_t converter, struct str *text, struct buf *out)
{
	/* iconv does not write to its input, whatever its prototype says. */
	union {
		const char *given;
		char *taken;
	} in = {text->ptr};
	int failure = E2BIG;

	while (failure == E2BIG) {
		size_t remaining = MIN(text->len, MIB) * MOST_GROWTH + 64;
		char *end = buf_reserve(out, remaining);

		failure = iconv(converter, &in.taken, &text->len, &end, &remaining) == SIZE_MAX
				  ? errno
				  : 0;
		/* Some character sets hold a letter back in case an accent follows. */
		if (failure == 0 && iconv(converter, NULL, NULL, &end, &remaining) == SIZE_MAX)
			failure = errno;
		out->len = (size_t)(end - out->data);
	}
	text->ptr = in.given;
	return failure;
}

static bool open_converter(iconv_t *converter, const char *to, const char *from)
{
	*converter = iconv_open(to, from);
	return (intptr_t)*converter != -1;
}

static struct str encode(iconv_t encoder, struct arena *arena, struct str text)
{
	struct buf out = {0};
	struct str encoded =
		convert(encoder, &text, &out) == 0 ? arena_copy(arena, buf_str(&out)) : STR_NONE;

	buf_free(&out);
	return encoded;
}

static void release(void *resource)
{
	struct charset *charset = resource;

	iconv_close(charset->decoder);
	buf_free(&charset->scratch);
}

int charset_open(struct charset *charset, struct arena *arena, const char *name,
		 struct str delimiter, struct err *err)
{
	iconv_t encoder;

	*charset =
		(struct charset){.is_converted = name != NULL, .unit = 1, .delimiter = delimiter};
	if (!name)
		return 0;
	if (!open_converter(&charset->decoder, "UTF-8", name))
		return err_set(err, -EINVAL, "unknown encoding \"%.100s\"; `iconv -l` lists them",
			       name);
	arena_defer(arena, release, charset);
	if (!open_converter(&encoder, name, "UTF-8"))
		return err_errno(err, "encoding \"%.100s\"", name);
	charset->unit = encode(encoder, arena, STR("\n")).len;
	bool writes_mark = encode(encoder, arena, STR("\n\n")).len != 2 * charset->unit;
	charset->delimiter = encode(encoder, arena, delimiter);
	iconv_close(encoder);

	if (writes_mark || charset->unit == 0 || charset->unit > 4)
		return err_set(
			err, -EINVAL,
			"\"%.100s\" does not fix the byte order; use a name such as utf-32le",
			name);
	if (charset->delimiter.len == 0)
		return err_set(err, -EINVAL, "the line delimiter does not exist in %.100s", name);
	return 0;
}

struct str charset_decode(struct charset *charset, struct arena *arena, struct str text,
			  size_t *unfinished)
{
	struct buf *out = &charset->scratch;
	int failure;

	out->len = 0;
	charset->has_replaced = false;
	iconv(charset->decoder, NULL, NULL, NULL, NULL);
	while ((failure = convert(charset->decoder, &text, out)) != 0) {
		if (failure == EINVAL && unfinished)
			break;
		charset->has_replaced = true;
		buf_add_str(out, STR(UTF8_REPLACEMENT));
		text = str_skip(text, MIN(charset->unit, text.len));
	}
	if (unfinished)
		*unfinished = text.len;

	struct str decoded = arena_copy(arena, buf_str(out));
	if (out->capacity > LARGEST_KEPT_SCRATCH)
		buf_free(out);
	return decoded;
}

bool charset_fits(const struct charset *charset, struct str line)
{
	return charset->is_converted ? !charset->has_replaced : utf8_is_valid(line);
}

static void free_warnings(void *encoding_warnings)
{
	map_free(&((struct encoding_warnings *)encoding_warnings)->named, NULL);
}

struct encoding_warnings *encoding_warnings_new(struct arena *arena, const char *encoding)
{
	struct encoding_warnings *encoding_warnings = ARENA_NEW(arena, struct encoding_warnings);

	encoding_warnings->encoding = encoding;
	arena_defer(arena, free_warnings, encoding_warnings);
	return encoding_warnings;
}

void encoding_warn(struct encoding_warnings *encoding_warnings, struct str file, struct str tag)
{
	if (encoding_warnings->named.count == MOST_NAMED_SOURCES ||
	    map_put(&encoding_warnings->named, file, encoding_warnings))
		return;
	log_warn(
		"%s%.*s has bytes that are not %s, which are sent as U+FFFD; set `encoding` on its "
		"input to the one that it is written in, such as windows-1252 or gbk%s",
		file.len ? "" : "the text tagged ", STR_ARG(file.len ? file : tag),
		encoding_warnings->encoding,
		encoding_warnings->named.count == MOST_NAMED_SOURCES
			? "; further such files are not named"
			: "");
}
