/* An HTTP/1.1 server on the loop, whose replies may come later than the requests.
 * Limits: 8 KiB of headers, max_body for one body, and four times that or 16 MiB for all the bodies
 * that are arriving, past which the longest gets 503. Before it comes to that, requests that
 * announce their length wait unread for their turn. */
#pragma once

#include "core/net/listener.h"

struct http_server;

/* Valid until it is answered, even if the client has gone. */
struct http_request {
	const char *method;
	const char *path; /* decoded, without the query */
	struct str body;  /* as sent, so perhaps compressed; only during `handle` */
};

struct http_service {
	size_t max_body; /* a longer one gets 413 */

	/* Optional. Sees a request before its body is read, and may answer it there and then. */
	void (*screen)(void *context, struct http_request *request);

	/* Must answer, now or later. */
	void (*handle)(void *context, struct http_request *request);
	void *context;
};

/* The config must outlive the server; the service is copied. */
int http_server_open(struct http_server **opened, uv_loop_t *loop,
		     const struct listener_config *config, const struct http_service *service,
		     struct err *err);

/* Frees the address at once and the server a moment later, once replies have left. Requests that
 * are still unanswered get 503 and must not be touched again. It accepts NULL. */
void http_server_close(struct http_server *server);

const char *http_request_header(const struct http_request *request, const char *name); /* or NULL */

/* From the query, decoded; "" if it is not there. */
const char *http_request_parameter(const struct http_request *request, const char *name);

/* Adds a header to the coming reply. */
void http_reply_header(struct http_request *request, const char *name, const char *value);

/* Answers, exactly once. The body is copied; content_type may be NULL. */
void http_reply(struct http_request *request, unsigned status, const char *content_type,
		struct str body);
