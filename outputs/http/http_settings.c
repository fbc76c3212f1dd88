/* Messages here never repeat a URL or a header's value: either may hold a secret. */
#include "outputs/http/http_settings.h"

#include "core/base/secret.h"
#include "core/net/proxy.h"
#include "core/net/url_parts.h"

#include <ctype.h>
#include <strings.h>

enum { PROTOCOL_HTTP, PROTOCOL_HTTPS };

const struct setting http_settings[] = {
	SETTING("url", as_text, struct http_config, url, NULL,
		"Where to send. Either this or hosts is required."),
	SETTING("hosts", as_list, struct http_config, hosts, NULL,
		"Several places to send, each a URL or host:port."),
	SETTING("protocol", as_choice, struct http_config, protocol, NULL,
		"The scheme of hosts that name none: https if there is an ssl section, else http.",
		.choices = CHOICES("http", "https")),
	SETTING("path", as_text, struct http_config, path, NULL,
		"The path of hosts that name none."),
	SETTING("parameters", as_section, struct http_config, parameters, NULL,
		"Names and values to add to the query of every request.", .secret = true),
	SETTING("username", as_text, struct http_config, username, NULL,
		"For basic authentication."),
	SETTING("password", as_text, struct http_config, password, NULL,
		"For basic authentication.", .secret = true),
	SETTING("bearer_token", as_text, struct http_config, bearer_token, NULL,
		"Sent as Authorization: Bearer.", .secret = true),
	SETTING("headers", as_section, struct http_config, headers, NULL,
		"Names and values of further headers.", .secret = true),
	SETTING("proxy_url", as_text, struct http_config, proxy_url, NULL,
		"An http, https, socks5 or socks5h proxy. Without it, HTTP_PROXY, HTTPS_PROXY and "
		"NO_PROXY in the environment apply, except to loopback."),
	SETTING("proxy_disable", as_bool, struct http_config, proxy_disable, "false",
		"Use no proxy, whatever proxy_url and the environment say."),
	SETTING("compression", as_choice, struct http_config, compression, NULL,
		"How to compress requests. The default is none for http and gzip for the others; "
		"zstd is for http and otlp.",
		.choices = CHOICES("none", "gzip", "zstd")),
	SETTING("compression_level", as_count, struct http_config, compression_level, "1",
		"From 1, the fastest, to 9; 0 turns compression off.", .max = 9),
	SETTING_GROUP("ssl", struct http_config, tls, tls_client_settings),
	SETTINGS_END,
};

static bool is_header_name(const char *name)
{
	for (const char *next = name; *next; next++) {
		if (!isalnum((unsigned char)*next) && !strchr("!#$%&'*+-.^_`|~", *next))
			return false;
	}
	return *name != '\0';
}

static bool has_header(const struct http_config *config, const char *name)
{
	size_t len = strlen(name);

	for (size_t i = 0; i < config->header_lines.count; i++) {
		const char *line = config->header_lines.items[i];

		if (strncasecmp(line, name, len) == 0 && (line[len] == ':' || line[len] == ';'))
			return true;
	}
	return false;
}

int http_add_header(struct http_config *config, const struct conf_node *from, const char *name,
		    const char *value, struct err *err)
{
	struct str text = str_trim(str_from(value));
	struct str scheme = text;
	struct str credentials;

	if (!is_header_name(name))
		return conf_error(from, err, "is not a valid name for a header");
	for (size_t i = 0; i < text.len; i++) {
		if (iscntrl((unsigned char)text.ptr[i]) && text.ptr[i] != '\t')
			return conf_error(from, err,
					  "a header cannot hold a line break or control character");
	}
	if (has_header(config, name))
		return conf_error(from, err, "another setting already gives the %s header", name);
	/* What follows the scheme may be echoed alone. */
	if (strcasestr(name, "Authorization") && str_cut_last(&scheme, ' ', &credentials))
		secret_register(credentials);
	/* To libcurl, "Name:" removes a header and "Name;" is an empty one. */
	config->header_lines.items[config->header_lines.count++] =
		arena_printf(from->arena, "%s%s%.*s", name, text.len ? ": " : ";", STR_ARG(text));
	return 0;
}

static int add_configured_header(struct http_config *config, const struct conf_node *header,
				 struct err *err)
{
	static const char *const framing[] = {"Content-Length", "Content-Encoding",
					      "Transfer-Encoding", "Expect"};

	if (header->kind != CONF_SCALAR)
		return conf_error(header, err, "expected text, under a name without dots");
	for (size_t i = 0; i < ARRAY_SIZE(framing); i++) {
		if (strcasecmp(header->key, framing[i]) == 0)
			return conf_error(header, err, "cannot be set: it describes the body");
	}
	return http_add_header(config, header, header->key, header->text, err);
}

