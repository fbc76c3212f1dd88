/* One connection, dialled or accepted, over TCP or a Unix socket, with or without TLS.
 *
 * Every phase has a deadline that only progress renews. An adopted stream with nothing half read
 * or half written holds no buffer. Handlers run on the loop, never from inside a stream_ call, and
 * may call anything here, stream_close included. SIGPIPE must be ignored. */
#pragma once

#include "core/net/address.h"
#include "core/net/admission.h"
#include "core/net/meter.h"
#include "core/net/tls.h"

#include <uv.h>

struct stream;

struct stream_handler {
	/* Optional. Connected, and past the TLS handshake. */
	void (*opened)(void *owner);

	/* Returns how many of the bytes it has used. The rest is offered again with whatever
	 * follows it, or after stream_resume: the owner must limit how much it leaves. */
	size_t (*received)(void *owner, struct str bytes);

	/* Optional. Queued bytes have gone to the kernel, so stream_unsent has shrunk. */
	void (*sent)(void *owner);

	/* Nothing more will be received; `rest` is what was left unused. Without a failure the
	 * peer has closed its side in order and may still be reading: until stream_close, writing
	 * goes on, and this runs once more if that fails or stream_finish completes. */
	void (*ended)(void *owner, struct str rest, const char *failure);
};

/* What is pointed to must outlive the stream. */
struct stream_options {
	uv_loop_t *loop;
	uint64_t timeout_ms;	      /* without progress; 0 is no limit */
	struct tls_source *tls;	      /* or NULL */
	struct meter *meter;	      /* or NULL */
	struct admission *handshakes; /* or NULL; opened with stream_admit */
	const struct stream_handler *handler;
	void *owner;
};

/* Looks the name up afresh and tries each of its addresses. Bytes may be written at once. */
struct stream *stream_dial(const struct address *address, const struct stream_options *options);

/* Takes over a connected non-blocking socket, as the server's side. */
struct stream *stream_adopt(int fd, const struct stream_options *options);

/* Lets a TLS handshake begin that has waited for its turn. */
void stream_admit(struct waiter *waiter);

void stream_set_owner(struct stream *stream, void *owner);

/* Frees the stream, and no handler runs again. What the kernel takes at once is still sent. */
void stream_close(struct stream *stream);

/* Sends what is queued, closes this side, and discards input until the peer closes too or
 * `patience_ms` pass without progress. Then `ended` runs. */
void stream_finish(struct stream *stream, uint64_t patience_ms);

void stream_write(struct stream *stream, struct str bytes);

/* Writing without a copy: add to the end of this buffer, then flush. */
struct buf *stream_output(struct stream *stream);
void stream_flush(struct stream *stream);

/* Hands the kernel what it takes of the output now, without `sent`. A failure is reported later. */
void stream_push(struct stream *stream);

/* Whether bytes have arrived that are not yet offered to the owner. */
bool stream_has_unread(const struct stream *stream);

size_t stream_unsent(const struct stream *stream);	/* not yet taken by the kernel */
uint64_t stream_written(const struct stream *stream);	/* all that was ever queued */
uint64_t stream_confirmed(const struct stream *stream); /* of a dialled stream: reached the peer */

/* While paused, nothing is received and the peer's silence is not held against it. */
void stream_pause(struct stream *stream);
void stream_resume(struct stream *stream);

/* Reads at most this much at a time, which bounds what a paused stream is left holding. */
void stream_limit_reads(struct stream *stream, size_t bytes);

/* Whether silence counts against the deadline even when nothing is left to send. At first it does
 * for an adopted stream, which makes an idle timeout, and does not for a dialled one. */
void stream_expect(struct stream *stream, bool expects_input);

struct address_text stream_peer(const struct stream *stream);

/* The verified one of an open stream, or NULL. */
const X509 *stream_peer_certificate(const struct stream *stream);

/* Who is at the other end of a Unix socket. False, with errno set, if the kernel does not say. */
bool stream_peer_user(const struct stream *stream, struct ucred *peer);

int stream_fd(const struct stream *stream); /* only for asking the kernel about the socket */
