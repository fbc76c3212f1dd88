/* Carries submissions from any thread to an input on the loop, and word of their commit back.
 *
 * Each lane is a bounded queue in order. With a lane for each class, a full class holds up no
 * other. Whatever was put gets exactly one answer, on the loop's thread. */
#pragma once

#include "core/base/array.h"
#include "inputs/program/submission.h"

#include <pthread.h>

/* `rc` is 0 once the event is on disk. Otherwise it is not known to be. */
typedef void (*answer_fn)(void *context, int rc);

struct queue_entry {
	struct submission submission; /* without an event if content.ptr is NULL */
	struct str position;	      /* to commit with it, unless ptr is NULL */
	answer_fn answer;	      /* may be NULL */
	void *context;
};

struct queue_lane {
	struct buf incoming; /* these four are under the lock; the counts are of entries */
	uint64_t put;
	uint64_t awaited; /* by a flush */
	uint64_t committed;

	struct buf taken; /* by the loop, which has emitted the first `taken_at` bytes */
	size_t taken_at;
	uint64_t emitted;
	uint64_t ticketed;
};

enum { QUEUE_LANES = FIRST_CONFIGURED_CLASS + MAX_CONFIGURED_CLASSES };

struct submission_queue {
	pthread_mutex_t lock;
	pthread_cond_t changed;
	uv_async_t *wake; /* while it is attached */
	int refusal;	  /* once not 0, nothing more is put */
	struct err reason;
	bool is_answered; /* so a flush has nothing to wait for */

	/* Fixed from queue_attach on. */
	pthread_t loop_thread;
	struct arena arena;
	struct text_list class_names;
	size_t max_event_size;
	size_t lane_count;

	struct queue_lane lanes[QUEUE_LANES];
	size_t next_lane;
	bool has_saved_position;
	struct intake *intake;
	struct submission_batch pending;
	ARRAY(struct queue_receipt) receipts; /* in the order of their tickets */
};

/* Needs no memory. */
void queue_init(struct submission_queue *queue);
void queue_destroy(struct submission_queue *queue);

/* From any thread, once it has been attached. A negative timeout is none, and the loop's own thread
 * never waits. */

/* Checks and copies the entry. -EAGAIN if its lane stays full. */
int queue_put(struct submission_queue *queue, const struct queue_entry *entry, int timeout_ms,
	      struct err *err);

/* Has all that was put committed and answered, or gives -ETIMEDOUT. */
int queue_flush(struct submission_queue *queue, int timeout_ms, struct err *err);

/* Makes each put fail like this, also those that wait. The first reason stays, except that any
 * other replaces -ESHUTDOWN. */
void queue_refuse(struct submission_queue *queue, int code, const char *reason);

/* On the loop's thread. Positions need a single lane, since they must not overtake events. */
void queue_attach(struct submission_queue *queue, struct intake *intake, bool has_lane_per_class);
void queue_resume(struct submission_queue *queue);
void queue_committed(struct submission_queue *queue, uint64_t ticket);

/* What queue_attach's intake has saved of an entry's position, or STR_NONE. */
struct str queue_saved_position(struct intake *intake);

/* After queue_refuse: emits what is left, or of that what there is room for. */
void queue_detach(struct submission_queue *queue, bool needs_room);

/* After queue_refuse, and even after instance_fail: answers all the rest with -ECANCELED. */
void queue_cancel(struct submission_queue *queue);