static int add_credentials(struct http_config *config, struct conf_node *node, struct err *err)
{
	struct buf value = {0};
	int rc = 0;

	if (config->password && !config->username)
		return conf_error(conf_at(node, "password"), err, "needs a username");
	if (config->username && strchr(config->username, ':'))
		return conf_error(conf_at(node, "username"), err, "cannot hold a colon");
	if (config->username) {
		buf_add_str(&value, STR("Basic "));
		buf_add_base64(&value,
			       str_from(arena_printf(node->arena, "%s:%s", config->username,
						     config->password ? config->password : "")));
		rc = http_add_header(config, conf_at(node, "username"), "Authorization",
				     buf_cstr(&value), err);
		buf_free(&value);
	}
	if (rc == 0 && config->bearer_token)
		rc = http_add_header(config, conf_at(node, "bearer_token"), "Authorization",
				     arena_printf(node->arena, "Bearer %s", config->bearer_token),
				     err);
	return rc;
}

static int check_headers(struct http_config *config, struct conf_node *node,
			 const struct http_defaults *defaults, struct err *err)
{
	enum { MOST_OWN_HEADERS = 8 };
	size_t capacity = MOST_OWN_HEADERS + (config->headers ? config->headers->count : 0);

	config->header_lines =
		(struct text_list){arena_array(node->arena, capacity, sizeof(char *)), 0};
	CONF_EACH (header, config->headers) {
		int rc = add_configured_header(config, header, err);

		if (rc != 0)
			return rc;
	}
	int rc = add_credentials(config, node, err);
	if (rc == 0 && !has_header(config, "Content-Type"))
		rc = http_add_header(config, node, "Content-Type", defaults->content_type, err);
	return rc;
}

static int check_compression(struct http_config *config, const struct conf_node *node,
			     const struct http_defaults *defaults, struct err *err)
{
	if (!conf_given(node, "compression"))
		config->compression =
			(int)(conf_given(node, "compression_level") ? COMPRESSION_GZIP
								    : defaults->compression);
	if (config->compression_level == 0)
		config->compression = COMPRESSION_NONE;
	if (config->compression == COMPRESSION_ZSTD && !defaults->takes_zstd)
		return conf_error(conf_at(node, "compression"), err,
				  "this destination takes only none or gzip");
	return 0;
}

static int add_parameter(void *url, const char *name, struct conf_node *value, struct err *err)
{
	if (value->kind != CONF_SCALAR || strchr(name, '='))
		return conf_error(value, err, "expected text, under a name without =");
	if (libcurl.curl_url_set(url, CURLUPART_QUERY,
				 arena_printf(value->arena, "%s=%s", name, value->text),
				 CURLU_APPENDQUERY | CURLU_URLENCODE) != CURLUE_OK)
		return conf_error(value, err, "does not fit in a URL");
	return 0;
}

static CURLUcode fill_in_url(CURLU *url, const struct http_config *config,
			     const struct conf_node *host, const struct http_defaults *defaults)
{
	struct arena *arena = host->arena;
	const char *path = config->path ? config->path : defaults->path;
	bool has_scheme = strstr(host->text, "://") != NULL;
	const char *scheme = config->protocol == PROTOCOL_HTTPS ? "https://" : "http://";
	CURLUcode rc = libcurl.curl_url_set(
		url, CURLUPART_URL,
		arena_printf(arena, "%s%s", has_scheme ? "" : scheme, host->text),
		CURLU_NON_SUPPORT_SCHEME);
	bool is_https = strcmp(url_part(arena, url, CURLUPART_SCHEME), "https") == 0;

	if (rc == CURLUE_OK && defaults->port && (!is_https || defaults->port_under_https) &&
	    !*url_part(arena, url, CURLUPART_PORT))
		rc = libcurl.curl_url_set(url, CURLUPART_PORT, defaults->port, 0);
	if (rc == CURLUE_OK && path && strcmp(url_part(arena, url, CURLUPART_PATH), "/") == 0)
		rc = libcurl.curl_url_set(url, CURLUPART_PATH,
					  arena_printf(arena, "/%s", path + (*path == '/')), 0);
	if (rc == CURLUE_OK)
		rc = libcurl.curl_url_set(url, CURLUPART_FRAGMENT, NULL, 0);
	/* Read back, because a part that is set alone is not checked. */
	return rc == CURLUE_OK ? libcurl.curl_url_set(url, CURLUPART_URL,
						      url_part(arena, url, CURLUPART_URL),
						      CURLU_NON_SUPPORT_SCHEME)
			       : rc;
}

