/* Each client has a multi handle of its own, so its sockets are known. That lets the kernel's
 * counters measure progress: libcurl's stop once an upload sits in the socket's buffer, which on a
 * slow link is long before it has arrived. */
#include "core/net/http_client.h"

#include "core/base/units.h"
#include "core/base/version.h"
#include "core/net/libcurl.h"
#include "core/net/socket.h"

#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <sys/queue.h>
#include <unistd.h>

enum { LONGEST_REPLY = 16 * 1024 * 1024, LONGEST_CHECK_INTERVAL_MS = 1000 };

struct open_socket {
	LIST_ENTRY(open_socket) in_list;
	int fd;
	struct traffic seen;
};

struct http_client {
	struct http_client_options options;
	CURLM *multi;
	CURL *easy;
	uv_timer_t *curl_timer;
	uv_timer_t *pace_timer;
	uv_timer_t *deadline_timer;
	LIST_HEAD(, open_socket) sockets;
	struct curl_slist *headers;
	struct buf reply;

	struct transfer {
		struct str body;
		size_t body_at;
		http_sink_fn sink;
		uint64_t metered; /* the body as it is read; headers and TLS once they are seen */
		uint64_t acknowledged;
		uint64_t progress_ms;
		bool was_connected;
		bool has_dropped_address;
		bool has_all_headers;
		struct err failure; /* ours, which says more than libcurl's */
		char curl_failure[CURL_ERROR_SIZE];
	} transfer;
};

static void note_progress(struct http_client *client)
{
	client->transfer.progress_ms = uv_now(client->options.loop);
}

static void meter_up_to(struct http_client *client, uint64_t sent)
{
	if (sent > client->transfer.metered) {
		meter_count_sent(client->options.meter, (size_t)(sent - client->transfer.metered));
		client->transfer.metered = sent;
	}
}

static void measure(struct http_client *client)
{
	struct open_socket *known;

	LIST_FOREACH (known, &client->sockets, in_list) {
		struct traffic now = socket_traffic(known->fd);

		if (now.acknowledged <= known->seen.acknowledged &&
		    now.received <= known->seen.received)
			continue;
		client->transfer.acknowledged += now.acknowledged - known->seen.acknowledged;
		meter_count_received(client->options.meter,
				     (size_t)(now.received - known->seen.received));
		known->seen = now;
		note_progress(client);
	}
	meter_up_to(client, client->transfer.acknowledged);
}

static int on_socket_made(void *context, curl_socket_t fd, curlsocktype purpose)
{
	struct http_client *client = context;
	struct open_socket *known = mem_alloc(sizeof(*known));

	known->fd = fd;
	LIST_INSERT_HEAD(&client->sockets, known, in_list);
	fcntl(fd, F_SETFD, FD_CLOEXEC); /* a program that links the library may start others */
	socket_tune(fd);
	/* So that libcurl gets to the name's next address before the deadline. */
	socket_limit_silence(fd, client->options.timeout_ms / 2 + 1);
	note_progress(client);
	return CURL_SOCKOPT_OK;
}

static int on_socket_done(void *context, curl_socket_t fd)
{
	struct http_client *client = context;
	struct open_socket *known;

	measure(client);
	client->transfer.has_dropped_address = !client->transfer.was_connected;
	LIST_FOREACH (known, &client->sockets, in_list) {
		if (known->fd == fd) {
			LIST_REMOVE(known, in_list);
			free(known);
			break;
		}
	}
	return close(fd);
}

static CURLcode on_tls_context(CURL *easy, void *tls_context, void *context)
{
	struct http_client *client = context;

	if (tls_configure(tls_context, client->options.tls, &client->transfer.failure) != 0)
		return CURLE_SSL_CERTPROBLEM;
	return CURLE_OK;
}

static int on_connected(void *context, char *peer, char *local, int peer_port, int local_port)
{
	struct http_client *client = context;
	struct open_socket *known;

	LIST_FOREACH (known, &client->sockets, in_list)
		socket_limit_silence(known->fd, 0);
	client->transfer.was_connected = true;
	return CURL_PREREQFUNC_OK;
}

