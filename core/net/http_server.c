/* libmicrohttpd parses and frames; it never sees a client's socket. Connections are accepted as
 * streams and bridged to it over socket pairs, so TLS, the connection limit and the deadlines are
 * those of every other listener. (Its own TLS is GnuTLS, which the `ssl` settings do not drive.) */
#include "core/net/http_server.h"

#include "core/base/log.h"
#include "core/base/shared_library.h"
#include "core/base/units.h"
#include "core/net/admission.h"
#include "core/net/socket.h"

#include <limits.h>
#include <microhttpd.h>
#include <stdio.h>
#include <sys/queue.h>
#include <unistd.h>

#define LIBMHD_FUNCTIONS(X)                                   \
	X(MHD_add_connection)                                 \
	X(MHD_add_response_header)                            \
	X(MHD_create_response_from_buffer_with_free_callback) \
	X(MHD_destroy_response)                               \
	X(MHD_get_daemon_info)                                \
	X(MHD_get_timeout)                                    \
	X(MHD_lookup_connection_value)                        \
	X(MHD_queue_response)                                 \
	X(MHD_resume_connection)                              \
	X(MHD_run)                                            \
	X(MHD_start_daemon)                                   \
	X(MHD_stop_daemon)                                    \
	X(MHD_suspend_connection)

SHARED_LIBRARY_DECLARE(libmhd, LIBMHD_FUNCTIONS);
SHARED_LIBRARY_DEFINE(libmhd, LIBMHD_FUNCTIONS, "libmicrohttpd.so.12", "libmicrohttpd12");

enum {
	CONNECTION_MEMORY = 16 * 1024, /* the library reads headers into half of it */
	BRIDGE_READ_SIZE = 16 * 1024,
	LEAST_BODIES_LIMIT = 16 * 1024 * 1024,
	MOST_ADMITTED = 4 * 1024 * 1024, /* of bodies that are announced and not yet answered */
	SMALL_BODY = 4 * 1024,		 /* needs no admission */
	ADMISSION_PATIENCE_MS = 1000,
	LINGER_MS = 2000, /* closing on a client that still uploads would destroy our reply */
	CLOSING_LINGER_MS = 100,
};

struct bridge {
	struct http_server *server;
	LIST_ENTRY(bridge) in_list;
	struct stream *client;
	struct stream *parser; /* NULL once the library has closed its end */
	bool client_spoke;
};

struct exchange {
	struct http_request request;
	struct http_server *server;
	struct MHD_Connection *connection;
	LIST_ENTRY(exchange) in_list;
	struct waiter waiter;
	uint64_t announced; /* by Content-Length, or 0 */
	struct buf body;
	struct buf headers;	       /* for the reply: name, NUL, value, NUL, ... */
	struct MHD_Response *response; /* once answered */
	unsigned status;
	bool is_suspended;
};

struct http_server {
	uv_loop_t *loop;
	struct http_service service;
	struct listener *listener;
	struct MHD_Daemon *daemon; /* NULL once closed */
	uv_poll_t *watch;
	uv_idle_t *unfinished; /* runs while the library has work that no socket announces */
	LIST_HEAD(, bridge) bridges;
	LIST_HEAD(, exchange) exchanges;
	size_t body_bytes;
	struct admission admission;
	struct log_fault fault;
};

static void on_unfinished(uv_idle_t *idle);

static void run_daemon(struct http_server *server)
{
	MHD_UNSIGNED_LONG_LONG wait_ms;

	uv_idle_stop(server->unfinished);
	libmhd.MHD_run(server->daemon);
	if (libmhd.MHD_get_timeout(server->daemon, &wait_ms) == MHD_YES)
		uv_idle_start(server->unfinished, on_unfinished);
}

static void on_unfinished(uv_idle_t *idle)
{
	run_daemon(idle->data);
}

static void on_daemon_ready(uv_poll_t *watch, int status, int events)
{
	run_daemon(watch->data);
}

static void free_if_done(struct http_server *server)
{
	if (!server->daemon && LIST_EMPTY(&server->bridges))
		free(server);
}

static void drop_bridge(struct bridge *bridge)
{
	if (bridge->parser)
		stream_close(bridge->parser);
	listener_drop(bridge->server->listener, bridge->client);
	LIST_REMOVE(bridge, in_list);
	free(bridge);
}

