/* One HTTP/1.1 request at a time over one kept-alive connection, by libcurl on the loop.
 * Names are looked up and TLS files read at each connect. Redirects are not followed. */
#pragma once

#include "core/base/compress.h"
#include "core/net/meter.h"
#include "core/net/tls.h"

#include <uv.h>

struct http_client;

struct http_response {
	const char *failure; /* NULL if a reply came */
	bool was_connected;
	unsigned status;
	const char *content_type; /* "" if none */
	const char *location;	  /* of a redirect, or NULL */
	uint64_t retry_after_ms;
	struct str body; /* 16 MiB at most */
};

/* The meter and the TLS settings must outlive the client. */
struct http_client_options {
	uv_loop_t *loop;
	uint64_t timeout_ms; /* without progress */
	struct meter *meter;
	const struct tls_config *tls;
	const char *proxy_url; /* "" for none; copied */

	/* Never runs from inside a call to the client. It may make the next request or free the
	 * client, and either ends the life of the response. */
	void (*done)(void *owner, const struct http_response *response);
	void *owner;
};

/* Takes the next bytes of a successful reply's body. It must not use the client. */
typedef void (*http_sink_fn)(void *owner, struct str bytes);

struct http_call {
	const char *method;
	const char *url;
	struct text_list headers;  /* whole lines, without their ends */
	struct str body;	   /* borrowed until `done`; ptr is NULL if there is none */
	enum compression encoding; /* that the body is in: none, gzip or zstd */
	http_sink_fn sink; /* optional: the body goes there, however long, and not to `done` */

	/* Signs with Signature Version 4, if there is a scope such as "aws:amz:eu-west-1:s3". */
	struct {
		const char *scope;
		const char *key_id;
		const char *secret;
	} aws;
};

int http_client_open(struct http_client **opened, const struct http_client_options *options,
		     struct err *err);

/* Unless it fails, `done` follows. */
int http_client_start(struct http_client *client, const struct http_call *call, struct err *err);

/* A header of the latest reply, or NULL. Valid until the client is used again. */
const char *http_client_header(struct http_client *client, const char *name);

/* Abandons a request that is under way; `done` does not run for it. */
void http_client_close(struct http_client *client);
