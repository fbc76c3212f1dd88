/* However the stream is cut into feeds, the same lines come out. */
#include "core/base/utf8.h"
#include "inputs/input.h"
#include "inputs/reader/stage.h"

/* Fewer NULs inside a line are its text. More are what a crash or a truncation left there. */
enum { SHORTEST_HOLE = 16 };

static const char zeros[SHORTEST_HOLE];

/* The first place at or after `from` where needle starts on a character boundary, or text.len. */
static size_t find(struct str text, size_t from, struct str needle, size_t unit)
{
	while (from < text.len) {
		const char *found = needle.len == 1
					    ? memchr(text.ptr + from, *needle.ptr, text.len - from)
					    : str_find(str_skip(text, from), needle);
		if (!found)
			break;
		from = (size_t)(found - text.ptr);
		if ((from & (unit - 1)) == 0)
			return from;
		from++;
	}
	return text.len;
}

/* The first line has found no end: the whole stream may have lines of another kind. */
static void hint_at_terminator(struct reader *reader, struct str text)
{
	if (reader->plan->framing.strips_cr && text.len && memchr(text.ptr, '\r', text.len - 1))
		log_fault(&reader->plan->lone_returns,
			  "some text has carriage returns but no line feeds, so it is sent as one "
			  "line; "
			  "\"line_terminator: carriage_return\" would divide it");
}

static void check_encoding(struct reader *reader, struct str text)
{
	const struct origin *origin = reader->origins[STDIO_NONE];

	if (charset_fits(reader->splitter.charset, text))
		return;

	const struct value *file = path_get(&origin->fields, PATH("log", "file", "path"));
	encoding_warn(reader->plan->encoding_warnings,
		      file && file->type == VALUE_STRING ? file->text : STR(""), origin->tag);
	reader->text = TEXT_REPORTED;
}

/* Sends a line down the chain of stages. */
static void push_line(struct reader *reader, struct str text, uint64_t offset, unsigned flags)
{
	const struct origin *origin = reader->origins[STDIO_NONE];
	uint64_t shown_offset = reader->has_offsets ? offset : EVENT_NO_OFFSET;

	if (reader->text == TEXT_NOT_ASCII)
		check_encoding(reader, text);
	/* At any line's start, because files get concatenated. */
	if (!(flags & LINE_CONTINUED))
		text = utf8_without_bom(text);

	/* The fast path: no stage would have anything to do. */
	if (!reader->stages->next && !flags && text.len <= reader->limit) {
		if (text.len || origin->is_verbatim)
			batch_add(reader->batch, origin, reader->time_ns, text)->offset =
				shown_offset;
		return;
	}
	if (flags && offset == 0)
		hint_at_terminator(reader, text);
	struct line line = {
		.text = text,
		.offset = reader->base + offset,
		.flags = flags,
		.event = {.time_ns = reader->time_ns,
			  .origin = origin,
			  .offset = shown_offset,
			  .has_read_time = true},
	};
	reader->stages->type->push(reader->stages, &line);
}

static void pass_line(struct reader *reader, struct str text, unsigned flags)
{
	struct splitter *splitter = &reader->splitter;

	if (splitter->charset->is_converted)
		text = charset_decode(splitter->charset, &reader->batch->arena, text, NULL);
	if (text.len && text.ptr[text.len - 1] == '\r' && reader->plan->framing.strips_cr)
		text.len--;
	if (splitter->is_inside_line)
		flags |= LINE_PIECE | LINE_SPLIT | LINE_CONTINUED;
	splitter->is_inside_line = false;
	push_line(reader, text, splitter->offset, flags);
}

