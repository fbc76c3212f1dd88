/* What the network layer asks of the kernel's TCP, and of libuv's handles. */
#pragma once

#include <stddef.h>
#include <stdint.h>
#include <uv.h>

/* Sends small writes at once, and probes a silent peer so that a dead one is noticed. */
void socket_tune(int fd);

/* Makes the kernel give up on a peer that leaves what was sent unanswered for this long, the
 * request to connect included, though for that it waits at least a second. 0 restores its own
 * patience. */
void socket_limit_silence(int fd, uint64_t ms);

/* Bytes that were written to a TCP socket and that the peer has not acknowledged. */
size_t socket_unacknowledged(int fd);

/* Bytes that the kernel has received and that wait to be read. */
size_t socket_unread(int fd);

struct traffic {
	uint64_t acknowledged;
	uint64_t received;
};

/* Since the TCP connection began. */
struct traffic socket_traffic(int fd);

/* Handles with memory of their own, so that their owner can be freed without waiting for them.
 * A watch is NULL if the loop cannot take the socket. */
uv_timer_t *timer_new(uv_loop_t *loop, void *data);
uv_idle_t *idle_new(uv_loop_t *loop, void *data);
uv_poll_t *watch_new(uv_loop_t *loop, int fd, void *data);

/* Stops the handle, which may be NULL, and frees it when libuv lets go. */
void handle_free(void *handle);
