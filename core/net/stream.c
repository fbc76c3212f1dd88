/* Whatever wakes a stream, `advance` takes each step that is possible and `watch` decides what to
 * wait for next. The public calls only change the state and call `watch`. */
#include "core/net/stream.h"

#include "core/base/clock.h"
#include "core/base/units.h"
#include "core/net/channel.h"
#include "core/net/dial.h"
#include "core/net/socket.h"

#include <openssl/ssl.h>

enum {
	READ_SIZE = 64 * 1024,
	MOST_KEPT_OUTPUT = 2 * 1024 * 1024,
	LONGEST_HANDSHAKE_SILENCE_MS = 30000, /* of a client, whatever the idle timeout */
	LONGEST_CONFIRM_POLL_MS = 1000,
};

/* A stream only ever moves down this list. */
enum phase {
	DIALLING,
	CONNECTED, /* it has not yet asked for its turn to shake hands */
	QUEUED,	   /* for that turn */
	HANDSHAKING,
	OPEN,
	FINISHING,   /* it sends what is queued, and discards input */
	HALF_CLOSED, /* it waits for the peer to close too */
	OVER,
};

enum input_state {
	INPUT_FLOWING,
	INPUT_PAUSED,
	INPUT_RESUMED, /* what the owner left unused has yet to be offered again */
	INPUT_ENDED,
};

struct stream {
	struct stream_options options;
	enum phase phase;
	enum input_state input_state;
	struct dial *dial;
	char *host; /* of a dialled stream */
	struct channel channel;
	uv_poll_t *poll;
	int polled; /* UV_READABLE, UV_WRITABLE */
	uv_timer_t timer;
	struct waiter waiter; /* for its handshake */

	struct buf input;  /* left unused by the owner */
	struct buf output; /* of which the kernel has the first output_at bytes */
	size_t output_at;
	uint64_t taken; /* by the kernel, ever */
	uint64_t confirmed;
	uint64_t progress_ms;
	size_t read_size;

	bool awaits_tcp_acks; /* bytes count as confirmed only once the peer's system has them */
	bool expects_input;   /* see stream_expect */
	bool is_throttled;    /* the meter stopped the last write */
	bool was_waiting;     /* for the peer, at the last `watch` */
};

static void on_poll(uv_poll_t *poll, int status, int events);
static void on_timer(uv_timer_t *timer);

static uint64_t now_ms(const struct stream *stream)
{
	return uv_now(stream->options.loop);
}

static void note_progress(struct stream *stream)
{
	stream->progress_ms = now_ms(stream);
}

static bool is_opening(const struct stream *stream)
{
	return stream->phase >= CONNECTED && stream->phase < OPEN;
}

static bool is_established(const struct stream *stream)
{
	return stream->phase >= OPEN && stream->phase < OVER;
}

static bool is_finishing(const struct stream *stream)
{
	return stream->phase == FINISHING || stream->phase == HALF_CLOSED;
}

static bool is_reading(const struct stream *stream)
{
	return stream->input_state != INPUT_ENDED &&
	       (stream->input_state != INPUT_PAUSED || is_finishing(stream));
}

static bool is_waiting_for_peer(const struct stream *stream)
{
	return is_opening(stream) || is_finishing(stream) ||
	       stream->confirmed < stream_written(stream) ||
	       (stream->expects_input && is_reading(stream));
}

static uint64_t deadline_ms(const struct stream *stream)
{
	uint64_t timeout_ms = stream->options.timeout_ms ? stream->options.timeout_ms : NEVER;

	if (is_opening(stream) && !stream->host)
		return MIN(timeout_ms, LONGEST_HANDSHAKE_SILENCE_MS);
	return timeout_ms;
}

static int wanted_events(const struct stream *stream)
{
	if (stream->phase == QUEUED)
		return 0;
	if (is_opening(stream))
		return stream->channel.tls_must_write ? UV_WRITABLE : UV_READABLE;

	bool has_output = stream_unsent(stream)
				  ? !stream->is_throttled
				  : is_reading(stream) && stream->channel.tls_must_write;
	return (is_reading(stream) ? UV_READABLE : 0) | (has_output ? UV_WRITABLE : 0);
}

static uint64_t next_wake_ms(const struct stream *stream)
{
	uint64_t silence_ms = now_ms(stream) - stream->progress_ms;
	uint64_t patience = deadline_ms(stream);
	uint64_t wait_ms = NEVER;

	if (stream->phase == FINISHING && !stream_unsent(stream))
		return 0;
	if (is_established(stream) &&
	    (stream->input_state == INPUT_RESUMED ||
	     (is_reading(stream) && channel_has_buffered_input(&stream->channel))))
		return 0;
	if (is_waiting_for_peer(stream) && patience != NEVER)
		wait_ms = patience - MIN(silence_ms, patience);
	if (stream->is_throttled)
		wait_ms = MIN(wait_ms, MAX(meter_wait_ms(stream->options.meter), 1));
	/* The kernel does not announce acknowledgements, so ask now and then. */
	if (stream->confirmed < stream->taken)
		wait_ms = MIN(wait_ms, MIN(1 + patience / 8, LONGEST_CONFIRM_POLL_MS));
	return wait_ms;
}