/* Passes on the start of a line that is too long, and returns how many bytes that took. */
static size_t pass_piece(struct reader *reader, struct str text)
{
	struct splitter *splitter = &reader->splitter;
	size_t taken = splitter->longest * splitter->charset->unit;

	if (splitter->charset->is_converted) {
		size_t unfinished;

		text = charset_decode(splitter->charset, &reader->batch->arena,
				      str_head(text, taken), &unfinished);
		taken -= unfinished;
	} else {
		text = utf8_head(text, taken);
		taken = text.len;
	}
	push_line(reader, text, splitter->offset,
		  LINE_PIECE | LINE_SPLIT | (splitter->is_inside_line ? LINE_CONTINUED : 0));
	splitter->is_inside_line = true;
	return taken;
}

/* Returns what is left of text. No delimiter starts in its first `searched` bytes. */
static struct str pass_lines(struct reader *reader, struct str text, size_t searched,
			     struct intake *timed_by)
{
	struct splitter *splitter = &reader->splitter;
	const struct str delimiter = splitter->charset->delimiter;
	const size_t unit = splitter->charset->unit;
	const size_t reach = (splitter->longest + 1) * unit + delimiter.len; /* one for a CR */

	for (;; searched = 0) {
		struct str part = str_head(text, reach);
		size_t taken = find(part, searched, delimiter, unit);

		if (taken < part.len) {
			pass_line(reader, str_head(text, taken), 0);
			taken += delimiter.len;
		} else if (part.len == reach) {
			taken = pass_piece(reader, text);
		} else {
			return text;
		}
		splitter->offset += taken;
		text = str_skip(text, taken);
		if (timed_by && !intake_process(timed_by, reader->batch)) {
			reader->splitter.unfed = text.len;
			return STR("");
		}
	}
}

/* Events point into the partial line, so the batch takes its bytes over. */
static void hand_over_partial(struct reader *reader, struct str rest)
{
	struct buf *partial = &reader->splitter.partial;

	arena_defer(&reader->batch->arena, free, partial->data);
	*partial = (struct buf){0};
	buf_add_str(partial, rest);
}

static void feed_text(struct reader *reader, struct str text)
{
	const struct charset *charset = reader->splitter.charset;
	struct buf *partial = &reader->splitter.partial;

	/* Only the line that spans two feeds is copied. */
	while (partial->len && text.len) {
		size_t searched = partial->len - MIN(partial->len, charset->delimiter.len);
		struct str part = str_head(text, find(text, 0, charset->delimiter, charset->unit) +
							 charset->delimiter.len);

		buf_add_str(partial, part);
		text = str_skip(text, part.len);
		struct str rest = pass_lines(reader, buf_str(partial), searched, NULL);
		if (rest.len < partial->len)
			hand_over_partial(reader, rest);
	}
	buf_add_str(partial, pass_lines(reader, text, 0, reader->splitter.timed_by));
}

void split_finish(struct reader *reader)
{
	struct splitter *splitter = &reader->splitter;

	if (splitter->partial.len == 0)
		return;
	pass_line(reader, buf_str(&splitter->partial), LINE_UNTERMINATED);
	splitter->offset += splitter->partial.len;
	hand_over_partial(reader, STR_NONE);
}

/* Something has come after a run of NULs, so its length is known. */
static void end_nul_run(struct reader *reader)
{
	struct splitter *splitter = &reader->splitter;

	if (splitter->nuls < SHORTEST_HOLE && (splitter->partial.len || splitter->is_inside_line)) {
		buf_add(&splitter->partial, zeros, (size_t)splitter->nuls);
	} else {
		split_finish(reader);
		splitter->is_inside_line = false;
		splitter->offset += splitter->nuls;
		reader->plan->hole_bytes += splitter->nuls;
	}
	splitter->nuls = 0;
}

