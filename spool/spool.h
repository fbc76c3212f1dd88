/* The durable queue between inputs and outputs, as the agent that holds its lock sees it.
 *
 * Events, saved state, cursors and dead letters are staged in memory and committed together, off
 * the loop thread, in one synced transaction. A commit starts only from the loop, so what is staged
 * within one callback is never divided. No room: intake pauses. Failed sync: the agent stops.
 *
 * The other public headers are manage.h for commands, view.h and verify.h for reading without the
 * lock, and keys.h. docs/architecture.md describes the folders behind them. */
#pragma once

#include "core/base/cjson.h"
#include "core/config/setting.h"
#include "core/event/event.h"

#include <uv.h>

struct spool;

enum spool_when_full { SPOOL_BLOCK, SPOOL_DROP_OLDEST };

enum class_send { SEND_ALWAYS, SEND_ON_REQUEST };

#define CLASS_RESERVE_AUTO UINT64_MAX

enum { DEFAULT_CLASS_PRIORITY = 5 };

struct class_config {
	const char *name;
	uint64_t priority; /* a lower number is sent sooner and dropped later */
	uint64_t reserve;  /* bytes that only it and higher classes may use */
	uint64_t max_size; /* 0 leaves only the spool's */
	uint64_t retain_ms;
	int when_full;
	int send; /* only as configured: the spool goes by on_request_is_set */
};

struct class_list {
	struct class_config *items;
	size_t count;
};

struct spool_config {
	const char *path;
	uint64_t max_size;
	int when_full;
	uint64_t flush_interval_ms;
	uint64_t retain_ms;
	const char *signing_key;
	bool send_heads;
	struct text_list encryption_keys;
	struct class_list classes; /* one named "default" replaces that class's settings */

	/* The rest are not settings. */
	const char *host_name; /* for the events that the spool itself makes; may be NULL */
	/* For a command that changes a spool in the agent's absence: the spool must exist, keeps
	 * its stored quota, period and outputs, and nothing is deleted to make room. */
	bool is_offline;
	/* With that: the ids of missing keys whose data the opening gives up, and who asks. Both
	 * are borrowed until the spool is closed. */
	struct text_list lost_keys;
	const char *user;
};

extern const struct setting spool_settings[];

/* The settings of `default`: its item among the classes, or else the spool's own. */
struct class_config spool_default_class(const struct spool_config *config);

/* For messages: " of class NAME", or nothing for NULL or `default`. */
struct class_phrase {
	char text[LONGEST_CLASS_NAME + 16];
};

struct class_phrase of_class(const char *name);

/* For advice: " --class NAME", or nothing for NULL or `default`. */
struct class_phrase class_flag(const char *name);

/* Each runs on the loop, never from inside a call to the spool. */
struct spool_listener {
	/* The commit with this ticket is on disk: there may be events to read, and room. */
	void (*committed)(struct spool_listener *listener, uint64_t ticket);
	/* The spool cannot go on. Only spool_close may follow. */
	void (*failed)(struct spool_listener *listener, const struct err *err);
	void (*closed)(struct spool_listener *listener);
};

/* Takes the lock, makes or recovers the spool, and copies the configuration.
 * -EBUSY if another agent holds it. A refusal changes nothing on disk. */
int spool_open(struct spool **spool, uv_loop_t *loop, const struct spool_config *config,
	       struct spool_listener *listener, struct err *err);

/* Commits what is staged, as far as there is room, and frees the spool; then `closed` runs.
 * If staged events had to be left out, `failed` says so first. */
void spool_close(struct spool *spool);

/* After instance_fail, even within spool_open, once no commit runs: only gives up the lock. */
void spool_abandon(struct spool *spool);

/* Does nothing unless it is larger. The largest event stays what it was at the opening. */
void spool_raise_max_size(struct spool *spool, uint64_t max_size);

/* For a reload; spool_open does both. The second says what event->class_index means from now on,
 * and needs the first to have passed. Consumers need waking afterwards. */
int spool_check_classes(struct spool *spool, const struct spool_config *config, struct err *err);
void spool_set_classes(struct spool *spool, const struct spool_config *config);

/* Likewise for the encryption and signing keys, whose files the first reads. */
int spool_check_keys(struct spool *spool, const struct spool_config *config, struct err *err);
void spool_set_keys(struct spool *spool);

/* Delivery goes by the spool's own ids for its classes, which begin with CLASS_DEFAULT and
 * CLASS_HOLDFAST and never change. A class that is no longer configured keeps its id. */
size_t spool_class_count(const struct spool *spool);
const struct class_config *spool_class(const struct spool *spool, unsigned class_id);
bool spool_class_is_sent(unsigned class_id); /* false for the chain of audit records */
int spool_find_class(struct spool *spool, const char *name, unsigned *class_id, struct err *err);

struct spool_output {
	const char *id;
	bool required;
};

/* Says what the bits of event->outputs mean from now on. A new output starts at the end.
 * One that is no longer named keeps its cursor and what it is owed. */
void spool_set_outputs(struct spool *spool, const struct spool_output *outputs, size_t count);
size_t spool_output_count(const struct spool *spool);

/* -ENOENT, with the ids that there are, unless the output has a cursor. */
int spool_find_output(const struct spool *spool, const char *output_id, struct err *err);

/* The time, for whatever else outlasts a stop; spool/read/clock.h has the rules. */
struct spool_time {
	struct machine_time machine;
	int64_t believed_ns; /* never goes back; only its differences mean anything */
	int64_t date_ns; /* the wall clock or, while that is not set, the last date carried on */
};

struct spool_time spool_time(const struct spool *spool);

/* Intake */

