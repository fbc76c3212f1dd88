#include "core/net/proxy.h"

#include "core/net/url_parts.h"

#include <arpa/inet.h>
#include <ctype.h>

enum { IPV6_BITS = 128, IPV4_BITS = 32 };

struct scheme {
	const char *name;
	const char *port;
	const char *variable; /* that names the proxy for its URLs */
};

static const struct scheme schemes[] = {
	{"http", "80", "HTTP_PROXY"},
	{"https", "443", "HTTPS_PROXY"},
	{"socks5", "1080", NULL},
	{"socks5h", "1080", NULL},
};

/* Where a request goes. */
struct target {
	struct str host; /* in lower case */
	const char *port;
	bool is_ip;
	struct in6_addr ip;
};

static const struct scheme *scheme_of(struct arena *arena, CURLU *url)
{
	const char *name = url_part(arena, url, CURLUPART_SCHEME);

	for (size_t i = 0; i < ARRAY_SIZE(schemes); i++)
		if (strcmp(name, schemes[i].name) == 0)
			return &schemes[i];
	return NULL;
}

static const char *port_of(struct arena *arena, CURLU *url, const struct scheme *scheme)
{
	const char *port = url_part(arena, url, CURLUPART_PORT);

	return *port ? port : scheme->port;
}

int proxy_parse(const char **proxy, struct arena *arena, const char *text, struct err *err)
{
	if (shared_library_load(&libcurl.library, err) != 0)
		return -ELIBACC;

	CURLU *url = url_new(arena);
	const char *whole = strstr(text, "://") ? text : arena_printf(arena, "http://%s", text);
	CURLUcode code = libcurl.curl_url_set(url, CURLUPART_URL, whole, CURLU_NON_SUPPORT_SCHEME);
	const struct scheme *scheme = scheme_of(arena, url);

	if (code == CURLUE_OK && !scheme)
		return err_set(err, -EINVAL, "the scheme must be http, https, socks5 or socks5h");
	if (code == CURLUE_OK) /* libcurl would take 1080 for http too */
		code = libcurl.curl_url_set(url, CURLUPART_PORT, port_of(arena, url, scheme), 0);
	if (code != CURLUE_OK)
		return err_set(err, -EINVAL, "is not a usable URL: %s",
			       libcurl.curl_url_strerror(code));
	url_register_secrets(arena, url);
	*proxy = url_part(arena, url, CURLUPART_URL);
	return 0;
}

static const char *lower_case(struct arena *arena, const char *text)
{
	char *copy = arena_printf(arena, "%s", text);

	for (char *next = copy; *next; next++)
		*next = (char)tolower((unsigned char)*next);
	return copy;
}

/* "" if unset. *name becomes the spelling that was read. */
static const char *read_variable(struct arena *arena, const char **name)
{
	const char *value = getenv(*name);

	if (!value || !*value) {
		*name = lower_case(arena, *name);
		value = getenv(*name);
	}
	return value ? value : "";
}

/* Returns how many bits the text gave, or 0 if it is no address. IPv4 is mapped into IPv6. */
static unsigned parse_ip(struct in6_addr *ip, struct arena *arena, struct str text)
{
	if (str_ends_with(text, STR("]")) && str_take_char(&text, '['))
		text.len--;
	if (inet_pton(AF_INET6, arena_copy(arena, text).ptr, ip) == 1)
		return IPV6_BITS;
	const char *mapped = arena_printf(arena, "::ffff:%.*s", STR_ARG(text));
	return memchr(text.ptr, '.', text.len) && inet_pton(AF_INET6, mapped, ip) == 1 ? IPV4_BITS
										       : 0;
}

static bool is_in_network(const struct target *target, const struct in6_addr *network, size_t bits)
{
	if (!target->is_ip || IN6_IS_ADDR_V4MAPPED(network) != IN6_IS_ADDR_V4MAPPED(&target->ip))
		return false;
	for (size_t i = 0; i < bits; i++)
		if ((network->s6_addr[i / 8] ^ target->ip.s6_addr[i / 8]) & (0x80 >> i % 8))
			return false;
	return true;
}

/* "example.org" is that name and all below it; ".example.org" and "*.example.org" only those. */
static bool is_in_domain(struct str host, struct str domain)
{
	if (str_starts_with(domain, STR("*.")))
		domain = str_skip(domain, 1);
	if (domain.len == 0 || !str_ends_with(host, domain))
		return false;
	host.len -= domain.len;
	return *domain.ptr == '.' || host.len == 0 || str_ends_with(host, STR("."));
}

/* An entry is *, a network, or an address or domain with or without a port. */
static bool matches(const struct target *target, struct arena *arena, struct str entry)
{
	struct in6_addr ip;
	struct str end;
	uint64_t prefix;

	if (str_equal(entry, STR("*")))
		return true;
	if (str_cut_last(&entry, '/', &end)) {
		unsigned bits = parse_ip(&ip, arena, entry);

		return bits && str_to_u64(end, &prefix) && prefix <= bits &&
		       is_in_network(target, &ip, IPV6_BITS - bits + (size_t)prefix);
	}
	if (!parse_ip(&ip, arena, entry) && str_cut_last(&entry, ':', &end) && end.len &&
	    !str_equal(end, str_from(target->port)))
		return false;
	if (parse_ip(&ip, arena, entry))
		return is_in_network(target, &ip, IPV6_BITS);
	return !target->is_ip && is_in_domain(target->host, entry);
}

static bool is_direct(const struct target *target, struct arena *arena)
{
	const char *name = "NO_PROXY";
	struct str list = str_from(arena_printf(arena, "127.0.0.0/8,::1,%s",
						lower_case(arena, read_variable(arena, &name))));

	for (struct str entry; list.len > 0;) {
		str_cut(&list, ',', &entry);
		if (matches(target, arena, str_trim(entry)))
			return true;
	}
	return str_equal(target->host, STR("localhost"));
}

int proxy_from_environment(const char **proxy, struct arena *arena, const char *url,
			   struct err *err)
{
	if (shared_library_load(&libcurl.library, err) != 0)
		return -ELIBACC;

	CURLU *parsed = url_new(arena);
	const struct scheme *scheme = NULL;

	if (libcurl.curl_url_set(parsed, CURLUPART_URL, url, 0) == CURLUE_OK)
		scheme = scheme_of(arena, parsed);
	if (!scheme || !scheme->variable)
		return err_set(err, -EINVAL, "expected an http or https URL");

	const char *name = scheme->variable;
	const char *text = read_variable(arena, &name);
	struct target target = {
		.host = str_from(lower_case(arena, url_part(arena, parsed, CURLUPART_HOST))),
		.port = port_of(arena, parsed, scheme),
	};

	target.is_ip = parse_ip(&target.ip, arena, target.host) != 0;
	*proxy = "";
	if (!*text || is_direct(&target, arena) || proxy_parse(proxy, arena, text, err) == 0)
		return 0;
	return err_prefix(err, -EINVAL, "%s in the environment", name);
}
