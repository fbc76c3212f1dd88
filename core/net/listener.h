/* Accepts streams on one address. */
#pragma once

#include "core/net/stream.h"

struct listener;

struct listener_config {
	struct address address; /* worked out by the check; first, for input_type.listens */

	const char *host;
	uint64_t max_connections;
	uint64_t timeout_ms;
	struct tls_config tls;
};

/* For SETTING_GROUP("", ...): host, max_connections, timeout and ssl.*. */
extern const struct setting listener_settings[];

/* After loading. Without `host` the address is loopback at default_port; with 0, it is required. */
int listener_check(struct listener_config *config, struct conf_node *node, uint16_t default_port,
		   struct err *err);

/* Returns the owner for the stream's handler. It closes the stream with listener_drop. */
typedef void *(*listener_accept_fn)(void *context, struct stream *stream);

/* The config and the handler must outlive the listener. At max_connections, or at its share of
 * the descriptors, further clients wait in the kernel's queue. */
int listener_open(struct listener **opened, uv_loop_t *loop, const struct listener_config *config,
		  const struct stream_handler *handler, listener_accept_fn accepted, void *context,
		  struct err *err);

/* stream_close, and room for another connection. */
void listener_drop(struct listener *listener, struct stream *stream);

size_t listener_connections(const struct listener *listener);

/* Frees the address at once. Streams stay open, and listener_drop may be called for each of them
 * before or after this; the listener is freed with the last. It accepts NULL. */
void listener_close(struct listener *listener);