static void feed_characters(struct reader *reader, struct str text)
{
	struct splitter *splitter = &reader->splitter;
	const size_t unit = splitter->charset->unit;

	if (!reader->plan->framing.skips_holes) {
		feed_text(reader, text);
		return;
	}
	for (;;) {
		size_t nuls = 0;

		while (nuls < text.len && text.ptr[nuls] == '\0')
			nuls++;
		nuls -= nuls % unit;
		splitter->nuls += nuls;
		text = str_skip(text, nuls);
		if (text.len == 0)
			return;
		if (splitter->nuls)
			end_nul_run(reader);
		struct str part = str_head(text, find(text, 0, str_of(zeros, unit), unit));
		feed_text(reader, part);
		text = str_skip(text, part.len);
		if (reader->splitter.unfed) {
			reader->splitter.unfed += text.len;
			return;
		}
	}
}

int split_open(struct reader *reader, struct str head, struct err *err)
{
	struct framing *framing = &reader->plan->framing;
	bool is_big_endian = str_starts_with(head, STR("\xfe\xff"));

	if (is_big_endian || str_starts_with(head, STR("\xff\xfe"))) {
		if (framing->charset.unit == 1)
			return err_set(err, -EILSEQ,
				       "it starts with a UTF-16 byte order mark; "
				       "set \"encoding: utf-16\" to read it");
		if (framing->marked[is_big_endian])
			reader->splitter.charset = framing->marked[is_big_endian];
	}
	reader->splitter.is_opened = true;
	return 0;
}

int split_feed(struct reader *reader, struct str bytes, struct err *err)
{
	struct splitter *splitter = &reader->splitter;

	if (splitter->odd_len) {
		char *whole = arena_alloc(&reader->batch->arena, splitter->odd_len + bytes.len);

		memcpy(mempcpy(whole, splitter->odd, splitter->odd_len), bytes.ptr, bytes.len);
		bytes = str_of(whole, splitter->odd_len + bytes.len);
	}
	bool may_become_mark = !splitter->is_opened && bytes.len == 1 &&
			       (splitter->charset->unit > 1 || (unsigned char)*bytes.ptr >= 0xfe);
	if (!splitter->is_opened && !may_become_mark && split_open(reader, bytes, err) != 0)
		return -EILSEQ;

	splitter->odd_len = may_become_mark ? 1 : bytes.len % splitter->charset->unit;
	bytes.len -= splitter->odd_len;
	memcpy(splitter->odd, bytes.ptr + bytes.len, splitter->odd_len);
	feed_characters(reader, bytes);
	if (reader->splitter.unfed) {
		reader->splitter.unfed += splitter->odd_len;
		splitter->odd_len = 0;
	}
	return 0;
}

size_t reader_trailing_hole(const struct reader *reader, struct str bytes)
{
	const struct splitter *splitter = &reader->splitter;
	size_t text_len = bytes.len;

	while (text_len > 0 && bytes.ptr[text_len - 1] == '\0')
		text_len--;
	/* The last character may itself end in NUL bytes. */
	while ((splitter->odd_len + text_len) % splitter->charset->unit != 0)
		text_len++;
	return reader->plan->framing.skips_holes && text_len < bytes.len ? bytes.len - text_len : 0;
}

bool reader_find_hole(const struct reader *reader, struct str bytes, uint64_t nuls, size_t *len)
{
	if (!reader->plan->framing.skips_holes || (!nuls && !memchr(bytes.ptr, '\0', bytes.len)))
		return false;
	while (bytes.len > 0 && bytes.ptr[bytes.len - 1] == '\0')
		bytes.len--;
	for (*len = 0; *len < bytes.len && nuls < SHORTEST_HOLE; ++*len)
		nuls = bytes.ptr[*len] == '\0' ? nuls + 1 : 0;
	return nuls >= SHORTEST_HOLE && bytes.len > 0;
}

void reader_feed_hole(struct reader *reader, uint64_t len)
{
	struct splitter *splitter = &reader->splitter;

	splitter->is_opened = true;
	len += splitter->odd_len;
	splitter->odd_len = (size_t)(len % splitter->charset->unit);
	memset(splitter->odd, 0, sizeof(splitter->odd));
	splitter->nuls += len - splitter->odd_len;
}
