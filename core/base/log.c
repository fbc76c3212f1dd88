#include "core/base/log.h"

#include "core/base/clock.h"
#include "core/base/escape.h"
#include "core/base/secret.h"

#include <stdarg.h>
#include <stdatomic.h>
#include <stdio.h>
#include <unistd.h>
#include <xxhash.h>

enum { LONGEST_MESSAGE = 2048, REMIND_AFTER_MS = 3600 * 1000, NEW_WORDING_AFTER_MS = 60 * 1000 };

static const char *const level_names[] = {"error", "warning", "info", "debug"};
static _Atomic enum log_level threshold = LOG_LEVEL_WARNING;
static _Atomic enum log_format line_format = LOG_FORMAT_COMMAND;

void log_configure(enum log_level most_verbose, enum log_format format)
{
	threshold = most_verbose;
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
		buf_add_char(line, '}');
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
	buf_add_printable(line, message);
}

void log_write(enum log_level level, const char *format, ...)
{
	char message[LONGEST_MESSAGE];
	struct buf masked = {0};
	struct buf line = {0};
	va_list args;

	if (level > threshold)
		return;
	va_start(args, format);
	vsnprintf(message, sizeof(message), format, args);
	va_end(args);
	secret_add_masked(&masked, str_from(message));
	compose(&line, level, buf_str(&masked));
	buf_add_char(&line, '\n');
	/* There is nowhere left to report a failure of this write. */
	(void)fwrite(line.data, 1, line.len, stderr);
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
