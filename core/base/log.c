#include "core/base/log.h"

#include "core/base/clock.h"
#include "core/base/escape.h"
#include "core/base/instance.h"
#include "core/base/secret.h"
#include "core/base/utf8.h"

#include <errno.h>
#include <inttypes.h>
#include <poll.h>
#include <pthread.h>
#include <stdarg.h>
#include <stdatomic.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>
#include <xxhash.h>

enum { LONGEST_MESSAGE = 2048, REMIND_AFTER_MS = 3600 * 1000, NEW_WORDING_AFTER_MS = 60 * 1000 };
enum { MOST_QUEUED = 256 * KIB, FLUSH_PATIENCE_MS = 400 };

static const char *const level_names[] = {"error", "warning", "info", "debug"};
static _Atomic enum log_format line_format = LOG_FORMAT_COMMAND;

static struct {
	pthread_mutex_t lock;
	pthread_cond_t has_lines;
	bool is_started;
	struct buf lines;
	_Atomic uint64_t dropped;
	uint64_t untold;       /* dropped since the last of `lines` */
	atomic_bool is_behind; /* something is not yet written */
} queue = {.lock = PTHREAD_MUTEX_INITIALIZER, .has_lines = PTHREAD_COND_INITIALIZER};

void log_configure(enum log_level most_verbose, enum log_format format)
{
	struct instance *instance = instance_current();

	instance->log_threshold = most_verbose;
	if (!instance->is_guest)
		line_format = format;
}

static void compose(struct buf *line, enum log_level level, struct str message)
{
	int64_t now = clock_wall_ns() / NS_PER_MS * NS_PER_MS;

	switch (atomic_load(&line_format)) {
	case LOG_FORMAT_JSON:
		buf_add_str(line, STR("{\"@timestamp\":\""));
		time_add_rfc3339(line, now);
		buf_printf(line, "\",\"log.level\":\"%s\",\"message\":", level_names[level]);
		json_add_string(line, message);
		buf_add_str(line, STR("}\n"));
		return;
	case LOG_FORMAT_TEXT:
		time_add_rfc3339(line, now);
		buf_printf(line, " %s: ", level_names[level]);
		break;
	case LOG_FORMAT_COMMAND:
		/* On a terminal the line may hold a progress bar. */
		buf_printf(line, "%sholdfast: ", isatty(STDERR_FILENO) ? "\r\033[K" : "");
		break;
	}
	utf8_add_printable(line, message);
	buf_add_char(line, '\n');
}

/* One write for each line, so that other writers to the pipe do not cut into it. There is nowhere
 * left to report a failure. */
static void write_lines(struct str lines)
{
	while (lines.len) {
		const char *end = memchr(lines.ptr, '\n', lines.len);
		ssize_t written = write(STDERR_FILENO, lines.ptr, (size_t)(end - lines.ptr) + 1);

		if (written >= 0)
			lines = str_skip(lines, (size_t)written);
		else if (errno == EAGAIN)
			poll(&(struct pollfd){.fd = STDERR_FILENO, .events = POLLOUT}, 1, -1);
		else if (errno != EINTR)
			return;
	}
}

static struct buf take_queued(void)
{
	char notice[96];

	pthread_mutex_lock(&queue.lock);
	while (!queue.lines.len) {
		queue.is_behind = false;
		pthread_cond_wait(&queue.has_lines, &queue.lock);
	}
	struct buf lines = queue.lines;
	if (queue.untold) {
		snprintf(notice, sizeof(notice),
			 "standard error was not read in time; log lines dropped: %" PRIu64,
			 queue.untold);
		compose(&lines, LOG_LEVEL_WARNING, str_from(notice));
	}
	queue.lines = (struct buf){0};
	queue.untold = 0;
	pthread_mutex_unlock(&queue.lock);
	return lines;
}

static void *write_queued(void *unused)
{
	for (;;) {
		struct buf lines = take_queued();

		write_lines(buf_str(&lines));
		buf_free(&lines);
	}
	return NULL;
}

static void add_to_queue(struct str line)
{
	pthread_mutex_lock(&queue.lock);
	if (queue.lines.len < MOST_QUEUED) {
		buf_add_str(&queue.lines, line);
	} else {
		queue.dropped++;
		queue.untold++;
	}
	queue.is_behind = true;
	pthread_cond_signal(&queue.has_lines);
	pthread_mutex_unlock(&queue.lock);
}

int log_start_queue(void)
{
	struct stat info;
	pthread_t writer;

	/* A file has no reader to wait for, and should have the last line before a crash. */
	if (queue.is_started || (fstat(STDERR_FILENO, &info) == 0 && S_ISREG(info.st_mode)))
		return 0;
	int rc = pthread_create(&writer, NULL, write_queued, NULL);
	queue.is_started = rc == 0;
	return rc == 0 ? -pthread_detach(writer) : -rc;
}

void log_flush(void)
{
	static int waited_ms; /* in all calls */

	for (; queue.is_behind && waited_ms < FLUSH_PATIENCE_MS; waited_ms += 2)
		poll(NULL, 0, 2);
}

uint64_t log_dropped_lines(void)
{
	return queue.dropped;
}

void log_write(enum log_level level, const char *format, ...)
{
	char message[LONGEST_MESSAGE];
	struct buf masked = {0};
	struct buf line = {0};
	struct instance *instance = instance_current();
	va_list args;

	if (level > instance->log_threshold)
		return;
	va_start(args, format);
	vsnprintf(message, sizeof(message), format, args);
	va_end(args);
	secret_add_masked(&masked, str_from(message));
	if (instance->is_guest) {
		utf8_add_printable(&line, buf_str(&masked));
		instance->log(instance, level, buf_cstr(&line));
	} else {
		compose(&line, level, buf_str(&masked));
		(queue.is_started ? add_to_queue : write_lines)(buf_str(&line));
	}
	buf_free(&masked);
	buf_free(&line);
}

static bool is_worth_saying(const struct log_fault *fault, uint64_t hash, uint64_t now_ms)
{
	uint64_t quiet_ms = now_ms - fault->said_at_ms;

	for (size_t i = 0; i < MIN(fault->said_count, ARRAY_SIZE(fault->said)); i++)
		if (fault->said[i] == hash)
			return quiet_ms >= REMIND_AFTER_MS;
	if (fault->said_count < ARRAY_SIZE(fault->said))
		return true;
	size_t doublings = MIN(fault->said_count - ARRAY_SIZE(fault->said), 6);
	return quiet_ms >= MIN((uint64_t)NEW_WORDING_AFTER_MS << doublings, REMIND_AFTER_MS);
}

void log_fault(struct log_fault *fault, const char *format, ...)
{
	char message[LONGEST_MESSAGE];
	va_list args;

	va_start(args, format);
	vsnprintf(message, sizeof(message), format, args);
	va_end(args);

	uint64_t hash = XXH3_64bits(message, strlen(message));
	uint64_t now_ms = clock_monotonic_ms();
	if (!is_worth_saying(fault, hash, now_ms))
		return;
	fault->said[fault->said_count++ % ARRAY_SIZE(fault->said)] = hash;
	fault->said_at_ms = now_ms;
	log_warn("%s", message);
}

bool log_fault_clear(struct log_fault *fault)
{
	bool was_active = fault->said_count > 0;

	*fault = (struct log_fault){0};
	return was_active;
}