static void on_paced(uv_timer_t *timer)
{
	struct http_client *client = timer->data;

	note_progress(client);
	libcurl.curl_easy_pause(client->easy, CURLPAUSE_CONT);
}

static size_t on_body_wanted(char *out, size_t size, size_t count, void *context)
{
	struct http_client *client = context;
	struct transfer *transfer = &client->transfer;
	struct str piece = str_head(str_skip(transfer->body, transfer->body_at), size * count);

	if (piece.len == 0)
		return 0;
	piece.len = meter_allowance(client->options.meter, piece.len);
	if (piece.len == 0) {
		uv_timer_start(client->pace_timer, on_paced,
			       MAX(meter_wait_ms(client->options.meter), 1), 0);
		return CURL_READFUNC_PAUSE;
	}
	memcpy(out, piece.ptr, piece.len);
	transfer->body_at += piece.len;
	meter_up_to(client, transfer->metered + piece.len);
	note_progress(client);
	return piece.len;
}

/* When a kept-alive connection turns out dead, libcurl starts again on a new one. */
static int on_rewind(void *context, curl_off_t offset, int origin)
{
	struct http_client *client = context;

	if (origin != SEEK_SET || offset != 0)
		return CURL_SEEKFUNC_CANTSEEK;
	client->transfer.body_at = 0;
	return CURL_SEEKFUNC_OK;
}

/* libcurl takes a hangup among the headers for the end of the reply. Interim replies and a proxy's
 * come here too, each with its own status line. */
static size_t on_header(char *bytes, size_t size, size_t count, void *context)
{
	struct http_client *client = context;
	struct str line = str_of(bytes, size * count);

	if (str_starts_with(line, STR("HTTP/")))
		client->transfer.has_all_headers = false;
	else if (str_equal(line, STR("\r\n")) || str_equal(line, STR("\n")))
		client->transfer.has_all_headers = true;
	return line.len;
}

static size_t on_reply_bytes(char *bytes, size_t size, size_t count, void *context)
{
	struct http_client *client = context;
	long status = 0;

	note_progress(client);
	libcurl.curl_easy_getinfo(client->easy, CURLINFO_RESPONSE_CODE, &status);
	if (client->transfer.sink && status / 100 == 2) {
		client->transfer.sink(client->options.owner, str_of(bytes, size * count));
		return size * count;
	}
	if (client->reply.len + size * count > LONGEST_REPLY) {
		err_set(&client->transfer.failure, -EFBIG, "the reply is longer than %s",
			units_size(LONGEST_REPLY).text);
		return 0;
	}
	buf_add(&client->reply, bytes, size * count);
	return size * count;
}

static void stop_transfer(struct http_client *client)
{
	libcurl.curl_multi_remove_handle(client->multi, client->easy);
	uv_timer_stop(client->pace_timer);
	uv_timer_stop(client->deadline_timer);
	measure(client);
}

/* libcurl says "after 3 ms", which would make each attempt of one outage look like a new fault. */
static void forget_elapsed_time(char *failure)
{
	static const char *const units[] = {" ms", " milliseconds"};
	char *start = strstr(failure, " after ");

	if (!start)
		return;
	const char *end = start + strlen(" after ");
	end += strspn(end, "0123456789");
	for (size_t i = 0; i < ARRAY_SIZE(units); i++) {
		if (strncmp(end, units[i], strlen(units[i])) == 0) {
			end += strlen(units[i]);
			memmove(start, end, strlen(end) + 1);
			return;
		}
	}
}

static const char *failure_text(struct http_client *client, CURLcode result)
{
	struct transfer *transfer = &client->transfer;
	long verify_result = 0;

	/* A verify result of 1 is libcurl's own, about the host name. */
	libcurl.curl_easy_getinfo(client->easy, CURLINFO_SSL_VERIFYRESULT, &verify_result);
	if (result == CURLE_PEER_FAILED_VERIFICATION && verify_result > 1)
		tls_refusal(verify_result, &transfer->failure);
	if (*transfer->failure.text)
		return transfer->failure.text;
	forget_elapsed_time(transfer->curl_failure);
	return *transfer->curl_failure ? transfer->curl_failure
				       : libcurl.curl_easy_strerror(result);
}

