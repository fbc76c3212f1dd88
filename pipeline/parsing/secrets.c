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
#define CARD_REST "\\d{3}(?:\\d{10,15}|(?:" GAP "\\d{4}){3}|" GAP "\\d{6}" GAP "\\d{4,5})\\b"
#define SCHEME "(?:bearer|authorization\\W{1,6}(?:basic|apikey|token))"

/* Stands behind a secret's first character, where it leaves the search fast. In JSON, a word also
 * starts after the letter of \n or \t. */
#define NOT_AFTER(class) "(?:(?<!" class ".)|(?<=\\\\[nrt].))"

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
	{"authorization", "(?i)" SCHEME " ++([\\w.~+/=-]{8,}+)", NULL, NULL},
	{"aws_access_key", "A" NOT_AFTER("\\w") "[KS]IA[A-Z0-9]{16}\\b", NULL, NULL},
	{"credit_card", "[2-6]" NOT_AFTER("[\\w.-]") CARD_REST, passes_luhn, NULL},
	{"email", MAILBOX "(*SKIP)(?:[@＠]|%40)" DOMAIN, NULL, has_at_sign},
	{"ipv4", "(?<![\\d.])(?:" OCTET "\\.){3}" OCTET "(?!\\.?\\d)", NULL, NULL},
	{"jwt", "e" NOT_AFTER("[\\w-]") "yJ[\\w-]++\\.[\\w-]++\\.[\\w-]*+", NULL, NULL},
	{"private_key",
	 "-----BEGIN [A-Z ]{0,30}PRIVATE KEY[A-Z ]{0,10}-----((?:[^-]++|-(?!----))*+)", NULL, NULL},
	{"url_password", ":\\\\?/\\\\?/[^\\s/:@]*+:((?:[^\\s/@]*+@(?=[^\\s/@]*+@))*+[^\\s/@]++)@",
	 NULL, NULL},
};
const size_t secret_preset_count = ARRAY_SIZE(secret_presets);

/* Behind a short key's first letter, where it leaves the search fast: db_pin and dbPin, and pin
 * after an escape or a colour, but not spin. */
#define STARTS_WORD \
	"(?:(?<![a-z0-9].)|(?<=\\\\[nrt].|[%x][[:xdigit:]]{2}.|\\dm.)|(?-i:(?<=[^A-Z][A-Z])))"

/* A shorter key is often the end of another word: pin and spin, pass and bypass. */
enum { SHORTEST_DISTINCT_KEY = 5 };

void secret_add_key(struct buf *pattern, struct str key)
{
	bool is_distinct = key.len >= SHORTEST_DISTINCT_KEY;

	for (bool is_first = true; key.len; is_first = false) {
		unsigned code = utf8_take(&key);

		if ((code == '_' || code == '-') && !is_first && key.len)
			buf_add_str(pattern, STR("[-_]?"));
		else /* JSON in a message may spell a letter as an escape */
			buf_printf(pattern, code < 0x80 ? "\\x{%x}" : "(?:\\x{%x}|\\\\{1,4}u%04x)",
				   code, code);
		if (is_first && !is_distinct && code < 0x80 && isalnum((int)code))
			buf_add_str(pattern, STR(STARTS_WORD));
	}
}

#define IS "(?:=>|:=|[=:＝：]|%3[ad]|\\\\{1,4}uff1a)"
#define COLOURS "(?:\\e\\[[\\d;]*+m)*+"
#define AROUND(space) COLOURS space "*+" IS COLOURS space "*+" COLOURS

/* As web servers, URLs and HTML spell a double quote. */
#define ENCODED_QUOTE "(?:\\\\x22|%22|&quot;)"
#define KEY_END "\\\\*+[\"'”’」】]?+\\]?+"

/* A list or an object, to its end or that of the text. */
#define NESTED "([[{](?:[^][{}\"\\\\]++|\\\\.|\"(?:[^\"\\\\]++|\\\\.)*+\"?+|(?-1))*+[]}]?+)"

#define QUOTED                                                                              \
	"(?:[bru]?\"((?:[^\"\\\\]++|\\\\.)*+)|[bru]?'((?:[^'\\\\]++|\\\\.|'')*+)|`([^`]*+)" \
	"|\\\\++\"((?:[^\\\\]++|\\\\++(?!\"))*+)"                                           \
	"|[“„]([^“”]*+)|‘([^’]*+)|«([^»]*+)|[「『]([^」』]*+)|＂([^＂]*+))"

/* The forms of a pair, from the key's end on. The first that fits counts. */
#define QUOTED_PAIR KEY_END AROUND("[\\s\\h]") "(?:string\\(\\d++\\) )?+" QUOTED
#define ENCODED_TEXT "((?:[^\\\\%&\"]++|(?!" ENCODED_QUOTE ")[^\"])*+)"
#define ENCODED_PAIR ENCODED_QUOTE AROUND("\\h") ENCODED_QUOTE "?+" ENCODED_TEXT
#define JSON_MEMBER "\\\\*+[\"']\\s*+(?::|=>)\\s*+(?:" NESTED "|([^\\s,}]++))"
#define XML_ELEMENT ">\\s*+(?:<!\\[CDATA\\[)?+([^<]{1,4096}+)(?=</)"
#define BARE_PAIR KEY_END AROUND("\\h") "((?:(?:bearer|basic) )?+(?:" NESTED "|[^\\s&])[^\\s&]*+)"

const char secret_after_key[] =
	"(?:" QUOTED_PAIR "|" ENCODED_PAIR "|" JSON_MEMBER "|" XML_ELEMENT "|" BARE_PAIR ")";
