#include "core/net/url_parts.h"

#include "core/base/mem.h"
#include "core/base/secret.h"

enum { SHORTEST_FLAG = 4, SHORTEST_TOKEN = 8 };

static void free_url(void *url)
{
	libcurl.curl_url_cleanup(url);
}

CURLU *url_new(struct arena *arena)
{
	CURLU *url = mem_check(libcurl.curl_url());

	arena_defer(arena, free_url, url);
	return url;
}

static const char *get_part(struct arena *arena, CURLU *url, CURLUPart part, unsigned flags)
{
	char *text;

	if (libcurl.curl_url_get(url, part, &text, flags) != CURLUE_OK)
		return "";
	arena_defer(arena, libcurl.curl_free, text);
	return text;
}

const char *url_part(struct arena *arena, CURLU *url, CURLUPart part)
{
	return get_part(arena, url, part, 0);
}

void url_register_secrets(struct arena *arena, CURLU *url)
{
	const char *user = get_part(arena, url, CURLUPART_USER, CURLU_URLDECODE);
	const char *password = get_part(arena, url, CURLUPART_PASSWORD, CURLU_URLDECODE);
	struct str query = str_from(get_part(arena, url, CURLUPART_QUERY, CURLU_URLDECODE));
	struct str path = str_from(get_part(arena, url, CURLUPART_PATH, CURLU_URLDECODE));
	struct buf basic = {0};

	/* A user without a password is a token. */
	secret_register(str_from(*password ? password : user));
	if (*user || *password)
		buf_add_base64(&basic, str_from(arena_printf(arena, "%s:%s", user, password)));
	secret_register(buf_str(&basic));
	buf_free(&basic);
	for (struct str value, name; query.len > 0;) {
		str_cut(&query, '&', &value);
		if (str_cut(&value, '=', &name))
			secret_register_named(arena_copy(arena, name).ptr, value);
		else if (name.len >= SHORTEST_FLAG)
			secret_register(name);
	}
	/* A webhook has its token in the path. */
	for (struct str part; path.len > 0;) {
		str_cut(&path, '/', &part);
		if (part.len >= SHORTEST_TOKEN)
			secret_register_named("", part);
	}
}