static void conclude(struct http_client *client, CURLcode result)
{
	struct http_response response = {.was_connected = client->transfer.was_connected,
					 .body = buf_str(&client->reply)};
	curl_off_t retry_after = 0;
	long status = 0;

	libcurl.curl_easy_getinfo(client->easy, CURLINFO_RESPONSE_CODE, &status);
	libcurl.curl_easy_getinfo(client->easy, CURLINFO_CONTENT_TYPE, &response.content_type);
	libcurl.curl_easy_getinfo(client->easy, CURLINFO_REDIRECT_URL, &response.location);
	libcurl.curl_easy_getinfo(client->easy, CURLINFO_RETRY_AFTER, &retry_after);
	response.status = (unsigned)status;
	/* Beside a success, such as 202, it says when to ask for the result. */
	if (status >= 300)
		response.retry_after_ms = (uint64_t)MIN(MAX(retry_after, 0), INT_MAX) * 1000;
	if (!response.content_type)
		response.content_type = "";
	/* A server that refuses a request early often cuts it short too. The refusal says more. */
	if (result != CURLE_OK && status < 300)
		response.failure = failure_text(client, result);
	else if (!client->transfer.has_all_headers)
		response.failure = "the reply broke off in its headers";
	else if (status < 300 && client->transfer.body_at < client->transfer.body.len)
		response.failure = "the server answered before it had the whole request";
	stop_transfer(client);
	client->options.done(client->options.owner, &response);
}

static void drive(struct http_client *client, curl_socket_t fd, int events)
{
	int unused;
	CURLMcode code = libcurl.curl_multi_socket_action(client->multi, fd, events, &unused);

	/* When an address fails, libcurl 7.88 picks the next but asks for no turn in which to dial
	 * it. Only this call gives it one. */
	while (code == CURLM_OK && client->transfer.has_dropped_address) {
		client->transfer.has_dropped_address = false;
		code = libcurl.curl_multi_socket_all(client->multi, &unused);
	}
	if (code == CURLM_OUT_OF_MEMORY)
		mem_exhausted();

	const CURLMsg *message = libcurl.curl_multi_info_read(client->multi, &unused);
	if (message && message->msg == CURLMSG_DONE)
		conclude(client, message->data.result);
}

static void on_socket_ready(uv_poll_t *watch, int status, int events)
{
	uv_os_fd_t fd = -1;

	/* After an error, reading still finds what the server said before it. */
	if (status != 0)
		events = UV_READABLE | UV_WRITABLE;
	uv_fileno((uv_handle_t *)watch, &fd);
	drive(watch->data, fd,
	      (events & UV_READABLE ? CURL_CSELECT_IN : 0) |
		      (events & UV_WRITABLE ? CURL_CSELECT_OUT : 0));
}

static int on_interest(CURL *easy, curl_socket_t fd, int what, void *context, void *assigned)
{
	struct http_client *client = context;
	uv_poll_t *watch = assigned;

	if (what == CURL_POLL_REMOVE) {
		handle_free(watch);
		return 0;
	}
	if (!watch) {
		watch = watch_new(client->options.loop, fd, client);
		libcurl.curl_multi_assign(client->multi, fd, watch);
	}
	/* Without a watch nothing moves, and the deadline ends the request. */
	if (watch)
		uv_poll_start(watch,
			      (what & CURL_POLL_IN ? UV_READABLE : 0) |
				      (what & CURL_POLL_OUT ? UV_WRITABLE : 0),
			      on_socket_ready);
	return 0;
}

static void on_curl_timer(uv_timer_t *timer)
{
	drive(timer->data, CURL_SOCKET_TIMEOUT, 0);
}

static int on_timer_wanted(CURLM *multi, long ms, void *context)
{
	struct http_client *client = context;

	if (ms < 0)
		return uv_timer_stop(client->curl_timer);
	/* The loop's clock is coarser than libcurl's, which ignores a timer that comes early. */
	uv_update_time(client->options.loop);
	return uv_timer_start(client->curl_timer, on_curl_timer, ms ? (uint64_t)ms + 1 : 0, 0);
}