/* Bit i of the classes is for event->class_index i. */
bool spool_has_room(struct spool *spool, uint64_t class_indexes);
bool spool_class_is_full(const struct spool *spool, unsigned class_id);
size_t spool_max_event_size(const struct spool *spool);
bool spool_retains(const struct spool *spool, unsigned class_index);

/* Stages a copy of the events. */
void spool_append(struct spool *spool, const struct batch *batch);

/* Small values that commit with the events, such as source positions. Each owner has its own
 * keys. A value whose ptr is NULL removes the key. Visits see what is staged too. */
typedef void (*spool_state_fn)(void *context, struct str key, struct str value);
void spool_save_state(struct spool *spool, const char *owner, struct str key, struct str value);
bool spool_takes_state(const struct spool *spool); /* not while events wait for room */
struct str spool_state(const struct spool *spool, const char *owner, struct str key);
void spool_each_state(struct spool *spool, const char *owner, spool_state_fn visit, void *context);

/* A few small values that commit with the cursors, and so also while events wait for room. They are
 * in every commit, and are not encrypted. A ptr of NULL removes the key, or says that it is absent.
 */
void spool_set_value(struct spool *spool, const char *key, struct str bytes);
struct str spool_value(const struct spool *spool, const char *key);
bool spool_value_is_saved(const struct spool *spool, const char *key);

/* Records and announces that a file is gone with at least so many bytes unread; 0 if unknown. */
void spool_add_unread_gap(struct spool *spool, const char *input_id, const char *path,
			  uint64_t bytes);

/* How many it has recorded since it was opened, other than by a person's command. */
uint64_t spool_new_gaps(const struct spool *spool);

/* Commits without waiting for the flush interval. `committed` follows with this ticket or a
 * larger one once all that is staged now is on disk, even if that is nothing. */
uint64_t spool_commit_soon(struct spool *spool);

/* Whether events are staged that a commit is expected to take; not so while they do not fit. */
bool spool_expects_events(const struct spool *spool);

/* Delivery */

/* The sequence number after the last committed event. */
uint64_t spool_end(const struct spool *spool, unsigned class_id);

/* The WRITER_ID_SIZE bytes that the class's new events get. */
const uint8_t *spool_writer(const struct spool *spool, unsigned class_id);

/* The first sequence number that the output has not passed. The spool itself moves a cursor over
 * a gap, and so may a command. */
uint64_t spool_cursor(const struct spool *spool, unsigned class_id, const char *output_id);

/* Changes when the output becomes owed events that it was not owed before, as by `cursor move`.
 * What was read ahead of the cursor may then lack some, and must not be acknowledged. */
uint64_t spool_cursor_revision(const struct spool *spool, unsigned class_id, const char *output_id);

/* Events of one block, decoded. The caller owns it, and it pins nothing in the spool. */
struct spool_page {
	struct batch batch;   /* in order; may be empty */
	uint64_t next_seq;    /* where to read on */
	size_t size;	      /* bytes of event data in the batch */
	int64_t *arrivals_ns; /* when the spool took each event */
	uint64_t *positions; /* of dead letters in their replay; NULL if that is each event's seq */
	uint64_t skipped;    /* as an event at next_seq would have it */
};

/* For a page that was read from `from`, before which `skipped` numbers were not routed to its
 * output: lets the page's first count of such numbers go on from that one. */
void spool_page_continue(struct spool_page *page, uint64_t from, uint64_t skipped);

/* Reads the next events at or after `from`, which is below spool_end, that are owed to the output,
 * or all events if output_id is NULL. Damage is salvaged and recorded as a gap on the way.
 * A failure is transient: try again later. */
int spool_read(struct spool *spool, unsigned class_id, const char *output_id, uint64_t from,
	       struct spool_page *page, struct err *err);
void spool_page_free(struct spool_page *page);

/* Moves the cursor forward to next_seq; `delivered` of the events on the way were delivered. */
void spool_acknowledge(struct spool *spool, unsigned class_id, const char *output_id,
		       uint64_t next_seq, uint64_t delivered);

/* Stages a dead letter, which is on disk no later than any cursor staged after it.
 * An event that has one for this output keeps it, and gets no second.
 * -ENOSPC if dead letters have used their share: the output must wait. */
int spool_dead_letter(struct spool *spool, unsigned class_id, const char *output_id,
		      const struct event *event, const char *reason);

/* Replays: stored events or dead letters that an output is to be sent again, under their ids. */

struct spool_replay {
	uint64_t id;
	uint64_t next; /* positions: sequence numbers, or the numbers of dead letters */
	uint64_t end;
	bool is_dead_letters;
};

/* The output's oldest unfinished replay, if it has one. */
bool spool_replay_next(struct spool *spool, unsigned class_id, const char *output_id,
		       struct spool_replay *replay);

/* How far it can be read now: its last dead letters may await their commit. 0 if it is gone. */
uint64_t spool_replay_end(struct spool *spool, unsigned class_id, uint64_t id);

/* Like spool_read. The page holds the selected events, and its next_seq is a position. */
int spool_replay_read(struct spool *spool, unsigned class_id, uint64_t id, uint64_t from,
		      struct spool_page *page, struct err *err);

/* Dead letters that it passes are removed, but for those refused again. The replay ends when it
 * has reached `end` and that is done. */
void spool_replay_acknowledge(struct spool *spool, unsigned class_id, uint64_t id, uint64_t next,
			      uint64_t delivered);

/* Status */

/* Committed events that the output is owed and has not passed. */
uint64_t spool_waiting(const struct spool *spool, unsigned class_id, const char *output_id);

/* Over the life of the spool. */
uint64_t spool_delivered(const struct spool *spool, unsigned class_id, const char *output_id);

/* Adds "spool", "gaps" and "outputs" to a status document. */
void spool_report(struct spool *spool, cJSON *status);
