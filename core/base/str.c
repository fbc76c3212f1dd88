#include "core/base/str.h"

#include <ctype.h>
#include <openssl/crypto.h>

const char *str_find(struct str text, struct str needle)
{
	if (needle.len == 0)
		return text.ptr;
	return text.len < needle.len ? NULL : memmem(text.ptr, text.len, needle.ptr, needle.len);
}

bool str_cut(struct str *rest, char separator, struct str *part)
{
	const char *found = rest->len ? memchr(rest->ptr, separator, rest->len) : NULL;

	*part = found ? str_head(*rest, (size_t)(found - rest->ptr)) : *rest;
	*rest = str_skip(*rest, part->len + (found != NULL));
	return found != NULL;
}

bool str_cut_last(struct str *rest, char separator, struct str *part)
{
	const char *found = rest->len ? memrchr(rest->ptr, separator, rest->len) : NULL;

	if (!found)
		return false;
	size_t before = (size_t)(found - rest->ptr);
	*part = str_skip(*rest, before + 1);
	*rest = str_head(*rest, before);
	return true;
}

struct str str_trim(struct str text)
{
	while (text.len && isspace((unsigned char)text.ptr[0]))
		text = str_skip(text, 1);
	while (text.len && isspace((unsigned char)text.ptr[text.len - 1]))
		text.len--;
	return text;
}

bool str_to_u64(struct str text, uint64_t *number)
{
	uint64_t sum = 0;

	for (size_t i = 0; i < text.len; i++) {
		unsigned digit = (unsigned)(text.ptr[i] - '0');

		if (digit > 9 || __builtin_mul_overflow(sum, 10, &sum) ||
		    __builtin_add_overflow(sum, digit, &sum))
			return false;
	}
	*number = sum;
	return text.len > 0;
}

bool str_to_i64(struct str text, int64_t *number)
{
	bool negative = str_take_char(&text, '-');
	uint64_t magnitude;

	if (!str_to_u64(text, &magnitude) || magnitude > (uint64_t)INT64_MAX + negative)
		return false;
	*number = (int64_t)(negative ? 0 - magnitude : magnitude);
	return true;
}

bool str_from_hex(struct str text, void *bytes, size_t size)
{
	if (text.len != 2 * size)
		return false;
	for (size_t i = 0; i < size; i++) {
		int high = OPENSSL_hexchar2int((unsigned char)text.ptr[2 * i]);
		int low = OPENSSL_hexchar2int((unsigned char)text.ptr[2 * i + 1]);

		if (high < 0 || low < 0)
			return false;
		((uint8_t *)bytes)[i] = (uint8_t)(high << 4 | low);
	}
	return true;
}

bool str_is_one_of(struct str text, const char *const *words)
{
	while (*words && !str_equal(text, str_from(*words)))
		words++;
	return *words != NULL;
}
