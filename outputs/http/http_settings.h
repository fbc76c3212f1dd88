/* The settings of every output that speaks HTTP. */
#pragma once

#include "core/base/compress.h"
#include "core/net/tls.h"

/* The first member of the output's config, loaded by SETTING_GROUP("", ...). */
struct http_config {
	const char *url;
	struct text_list hosts;
	int protocol;
	const char *path;
	struct conf_node *parameters;
	const char *username;
	const char *password;
	const char *bearer_token;
	struct conf_node *headers;
	const char *proxy_url;
	bool proxy_disable;
	int compression; /* enum compression */
	uint64_t compression_level;
	struct tls_config tls;

	struct text_list header_lines; /* worked out by the check */
};

extern const struct setting http_settings[];

/* What a type assumes where the user says nothing. */
struct http_defaults {
	const char *port;      /* of a URL without one; NULL for the scheme's own */
	bool port_under_https; /* else https means 443 */
	const char *path;      /* of a URL without one */
	const char *content_type;
	enum compression compression;
	bool takes_zstd;
};

/* For the output's `check`. The hosts that it names are whole URLs. */
int http_check(struct http_config *config, struct conf_node *node,
	       const struct http_defaults *defaults, struct text_list *hosts, struct err *err);

/* Adds a header of the type's own after the check. `from` is the setting that gives it. */
int http_add_header(struct http_config *config, const struct conf_node *from, const char *name,
		    const char *value, struct err *err);

/* An output's `from_url`. The scheme `type` is HTTP, and `type+https` HTTPS. */
int http_from_url(struct conf_node *node, const char *url, struct err *err);

/* Adds a URL that the check named, with more path and query, which must be encoded already. */
void http_add_url(struct buf *out, const char *base, const char *path, const char *query);