static size_t pass_on(struct stream *from, struct stream *to, struct str bytes)
{
	stream_write(to, bytes);
	if (stream_unsent(to))
		stream_pause(from);
	return bytes.len;
}

static size_t on_client_received(void *owner, struct str bytes)
{
	struct bridge *bridge = owner;

	bridge->client_spoke = true;
	return pass_on(bridge->client, bridge->parser, bytes);
}

static void on_client_sent(void *owner)
{
	struct bridge *bridge = owner;

	if (bridge->parser && !stream_unsent(bridge->client))
		stream_resume(bridge->parser);
}

static void on_client_ended(void *owner, struct str rest, const char *failure)
{
	struct bridge *bridge = owner;
	struct http_server *server = bridge->server;

	/* The client is read only when all before has been passed on, so the end can follow. */
	if (!failure && bridge->parser && shutdown(stream_fd(bridge->parser), SHUT_WR) == 0)
		return;
	drop_bridge(bridge);
	free_if_done(server);
}

static size_t on_parser_received(void *owner, struct str bytes)
{
	struct bridge *bridge = owner;

	if (bridge->server->daemon)
		return pass_on(bridge->parser, bridge->client, bytes);
	stream_write(bridge->client, bytes);
	return bytes.len;
}

static void on_parser_sent(void *owner)
{
	struct bridge *bridge = owner;

	if (!stream_unsent(bridge->parser))
		stream_resume(bridge->client);
}

static void on_parser_ended(void *owner, struct str rest, const char *failure)
{
	struct bridge *bridge = owner;

	if (bridge->parser)
		stream_close(bridge->parser);
	bridge->parser = NULL;
	stream_finish(bridge->client, bridge->server->daemon ? LINGER_MS : CLOSING_LINGER_MS);
}

static void *on_accepted(void *context, struct stream *client)
{
	static const struct stream_handler handler = {NULL, on_parser_received, on_parser_sent,
						      on_parser_ended};
	struct http_server *server = context;
	struct bridge *bridge = mem_alloc(sizeof(*bridge));
	struct endpoint peer = {.len = sizeof(struct sockaddr_in6)};
	int pair[2];

	*bridge = (struct bridge){.server = server, .client = client};
	LIST_INSERT_HEAD(&server->bridges, bridge, in_list);
	stream_limit_reads(client, BRIDGE_READ_SIZE);
	if (getpeername(stream_fd(client), &peer.any, &peer.len) != 0 ||
	    socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0, pair) != 0) {
		if (errno != ENOTCONN)
			log_fault(&server->fault, "an HTTP client is turned away: %s",
				  strerror(errno));
		on_parser_ended(bridge, STR_NONE, NULL);
		return bridge;
	}
	bridge->parser = stream_adopt(pair[0], &(struct stream_options){.loop = server->loop,
									.handler = &handler,
									.owner = bridge});
	/* If this fails the library closes its end, which ends the bridge. */
	(void)libmhd.MHD_add_connection(server->daemon, pair[1], &peer.any,
					sizeof(struct sockaddr_in6));
	uv_idle_start(server->unfinished, on_unfinished);
	return bridge;
}

static const struct exchange *exchange_of(const struct http_request *request)
{
	return (const struct exchange *)request; /* its first member */
}

const char *http_request_header(const struct http_request *request, const char *name)
{
	return libmhd.MHD_lookup_connection_value(exchange_of(request)->connection, MHD_HEADER_KIND,
						  name);
}

const char *http_request_parameter(const struct http_request *request, const char *name)
{
	const char *value = libmhd.MHD_lookup_connection_value(exchange_of(request)->connection,
							       MHD_GET_ARGUMENT_KIND, name);

	return value ? value : "";
}

void http_reply_header(struct http_request *request, const char *name, const char *value)
{
	struct exchange *exchange = CONTAINER_OF(request, struct exchange, request);

	buf_add(&exchange->headers, name, strlen(name) + 1);
	buf_add(&exchange->headers, value, strlen(value) + 1);
}

static void suspend(struct exchange *exchange)
{
	exchange->is_suspended = true;
	libmhd.MHD_suspend_connection(exchange->connection);
}

static void resume(struct exchange *exchange)
{
	if (!exchange->is_suspended)
		return;
	exchange->is_suspended = false;
	libmhd.MHD_resume_connection(exchange->connection);
	uv_idle_start(exchange->server->unfinished, on_unfinished);
}

static void on_admitted(struct waiter *waiter)
{
	resume(CONTAINER_OF(waiter, struct exchange, waiter));
}