static void on_deadline_check(uv_timer_t *timer)
{
	struct http_client *client = timer->data;
	struct transfer *transfer = &client->transfer;
	const char *phase = "waiting for the reply";

	measure(client);
	if (uv_is_active((uv_handle_t *)client->pace_timer) ||
	    uv_now(timer->loop) - transfer->progress_ms < client->options.timeout_ms)
		return;
	if (!transfer->was_connected)
		phase = "connecting";
	else if (transfer->acknowledged < transfer->body.len)
		phase = "sending";
	err_set(&transfer->failure, -ETIMEDOUT, "timed out: no progress for %s while %s",
		units_duration(client->options.timeout_ms).text, phase);
	conclude(client, CURLE_OPERATION_TIMEDOUT);
}

/* Each of these returns whether libcurl refused any option. */
#define REFUSES(option, value) \
	(libcurl.curl_easy_setopt(client->easy, CURLOPT_##option, value) != CURLE_OK)

static bool refuses_callbacks(struct http_client *client)
{
	return REFUSES(SOCKOPTFUNCTION, on_socket_made) || REFUSES(SOCKOPTDATA, client) ||
	       REFUSES(CLOSESOCKETFUNCTION, on_socket_done) || REFUSES(CLOSESOCKETDATA, client) ||
	       REFUSES(PREREQFUNCTION, on_connected) || REFUSES(PREREQDATA, client) ||
	       REFUSES(READFUNCTION, on_body_wanted) || REFUSES(READDATA, client) ||
	       REFUSES(SEEKFUNCTION, on_rewind) || REFUSES(SEEKDATA, client) ||
	       REFUSES(HEADERFUNCTION, on_header) || REFUSES(HEADERDATA, client) ||
	       REFUSES(WRITEFUNCTION, on_reply_bytes) || REFUSES(WRITEDATA, client) ||
	       REFUSES(ERRORBUFFER, client->transfer.curl_failure);
}

static bool refuses_tls(struct http_client *client)
{
	int verification = client->options.tls->verification;

	return REFUSES(SSL_CTX_FUNCTION, on_tls_context) || REFUSES(SSL_CTX_DATA, client) ||
	       REFUSES(CAINFO, NULL) || REFUSES(CAPATH, NULL) || REFUSES(SSL_SESSIONID_CACHE, 0L) ||
	       REFUSES(SSL_VERIFYPEER, verification == TLS_VERIFY_NONE ? 0L : 1L) ||
	       REFUSES(SSL_VERIFYHOST, verification >= TLS_VERIFY_CHAIN ? 0L : 2L);
}

static bool refuses_behaviour(struct http_client *client)
{
	return REFUSES(PROTOCOLS_STR, "http,https") ||
	       REFUSES(HTTP_VERSION, (long)CURL_HTTP_VERSION_1_1) ||
	       REFUSES(USERAGENT, "Holdfast/" HOLDFAST_VERSION) ||
	       REFUSES(ACCEPT_ENCODING, "gzip") || REFUSES(NOSIGNAL, 1L) ||
	       REFUSES(DNS_CACHE_TIMEOUT, 0L) ||
	       /* Or abandoning a request would block the loop until its lookup ends. */
	       REFUSES(QUICK_EXIT, 1L) ||
	       /* It would end a handshake that is slow but moves, and 0 means five minutes. */
	       REFUSES(CONNECTTIMEOUT_MS, (long)INT_MAX) ||
	       /* Set both proxy options, or libcurl reads the environment by rules of its own. */
	       REFUSES(PROXY, client->options.proxy_url) || REFUSES(NOPROXY, "");
}

static bool refuses_signing(struct http_client *client, const struct http_call *call)
{
	return REFUSES(AWS_SIGV4, call->aws.scope) || REFUSES(USERNAME, call->aws.key_id) ||
	       REFUSES(PASSWORD, call->aws.secret) || REFUSES(PATH_AS_IS, 1L);
}

static bool refuses_call(struct http_client *client, const struct http_call *call)
{
	if (REFUSES(URL, call->url) || REFUSES(HTTPHEADER, client->headers) ||
	    REFUSES(CUSTOMREQUEST, call->method) ||
	    (call->aws.scope && refuses_signing(client, call)))
		return true;
	if (!call->body.ptr)
		return REFUSES(HTTPGET, 1L);
	return REFUSES(POST, 1L) || REFUSES(POSTFIELDSIZE_LARGE, (curl_off_t)call->body.len);
}

int http_client_open(struct http_client **opened, const struct http_client_options *options,
		     struct err *err)
{
	if (shared_library_load(&libcurl.library, err) != 0)
		return -ELIBACC;
	/* Counted by libcurl, and left to the end of the process, where a lookup may still run. */
	if (libcurl.curl_global_init(CURL_GLOBAL_DEFAULT) != CURLE_OK)
		return err_set(err, -EIO, "cannot start libcurl");

	struct http_client *client = mem_alloc(sizeof(*client));
	client->options = *options;
	client->multi = mem_check(libcurl.curl_multi_init());
	client->easy = mem_check(libcurl.curl_easy_init());
	client->curl_timer = timer_new(options->loop, client);
	client->pace_timer = timer_new(options->loop, client);
	client->deadline_timer = timer_new(options->loop, client);
	libcurl.curl_multi_setopt(client->multi, CURLMOPT_SOCKETFUNCTION, on_interest);
	libcurl.curl_multi_setopt(client->multi, CURLMOPT_SOCKETDATA, client);
	libcurl.curl_multi_setopt(client->multi, CURLMOPT_TIMERFUNCTION, on_timer_wanted);
	libcurl.curl_multi_setopt(client->multi, CURLMOPT_TIMERDATA, client);
	if (refuses_callbacks(client) || refuses_tls(client) || refuses_behaviour(client)) {
		http_client_close(client);
		return err_set(err, -ENOTSUP,
			       "libcurl 7.87 or later, built with OpenSSL, is needed");
	}
	*opened = client;
	return 0;
}

static void add_header(struct http_client *client, const char *line)
{
	client->headers = mem_check(libcurl.curl_slist_append(client->headers, line));
}

static void set_headers(struct http_client *client, const struct http_call *call)
{
	libcurl.curl_slist_free_all(client->headers);
	client->headers = NULL;
	/* Waiting for "100 Continue" would cost a round trip. But libcurl 7.88 would sign this
	 * header, which it does not send. */
	if (!call->aws.scope)
		add_header(client, "Expect:");
	for (size_t i = 0; i < call->headers.count; i++)
		add_header(client, call->headers.items[i]);
	if (call->encoding == COMPRESSION_GZIP)
		add_header(client, "Content-Encoding: gzip");
	else if (call->encoding == COMPRESSION_ZSTD)
		add_header(client, "Content-Encoding: zstd");
}

int http_client_start(struct http_client *client, const struct http_call *call, struct err *err)
{
	uint64_t interval_ms = MIN(client->options.timeout_ms / 8 + 1, LONGEST_CHECK_INTERVAL_MS);

	set_headers(client, call);
	buf_free(&client->reply);
	client->transfer = (struct transfer){.body = call->body, .sink = call->sink};
	if (refuses_call(client, call) ||
	    libcurl.curl_multi_add_handle(client->multi, client->easy) != CURLM_OK)
		return err_set(err, -EINVAL, "libcurl does not take the request");
	note_progress(client);
	uv_timer_start(client->deadline_timer, on_deadline_check, interval_ms, interval_ms);
	return 0;
}

const char *http_client_header(struct http_client *client, const char *name)
{
	struct curl_header *header;

	return libcurl.curl_easy_header(client->easy, name, 0, CURLH_HEADER, -1, &header) ==
			       CURLHE_OK
		       ? header->value
		       : NULL;
}

void http_client_close(struct http_client *client)
{
	stop_transfer(client);
	libcurl.curl_easy_cleanup(client->easy);
	libcurl.curl_multi_cleanup(client->multi);
	handle_free(client->curl_timer);
	handle_free(client->pace_timer);
	handle_free(client->deadline_timer);
	libcurl.curl_slist_free_all(client->headers);
	buf_free(&client->reply);
	free(client);
}
