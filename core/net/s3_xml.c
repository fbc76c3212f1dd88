#include "core/net/s3_xml.h"

#include "core/base/utf8.h"

#include <ctype.h>
#include <stdio.h>

enum { LONGEST_NAME = 64, LAST_CODE_POINT = 0x10ffff };

static int is_name_char(int byte)
{
	return isalnum(byte) || byte == ':' || byte == '-' || byte == '_';
}

bool xml_take(struct str *rest, struct str *name, struct str *contents)
{
	struct str text = *rest = str_trim(*rest);
	struct str tag;

	if (str_starts_with(text, STR("<?")) && str_cut(&text, '>', &tag))
		text = str_trim(text);
	if (!str_take_char(&text, '<') || !str_cut(&text, '>', &tag))
		return false;
	*name = str_take_while(&tag, is_name_char);
	*contents = str_head(text, 0);
	if (name->len == 0 || name->len > LONGEST_NAME)
		return false;
	if (!str_ends_with(tag, STR("/"))) {
		char end_tag[LONGEST_NAME + sizeof("</>")];

		snprintf(end_tag, sizeof(end_tag), "</%.*s>", STR_ARG(*name));
		const char *end = str_find(text, str_from(end_tag));
		if (!end)
			return false;
		contents->len = (size_t)(end - text.ptr);
		text = str_skip(text, contents->len + strlen(end_tag));
	}
	*rest = text;
	return true;
}

struct str xml_find(struct str elements, const char *name)
{
	for (struct str found, contents; xml_take(&elements, &found, &contents);)
		if (str_equal(found, str_from(name)))
			return contents;
	return STR_NONE;
}

/* `name` is what stands between & and ; and is followed by a NUL somewhere. */
static void add_reference(struct buf *out, struct str name)
{
	static const char *const names[] = {"amp", "lt", "gt", "quot", "apos"};
	unsigned long code = 0;

	for (size_t i = 0; i < ARRAY_SIZE(names); i++)
		if (str_equal(name, str_from(names[i])))
			code = (unsigned char)"&<>\"'"[i];
	if (str_take(&name, STR("#x")))
		code = strtoul(name.ptr, NULL, 16);
	else if (str_take_char(&name, '#'))
		code = strtoul(name.ptr, NULL, 10);
	if (code == 0 || code > LAST_CODE_POINT)
		buf_add_str(out, STR(UTF8_REPLACEMENT));
	else
		utf8_add_char(out, (uint32_t)code);
}

const char *xml_text(struct arena *arena, struct str elements, const char *name)
{
	struct str rest = xml_find(elements, name);
	struct buf text = {0};
	struct str part;

	if (!rest.ptr)
		return NULL;
	rest = arena_copy(arena, rest);
	while (str_cut(&rest, '&', &part)) {
		buf_add_str(&text, part);
		str_cut(&rest, ';', &part);
		add_reference(&text, part);
	}
	buf_add_str(&text, part);

	const char *kept = arena_copy(arena, buf_str(&text)).ptr;
	buf_free(&text);
	return kept;
}
