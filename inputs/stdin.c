/* Standard input, through the reader chain. It cannot be read again, so nothing is saved, and a
 * stop sends whatever the chain holds. */
#include "core/base/clock.h"
#include "core/net/socket.h"
#include "inputs/input.h"
#include "inputs/reader/reader.h"

#include <sys/ioctl.h>
#include <sys/stat.h>
#include <unistd.h>

/* A stop has to finish the latest read, so less is read where a pattern may make that slow. */
enum { READ_SIZE = 128 * 1024, SLOW_READ_SIZE = 16 * 1024 };

struct standard_input {
	struct reader_config config;

	struct intake *intake;
	struct reader *reader;
	struct batch batch;
	char *buffer;
	struct str unfed; /* the part of the buffer that there was no time for */
	bool has_ended;
	uv_poll_t *poll; /* NULL for a file, which epoll refuses and which is always ready */
	uv_idle_t *idle;
	uv_timer_t *expiry;
};

static const struct setting settings[] = {
	SETTING_GROUP("", struct standard_input, config, reader_settings),
	SETTINGS_END,
};

static int check(void *self, struct conf_node *node, struct err *err)
{
	struct standard_input *input = self;

	return reader_config_check(&input->config, node, err);
}

static void pause_reading(struct standard_input *input)
{
	if (input->poll)
		uv_poll_stop(input->poll);
	uv_idle_stop(input->idle);
	uv_timer_stop(input->expiry);
}

static void emit(struct standard_input *input)
{
	if (input->batch.count)
		intake_emit(input->intake, &input->batch);
	batch_clear(&input->batch);
}

static int feed(struct standard_input *input, struct err *err)
{
	return reader_feed_some(input->reader, input->intake, &input->unfed, &input->intake->origin,
				&input->batch, err);
}

static void finish(struct standard_input *input)
{
	pause_reading(input);
	input->has_ended = true;
	reader_finish(input->reader, &input->intake->origin, &input->batch);
	emit(input);
}

static void arm_expiry(struct standard_input *input);

static void on_expiry(uv_timer_t *timer)
{
	struct standard_input *input = timer->data;
	int waiting = 0;

	if (input->unfed.len || (ioctl(STDIN_FILENO, FIONREAD, &waiting) == 0 && waiting > 0))
		return;
	reader_expire(input->reader, &input->intake->origin, &input->batch);
	emit(input);
	arm_expiry(input);
}

static void arm_expiry(struct standard_input *input)
{
	uint64_t deadline = reader_deadline(input->reader);
	uint64_t now = clock_monotonic_ms();

	if (deadline)
		uv_timer_start(input->expiry, on_expiry, deadline > now ? deadline - now : 1, 0);
}

static void resume(void *self);

static void read_some(struct standard_input *input)
{
	struct intake *intake = input->intake;
	struct err err;

	if (!intake_has_room(intake)) {
		pause_reading(input);
		return;
	}
	bool was_behind = input->unfed.len > 0;
	size_t size = reader_may_be_slow(input->reader, intake) ? SLOW_READ_SIZE : READ_SIZE;
	ssize_t got =
		was_behind ? (ssize_t)input->unfed.len : read(STDIN_FILENO, input->buffer, size);
	if (got < 0 && (errno == EAGAIN || errno == EINTR))
		return;
	if (!was_behind && got > 0)
		input->unfed = str_of(input->buffer, (size_t)got);
	int rc = got < 0 ? err_errno(&err, "read") : feed(input, &err);
	if (rc != 0 || got == 0) {
		if (rc != 0)
			err_prefix(&err, rc, "standard input");
		finish(input);
		intake->bytes_unread = 0;
		intake_ended(intake, rc != 0 ? &err : NULL);
		return;
	}
	size_t fed = (size_t)got - input->unfed.len;
	intake->bytes_read += fed;
	intake->bytes_unread -= MIN(intake->bytes_unread, fed);
	emit(input);
	if (was_behind || input->unfed.len) {
		pause_reading(input);
		resume(input);
	}
	arm_expiry(input);
}

static void on_idle(uv_idle_t *idle)
{
	read_some(idle->data);
}

static void on_readable(uv_poll_t *poll, int status, int events)
{
	struct standard_input *input = poll->data;

	/* libuv has stopped polling; reads will yield what is left, and then the error. */
	if (status != 0)
		uv_idle_start(input->idle, on_idle);
	read_some(input);
}

static void resume(void *self)
{
	struct standard_input *input = self;

	if (input->has_ended)
		return;
	if (input->unfed.len || !input->poll ||
	    uv_poll_start(input->poll, UV_READABLE, on_readable) != 0)
		uv_idle_start(input->idle, on_idle);
	arm_expiry(input);
}

static int start(void *self, struct intake *intake, struct err *err)
{
	struct standard_input *input = self;
	struct stat status;
	int blocking = 0;

	input->intake = intake;
	input->reader = reader_new(&input->config, intake->max_event_size, true);
	input->buffer = mem_resize(NULL, 1, READ_SIZE);
	input->idle = idle_new(intake->loop, input);
	input->expiry = timer_new(intake->loop, input);
	if (fstat(STDIN_FILENO, &status) != 0)
		return err_errno(err, "standard input");
	if (S_ISREG(status.st_mode))
		intake->bytes_unread = (uint64_t)status.st_size;

	/* libuv makes the descriptor non-blocking, for every process that shares it and for a
	 * terminal's output too. One read after each poll does not need that. */
	input->poll = watch_new(intake->loop, STDIN_FILENO, input);
	if (input->poll && ioctl(STDIN_FILENO, FIONBIO, &blocking) != 0)
		return err_errno(err, "standard input");
	resume(input);
	return 0;
}

/* What was read cannot be read again, so all of it is made into events, a part in each turn. */
static void on_stopping(uv_idle_t *idle)
{
	struct standard_input *input = idle->data;

	if (input->unfed.len && feed(input, &(struct err){0}) == 0 && input->unfed.len) {
		emit(input);
		return;
	}
	finish(input);
	reader_free(input->reader);
	batch_free(&input->batch);
	free(input->buffer);
	handle_free(input->idle);
	handle_free(input->expiry);
	handle_free(input->poll);
	intake_closed(input->intake);
}

static void stop(void *self)
{
	struct standard_input *input = self;

	pause_reading(input);
	uv_idle_start(input->idle, on_stopping);
}

static void report(void *self, cJSON *entry)
{
	const struct standard_input *input = self;

	reader_config_report(&input->config, entry);
}

static int sample(void *self, struct intake *intake, struct str bytes, struct err *err)
{
	const struct standard_input *input = self;

	return reader_sample(&input->config, intake, &intake->origin, true, bytes, err);
}

const struct input_type stdin_input = {
	.name = "stdin",
	.summary = "Reads lines from standard input.",
	.settings = settings,
	.size = sizeof(struct standard_input),
	.has_end = true,
	.sets_ids = true,
	.check = check,
	.start = start,
	.resume = resume,
	.stop = stop,
	.report = report,
	.sample = sample,
};
