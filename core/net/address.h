/* Where to connect or listen: "name", "name:port", "[::1]:port", ":port" (loopback), or
 * "unix:/path". */
#pragma once

#include "core/base/err.h"

#include <stdbool.h>
#include <stdint.h>
#include <sys/socket.h>

/* An address as the kernel takes it. */
struct endpoint {
	union {
		struct sockaddr any;
		struct sockaddr_storage storage;
	};
	socklen_t len;
};

struct address {
	char host[256]; /* a name, an IP address without brackets, or the path of a Unix socket */
	uint16_t port;
	bool is_unix;

	/* From address_look_up_local: where a name is listened on or, if `len` is 0, why nowhere.
	 */
	struct endpoint local;
	const char *lookup_failure;
};

/* With a default_port of 0 the text must name one. */
int address_from_text(struct address *address, const char *text, uint16_t default_port,
		      struct err *err);

/* A socket's path is limited to 107 bytes and a folder's is not, so the address goes through a
 * descriptor of the folder. Returns that descriptor, to be closed after the last use of the
 * address, or -errno. */
int address_in_folder(struct address *address, const char *folder, const char *name,
		      struct err *err);

/* False if the host is a name, which has to be looked up. */
bool address_to_endpoint(const struct address *address, struct endpoint *endpoint);

/* Blocks. Returns how many endpoints it has filled in, or an error. */
int address_look_up(const struct address *address, struct endpoint *endpoints, int most,
		    struct err *err);

/* Blocks. A name needs this before address_bind, which reports a failure of it. */
void address_look_up_local(struct address *address);

/* Returns a non-blocking SOCK_STREAM or SOCK_DGRAM socket that is bound to the address, or -errno.
 * A Unix socket that a dead process left behind is replaced. */
int address_bind(const struct address *address, int type, struct err *err);

/* At a guest's end: closes those of its bound sockets that instance_fail has left open. */
struct instance;
void address_close_bound(struct instance *instance);

/* Returned by value, like a phrase. */
struct address_text {
	char text[272];
};

struct address_text address_show(const struct address *address);
struct address_text endpoint_show(const struct sockaddr *endpoint); /* "[::1]:514"; "local" */
