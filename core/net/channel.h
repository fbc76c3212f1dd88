/* A connected socket with TLS on it or not: single non-blocking steps, counted on the meter. */
#pragma once

#include "core/net/meter.h"
#include "core/net/tls.h"

#include <sys/types.h>

struct channel {
	int fd;
	SSL *session;	     /* or NULL */
	struct meter *meter; /* or NULL */
	bool tls_must_write; /* the handshake or a read goes on when the socket is writable */
	size_t retry_len;    /* OpenSSL holds part of a write this long, and must get it again */
	uint64_t counted_out;
	uint64_t counted_in;
};

/* `host` is as for tls_source_session. */
int channel_start_tls(struct channel *channel, struct tls_source *source, const char *host,
		      struct err *err);

/* These three return -EAGAIN, without a sentence, when the socket is not ready. */
int channel_handshake(struct channel *channel, struct err *err);

/* 0 is the end. */
ssize_t channel_read(struct channel *channel, char *bytes, size_t capacity, struct err *err);

/* 0 if the meter allows nothing now. What is not taken must start the next write. */
ssize_t channel_write(struct channel *channel, struct str bytes, struct err *err);

/* Whether a read would find bytes although the socket may be empty. */
bool channel_has_buffered_input(const struct channel *channel);

void channel_end_output(struct channel *channel);
void channel_close(struct channel *channel);
