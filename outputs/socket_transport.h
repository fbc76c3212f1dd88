/* The transport of every output that writes to a stream. It connects on demand, queues shipments,
 *fails them all when the connection breaks, and leaves only the bytes to a protocol:
 *
 *	static int check(void *config, struct conf_node *node, struct text_list *hosts, ...)
 *	{
 *		return socket_check(config, node, &protocol, hosts, err);
 *	}
 *	... .check = check, .open = socket_transport_open, .send = socket_transport_send */
#pragma once

#include "core/net/tls.h"
#include "outputs/output.h"

/* The first member of the output's config, loaded by SETTING_GROUP("", ...): hosts and ssl.*. */
struct socket_config {
	struct text_list hosts;
	struct tls_config tls;
	const struct socket_protocol *protocol; /* set by the check */
};

extern const struct setting socket_settings[];

/* For the output's `check`. */
int socket_check(struct socket_config *config, struct conf_node *node,
		 const struct socket_protocol *protocol, struct text_list *hosts, struct err *err);

/* An output's `from_url`, for scheme://host:port. A scheme that ends in "tls" turns TLS on. */
int socket_from_url(struct conf_node *node, const char *url, struct err *err);

/* What a protocol sees of its transport. */
struct socket_transport {
	const void *config; /* the output's */
	void *state;	    /* state_size bytes, zeroed for each connection */
	void *lasting;	    /* lasting_size bytes, zeroed once */
	struct transport_context *context;
	struct tls_source *tls;
};

/* A shipment on its way. */
struct request {
	struct shipment *shipment;
	size_t answered;  /* the events before this index have their verdicts */
	uint64_t awaited; /* the protocol's, to match acknowledgements with */
	void *context;	  /* the protocol's too */
};

struct socket_protocol {
	uint16_t default_port; /* with 0, each host must name one */
	uint16_t tls_port;     /* if the default is another under TLS */
	size_t state_size;
	size_t lasting_size;

	/* It asks for contact at the start and after each connection, and encodes shipments of no
	 * events too. */
	bool stays_connected;

	/* No two requests share a TLS record, which the peer can read only once it has all of it.
	 */
	bool sends_apart;

	/* Optional. Runs once connected, and may write. Shipments then wait for
	 * socket_transport_ready.
	 */
	void (*greet)(struct socket_transport *transport);

	/* Adds the shipment, which has at least one event, to the end of `out`. It may judge single
	 * events; if it adds nothing, the shipment is finished as delivered but for those. */
	void (*encode)(struct socket_transport *transport, struct request *request,
		       struct buf *out);

	/* Moves one reply, 1 MiB at most, out of *bytes and acts on it. -EAGAIN if it is not all
	 * there; any other failure drops the connection, and what is unanswered has failed.
	 * NULL for a protocol without replies: a shipment is then delivered once it is written, and
	 * the output sets `in_transit` to socket_transport_in_transit. */
	int (*take_reply)(struct socket_transport *transport, struct str *bytes, struct err *err);

	/* Optional. May write a goodbye before an idle connection is closed. */
	void (*say_goodbye)(struct socket_transport *transport);

	/* Optional. Frees what the state holds, which may still be all zeroes. */
	void (*release)(void *state);
};

int socket_transport_open(void **opened, const void *config, struct transport_context *context,
			  struct err *err);
void socket_transport_send(void *opened, struct shipment *shipment);
size_t socket_transport_in_transit(void *opened);
void socket_transport_close(void *opened);

/* The rest is for the protocol's callbacks. Each takes effect when the callback returns. */

void socket_transport_write(struct socket_transport *transport, struct str bytes);
void socket_transport_ready(struct socket_transport *transport);

/* Of the requests that are encoded and not finished; NULL if there are none. */
struct request *socket_transport_oldest(struct socket_transport *transport);

/* Gives a verdict to its oldest event that was sent and has none. It outlasts a break. */
void socket_transport_answer_next(struct request *request, enum verdict verdict, struct str reason);

/* The oldest is delivered, but for the events that were judged singly. */
void socket_transport_finish_oldest(struct socket_transport *transport);