static void watch(struct stream *stream)
{
	if (stream->phase == DIALLING || stream->phase == OVER)
		return;
	if (!stream->was_waiting)
		note_progress(stream);
	stream->was_waiting = is_waiting_for_peer(stream);

	int events = wanted_events(stream);
	if (events != stream->polled)
		uv_poll_start(stream->poll, events, on_poll);
	stream->polled = events;

	uint64_t wait_ms = next_wake_ms(stream);
	if (wait_ms == NEVER)
		uv_timer_stop(&stream->timer);
	else
		uv_timer_start(&stream->timer, on_timer, wait_ms, 0);
}

static void leave_handshakes(struct stream *stream)
{
	if (stream->options.handshakes && (stream->phase == QUEUED || stream->phase == HANDSHAKING))
		admission_leave(stream->options.handshakes, &stream->waiter);
}

static void disconnect(struct stream *stream)
{
	leave_handshakes(stream);
	if (stream->dial)
		dial_cancel(stream->dial);
	handle_free(stream->poll);
	stream->dial = NULL;
	stream->poll = NULL;
	stream->phase = OVER;
	uv_timer_stop(&stream->timer);
}

static void end(struct stream *stream, const char *failure)
{
	disconnect(stream);
	stream->options.handler->ended(stream->options.owner, buf_str(&stream->input), failure);
}

static void offer(struct stream *stream, struct str fresh)
{
	if (stream->input_state == INPUT_RESUMED)
		stream->input_state = INPUT_FLOWING;
	if (is_finishing(stream))
		return;
	note_progress(stream);

	struct buf held = stream->input;
	if (held.len) {
		buf_add_str(&held, fresh);
		fresh = buf_str(&held);
	}
	size_t used =
		fresh.len ? stream->options.handler->received(stream->options.owner, fresh) : 0;
	if (held.len && used == 0) {
		stream->input = held;
		return;
	}
	/* A new buffer, so that one long message does not keep its memory for good. */
	stream->input = (struct buf){0};
	buf_add_str(&stream->input, str_skip(fresh, used));
	buf_free(&held);
}

static void receive(struct stream *stream)
{
	char bytes[READ_SIZE];
	struct err err;
	ssize_t got = channel_read(&stream->channel, bytes, stream->read_size, &err);

	if (got > 0) {
		offer(stream, str_of(bytes, (size_t)got));
	} else if (got == 0) {
		stream->input_state = INPUT_ENDED;
		if (is_finishing(stream))
			return;
		stream->options.handler->ended(stream->options.owner, buf_str(&stream->input),
					       NULL);
		buf_free(&stream->input);
	} else if (got != -EAGAIN) {
		end(stream, err.text);
	}
}

static void confirm(struct stream *stream)
{
	uint64_t confirmed = stream_confirmed(stream);

	if (confirmed > stream->confirmed)
		note_progress(stream);
	stream->confirmed = confirmed;
}

/* Hands bytes to the kernel until it or the meter takes no more. Leaves the rest in *bytes. */
static int push(struct stream *stream, struct str *bytes, struct err *err)
{
	ssize_t taken = 1;

	while (bytes->len && (taken = channel_write(&stream->channel, *bytes, err)) > 0) {
		*bytes = str_skip(*bytes, (size_t)taken);
		stream->taken += (size_t)taken;
	}
	/* On a dead link the kernel would go on taking a trickle for hours, so where
	 * acknowledgements are awaited, only they are progress. */
	if (!stream->awaits_tcp_acks)
		confirm(stream);
	stream->is_throttled = taken == 0;
	if (stream->is_throttled && stream->confirmed == stream->taken)
		note_progress(stream); /* the delay is ours, not the peer's */
	return taken < 0 && taken != -EAGAIN ? (int)taken : 0;
}

static int push_output(struct stream *stream, struct err *err)
{
	struct str rest = str_skip(buf_str(&stream->output), stream->output_at);
	int rc = push(stream, &rest, err);

	stream->output_at = stream->output.len - rest.len;
	if (rest.len == 0) {
		stream->output.len = stream->output_at = 0;
		if (!stream->host || stream->output.capacity > MOST_KEPT_OUTPUT)
			buf_free(&stream->output);
	}
	return rc;
}

