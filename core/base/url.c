#include "core/base/url.h"

static void add_without_credentials(struct buf *out, struct str text)
{
	const char *scheme_end = str_find(text, STR("://"));

	if (!scheme_end) {
		buf_add_str(out, text);
		return;
	}
	struct str scheme = str_head(text, (size_t)(scheme_end - text.ptr) + 3);
	struct str query = str_skip(text, scheme.len);
	/* The last @ of all: a password that was not percent-encoded may hold anything. */
	const char *at_sign = memrchr(query.ptr, '@', query.len);
	struct str address;

	buf_add_str(out, scheme);
	if (at_sign) {
		buf_add_str(out, STR(SECRET_MASK));
		if (memchr(query.ptr, '?', (size_t)(at_sign - query.ptr)))
			return; /* what follows may be the rest of a query */
		query = str_skip(query, (size_t)(at_sign - query.ptr));
	}
	bool has_query = str_cut(&query, '?', &address);
	buf_add_str(out, address);
	if (has_query)
		buf_add_str(out, STR("?" SECRET_MASK));
}

void url_add_masked(struct buf *out, struct str text)
{
	struct buf bare = {0};

	add_without_credentials(&bare, text);
	secret_add_masked(out, buf_str(&bare));
	buf_free(&bare);
}

void url_add_origin(struct buf *out, struct str text)
{
	struct buf bare = {0};

	add_without_credentials(&bare, text);

	const char *start = buf_cstr(&bare);
	const char *scheme_end = strstr(start, "://");
	if (scheme_end)
		bare.len = (size_t)(scheme_end + 3 - start) + strcspn(scheme_end + 3, "/?");
	secret_add_masked(out, buf_str(&bare));
	buf_free(&bare);
}
