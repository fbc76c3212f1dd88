#include "core/base/unicode.h"

#include "core/base/utf8.h"

#include <ctype.h>
#include <locale.h>
#include <pthread.h>
#include <wchar.h>
#include <wctype.h>

static locale_t loaded;

static void load(void)
{
	loaded = newlocale(LC_CTYPE_MASK, "C.UTF-8", (locale_t)0);
}

/* Zero if it is not installed. */
static locale_t utf8_locale(void)
{
	static pthread_once_t once = PTHREAD_ONCE_INIT;

	pthread_once(&once, load);
	return loaded;
}

int unicode_check(struct err *err)
{
	return utf8_locale() ? 0 : err_set(err, -ENOENT, "the locale C.UTF-8 is not installed");
}

uint32_t unicode_lower(uint32_t code)
{
	if (code < 0x80)
		return (uint32_t)tolower((int)code);
	return utf8_locale() ? towlower_l(code, utf8_locale()) : code;
}

uint32_t unicode_upper(uint32_t code)
{
	if (code < 0x80)
		return (uint32_t)toupper((int)code);
	return utf8_locale() ? towupper_l(code, utf8_locale()) : code;
}

void unicode_add_recased(struct buf *out, struct str text, uint32_t (*change)(uint32_t code))
{
	while (text.len) {
		unsigned char byte = (unsigned char)text.ptr[0];

		if (byte >= 0x80 && utf8_char_length(text)) {
			utf8_add_char(out, change(utf8_take(&text)));
		} else {
			buf_add_char(out, (char)(byte < 0x80 ? change(byte) : byte));
			text = str_skip(text, 1);
		}
	}
}

/* By way of the capital, so that both of Greek's small sigmas, and Turkish's two i's, agree. */
static uint32_t fold(uint32_t code)
{
	return unicode_lower(unicode_upper(code));
}

bool unicode_take_caseless(struct str *text, struct str prefix)
{
	struct str rest = *text;

	while (prefix.len)
		if (rest.len == 0 || fold(utf8_take(&rest)) != fold(utf8_take(&prefix)))
			return false;
	*text = rest;
	return true;
}

size_t unicode_width(uint32_t code)
{
	if (code < 0x80)
		return 1;
	locale_t previous = uselocale(utf8_locale());
	int width = wcwidth((wchar_t)code);

	uselocale(previous);
	return width < 0 ? 1 : (size_t)width;
}