static void transmit(struct stream *stream)
{
	uint64_t before = stream->taken;
	struct err err;

	if (push_output(stream, &err) != 0) {
		end(stream, err.text);
		return;
	}
	confirm(stream);
	if (stream->taken != before && stream->options.handler->sent)
		stream->options.handler->sent(stream->options.owner);
}

static void wind_down(struct stream *stream)
{
	if (stream_unsent(stream))
		return;
	if (stream->phase == FINISHING)
		channel_end_output(&stream->channel);
	stream->phase = HALF_CLOSED;
	if (stream->input_state == INPUT_ENDED)
		end(stream, NULL);
}

static void become_open(struct stream *stream)
{
	leave_handshakes(stream);
	stream->phase = OPEN;
	note_progress(stream);
	if (stream->options.handler->opened)
		stream->options.handler->opened(stream->options.owner);
}

static void shake_hands(struct stream *stream)
{
	struct channel *channel = &stream->channel;
	uint64_t before = channel->counted_in;
	struct err err;
	int rc = 0;

	if (stream->phase == CONNECTED) {
		struct admission *handshakes = stream->options.handshakes;
		bool may_begin = !handshakes || admission_ask(handshakes, &stream->waiter, 1);

		stream->phase = may_begin ? HANDSHAKING : QUEUED;
	}
	if (stream->phase == QUEUED)
		return;
	if (stream->options.tls && !channel->session)
		rc = channel_start_tls(channel, stream->options.tls, stream->host, &err);
	if (rc == 0 && channel->session)
		rc = channel_handshake(channel, &err);
	if (rc == 0)
		become_open(stream);
	else if (rc != -EAGAIN)
		end(stream, err.text);
	else if (channel->counted_in != before)
		note_progress(stream);
}

static void enforce_deadline(struct stream *stream)
{
	const char *what = "nothing was received";
	struct err err;

	if (!stream->was_waiting || !is_waiting_for_peer(stream) ||
	    now_ms(stream) - stream->progress_ms < deadline_ms(stream))
		return;
	if (is_opening(stream)) {
		what = "the TLS handshake made no progress";
	} else if (stream->confirmed < stream_written(stream)) {
		what = "the peer took no data";
	} else if (is_finishing(stream)) {
		end(stream, NULL); /* it has everything, and merely keeps its side open */
		return;
	}
	err_set(&err, -ETIMEDOUT, "timed out: %s for %s", what,
		units_duration(deadline_ms(stream)).text);
	end(stream, err.text);
}

/* Any step may end or close the stream; its memory lasts until the loop's next turn. Reading comes
 * before writing, because a peer that hangs up has often said why. */
static void advance(struct stream *stream)
{
	if (is_opening(stream))
		shake_hands(stream);
	if (is_established(stream) && stream->input_state == INPUT_RESUMED)
		offer(stream, STR(""));
	if (is_established(stream) && is_reading(stream))
		receive(stream);
	if (is_established(stream))
		transmit(stream);
	if (is_finishing(stream))
		wind_down(stream);
	if (stream->phase != OVER)
		enforce_deadline(stream);
	watch(stream);
}

static void on_poll(uv_poll_t *poll, int status, int events)
{
	struct stream *stream = poll->data;

	if (status != 0)
		stream->polled = 0; /* libuv has stopped; a read or write will name the fault */
	advance(stream);
}

static void on_cut_short(uv_timer_t *timer)
{
	end(timer->data, "closed before the connection was made");
}

static void on_timer(uv_timer_t *timer)
{
	advance(timer->data);
}

static void attach(struct stream *stream, int fd)
{
	socket_tune(fd);
	stream->channel = (struct channel){.fd = fd, .meter = stream->options.meter};
	stream->poll = watch_new(stream->options.loop, fd, stream);
	stream->phase = CONNECTED;
	note_progress(stream);
	/* A handshake holds some 40 KiB, so a server begins it only when the client has spoken. */
	if (stream->poll && stream->options.tls && !stream->host)
		watch(stream);
	else
		uv_timer_start(&stream->timer, stream->poll ? on_timer : on_cut_short, 0, 0);
}

static struct stream *stream_new(const struct stream_options *options)
{
	struct stream *stream = mem_alloc(sizeof(*stream));

	stream->options = *options;
	stream->channel.fd = -1;
	stream->read_size = READ_SIZE;
	uv_timer_init(options->loop, &stream->timer);
	stream->timer.data = stream;
	return stream;
}

static void on_dialled(void *context, int fd, const char *failure)
{
	struct stream *stream = context;

	stream->dial = NULL;
	if (failure)
		end(stream, failure);
	else
		attach(stream, fd);
}

struct stream *stream_dial(const struct address *address, const struct stream_options *options)
{
	struct stream *stream = stream_new(options);

