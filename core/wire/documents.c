#include "core/wire/documents.h"

#include "core/base/utf8.h"

#include <ctype.h>
#include <strings.h>

enum body_type body_type_of(const char *content_type)
{
	if (!content_type)
		return BODY_UNKNOWN;
	if (strncasecmp(content_type, "text/plain", strlen("text/plain")) == 0)
		return BODY_TEXT;
	if (strcasestr(content_type, "ndjson") || strcasestr(content_type, "jsonl"))
		return BODY_JSON_LINES;
	return strcasestr(content_type, "json") ? BODY_JSON : BODY_UNKNOWN;
}

static bool starts_with_one_of(struct str text, const char *choices)
{
	return text.len > 0 && text.ptr[0] != '\0' && strchr(choices, text.ptr[0]);
}

/* How long the value is that text starts with, going by brackets and quotes alone.
 * False if it is still open at the end, which then counts as its length. */
static bool measure_value(struct str text, size_t *len)
{
	size_t depth = 0;
	bool is_quoted = false;

	for (size_t i = 0; i < text.len; i++) {
		char byte = text.ptr[i];

		if (is_quoted) {
			i += byte == '\\';
			is_quoted = byte != '"';
		} else if (byte == '"') {
			is_quoted = true;
		} else if (byte == '{' || byte == '[') {
			depth++;
		} else if (depth > 0 && (byte == '}' || byte == ']') && --depth == 0) {
			*len = i + 1;
			return true;
		} else if (depth == 0 && (byte == ',' || byte == '\n')) {
			*len = i;
			return true;
		}
	}
	*len = text.len;
	return false;
}

/* "[INFO] started" is a line of text. */
static bool looks_like_json(struct str text)
{
	return str_starts_with(text, STR("{")) ||
	       (str_starts_with(text, STR("[")) &&
		starts_with_one_of(str_trim(str_skip(text, 1)), "{\"]"));
}

int documents_open(struct documents *documents, struct str body, enum body_type type,
		   struct err *err)
{
	if (utf8_has_utf16_bom(body))
		return err_set(err, -EBADMSG, "the body is UTF-16: send UTF-8");
	body = utf8_without_bom(body);
	*documents = (struct documents){
		.rest = body,
		.are_lines = true,
		.are_json = type == BODY_JSON || type == BODY_JSON_LINES,
	};

	struct str text = str_trim(body);
	if (type == BODY_TEXT || text.len == 0 || !(documents->are_json || looks_like_json(text)))
		return 0;
	size_t len;
	if (!starts_with_one_of(text, "{[") || !measure_value(text, &len)) {
		if (type == BODY_JSON)
			return err_set(err, -EBADMSG,
				       "the body is not a whole JSON object or array");
		return 0;
	}

	struct str after = str_skip(text, len);
	if (text.ptr[0] == '[' && after.len == 0)
		*documents = (struct documents){str_of(text.ptr + 1, len - 2), .are_json = true};
	else if (memchr(text.ptr, '\n', len) || starts_with_one_of(after, "{,"))
		*documents = (struct documents){text, .are_json = true};
	return 0;
}

static bool next_line(struct str *rest, struct str *line)
{
	while (rest->len > 0) {
		str_cut(rest, '\n', line);
		line->len -= str_ends_with(*line, STR("\r"));
		if (str_trim(*line).len > 0)
			return true;
	}
	return false;
}

bool documents_next(struct documents *documents, struct str *document)
{
	struct str *rest = &documents->rest;
	size_t len;

	if (documents->are_lines)
		return next_line(rest, document);
	while (rest->len > 0 && (isspace((unsigned char)rest->ptr[0]) || rest->ptr[0] == ','))
		*rest = str_skip(*rest, 1);
	measure_value(*rest, &len);
	*document = str_trim(str_head(*rest, len));
	*rest = str_skip(*rest, len);
	return len > 0;
}
