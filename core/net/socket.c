#include "core/net/socket.h"

#include "core/base/macros.h"
#include "core/base/mem.h"

#include <limits.h>
#include <netinet/tcp.h>
#include <sys/ioctl.h>

/* Often enough to keep a NAT's mapping alive, seldom enough for a metered link. */
enum { PROBE_AFTER_SECONDS = 120, PROBE_EVERY_SECONDS = 15, PROBES = 4 };

/* Each is an improvement that a Unix socket refuses, so failures mean nothing. */
static void set_option(int fd, int level, int name, int value)
{
	(void)setsockopt(fd, level, name, &value, sizeof(value));
}

void socket_tune(int fd)
{
	set_option(fd, IPPROTO_TCP, TCP_NODELAY, 1);
	set_option(fd, IPPROTO_TCP, TCP_KEEPIDLE, PROBE_AFTER_SECONDS);
	set_option(fd, IPPROTO_TCP, TCP_KEEPINTVL, PROBE_EVERY_SECONDS);
	set_option(fd, IPPROTO_TCP, TCP_KEEPCNT, PROBES);
	set_option(fd, SOL_SOCKET, SO_KEEPALIVE, 1);
}

void socket_limit_silence(int fd, uint64_t ms)
{
	set_option(fd, IPPROTO_TCP, TCP_USER_TIMEOUT, (int)MIN(ms, INT_MAX));
}

static size_t queued_bytes(int fd, unsigned long queue)
{
	int bytes = 0;

	return ioctl(fd, queue, &bytes) == 0 ? (size_t)bytes : 0;
}

size_t socket_unacknowledged(int fd)
{
	return queued_bytes(fd, TIOCOUTQ);
}

size_t socket_unread(int fd)
{
	return queued_bytes(fd, FIONREAD);
}

struct traffic socket_traffic(int fd)
{
	/* Only the kernel's tcp_info has these counters, and its header clashes with the C
	 * library's, which libuv includes. */
	struct {
		uint8_t earlier_members[120];
		struct traffic traffic;
	} info = {0};
	socklen_t size = sizeof(info);

	(void)getsockopt(fd, IPPROTO_TCP, TCP_INFO, &info, &size);
	return info.traffic;
}

uv_timer_t *timer_new(uv_loop_t *loop, void *data)
{
	uv_timer_t *timer = mem_alloc(sizeof(*timer));

	uv_timer_init(loop, timer);
	timer->data = data;
	return timer;
}

uv_idle_t *idle_new(uv_loop_t *loop, void *data)
{
	uv_idle_t *idle = mem_alloc(sizeof(*idle));

	uv_idle_init(loop, idle);
	idle->data = data;
	return idle;
}

uv_poll_t *watch_new(uv_loop_t *loop, int fd, void *data)
{
	uv_poll_t *watch = mem_alloc(sizeof(*watch));

	if (uv_poll_init_socket(loop, watch, fd) != 0) {
		free(watch);
		return NULL;
	}
	watch->data = data;
	return watch;
}

static void on_closed(uv_handle_t *handle)
{
	free(handle);
}

void handle_free(void *handle)
{
	if (handle)
		uv_close(handle, on_closed);
}
