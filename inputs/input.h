/* An input harvests events and hands them to its intake. It knows nothing of what lies behind.
 *
 * Everything runs on the loop thread. Whatever an input emits and saves within one callback of
 * the loop is committed together: a crash keeps both the events and the position, or neither. */
#pragma once

#include "core/base/cjson.h"
#include "core/config/setting.h"
#include "core/event/event.h"
#include "inputs/kept_files.h"

#include <uv.h>

/* How long an input may work before it lets the loop serve the rest. */
enum { INPUT_TURN_MS = 3 };

enum { INPUT_READ_BUFFER_SIZE = 256 * 1024 };

struct intake;
struct pod_lookup;
struct submission_queue;
struct relay_news;

/* Of another agent that sends to an input. */
struct device_figures {
	const char *id;
	int64_t last_seen_ns;
	uint64_t events;
	bool has_reported; /* on itself; without that the rest is not known */
	bool is_silent;
	uint64_t waiting;
	uint64_t gaps;
};

typedef void (*device_fn)(void *context, const char *input_id, const struct device_figures *device);

/* A request of `holdfast import`. */
struct input_import {
	/* The sender's "name", "certified_name", "output" and "is_relay", and the "part" of the
	 * archive's ranges. */
	const cJSON *request;
	struct str piece; /* of the relay protocol, not compressed; it may be empty */
	cJSON *result;
};

struct input_type {
	const char *name;
	const char *summary; /* one sentence, for help */
	const struct setting *settings;
	size_t size;	  /* of `self`: zeroed, filled from the settings, and owned by the caller */
	bool has_end;	  /* can be read to an end, and so takes part in `run --once` */
	bool keeps_files; /* across a reload; its start takes nothing that another may hold */
	bool listens;	/* `self` starts with a struct address, which is looked up before `start` */
	bool sets_ids;	/* an `@metadata._id` stays: the operator chose it, not a sender */
	bool sets_tags; /* its events may have other tags than the intake's origin */
	bool names_classes;  /* in each origin's class_name; see intake_has_room_in */
	uint8_t class_index; /* otherwise their class, unless the configuration gives one */

	/* Optional. Checks what the table cannot, without touching anything outside the process.
	 * `start` may never follow, so whatever it keeps goes into node->arena. */
	int (*check)(void *self, struct conf_node *node, struct err *err);

	/* Optional. Whether the settings take the file at this absolute path. Needs only `check`.
	 */
	bool (*reads_path)(const void *self, const char *path);

	/* Optional, for `import-registry`, in a type that saves filestream's positions. The first
	 * visits the files that it would read. The second is for one that puts a prefix before
	 * filestream's keys: it adds that and returns true if it reads the file. */
	void (*each_file)(const void *self, void (*visit)(void *context, const char *path),
			  void *context);
	bool (*add_key_prefix)(const void *self, const char *path, struct buf *key);

	/* Optional. Visits what it asks Kubernetes with. Needs only `check`. */
	void (*each_pod_lookup)(void *self, void (*visit)(void *context, struct pod_lookup *lookup),
				void *context);

	/* For a type that calls intake_source_wait: visits the paths that it may yet read, so that
	 * what is known of their pods is kept. */
	void (*each_source)(void *self, void (*visit)(void *context, const char *path),
			    void *context);

	/* The intake outlives the input. `stop` follows even if this fails. */
	int (*start)(void *self, struct intake *intake, struct err *err);

	/* There is room again after intake_has_room() said no. May also come unasked. */
	void (*resume)(void *self);

	/* Optional. All that was emitted before intake_commit_soon() gave this ticket, or a
	 * smaller one, is on disk. Runs after every commit, also while stopping. */
	void (*committed)(void *self, uint64_t ticket);

	/* Optional. A command has changed the spool, and perhaps this input's positions. */
	void (*changed)(void *self);

	/* Stop reading, emit what could not be read again, release everything, and then call
	 * intake_closed(), now or later. Tickets may never be honoured if the spool is full, so
	 * wait for one for a second at most. */
	void (*stop)(void *self);

	/* Optional. Adds the type's own members to its entry in `status`. */
	void (*report)(void *self, cJSON *entry);

	/* Optional, for monitoring. Devices are too many for `status`. */
	void (*each_device)(void *self, device_fn visit, void *context);

	/* Optional. What its devices have told of themselves, for an output to pass on. */
	void (*collect_news)(void *self, struct relay_news *news);

	/* Optional. Emits as many of the piece's events as room and time allow. The result gains
	 * "piece_limit", and for a piece the "device", how many are "taken", and of those the
	 * "repeats". */
	int (*import)(void *self, const struct input_import *import, struct err *err);

	/* Optional, for `holdfast try`, in place of start and stop: emits what the input would
	 * make of these bytes. Without it each line is an event. */
	int (*sample)(void *self, struct intake *intake, struct str bytes, struct err *err);
};

typedef void (*position_fn)(void *context, struct str key, struct str position);

/* Provided by the agent; inputs use the functions below. */
struct intake_ops {
	bool (*has_room)(struct intake *intake);
	bool (*has_room_in)(struct intake *intake, const char *class_name);
	bool (*only_routes)(struct intake *intake, struct str tag);
	int (*source_wait)(struct intake *intake, const char *path, struct err *why);
	bool (*process)(struct intake *intake, struct batch *batch);
	void (*emit)(struct intake *intake, struct batch *batch);
	void (*save)(struct intake *intake, struct str key, struct str position);
	struct str (*load)(struct intake *intake, struct str key);
	void (*restore)(struct intake *intake, position_fn visit, void *context);
	uint64_t (*commit_soon)(struct intake *intake);
	void (*report_gap)(struct intake *intake, const char *path, uint64_t bytes);
	cJSON *(*status)(struct intake *intake);
	void (*ended)(struct intake *intake, const struct err *failure);
	void (*closed)(struct intake *intake);
};

