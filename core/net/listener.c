#include "core/net/listener.h"

#include "core/base/descriptors.h"
#include "core/base/log.h"
#include "core/net/socket.h"

#include <unistd.h>

enum {
	ACCEPTS_AT_A_TIME = 64,
	HANDSHAKES_AT_A_TIME = 128,
	HANDSHAKE_PATIENCE_MS = 4000,
	RETRY_MS = 250,
	ASSURED_CONNECTIONS = 4,
};

struct listener {
	const struct listener_config *config;
	struct stream_options options;
	struct tls_source tls;
	struct admission handshakes;
	listener_accept_fn accepted;
	void *context;
	int fd;
	uv_poll_t *watch; /* NULL once closed */
	uv_timer_t *retry;
	size_t connections;
	struct log_fault fault;
};

static _Thread_local size_t all_connections;

const struct setting listener_settings[] = {
	SETTING("host", as_text, struct listener_config, host, NULL,
		"Where to listen: host:port, :port for 127.0.0.1, or unix:/path. Use 0.0.0.0 or "
		"[::] to accept other machines."),
	SETTING("max_connections", as_count, struct listener_config, max_connections, "2048",
		"Further clients wait until a connection closes.", .min = 1),
	SETTING("timeout", as_duration, struct listener_config, timeout_ms, "5m",
		"Close a connection after this long without progress; 0 is never."),
	SETTING_GROUP("ssl", struct listener_config, tls, tls_server_settings),
	SETTINGS_END,
};

int listener_check(struct listener_config *config, struct conf_node *node, uint16_t default_port,
		   struct err *err)
{
	const char *host = config->host ? config->host : "127.0.0.1";

	if (!config->host && default_port == 0)
		return conf_error(node, err, "\"host\" is required, such as 127.0.0.1:5170");
	if (address_from_text(&config->address, host, default_port, err) != 0)
		return conf_error(conf_at(node, "host"), err, "%s", err->text);
	return tls_check_server(&config->tls, node, err);
}

static void on_connection(uv_poll_t *watch, int status, int events);

static void accept_again(struct listener *listener)
{
	if (!uv_is_active((uv_handle_t *)listener->watch))
		uv_poll_start(listener->watch, UV_READABLE, on_connection);
}

static void on_retry(uv_timer_t *timer)
{
	accept_again(timer->data);
}

static void pause_accepting(struct listener *listener, const char *cause)
{
	log_fault(&listener->fault, "%s: %s; new clients wait",
		  address_show(&listener->config->address).text, cause);
	uv_poll_stop(listener->watch);
	uv_timer_start(listener->retry, on_retry, RETRY_MS, 0);
}

/* Why no further client may be accepted, or NULL. A listener takes at most four fifths of the
 * descriptors that the others have left, so a crowd at one address shuts out no other. */
static const char *reached_limit(const struct listener *listener)
{
	size_t left = descriptors_share() - MIN(all_connections, descriptors_share());

	if (listener->connections >= listener->config->max_connections)
		return "max_connections is reached";
	if (listener->connections >= MAX(4 * left, ASSURED_CONNECTIONS))
		return "its share of the limit on open files (`ulimit -n`) is used up";
	return NULL;
}

static void on_connection(uv_poll_t *watch, int status, int events)
{
	struct listener *listener = watch->data;

	if (reached_limit(listener)) {
		pause_accepting(listener, reached_limit(listener));
		return;
	}
	for (int i = 0; i < ACCEPTS_AT_A_TIME && !reached_limit(listener); i++) {
		int fd = accept4(listener->fd, NULL, NULL, SOCK_NONBLOCK | SOCK_CLOEXEC);

		if (fd >= 0) {
			struct stream *stream = stream_adopt(fd, &listener->options);

			listener->connections++;
			all_connections++;
			stream_set_owner(stream, listener->accepted(listener->context, stream));
			continue;
		}
		/* Any other failure is one client's. */
		if (errno == EMFILE || errno == ENFILE || errno == ENOBUFS || errno == ENOMEM)
			pause_accepting(listener, strerror(errno));
		return;
	}
}

static int bind_and_watch(struct listener *listener, struct err *err)
{
	const struct address *address = &listener->config->address;
	int fd = address_bind(address, SOCK_STREAM, err);

	if (fd < 0)
		return fd;
	if (listen(fd, SOMAXCONN) == 0)
		listener->watch = watch_new(listener->options.loop, fd, listener);
	if (!listener->watch) {
		int rc = err_errno(err, "cannot listen on %s", address_show(address).text);

		close(fd);
		return rc;
	}
	listener->fd = fd;
	listener->retry = timer_new(listener->options.loop, listener);
	accept_again(listener);
	return 0;
}

static void free_if_done(struct listener *listener)
{
	if (listener->watch || listener->connections)
		return;
	admission_close(&listener->handshakes);
	tls_source_free(&listener->tls);
	free(listener);
}

int listener_open(struct listener **opened, uv_loop_t *loop, const struct listener_config *config,
		  const struct stream_handler *handler, listener_accept_fn accepted, void *context,
		  struct err *err)
{
	struct listener *listener = mem_alloc(sizeof(*listener));

	*listener = (struct listener){
		.config = config,
		.options = {.loop = loop,
			    .timeout_ms = config->timeout_ms,
			    .tls = config->tls.enabled ? &listener->tls : NULL,
			    .handshakes = config->tls.enabled ? &listener->handshakes : NULL,
			    .handler = handler},
		.tls.config = &config->tls,
		.accepted = accepted,
		.context = context,
	};
	admission_open(&listener->handshakes, loop, HANDSHAKES_AT_A_TIME, HANDSHAKE_PATIENCE_MS,
		       stream_admit);
	int rc = config->tls.enabled ? tls_source_refresh(&listener->tls, err) : 0;
	if (rc == 0)
		rc = bind_and_watch(listener, err);
	*opened = rc == 0 ? listener : NULL;
	free_if_done(listener);
	return rc;
}

void listener_drop(struct listener *listener, struct stream *stream)
{
	stream_close(stream);
	listener->connections--;
	all_connections--;
	if (listener->watch)
		accept_again(listener);
	free_if_done(listener);
}

size_t listener_connections(const struct listener *listener)
{
	return listener->connections;
}

void listener_close(struct listener *listener)
{
	if (!listener)
		return;
	handle_free(listener->watch);
	handle_free(listener->retry);
	listener->watch = NULL;
	close(listener->fd);
	if (listener->config->address.is_unix)
		unlink(listener->config->address.host);
	free_if_done(listener);
}
