#include "outputs/http/http_transport.h"

#include "core/base/blocking_job.h"
#include "core/base/url.h"
#include "core/base/utf8.h"
#include "core/net/proxy.h"

#include <strings.h>
#include <sys/queue.h>

enum { LONGEST_EXCERPT = 400, PAGE_SIGNS_WITHIN = 1024, MOST_KEPT_BODY = 4 * 1024 * 1024 };

/* Less work than this at a slow level, or any at a fast one, costs less than a thread would. */
enum { SMALLEST_BODY_FOR_A_JOB = 64 * 1024 };

/* It is in use while the exchange has a shipment. */
struct connection {
	struct http_exchange exchange;
	struct transport *transport;
	SLIST_ENTRY(connection) next;
	struct http_client *client;
	const char *method;
	struct buf url;
	struct buf payload;	  /* the body, compressed */
	struct blocking_job *job; /* which makes that */
	http_reply_fn replied;
};

struct compressing {
	struct connection *connection; /* only for the loop */
	enum compression format;
	int level;
	struct buf body;
	struct buf payload;
};

struct transport {
	const struct http_config *config;
	struct transport_context *context;
	SLIST_HEAD(, connection) connections; /* as many as were ever in use at once */
	bool is_prepared;
};

int http_transport_open(void **opened, const void *config, struct transport_context *context,
			struct err *err)
{
	struct transport *transport = mem_alloc(sizeof(*transport));

	transport->config = config;
	transport->context = context;
	*opened = transport;
	return 0;
}

void http_transport_close(void *opened)
{
	struct transport *transport = opened;
	struct transport_context *context = transport->context;

	for (struct connection *connection; (connection = SLIST_FIRST(&transport->connections));) {
		SLIST_REMOVE_HEAD(&transport->connections, next);
		blocking_job_cancel(connection->job);
		if (connection->client)
			http_client_close(connection->client);
		if (connection->exchange.shipment)
			http_finish(&connection->exchange, VERDICT_TRY_LATER,
				    "the output is stopping");
		buf_free(&connection->exchange.body);
		buf_free(&connection->url);
		buf_free(&connection->payload);
		free(connection);
	}
	free(transport);
	context->closed(context);
}

const void *http_transport_config(const void *opened)
{
	return ((const struct transport *)opened)->config;
}

struct http_exchange *http_transport_begin(void *opened, struct shipment *shipment)
{
	struct transport *transport = opened;
	struct connection *connection = SLIST_FIRST(&transport->connections);

	while (connection && connection->exchange.shipment)
		connection = SLIST_NEXT(connection, next);
	if (!connection) {
		connection = mem_alloc(sizeof(*connection));
		connection->transport = transport;
		connection->exchange.config = transport->config;
		connection->exchange.is_prepared = &transport->is_prepared;
		SLIST_INSERT_HEAD(&transport->connections, connection, next);
	}
	connection->exchange.shipment = shipment;
	return &connection->exchange;
}

/* Keeps the buffer of an ordinary batch for the next one. */
static void empty(struct buf *buf)
{
	if (buf->capacity > MOST_KEPT_BODY)
		buf_free(buf);
	buf->len = 0;
}

void http_finish(struct http_exchange *exchange, enum verdict verdict, const char *reason)
{
	struct shipment *shipment = exchange->shipment;

	empty(&exchange->body);
	empty(&CONTAINER_OF(exchange, struct connection, exchange)->payload);
	exchange->shipment = NULL;
	shipment_finish(shipment, verdict, reason);
}

void http_finish_each(struct http_exchange *exchange, enum verdict verdict, const char *reason)
{
	for (size_t i = 0; i < exchange->shipment->count; i++)
		shipment_judge(exchange->shipment, i, verdict, str_from(reason));
	http_finish(exchange, verdict, reason);
}

static void on_response(void *owner, const struct http_response *response)
{
	struct connection *connection = owner;
	struct shipment *shipment = connection->exchange.shipment;

	if (response->failure) {
		connection->transport->is_prepared = false;
		http_finish(&connection->exchange,
			    response->was_connected ? VERDICT_FAILED : VERDICT_TRY_LATER,
			    response->failure);
		return;
	}
	shipment->retry_after_ms = response->retry_after_ms;
	connection->replied(&connection->exchange, response);
}

static int open_client(struct connection *connection, struct err *err)
{
	const struct transport *transport = connection->transport;
	struct http_client_options options = {
		.loop = transport->context->loop,
		.timeout_ms = transport->context->timeout_ms,
		.meter = transport->context->meter,
		.tls = &transport->config->tls,
		.proxy_url = transport->config->proxy_disable ? "" : transport->config->proxy_url,
		.done = on_response,
		.owner = connection,
	};
	int rc = 0;

	if (!options.proxy_url)
		rc = proxy_from_environment(&options.proxy_url,
					    &connection->exchange.shipment->arena,
					    transport->context->host, err);
	return rc == 0 ? http_client_open(&connection->client, &options, err) : rc;
}

static void start_request(struct connection *connection, enum compression encoding, struct str body)
{
	struct http_call call = {.method = connection->method,
				 .url = buf_cstr(&connection->url),
				 .headers = connection->transport->config->header_lines,
				 .body = body,
				 .encoding = encoding};
	struct err err;
	int rc = connection->client ? 0 : open_client(connection, &err);

	if (rc == 0)
		rc = http_client_start(connection->client, &call, &err);
	if (rc != 0)
		http_finish(&connection->exchange, VERDICT_TRY_LATER, err.text);
}

