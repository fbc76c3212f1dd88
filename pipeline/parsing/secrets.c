#include "pipeline/parsing/secrets.h"

#include "core/base/utf8.h"

#include <ctype.h>

static bool passes_luhn(struct str number)
{
	unsigned sum = 0;
	bool is_doubled = false;

	for (size_t i = number.len; i-- > 0;) {
		if (!isdigit((unsigned char)number.ptr[i]))
			continue;
		unsigned digit = (unsigned)(number.ptr[i] - '0') << is_doubled;
		sum += digit / 10 + digit % 10;
		is_doubled = !is_doubled;
	}
	return sum % 10 == 0;
}

static bool has_at_sign(struct str text)
{
	return memchr(text.ptr, '@', text.len) ||
	       (memchr(text.ptr, '%', text.len) && str_find(text, STR("%40"))) ||
	       (!utf8_is_ascii(text) && str_find(text, STR("＠")));
}

#define OCTET "(?:25[0-5]|2[0-4]\\d|[01]?\\d?\\d)"
#define GAP "[\\p{Zs}-]"

/* Letters, with U+FFFD for those of another encoding. Chinese, Japanese, Korean and Thai put no
 * space around an address, so it ends where the script changes. */
#define SPACED "a-zA-Z0-9\\x{c0}-\\x{dff}\\x{f00}-\\x{1fff}\\x{fffd}"
#define UNSPACED                                                                              \
	"\\x{e00}-\\x{eff}\\x{3005}\\x{3040}-\\x{30ff}\\x{3400}-\\x{9fff}\\x{ac00}-\\x{d7af}" \
	"\\x{20000}-\\x{3ffff}"
#define ESCAPE "\\\\{1,4}+(?=[ux][[:xdigit:]]{2})" /* of a letter, by JSON or a web server */
#define MAILBOX                                                                                \
	"(?:(?:[" SPACED "_.+-]++|%(?!40)|" ESCAPE "|(?<=[" SPACED "])['’](?=[" SPACED "]))++" \
	"[" UNSPACED "]*+|[" UNSPACED "]++)"
#define DOMAIN                                      \
	"(?:[" SPACED UNSPACED "-]++|" ESCAPE ")++" \
	"(?:\\.(?:(?:[" SPACED "-]++|" ESCAPE ")++|[" UNSPACED "]++))++"

/* Each begins at a boundary, or skips what it has passed, and never gives back a run. */
const struct secret_preset secret_presets[] = {
	{"authorization",
	 "(?i)\\b(?:bearer|authorization\\W{1,6}(?:basic|apikey|token)) ++([\\w.~+/=-]{8,}+)", NULL,
	 NULL},
	{"aws_access_key", "\\bA[KS]IA[A-Z0-9]{16}\\b", NULL, NULL},
	{"credit_card",
	 "(?<![\\w.-])[2-6]\\d{3}(?:\\d{10,15}|(?:" GAP "\\d{4}){3}|" GAP "\\d{6}" GAP
	 "\\d{4,5})\\b",
	 passes_luhn, NULL},
	{"email", MAILBOX "(*SKIP)(?:[@＠]|%40)" DOMAIN, NULL, has_at_sign},
	{"ipv4", "(?<![\\d.])(?:" OCTET "\\.){3}" OCTET "(?!\\.?\\d)", NULL, NULL},
	{"jwt", "(?<![\\w-])eyJ[\\w-]++\\.[\\w-]++\\.[\\w-]*+", NULL, NULL},
	{"private_key",
	 "-----BEGIN [A-Z ]{0,30}PRIVATE KEY[A-Z ]{0,10}-----((?:[^-]++|-(?!----))*+)", NULL, NULL},
	{"url_password", "://[^\\s/:@]*+:((?:[^\\s/@]*+@(?=[^\\s/@]*+@))*+[^\\s/@]++)@", NULL,
	 NULL},
};
const size_t secret_preset_count = ARRAY_SIZE(secret_presets);

void secret_add_key(struct buf *pattern, struct str key)
{
	for (bool is_first = true; key.len; is_first = false) {
		unsigned code = utf8_take(&key);

		/* JSON in a message may spell a letter as an escape. */
		buf_printf(pattern, code < 0x80 ? "\\x{%x}" : "(?:\\x{%x}|\\\\{1,4}u%04x)", code,
			   code);
		/* db_pin and dbPin, but not spin. Behind the letter, this leaves the search fast.
		 */
		if (is_first && code < 0x80 && isalnum((int)code))
			buf_add_str(pattern, STR("(?:(?<![a-z0-9].)|(?-i:(?<=[^A-Z][A-Z])))"));
	}
}

#define IS "[=:＝：]"

/* A value in quotes, which may be escaped themselves, or a bare one. */
const char secret_after_key[] =
	"(?:\\\\*+[\"'”’」】]?+[\\s\\h]*+(?:=>|" IS ")[\\s\\h]*+"
	"(?:\"((?:[^\"\\\\]++|\\\\.)*+)|'([^']*+)|\\\\++\"((?:[^\\\\]++|\\\\++(?!\"))*+)"
	"|[“„]([^“”]*+)|‘([^’]*+)|«([^»]*+)|「([^」]*+))"
	"|\\\\*+\"\\s*+:\\s*+([^\\s,}]++)"
	"|[”’」】]?+\\h*+(?:=>|" IS "|\\\\{1,4}uff1a)\\h*+((?:(?:bearer|basic) )?+[^\\s&]++))";
