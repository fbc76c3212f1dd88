/* The agent's own log: one line on standard error for each event, from any thread,
 * with secrets masked. A guest instance hands its lines to its program instead.
 * A message about a fault names the cause and says what happens next or what to do. */
#pragma once

#include "core/base/macros.h"

#include <stdbool.h>
#include <stdint.h>

enum log_level { LOG_LEVEL_ERROR, LOG_LEVEL_WARNING, LOG_LEVEL_INFO, LOG_LEVEL_DEBUG };

enum log_format {
	LOG_FORMAT_TEXT, /* time, level, message */
	LOG_FORMAT_JSON,
	LOG_FORMAT_COMMAND, /* "holdfast: message", for a person at a prompt; the default */
};

void log_configure(enum log_level most_verbose, enum log_format format);

/* From now on no call waits for the reader of standard error. Up to 256 KiB of lines queue for a
 * thread that writes them; further ones are dropped, and a line says how many. Returns 0 or -errno.
 */
int log_start_queue(void);

/* Gives the reader a moment to take what is queued. */
void log_flush(void);

uint64_t log_dropped_lines(void);

void log_write(enum log_level level, const char *format, ...) PRINTF_LIKE(2);

#define log_error(...) log_write(LOG_LEVEL_ERROR, __VA_ARGS__)
#define log_warn(...) log_write(LOG_LEVEL_WARNING, __VA_ARGS__)
#define log_info(...) log_write(LOG_LEVEL_INFO, __VA_ARGS__)
#define log_debug(...) log_write(LOG_LEVEL_DEBUG, __VA_ARGS__)

/* A fault that may last or recur. A zeroed one is not active. */
struct log_fault {
	uint64_t said[4]; /* hashes of the latest messages */
	unsigned said_count;
	uint64_t said_at_ms;
};

/* Warns, unless this fault said the same within the hour. A fault whose wording keeps changing
 * is logged four times, then after a minute, after two, and so on up to an hour. */
void log_fault(struct log_fault *fault, const char *format, ...) PRINTF_LIKE(2);

/* Ends the fault, and tells whether it was active, so that recovery is announced once. */
bool log_fault_clear(struct log_fault *fault);
