#include "core/base/secret.h"

#include "core/base/instance.h"
#include "core/base/mem.h"
#include "core/base/utf8.h"

#include <ctype.h>
#include <stdatomic.h>

enum {
	SHORTEST_GUESS = 4, /* ordinary text is full of shorter ones */
	SHORTEST_WITHIN_A_WORD = 8,
	SHORTEST_CUT_TEXT = 256, /* no message or excerpt is cut to less */
};

/* The list only grows, at its head, so readers need no lock. */
struct secret {
	struct secret *next;
	size_t len;
	char bytes[];
};

void secret_register(struct str value)
{
	struct secret *_Atomic *secrets = &instance_current()->secrets;

	value = str_trim(value);
	if (value.len == 0)
		return;
	for (const struct secret *known = *secrets; known; known = known->next)
		if (str_equal(str_of(known->bytes, known->len), value))
			return;

	struct secret *secret = mem_alloc(sizeof(*secret) + value.len);
	secret->len = value.len;
	memcpy(secret->bytes, value.ptr, value.len);
	while (!atomic_compare_exchange_weak(secrets, &secret->next, secret))
		continue;
}

void secret_register_named(const char *name, struct str value)
{
	static const char *const hints[] = {"auth", "code",   "cookie",	 "cred", "key",	 "pass",
					    "pwd",  "secret", "session", "sig",	 "token"};
	bool is_secret = false;
	size_t digits = 0;

	for (size_t i = 0; i < ARRAY_SIZE(hints); i++)
		is_secret = is_secret || strcasestr(name, hints[i]);
	for (size_t i = 0; value.len >= SHORTEST_GUESS && i < value.len; i++) {
		digits += isdigit((unsigned char)value.ptr[i]) != 0;
		is_secret = is_secret || digits > 1 || isupper((unsigned char)value.ptr[i]);
	}
	if (is_secret)
		secret_register(value);
}

/* Passes over an escape that is `opening`, a number of up to `width` digits and `closing`. */
static bool take_number(struct str *text, const char *opening, size_t width, int base,
			const char *closing, unsigned long wanted)
{
	struct str rest = *text;
	char digits[8] = "";
	char *end;

	if (!str_take(&rest, str_from(opening)))
		return false;
	memcpy(digits, rest.ptr, MIN(width, rest.len));
	if (strtoul(digits, &end, base) != wanted)
		return false;
	rest = str_skip(rest, (size_t)(end - digits));
	if (!str_take(&rest, str_from(closing)))
		return false;
	*text = rest;
	return true;
}

/* These three pass over an escape in the text and what it stands for in the secret, if they can. */
typedef bool (*unescape_fn)(struct str *text, struct str *secret);

static bool take_pair(struct str *text, struct str *secret, const char *escape, char byte)
{
	return *secret->ptr == byte && str_take(text, str_from(escape)) &&
	       str_take_char(secret, byte);
}

static bool take_url_escape(struct str *text, struct str *secret)
{
	char byte = *secret->ptr;

	return take_pair(text, secret, "+", ' ') ||
	       (take_number(text, "%", 2, 16, "", (unsigned char)byte) &&
		str_take_char(secret, byte));
}

static bool take_json_escape(struct str *text, struct str *secret)
{
	size_t len = MAX(utf8_char_length(*secret), 1);
	unsigned long code = (unsigned char)*secret->ptr & (0xffU >> len);

	for (size_t i = 1; i < len; i++)
		code = code << 6 | ((unsigned char)secret->ptr[i] & 0x3fU);
	if (take_number(text, "\\u", 4, 16, "", code))
		return str_take(secret, str_head(*secret, len));
	return take_pair(text, secret, "\\/", '/') || take_pair(text, secret, "\\\"", '"') ||
	       take_pair(text, secret, "\\\\", '\\') || take_pair(text, secret, "\\n", '\n');
}

static bool take_html_escape(struct str *text, struct str *secret)
{
	char byte = *secret->ptr;

	if (take_number(text, "&#x", 4, 16, ";", (unsigned char)byte) ||
	    take_number(text, "&#", 3, 10, ";", (unsigned char)byte))
		return str_take_char(secret, byte);
	return take_pair(text, secret, "&amp;", '&') || take_pair(text, secret, "&quot;", '"') ||
	       take_pair(text, secret, "&lt;", '<') || take_pair(text, secret, "&gt;", '>');
}

/* Passes over as much of both as agrees. */
static void take_common(struct str *text, struct str *secret, unescape_fn unescape)
{
	while (text->len && secret->len) {
		if (unescape && unescape(text, secret))
			continue;
		if (!str_take_char(text, *secret->ptr))
			return;
		*secret = str_skip(*secret, 1);
	}
}

static bool is_inside_word(struct str text, size_t at)
{
	bool follows_escape =
		(at >= 2 && text.ptr[at - 2] == '\\') || (at >= 3 && text.ptr[at - 3] == '%');

	return at > 0 && at < text.len && isalnum((unsigned char)text.ptr[at - 1]) &&
	       isalnum((unsigned char)text.ptr[at]) && !follows_escape;
}

/* Where the secret ends if it starts at `at`; else 0. */
static size_t end_of(const struct secret *secret, struct str text, size_t at, unescape_fn unescape)
{
	struct str rest = str_skip(text, at);
	struct str missing = str_of(secret->bytes, secret->len);

	take_common(&rest, &missing, unescape);

	size_t found = secret->len - missing.len;
	size_t end = text.len - rest.len;
	bool is_cut = rest.len == 0 && text.len >= SHORTEST_CUT_TEXT && found >= SHORTEST_GUESS;
	if (missing.len && !is_cut)
		return 0;
	bool is_word = !is_inside_word(text, at) && !is_inside_word(text, end);
	return is_word || found >= SHORTEST_WITHIN_A_WORD ? end : 0;
}

/* Where the longest secret that starts at `at` ends; else 0. Each kind of escape is tried alone,
 * since a secret may itself hold what looks like another. */
static size_t end_of_any(const struct secret *secrets, struct str text, size_t at)
{
	static const unescape_fn kinds[] = {NULL, take_url_escape, take_json_escape,
					    take_html_escape};
	bool may_be_escape = strchr("%+\\&", text.ptr[at]) != NULL;
	size_t last = 0;

	for (const struct secret *secret = secrets; secret; secret = secret->next) {
		if (text.ptr[at] != *secret->bytes && !may_be_escape)
			continue;
		for (size_t i = 0; i < ARRAY_SIZE(kinds); i++) {
			size_t end = end_of(secret, text, at, kinds[i]);

			last = MAX(last, end);
		}
	}
	return last;
}

void secret_add_masked(struct buf *out, struct str text)
{
	const struct secret *secrets = instance_current()->secrets;
	size_t masked_to = 0;

	/* Places inside a secret are tried too, since another may overlap it. */
	for (size_t at = 0; at < text.len; at++) {
		size_t end = end_of_any(secrets, text, at);

		if (at >= masked_to)
			buf_add_str(out, end ? STR(SECRET_MASK) : str_of(text.ptr + at, 1));
		masked_to = MAX(masked_to, end);
	}
}

void secret_forget_all(struct instance *instance)
{
	for (struct secret *secret; (secret = instance->secrets); free(secret)) {
		instance->secrets = secret->next;
		explicit_bzero(secret->bytes, secret->len);
	}
}