void http_reply(struct http_request *request, unsigned status, const char *content_type,
		struct str body)
{
	struct exchange *exchange = CONTAINER_OF(request, struct exchange, request);
	struct buf copy = {0};

	buf_add_str(&copy, body);
	exchange->status = status;
	exchange->response = mem_check(libmhd.MHD_create_response_from_buffer_with_free_callback(
		copy.len, copy.data, free));
	if (content_type)
		http_reply_header(request, "Content-Type", content_type);
	/* The library refuses a header that holds a line break, and the reply goes without it. */
	for (struct str rest = buf_str(&exchange->headers), name, value;
	     str_cut(&rest, '\0', &name) && str_cut(&rest, '\0', &value);)
		(void)libmhd.MHD_add_response_header(exchange->response, name.ptr, value.ptr);
	admission_leave(&exchange->server->admission, &exchange->waiter);
	resume(exchange);
}

static void release_body(struct exchange *exchange)
{
	exchange->server->body_bytes -= exchange->body.len;
	exchange->request.body = STR("");
	buf_free(&exchange->body);
}

static void refuse_length(struct exchange *exchange)
{
	char text[80];

	snprintf(text, sizeof(text), "The body is longer than the limit of %s.\n",
		 units_size(exchange->server->service.max_body).text);
	http_reply(&exchange->request, 413, "text/plain", str_from(text));
}

static void refuse_for_now(struct exchange *exchange)
{
	http_reply_header(&exchange->request, "Retry-After", "1");
	http_reply(&exchange->request, 503, "text/plain", STR("Busy. Send this again shortly.\n"));
}

static void turn_away(void *context, struct http_request *request)
{
	refuse_for_now(CONTAINER_OF(request, struct exchange, request));
}

static struct exchange *begin_exchange(struct http_server *server,
				       struct MHD_Connection *connection, const char *method,
				       const char *path)
{
	struct exchange *exchange = mem_alloc(sizeof(*exchange));

	exchange->request = (struct http_request){method, path, STR("")};
	exchange->server = server;
	exchange->connection = connection;
	LIST_INSERT_HEAD(&server->exchanges, exchange, in_list);
	if (server->service.screen)
		server->service.screen(server->service.context, &exchange->request);

	const char *announced = http_request_header(&exchange->request, "Content-Length");
	if (exchange->response || !announced ||
	    http_request_header(&exchange->request, "Transfer-Encoding") ||
	    !str_to_u64(str_from(announced), &exchange->announced))
		return exchange;
	if (exchange->announced > server->service.max_body)
		refuse_length(exchange);
	else if (exchange->announced > SMALL_BODY &&
		 !admission_ask(&server->admission, &exchange->waiter, exchange->announced))
		suspend(exchange);
	return exchange;
}

/* The longest body gives way, so that a few stalled uploads cannot shut everyone else out. */
static void shed_bodies(struct http_server *server)
{
	while (server->body_bytes >
	       MAX(4 * (uint64_t)server->service.max_body, LEAST_BODIES_LIMIT)) {
		struct exchange *longest = LIST_FIRST(&server->exchanges);
		struct exchange *exchange;

		LIST_FOREACH (exchange, &server->exchanges, in_list) {
			if (exchange->body.len > longest->body.len)
				longest = exchange;
		}
		refuse_for_now(longest);
		release_body(longest);
	}
}

/* The library cannot answer in the middle of a body, so the rest of a refused one is discarded. */
static void take_body(struct exchange *exchange, struct str bytes)
{
	struct http_server *server = exchange->server;

	if (exchange->response)
		return;
	if (bytes.len > server->service.max_body - exchange->body.len) {
		refuse_length(exchange);
		release_body(exchange);
		return;
	}
	buf_add_str(&exchange->body, bytes);
	server->body_bytes += bytes.len;
	shed_bodies(server);
}

static void hand_over(struct exchange *exchange)
{
	struct http_server *server = exchange->server;

	exchange->request.body = buf_str(&exchange->body);
	server->service.handle(server->service.context, &exchange->request);
	release_body(exchange);
	if (!exchange->response)
		suspend(exchange);
}

/* After a wait for admission, the library calls for the headers once more. */
static bool has_whole_body(const struct exchange *exchange)
{
	return exchange->body.len >= exchange->announced;
}

