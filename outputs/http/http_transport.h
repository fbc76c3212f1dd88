/* The transport of every output that speaks HTTP. An output's `send` begins an exchange, fills its
 * body and asks; the reply either finishes the exchange or leads to another request. */
#pragma once

#include "core/net/http_client.h"
#include "outputs/http/http_settings.h"
#include "outputs/output.h"

/* The requests and replies of one shipment. */
struct http_exchange {
	const void *config; /* the output's, which starts with a struct http_config */
	struct shipment *shipment;
	struct buf body;   /* of the next request; asking empties it */
	void *note;	   /* the output's own */
	bool *is_prepared; /* the output's own, kept by the transport until a connection fails */
};

/* Runs only if a reply came. It must finish the exchange or ask again, as the last thing it does
 * with the exchange or the response. */
typedef void (*http_reply_fn)(struct http_exchange *exchange, const struct http_response *response);

int http_transport_open(void **opened, const void *config, struct transport_context *context,
			struct err *err);
void http_transport_close(void *opened);

const void *http_transport_config(const void *opened); /* the output's */

struct http_exchange *http_transport_begin(void *opened, struct shipment *shipment);

/* `path` and `query`, either of which may be "", extend the host's URL. A GET has no body. */
void http_ask(struct http_exchange *exchange, const char *method, const char *path,
	      const char *query, http_reply_fn replied);

/* As shipment_finish. */
void http_finish(struct http_exchange *exchange, enum verdict verdict, const char *reason);

/* The same, but as each event's own outcome, so that the shipment is not split. */
void http_finish_each(struct http_exchange *exchange, enum verdict verdict, const char *reason);

/* "HTTP 400: <the start of the body>", in the shipment's arena. */
const char *http_describe(struct http_exchange *exchange, const struct http_response *response);

/* Finishes the exchange after a reply that is not the protocol's sign of success:
 *   413        too large
 *   400, 422   refused; but for a shipment of no events, proof that the destination is there
 *   all else   the destination's fault, a success of the wrong kind included */
void http_finish_unsuccessful(struct http_exchange *exchange, const struct http_response *response);

/* Whether the body is a web page, such as a captive portal serves. */
bool http_is_page(const struct http_response *response);

static inline bool http_is_success(const struct http_response *response)
{
	return response->status >= 200 && response->status < 300;
}
