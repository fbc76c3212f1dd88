#include "core/net/dial.h"

#include "core/base/blocking_job.h"
#include "core/base/mem.h"
#include "core/net/socket.h"

#include <string.h>
#include <unistd.h>

enum { MOST_ENDPOINTS = 32, LEAST_SHARE_MS = 3000 };

/* It cannot be stopped, so it may outlive its dial. */
struct lookup {
	struct dial *dial;
	struct address address;
	struct endpoint endpoints[MOST_ENDPOINTS];
	int count; /* or an error */
	struct err failure;
};

struct dial {
	struct address address;
	uint64_t timeout_ms;
	dial_fn done;
	void *context;
	uv_timer_t *timer;
	struct blocking_job *lookup;
	struct endpoint endpoints[MOST_ENDPOINTS];
	size_t count;
	size_t tried;
	int fd;
	uv_poll_t *watch;
	struct err failure; /* the latest */
};

static void end_attempt(struct dial *dial)
{
	handle_free(dial->watch);
	dial->watch = NULL;
	if (dial->fd >= 0)
		close(dial->fd);
	dial->fd = -1;
}

void dial_cancel(struct dial *dial)
{
	blocking_job_cancel(dial->lookup);
	end_attempt(dial);
	handle_free(dial->timer);
	free(dial);
}

/* Hands over the socket, or the failure if there is none. */
static void finish(struct dial *dial)
{
	struct err failure = dial->failure;
	dial_fn done = dial->done;
	void *context = dial->context;
	int fd = dial->fd;

	dial->fd = -1;
	dial_cancel(dial);
	done(context, fd, fd < 0 ? failure.text : NULL);
}

static void start_deadline(struct dial *dial, uv_timer_cb expired, uint64_t ms)
{
	if (ms)
		uv_timer_start(dial->timer, expired, ms, 0);
}

static void note_failure(struct dial *dial, int code)
{
	err_set(&dial->failure, -code, "cannot connect to %s: %s",
		address_show(&dial->address).text, strerror(code));
	end_attempt(dial);
}

static void try_next(struct dial *dial);

static void on_connected(uv_poll_t *watch, int status, int events)
{
	struct dial *dial = watch->data;
	int code = 0;

	if (getsockopt(dial->fd, SOL_SOCKET, SO_ERROR, &code, &(socklen_t){sizeof(code)}) != 0)
		code = errno;
	if (code == 0) {
		finish(dial);
		return;
	}
	note_failure(dial, code);
	try_next(dial);
}

static void on_connect_timeout(uv_timer_t *timer)
{
	note_failure(timer->data, ETIMEDOUT);
	try_next(timer->data);
}

static bool begin_attempt(struct dial *dial, const struct endpoint *endpoint)
{
	dial->fd = socket(endpoint->any.sa_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
	if (dial->fd < 0)
		return false;
	if (connect(dial->fd, &endpoint->any, endpoint->len) != 0 && errno != EINPROGRESS)
		return false;
	dial->watch = watch_new(dial->timer->loop, dial->fd, dial);
	return dial->watch && uv_poll_start(dial->watch, UV_WRITABLE, on_connected) == 0;
}

static void try_next(struct dial *dial)
{
	while (dial->tried < dial->count) {
		if (begin_attempt(dial, &dial->endpoints[dial->tried++])) {
			start_deadline(dial, on_connect_timeout,
				       MAX(dial->timeout_ms / dial->count,
					   MIN(dial->timeout_ms, LEAST_SHARE_MS)));
			return;
		}
		note_failure(dial, errno);
	}
	finish(dial);
}

static void look_up_off_loop(void *self)
{
	struct lookup *lookup = self;

	lookup->count = address_look_up(&lookup->address, lookup->endpoints, MOST_ENDPOINTS,
					&lookup->failure);
}

static void on_looked_up(void *self, int rc)
{
	const struct lookup *lookup = self;
	struct dial *dial = lookup->dial;

	dial->lookup = NULL;
	if (rc != 0) {
		err_set(&dial->failure, rc, "cannot look up %s: %s", dial->address.host,
			uv_strerror(rc));
	} else if (lookup->count < 0) {
		dial->failure = lookup->failure;
	} else {
		dial->count = (size_t)lookup->count;
		memcpy(dial->endpoints, lookup->endpoints, sizeof(dial->endpoints));
	}
	try_next(dial);
}

static void on_start(uv_timer_t *timer)
{
	static const struct blocking_job_ops looking_up = {look_up_off_loop, on_looked_up,
							   .frees_data = true};
	struct dial *dial = timer->data;

	if (address_to_endpoint(&dial->address, &dial->endpoints[0])) {
		dial->count = 1;
		try_next(dial);
		return;
	}
	struct lookup *lookup = mem_alloc(sizeof(*lookup));
	lookup->dial = dial;
	lookup->address = dial->address;
	dial->lookup = blocking_job_start(timer->loop, &looking_up, lookup);
	if (dial->timeout_ms)
		blocking_job_abandon_after(dial->lookup, dial->timeout_ms);
}

struct dial *dial_start(uv_loop_t *loop, const struct address *address, uint64_t timeout_ms,
			dial_fn done, void *context)
{
	struct dial *dial = mem_alloc(sizeof(*dial));

	dial->address = *address;
	dial->timeout_ms = timeout_ms;
	dial->done = done;
	dial->context = context;
	dial->fd = -1;
	dial->timer = timer_new(loop, dial);
	uv_timer_start(dial->timer, on_start, 0, 0);
	return dial;
}