static void run_compressing(void *self)
{
	struct compressing *work = self;

	compress_add(&work->payload, work->format, work->level, buf_str(&work->body));
}

static void discard_compressing(void *self)
{
	struct compressing *work = self;

	buf_free(&work->body);
	buf_free(&work->payload);
	free(work);
}

static void on_compressed(void *self, int rc)
{
	struct compressing *work = self;
	struct connection *connection = work->connection;
	enum compression format = work->format;

	if (rc != 0)
		run_compressing(work); /* there was no thread for it */
	connection->job = NULL;
	connection->exchange.body = work->body;
	connection->exchange.body.len = 0;
	connection->payload = work->payload;
	free(work);
	start_request(connection, format, buf_str(&connection->payload));
}

/* The job takes both buffers, so that it can be abandoned. */
static void compress_off_loop(struct connection *connection, enum compression format, int level)
{
	static const struct blocking_job_ops ops = {
		.run = run_compressing, .done = on_compressed, .discard = discard_compressing};
	struct compressing *work = mem_alloc(sizeof(*work));

	*work = (struct compressing){connection, format, level, connection->exchange.body,
				     connection->payload};
	connection->exchange.body = connection->payload = (struct buf){0};
	connection->job = blocking_job_start(connection->transport->context->loop, &ops, work);
}

void http_ask(struct http_exchange *exchange, const char *method, const char *path,
	      const char *query, http_reply_fn replied)
{
	struct connection *connection = CONTAINER_OF(exchange, struct connection, exchange);
	const struct http_config *config = connection->transport->config;
	bool has_body = strcmp(method, "GET") != 0;
	struct str body = has_body ? buf_str(&exchange->body) : STR_NONE;
	enum compression format =
		has_body ? (enum compression)config->compression : COMPRESSION_NONE;
	int level = (int)config->compression_level;

	connection->method = method;
	connection->replied = replied;
	connection->url.len = connection->payload.len = 0;
	http_add_url(&connection->url, connection->transport->context->host, path, query);
	if (format != COMPRESSION_NONE) {
		if (level > HIGHEST_FAST_LEVEL && body.len >= SMALLEST_BODY_FOR_A_JOB) {
			compress_off_loop(connection, format, level);
			return;
		}
		compress_add(&connection->payload, format, level, body);
		body = buf_str(&connection->payload);
	}
	exchange->body.len = 0; /* for the next request, which is not written before this ends */
	start_request(connection, format, body);
}

bool http_is_page(const struct http_response *response)
{
	struct str body = str_trim(response->body);
	char start[PAGE_SIGNS_WITHIN + 1] = "";

	if (body.len == 0 || body.ptr[0] == '{' || body.ptr[0] == '[')
		return false;
	memcpy(start, body.ptr, MIN(body.len, PAGE_SIGNS_WITHIN));
	/* Web frameworks call anything HTML unless told otherwise, a bare "OK" too. */
	if (strcasestr(response->content_type, "html"))
		return strcasecmp(start, "ok") != 0;
	return strcasestr(start, "<html") || strcasestr(start, "<!doctype html");
}

const char *http_describe(struct http_exchange *exchange, const struct http_response *response)
{
	struct str body = str_trim(response->body);
	struct buf text = {0};

	buf_printf(&text, "HTTP %u", response->status);
	if (response->location) {
		buf_add_str(&text, STR(": a redirect, which is not followed, to "));
		url_add_masked(&text, utf8_head(str_from(response->location), LONGEST_EXCERPT));
	} else if (http_is_page(response) && http_is_success(response)) {
		buf_add_str(&text, STR(" with an HTML page, perhaps a captive portal's"));
	} else if (body.len) {
		buf_add_str(&text, STR(": "));
		utf8_add_printable(&text, utf8_head(body, LONGEST_EXCERPT));
	}
	return arena_take(&exchange->shipment->arena, &text).ptr;
}

/* A portal, wrong credentials, a wrong address or a busy server. An event can cause anything else,
 * such as a firewall's 403 or a crashing handler's 502. */
static bool is_unrelated_to_events(const struct http_response *response)
{
	unsigned status = response->status;

	return response->location || (http_is_success(response) && http_is_page(response)) ||
	       response->retry_after_ms || status == 401 || status == 404 || status == 407 ||
	       status == 429 || status == 503 || status == 511;
}

void http_finish_unsuccessful(struct http_exchange *exchange, const struct http_response *response)
{
	struct shipment *shipment = exchange->shipment;
	const char *reason = http_describe(exchange, response);
	enum verdict verdict =
		is_unrelated_to_events(response) ? VERDICT_TRY_LATER : VERDICT_FAILED;

	if (response->status == 413)
		verdict = VERDICT_TOO_LARGE;
	else if ((response->status == 400 || response->status == 422) && shipment->count)
		verdict = VERDICT_REFUSED;
	else if ((response->status == 400 || response->status == 422) && !http_is_page(response))
		verdict = VERDICT_DELIVERED;
	else if (http_is_success(response))
		reason = arena_printf(&shipment->arena, "not the expected reply: %s", reason);
	http_finish(exchange, verdict, reason);
}