struct intake {
	const struct intake_ops *ops;
	uv_loop_t *loop;
	const char *id;
	const char *spool_path; /* whose files are no logs; NULL if there is no spool */
	struct origin origin;	/* the tag, host.name, and the configured fields and tags */
	size_t max_event_size;	/* cut a longer line into pieces; refuse a sender */
	bool once;		/* read what is there, unfinished lines too, then intake_ended() */
	bool only_imports;	/* do not listen */
	bool is_one_of_many;	/* so keep no memory from one turn for the next */

	const struct text_list *class_names; /* those that are configured now */
	struct submission_queue *published;  /* by the program that opened the agent, or NULL */
	char *read_buffer; /* of all the loop's inputs, so nothing in it outlasts a callback */

	/* Set for a `stop` or `start` that is part of a reload; otherwise zeroed. */
	struct {
		struct kept_files *files; /* the one leaves its open files, the other takes them */
		bool is_replacement;	  /* an input with this id and type runs before and after */
	} reload;

	bool only_routes;    /* events with the origin's tag need no intake_process() */
	bool is_out_of_time; /* for this turn of the loop; then there is no room either */

	/* Kept up to date by inputs that have an end, for the progress bar. */
	uint64_t bytes_read;
	uint64_t bytes_unread;
};

/* Ask before reading more. After a no, wait for `resume`. */
static inline bool intake_has_room(struct intake *intake)
{
	return intake->ops->has_room(intake);
}

/* For a type that names classes, intake_has_room leaves full classes out of account. Ask this too
 * before taking more events of one class. A name that is not configured means `default`. */
static inline bool intake_has_room_in(struct intake *intake, const char *class_name)
{
	return intake->ops->has_room_in(intake, class_name);
}

/* As intake->only_routes, for events with another tag. */
static inline bool intake_only_routes(struct intake *intake, struct str tag)
{
	return intake->ops->only_routes(intake, tag);
}

/* Ask before reading more of a file. 0 if its events can be judged. Otherwise they lack the
 * metadata of their pod; leave them in the file, show why, and ask again later.
 *	-EAGAIN  an answer is on its way, which is no fault
 *	-EIO     the API server fails
 *	-ENOENT  it does not know the pod, so give up once the file is deleted */
static inline int intake_source_wait(struct intake *intake, const char *path, struct err *why)
{
	return intake->ops->source_wait ? intake->ops->source_wait(intake, path, why) : 0;
}

/* Whether a run that has an end fails, in place of waiting on. */
static inline bool source_wait_is_over(int answer, uint64_t since_ms)
{
	return answer == -ENOENT || (answer == -EIO && clock_monotonic_ms() > since_ms + 5000);
}

/* Call it after adding each event to a batch: a pattern may take milliseconds over one. It runs the
 * new events through the pipeline, which may remove them. False once the input has had its time in
 * this turn of the loop: then emit, and leave the rest for `resume`. */
static inline bool intake_process(struct intake *intake, struct batch *batch)
{
	return intake->ops->process(intake, batch);
}

/* Takes the events, whether or not there is room, and clears the batch. Nothing that they borrow
 * is used after the call. Keep a batch to about 256 KiB. */
static inline void intake_emit(struct intake *intake, struct batch *batch)
{
	intake->ops->emit(intake, batch);
}

/* Records how far a source has been emitted. Keys belong to the input; both are copied. Begin the
 * position as position.h says. */
static inline void intake_save(struct intake *intake, struct str key, struct str position)
{
	intake->ops->save(intake, key, position);
}

static inline void intake_forget(struct intake *intake, struct str key)
{
	intake->ops->save(intake, key, STR_NONE);
}

/* STR_NONE if there is none. Valid until the next save. */
static inline struct str intake_load(struct intake *intake, struct str key)
{
	return intake->ops->load(intake, key);
}

/* Visits the input's saved positions. Do not save or forget from inside the visit. */
static inline void intake_restore(struct intake *intake, position_fn visit, void *context)
{
	intake->ops->restore(intake, visit, context);
}

/* For a sender that awaits its acknowledgement: commits without waiting for the flush interval.
 * `committed` always follows with this ticket or a larger one, never from inside this call. */
static inline uint64_t intake_commit_soon(struct intake *intake)
{
	return intake->ops->commit_soon(intake);
}

/* Records that a file is gone with at least so many bytes unread; 0 if the number is unknown. */
static inline void intake_report_gap(struct intake *intake, const char *path, uint64_t bytes)
{
	intake->ops->report_gap(intake, path, bytes);
}

/* The agent's live status document, which the caller deletes. */
static inline cJSON *intake_status(struct intake *intake)
{
	return intake->ops->status(intake);
}

/* There is nothing more to read. With a failure, something could not be read, and the command
 * exits with 1 once the rest is delivered. */
static inline void intake_ended(struct intake *intake, const struct err *failure)
{
	intake->ops->ended(intake, failure);
}

/* The last thing an input does. Its memory stays valid until the callback returns to the loop. */
static inline void intake_closed(struct intake *intake)
{
	intake->ops->closed(intake);
}
