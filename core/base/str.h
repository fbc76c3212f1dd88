/* A borrowed run of bytes. It may hold NULs and is not terminated. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

struct str {
	const char *ptr;
	size_t len;
};

#define STR(literal) ((struct str){"" literal, sizeof(literal) - 1})
#define STR_NONE ((struct str){NULL, 0})

/* The arguments for "%.*s". */
#define STR_ARG(text) (int)(text).len, (text).ptr

static inline struct str str_of(const void *bytes, size_t len)
{
	return (struct str){bytes, len};
}

static inline struct str str_from(const char *text)
{
	return (struct str){text, strlen(text)};
}

static inline bool str_equal(struct str a, struct str b)
{
	/* The first byte spares most keys of one length the call. */
	return a.len == b.len &&
	       (a.len == 0 || (*a.ptr == *b.ptr && memcmp(a.ptr, b.ptr, a.len) == 0));
}

/* The first `count` bytes, or all if there are fewer. */
static inline struct str str_head(struct str text, size_t count)
{
	return (struct str){text.ptr, count < text.len ? count : text.len};
}

/* What follows the first `count` bytes, which must exist. */
static inline struct str str_skip(struct str text, size_t count)
{
	return count ? (struct str){text.ptr + count, text.len - count} : text;
}

static inline bool str_starts_with(struct str text, struct str prefix)
{
	return str_equal(str_head(text, prefix.len), prefix);
}

static inline bool str_ends_with(struct str text, struct str suffix)
{
	return text.len >= suffix.len && str_equal(str_skip(text, text.len - suffix.len), suffix);
}

/* Passes over the prefix if *text starts with it, and tells whether it did. */
static inline bool str_take(struct str *text, struct str prefix)
{
	if (!str_starts_with(*text, prefix))
		return false;
	*text = str_skip(*text, prefix.len);
	return true;
}

static inline bool str_take_char(struct str *text, char byte)
{
	return str_take(text, str_of(&byte, 1));
}

static inline bool str_take_one_of(struct str *text, const char *bytes)
{
	while (*bytes && !str_take_char(text, *bytes))
		bytes++;
	return *bytes != '\0';
}

/* Passes over the leading bytes that satisfy a test such as isalpha, and returns them. */
static inline struct str str_take_while(struct str *text, int (*belongs)(int))
{
	struct str run = str_head(*text, 0);

	while (run.len < text->len && belongs((unsigned char)text->ptr[run.len]))
		run.len++;
	*text = str_skip(*text, run.len);
	return run;
}

/* Reads up to `most` leading decimal digits, at most 9, and returns how many there were. */
static inline size_t str_take_digits(struct str *text, size_t most, int *number)
{
	struct str digits = str_head(*text, most);
	size_t count = 0;

	for (*number = 0; count < digits.len; count++) {
		if (digits.ptr[count] < '0' || digits.ptr[count] > '9')
			break;
		*number = *number * 10 + (digits.ptr[count] - '0');
	}
	*text = str_skip(*text, count);
	return count;
}

/* `words` ends with NULL. */
bool str_is_one_of(struct str text, const char *const *words);
#define STR_IS_ONE_OF(text, ...) str_is_one_of(text, (const char *const[]){__VA_ARGS__, NULL})

/* Where needle first occurs, or NULL. */
const char *str_find(struct str text, struct str needle);

/* Moves what precedes the separator from *rest to *part. Without a separator it moves
 * everything and returns false. */
bool str_cut(struct str *rest, char separator, struct str *part);

/* Moves what follows the last separator from *rest to *part. Without one it changes nothing and
 * returns false. */
bool str_cut_last(struct str *rest, char separator, struct str *part);

/* Without white space at either end. */
struct str str_trim(struct str text);

/* The whole text as a decimal integer; false if it is not one or does not fit. */
bool str_to_u64(struct str text, uint64_t *number);
bool str_to_i64(struct str text, int64_t *number);

/* False unless the text is the hex digits of exactly `size` bytes. */
bool str_from_hex(struct str text, void *bytes, size_t size);