/* Printing masks the password and query of a URL, but knows a URL only by its scheme. */
static void hide_unless_maskable(struct conf_node *url)
{
	if (!strstr(url->text, "://") && strpbrk(url->text, "@?"))
		url->is_secret = true;
}

static int check_host(const struct http_config *config, struct conf_node *host,
		      const struct http_defaults *defaults, const char **whole, struct err *err)
{
	CURLU *url = url_new(host->arena);
	CURLUcode code = fill_in_url(url, config, host, defaults);
	const char *scheme = url_part(host->arena, url, CURLUPART_SCHEME);

	hide_unless_maskable(host);
	if (code != CURLUE_OK)
		return conf_error(host, err, "is not a usable URL: %s",
				  libcurl.curl_url_strerror(code));
	url_register_secrets(host->arena, url);
	if (strcmp(scheme, "http") != 0 && strcmp(scheme, "https") != 0)
		return conf_error(host, err, "must start with http:// or https://");
	if (config->tls.enabled && strcmp(scheme, "http") == 0)
		return conf_error(host, err,
				  "would be sent unencrypted although ssl is set: use https://, or "
				  "remove the ssl section");

	int rc = config->parameters ? conf_each_leaf(config->parameters, add_parameter, url, err)
				    : 0;
	*whole = url_part(host->arena, url, CURLUPART_URL);
	return rc;
}

static int check_hosts(const struct http_config *config, struct conf_node *node,
		       const struct http_defaults *defaults, struct text_list *hosts,
		       struct err *err)
{
	if (shared_library_load(&libcurl.library, err) != 0)
		return conf_error(node, err, "%s", err->text);
	if (!config->url == !config->hosts.count)
		return conf_error(node, err,
				  "either \"url\" or \"hosts\" is required, and not both");
	hosts->count = config->url ? 1 : config->hosts.count;
	hosts->items = arena_array(node->arena, hosts->count, sizeof(char *));

	struct conf_node *host =
		config->url ? conf_find(node, "url") : conf_first(conf_find(node, "hosts"));
	for (size_t i = 0; i < hosts->count; i++, host = host->next) {
		int rc = check_host(config, host, defaults, &hosts->items[i], err);

		if (rc != 0)
			return rc;
	}
	return 0;
}

static int check_proxy(struct http_config *config, struct conf_node *proxy, struct err *err)
{
	hide_unless_maskable(proxy);
	if (proxy_parse(&config->proxy_url, proxy->arena, proxy->text, err) != 0)
		return conf_error(proxy, err, "%s", err->text);
	return 0;
}

static int expect_map(const struct conf_node *section, struct err *err)
{
	if (section && section->kind != CONF_MAP)
		return conf_error(section, err, "expected keys with values");
	return 0;
}

int http_check(struct http_config *config, struct conf_node *node,
	       const struct http_defaults *defaults, struct text_list *hosts, struct err *err)
{
	int rc = tls_check_client(&config->tls, node, err);

	/* An https URL is still encrypted, but as if nothing had been said about how. */
	if (!config->tls.enabled)
		config->tls = (struct tls_config){0};
	if (config->tls.enabled && !conf_given(node, "protocol"))
		config->protocol = PROTOCOL_HTTPS;
	if (rc == 0)
		rc = expect_map(config->headers, err);
	if (rc == 0)
		rc = expect_map(config->parameters, err);
	if (rc == 0)
		rc = check_hosts(config, node, defaults, hosts, err);
	if (rc == 0 && config->proxy_url && *config->proxy_url)
		rc = check_proxy(config, conf_find(node, "proxy_url"), err);
	if (rc == 0)
		rc = check_compression(config, node, defaults, err);
	return rc == 0 ? check_headers(config, node, defaults, err) : rc;
}

int http_from_url(struct conf_node *node, const char *url, struct err *err)
{
	const char *rest = strstr(url, "://");

	if (!rest)
		return err_set(err, -EINVAL, "expected a URL such as https://host:port/path");

	bool is_secure = str_ends_with(str_of(url, (size_t)(rest - url)), STR("https"));

	conf_set(conf_reach(node, "url"),
		 arena_printf(node->arena, "%s%s", is_secure ? "https" : "http", rest));
	return 0;
}

void http_add_url(struct buf *out, const char *base, const char *path, const char *query)
{
	struct str base_query = str_from(base);
	struct str start;
	bool has_query = str_cut(&base_query, '?', &start);

	if (*path && str_ends_with(start, STR("/")))
		start.len--;
	buf_printf(out, "%.*s%s", STR_ARG(start), path);
	if (has_query)
		buf_printf(out, "?%.*s", STR_ARG(base_query));
	if (*query)
		buf_printf(out, "%c%s", has_query ? '&' : '?', query);
}