/* Runs for the headers, for each piece of the body, at its end, and again after a suspension. */
static enum MHD_Result on_request(void *context, struct MHD_Connection *connection,
				  const char *path, const char *method, const char *version,
				  const char *piece, size_t *piece_len, void **slot)
{
	struct exchange *exchange = *slot;

	if (!exchange) {
		*slot = exchange = begin_exchange(context, connection, method, path);
	} else if (*piece_len) {
		take_body(exchange, str_of(piece, *piece_len));
		*piece_len = 0;
		return MHD_YES;
	} else if (!exchange->response && has_whole_body(exchange)) {
		hand_over(exchange);
	}
	if (!exchange->response)
		return MHD_YES;
	return libmhd.MHD_queue_response(connection, exchange->status, exchange->response);
}

static void on_completed(void *context, struct MHD_Connection *connection, void **slot,
			 enum MHD_RequestTerminationCode how)
{
	struct exchange *exchange = *slot;

	if (!exchange)
		return;
	admission_leave(&exchange->server->admission, &exchange->waiter);
	release_body(exchange);
	if (exchange->response)
		libmhd.MHD_destroy_response(exchange->response);
	buf_free(&exchange->headers);
	LIST_REMOVE(exchange, in_list);
	free(exchange);
}

static int start_daemon(struct http_server *server, struct err *err)
{
	if (shared_library_load(&libmhd.library, err) != 0)
		return -ELIBACC;
	server->daemon = libmhd.MHD_start_daemon(
		MHD_USE_EPOLL | MHD_USE_NO_LISTEN_SOCKET | MHD_ALLOW_SUSPEND_RESUME, 0, NULL, NULL,
		on_request, server, MHD_OPTION_NOTIFY_COMPLETED, on_completed, server,
		MHD_OPTION_CONNECTION_MEMORY_LIMIT, (size_t)CONNECTION_MEMORY,
		MHD_OPTION_CONNECTION_LIMIT, (unsigned)INT_MAX, MHD_OPTION_END);
	if (!server->daemon)
		return err_errno(err, "cannot start the HTTP server");

	int fd = libmhd.MHD_get_daemon_info(server->daemon, MHD_DAEMON_INFO_EPOLL_FD)->epoll_fd;
	server->watch = watch_new(server->loop, fd, server);
	if (!server->watch) {
		libmhd.MHD_stop_daemon(server->daemon);
		return err_set(err, -EIO, "cannot watch the HTTP server");
	}
	uv_poll_start(server->watch, UV_READABLE, on_daemon_ready);
	server->unfinished = idle_new(server->loop, server);
	admission_open(&server->admission, server->loop, MOST_ADMITTED, ADMISSION_PATIENCE_MS,
		       on_admitted);
	return 0;
}

int http_server_open(struct http_server **opened, uv_loop_t *loop,
		     const struct listener_config *config, const struct http_service *service,
		     struct err *err)
{
	static const struct stream_handler handler = {NULL, on_client_received, on_client_sent,
						      on_client_ended};
	struct http_server *server = mem_alloc(sizeof(*server));

	server->loop = loop;
	server->service = *service;
	int rc = listener_open(&server->listener, loop, config, &handler, on_accepted, server, err);
	if (rc == 0)
		rc = start_daemon(server, err);
	*opened = rc == 0 ? server : NULL;
	if (rc != 0) {
		listener_close(server->listener);
		free(server);
	}
	return rc;
}

void http_server_close(struct http_server *server)
{
	struct exchange *exchange;

	if (!server)
		return;
	/* A request that arrives during the last run must not reach a service that has stopped. */
	server->service.screen = server->service.handle = turn_away;
	LIST_FOREACH (exchange, &server->exchanges, in_list) {
		if (exchange->is_suspended)
			refuse_for_now(exchange);
	}
	/* One run resumes the connections, and the next writes their replies. */
	run_daemon(server);
	run_daemon(server);
	handle_free(server->watch);
	handle_free(server->unfinished);
	libmhd.MHD_stop_daemon(server->daemon);
	admission_close(&server->admission);
	server->daemon = NULL;
	for (struct bridge *bridge = LIST_FIRST(&server->bridges), *next; bridge; bridge = next) {
		next = LIST_NEXT(bridge, in_list);
		if (!bridge->client_spoke)
			drop_bridge(bridge);
		else if (bridge->parser)
			stream_resume(bridge->parser);
	}
	listener_close(server->listener);
	free_if_done(server);
}