	stream->host = mem_strdup(address->is_unix ? "localhost" : address->host);
	stream->awaits_tcp_acks = !address->is_unix;
	stream->dial = dial_start(options->loop, address, options->timeout_ms, on_dialled, stream);
	return stream;
}

struct stream *stream_adopt(int fd, const struct stream_options *options)
{
	struct stream *stream = stream_new(options);

	stream->expects_input = true;
	attach(stream, fd);
	return stream;
}

void stream_admit(struct waiter *waiter)
{
	struct stream *stream = CONTAINER_OF(waiter, struct stream, waiter);

	stream->phase = HANDSHAKING;
	note_progress(stream);
	watch(stream);
}

void stream_set_owner(struct stream *stream, void *owner)
{
	stream->options.owner = owner;
}

static void on_closed(uv_handle_t *timer)
{
	struct stream *stream = timer->data;

	buf_free(&stream->input);
	buf_free(&stream->output);
	free(stream->host);
	free(stream);
}

void stream_push(struct stream *stream)
{
	struct err ignored;

	if (is_established(stream))
		(void)push_output(stream, &ignored);
}

void stream_close(struct stream *stream)
{
	stream_push(stream);
	disconnect(stream);
	channel_close(&stream->channel);
	uv_close((uv_handle_t *)&stream->timer, on_closed);
}

void stream_finish(struct stream *stream, uint64_t patience_ms)
{
	stream->options.timeout_ms = patience_ms;
	note_progress(stream);
	if (is_established(stream)) {
		stream->phase = MAX(stream->phase, FINISHING);
		watch(stream);
	} else {
		disconnect(stream);
		uv_timer_start(&stream->timer, on_cut_short, 0, 0);
	}
}

struct buf *stream_output(struct stream *stream)
{
	if (stream->output_at > stream_unsent(stream)) {
		buf_consume(&stream->output, stream->output_at);
		stream->output_at = 0;
	}
	return &stream->output;
}

void stream_flush(struct stream *stream)
{
	if (is_established(stream))
		watch(stream);
}

void stream_write(struct stream *stream, struct str bytes)
{
	struct err ignored;

	/* Writing at once saves a copy. If it fails, the bytes are queued, and `advance` reports
	 * the same failure. */
	if (is_established(stream) && !stream->channel.session && !stream_unsent(stream))
		(void)push(stream, &bytes, &ignored);
	buf_add_str(stream_output(stream), bytes);
	stream_flush(stream);
}

bool stream_has_unread(const struct stream *stream)
{
	return channel_has_buffered_input(&stream->channel) ||
	       socket_unread(stream->channel.fd) > 0;
}

size_t stream_unsent(const struct stream *stream)
{
	return stream->output.len - stream->output_at;
}

uint64_t stream_written(const struct stream *stream)
{
	return stream->taken + stream_unsent(stream);
}

uint64_t stream_confirmed(const struct stream *stream)
{
	uint64_t doubtful = stream->taken - stream->confirmed;

	if (!stream->awaits_tcp_acks || doubtful == 0)
		return stream->taken;
	/* Under TLS the kernel's count includes framing, which errs on the safe side. */
	size_t on_the_way = socket_unacknowledged(stream->channel.fd);
	return stream->taken - MIN(on_the_way, doubtful);
}

void stream_pause(struct stream *stream)
{
	if (stream->input_state != INPUT_ENDED)
		stream->input_state = INPUT_PAUSED;
	stream_flush(stream);
}

void stream_resume(struct stream *stream)
{
	if (stream->input_state != INPUT_PAUSED)
		return;
	stream->input_state = INPUT_RESUMED;
	stream_flush(stream);
}

void stream_limit_reads(struct stream *stream, size_t bytes)
{
	stream->read_size = MAX(MIN(bytes, READ_SIZE), 1);
}

void stream_expect(struct stream *stream, bool expects_input)
{
	stream->expects_input = expects_input;
	stream_flush(stream);
}

struct address_text stream_peer(const struct stream *stream)
{
	struct endpoint peer = {.len = sizeof(peer.storage)};

	if (getpeername(stream->channel.fd, &peer.any, &peer.len) != 0)
		return (struct address_text){"unknown"};
	return endpoint_show(&peer.any);
}

const X509 *stream_peer_certificate(const struct stream *stream)
{
	return stream->channel.session ? SSL_get0_peer_certificate(stream->channel.session) : NULL;
}

bool stream_peer_user(const struct stream *stream, struct ucred *peer)
{
	socklen_t size = sizeof(*peer);

	return getsockopt(stream_fd(stream), SOL_SOCKET, SO_PEERCRED, peer, &size) == 0;
}

int stream_fd(const struct stream *stream)
{
	return stream->channel.fd;
}
