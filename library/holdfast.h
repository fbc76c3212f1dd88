/* Holdfast as a library; holdfast(3) is the manual. Build with `pkg-config --cflags --libs
 * holdfast`.
 *
 * A function that fails returns a negative errno, and holdfast_error() then says why.
 * A timeout is in milliseconds: 0 does not wait, and HOLDFAST_FOREVER has no limit.
 *
 * Later releases add functions and flags, and add members at the end of the structs that begin with
 * `size`. Zero such a struct and set `size` to its sizeof, and a program needs no rebuild. */
#ifndef HOLDFAST_H
#define HOLDFAST_H

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

#ifdef __GNUC__
#pragma GCC visibility push(default)
#endif

struct holdfast;	   /* a running agent */
struct holdfast_component; /* one input, processor or output of a program's own type */
struct holdfast_record;	   /* an event that such a processor or output is lent */
struct holdfast_type;

enum { HOLDFAST_FOREVER = -1 };

/* Of the library that runs, such as "2.0.0". */
const char *holdfast_version(void);

/* A sentence on this thread's latest failure, valid until its next. */
const char *holdfast_error(void);

/* Running an agent */

enum { HOLDFAST_LOG_ERROR, HOLDFAST_LOG_WARNING, HOLDFAST_LOG_INFO, HOLDFAST_LOG_DEBUG };

struct holdfast_options {
	size_t size;
	const struct holdfast_type *const *types; /* the program's own, then NULL */

	/* Takes the log of holdfast_open's agent, on any of its threads. It must not block. */
	void (*log)(void *context, int level, const char *message);
	void *context;
};

/* Runs a configuration file on threads of its own, and returns once it runs. Options may be NULL.
 */
int holdfast_open(struct holdfast **agent, const char *path,
		  const struct holdfast_options *options);

/* Makes holdfast_publish fail with -ESHUTDOWN, also where it waits, so that threads can be joined.
 */
void holdfast_stop(struct holdfast *agent);

/* Commits what was published, gives the outputs up to the timeout to deliver, and frees the agent,
 * which may be NULL. 0 if every event is on disk. No other thread may still use the agent. */
int holdfast_close(struct holdfast *agent, int timeout_ms);

/* The `holdfast` command. It takes over the process: signals, limits, standard streams and exit. */
int holdfast_main(int argc, char **argv, const struct holdfast_options *options);

/* Publishing, from any thread */

enum { HOLDFAST_JSON = 1 }; /* the data is JSON, not text */

struct holdfast_event {
	size_t size;
	size_t length;
	int64_t time_ns;	/* since 1970; 0 for the JSON's @timestamp, or else now */
	unsigned long flags;	/* HOLDFAST_JSON: an object, whose members become fields */
	const char *data;	/* `length` bytes; as text, the event's message */
	const char *tag;	/* NULL for the input's */
	const char *class_name; /* NULL for `default` */

	/* Runs exactly once if the event was taken, on the agent's thread, and must not block.
	 * `status` is 0 once the event is on disk, or negative if that will never be known. */
	void (*committed)(void *context, int status);
	void *context;
};

/* Takes a copy of the event, which is not yet on disk. -EAGAIN if there was no room in time. */
int holdfast_publish(struct holdfast *agent, const struct holdfast_event *event, int timeout_ms);

/* Returns 0 once all that was published before is on disk, or else -ETIMEDOUT. */
int holdfast_flush(struct holdfast *agent, int timeout_ms);

/* Types of a program's own */

enum {
	HOLDFAST_TEXT,
	HOLDFAST_BOOL,
	HOLDFAST_COUNT,
	HOLDFAST_SIZE,	   /* in bytes, written as 4KiB */
	HOLDFAST_DURATION, /* in milliseconds, written as 5s */

	HOLDFAST_REQUIRED = 0x100,
	HOLDFAST_SECRET = 0x200 /* masked wherever Holdfast shows text */
};

struct holdfast_setting {
	const char *name;
	unsigned kind;	      /* one of the five, with any of the two flags */
	const char *fallback; /* as a user would write it, or NULL */
	const char *help;
};

enum { HOLDFAST_ENDS = 1 }; /* an input that comes to an end, and so is part of `run --once` */
enum { HOLDFAST_DROP = 1 }; /* from `process` */

/* Exactly one of `run`, `process` and `send` is set. Each returns 0 or a negative errno.
 * What the members point to must outlive the agent. */
struct holdfast_type {
	size_t size;
	const char *name;
	const char *summary;
	const struct holdfast_setting *settings; /* until one without a name */
	size_t state_size;			 /* for holdfast_state */
	void *context;				 /* for holdfast_context */
	unsigned long flags;

	/* Optional, and neither may block. `prepare` runs whenever a configuration is read, also by
	 * `check`, and may refuse it. Unless it does, `release` follows the component's last use.
	 */
	int (*prepare)(struct holdfast_component *component);
	void (*release)(struct holdfast_component *component);

	/* An input, on a thread of its own. It returns at its end, or when a call gives -ESHUTDOWN.
	 */
	int (*run)(struct holdfast_component *input);

	/* A processor, on the agent's thread: it must not block. A failure tags the event. */
	int (*process)(struct holdfast_component *processor, struct holdfast_record *record);

	/* An output, off the agent's thread, one call at a time. 0 says that the destination has
	 * all but the rejected records. After a failure all come again. `check --connect` sends
	 * none. */
	int (*send)(struct holdfast_component *output, struct holdfast_record *const *records,
		    size_t count);
};

/* For those functions: gives the reason for a failure, and returns the code. */
int holdfast_fail(int code, const char *format, ...)
#ifdef __GNUC__
	__attribute__((format(printf, 2, 3)))
#endif
	;

void *holdfast_state(struct holdfast_component *component); /* zeroed at first */
void *holdfast_context(const struct holdfast_component *component);

/* The value of a HOLDFAST_TEXT setting or NULL, and that of any other kind or 0. */
const char *holdfast_text(const struct holdfast_component *component, const char *name);
uint64_t holdfast_number(const struct holdfast_component *component, const char *name);

/* For an input: waits for room, and takes an event, a position or both, which commit together. */
int holdfast_emit(struct holdfast_component *input, const struct holdfast_event *event,
		  const char *position);

/* The last position that was committed before this input started, or NULL. */
const char *holdfast_position(const struct holdfast_component *input);

/* For an input: 1 once `fd` is readable, 0 after the timeout, or -ESHUTDOWN. `fd` may be -1. */
int holdfast_wait(struct holdfast_component *input, int fd, int timeout_ms);

/* A field such as "user.name" as text or JSON, or with no field the whole event as JSON. NULL if it
 * is absent. The result ends in a NUL and lasts as long as the record; `length` may be NULL. */
const char *holdfast_get(struct holdfast_record *record, const char *field, unsigned flags,
			 size_t *length);

/* For a processor: sets a field to a copy of text or JSON, or with no data removes it. */
int holdfast_set(struct holdfast_record *record, const char *field, unsigned flags,
		 const char *data, size_t length);

/* For an output: the destination will never take this record, so keep it as a dead letter. */
int holdfast_reject(struct holdfast_record *record, const char *reason);

#ifdef __GNUC__
#pragma GCC visibility pop
#endif

#ifdef __cplusplus
}
#endif

#endif
