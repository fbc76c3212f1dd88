/* Threads append to a lane's `incoming`. The loop swaps that for its own emptied buffer, so it
 * holds the lock only for a moment, and events borrow their content from what it took. */
#include "inputs/program/queue.h"

#include "core/net/socket.h"
#include "inputs/position.h"
#include "pipeline/class_names.h"

#include <inttypes.h>

#define LANE_BYTES (256 * KIB) /* and one entry more, of any size */
#define POSITION_KEY STR("position")

/* Followed in the buffer by the four texts; a class name includes its NUL. */
struct entry_header {
	answer_fn answer;
	void *context;
	int64_t time_ns;
	size_t content_len, tag_len, class_len, position_len;
	bool has_event, is_json, has_position;
};

/* Either an entry's answer, or a mark up to which a lane is committed. */
struct queue_receipt {
	uint64_t ticket; /* 0 until its batch is emitted */
	answer_fn answer;
	void *context;
	struct queue_lane *lane;
	uint64_t count;
};

void queue_init(struct submission_queue *queue)
{
	pthread_condattr_t monotonic;

	*queue = (struct submission_queue){0};
	pthread_mutex_init(&queue->lock, NULL);
	pthread_condattr_init(&monotonic);
	pthread_condattr_setclock(&monotonic, CLOCK_MONOTONIC);
	pthread_cond_init(&queue->changed, &monotonic);
	pthread_condattr_destroy(&monotonic);
}

void queue_destroy(struct submission_queue *queue)
{
	for (size_t i = 0; i < QUEUE_LANES; i++) {
		buf_free(&queue->lanes[i].incoming);
		buf_free(&queue->lanes[i].taken);
	}
	batch_free(&queue->pending.batch);
	free(queue->receipts.items);
	arena_free(&queue->arena);
	pthread_cond_destroy(&queue->changed);
	pthread_mutex_destroy(&queue->lock);
}

/* For use under the lock, which mem_exhausted would leave held. */
static bool try_reserve(struct buf *buf, size_t extra)
{
	if (buf->capacity - buf->len >= extra)
		return true;

	size_t capacity = buf->len * 2 + extra;
	char *data = realloc(buf->data, capacity);
	if (data)
		*buf = (struct buf){data, buf->len, capacity};
	return data != NULL;
}

static bool encode(struct buf *out, const struct queue_entry *entry)
{
	const struct submission *event = &entry->submission;
	struct entry_header header = {
		.answer = entry->answer,
		.context = entry->context,
		.time_ns = event->time_ns,
		.content_len = event->content.len,
		.tag_len = event->tag.len,
		.class_len = event->class_name ? strlen(event->class_name) + 1 : 0,
		.position_len = entry->position.len,
		.has_event = event->content.ptr != NULL,
		.is_json = event->is_json,
		.has_position = entry->position.ptr != NULL,
	};
	const struct str parts[] = {str_of(&header, sizeof(header)), event->content, event->tag,
				    str_of(event->class_name, header.class_len), entry->position};
	size_t size = 0;

	for (size_t i = 0; i < ARRAY_SIZE(parts); i++)
		size += parts[i].len;
	if (!try_reserve(out, size))
		return false;
	for (size_t i = 0; i < ARRAY_SIZE(parts); i++)
		buf_add_str(out, parts[i]);
	return true;
}

static struct str take_text(struct str *bytes, size_t len, bool is_present)
{
	struct str text = str_head(*bytes, len);

	*bytes = str_skip(*bytes, len);
	return is_present ? text : STR_NONE;
}

/* Returns the size of the first entry. */
static size_t decode(struct str bytes, struct queue_entry *entry)
{
	struct entry_header header;
	struct str rest = str_skip(bytes, sizeof(header));

	memcpy(&header, bytes.ptr, sizeof(header));
	entry->answer = header.answer;
	entry->context = header.context;
	entry->submission.time_ns = header.time_ns;
	entry->submission.is_json = header.is_json;
	entry->submission.content = take_text(&rest, header.content_len, header.has_event);
	entry->submission.tag = take_text(&rest, header.tag_len, true);
	entry->submission.class_name = take_text(&rest, header.class_len, header.class_len).ptr;
	entry->position = take_text(&rest, header.position_len, header.has_position);
	return bytes.len - rest.len;
}

struct patience {
	int timeout_ms;
	int64_t deadline_ns; /* 0 until the first wait, as most calls need none */
};

/* Under the lock. False once the time is up. */
static bool await_change(struct submission_queue *queue, struct patience *patience)
{
	if (patience->timeout_ms == 0 || pthread_equal(pthread_self(), queue->loop_thread))
		return false;
	if (patience->timeout_ms < 0)
		return pthread_cond_wait(&queue->changed, &queue->lock) == 0;
	if (!patience->deadline_ns)
		patience->deadline_ns = (int64_t)uv_hrtime() + patience->timeout_ms * NS_PER_MS;

	struct timespec deadline = {(time_t)(patience->deadline_ns / NS_PER_SECOND),
				    (long)(patience->deadline_ns % NS_PER_SECOND)};
	return pthread_cond_timedwait(&queue->changed, &queue->lock, &deadline) == 0;
}

static int put_locked(struct submission_queue *queue, struct queue_lane *lane,
		      const struct queue_entry *entry, int timeout_ms, struct err *err)
{
	struct patience patience = {.timeout_ms = timeout_ms};

	while (!queue->refusal && lane->incoming.len >= LANE_BYTES)
		if (!await_change(queue, &patience))
			return err_set(
				err, -EAGAIN,
				"the spool is full, or events come faster than it takes them");
	if (queue->refusal)
		return err_set(err, queue->refusal, "%s", queue->reason.text);

	bool was_empty = lane->incoming.len == 0;
	if (!encode(&lane->incoming, entry))
		return err_set(err, -ENOMEM, "out of memory");
	lane->put++;
	if (was_empty)
		uv_async_send(queue->wake);
	return 0;
}

int queue_put(struct submission_queue *queue, const struct queue_entry *entry, int timeout_ms,
	      struct err *err)
{
	const struct submission_limits limits = {queue->max_event_size, &queue->class_names};
	const char *class_name = queue->lane_count > 1 ? entry->submission.class_name : NULL;
	struct queue_lane *lane = &queue->lanes[class_names_index(&queue->class_names, class_name)];
	int rc = submission_check(&entry->submission, &limits, err);

	if (rc != 0)
		return rc;
	pthread_mutex_lock(&queue->lock);
	rc = put_locked(queue, lane, entry, timeout_ms, err);
	pthread_mutex_unlock(&queue->lock);
	return rc;
}

static uint64_t count_uncommitted(const struct submission_queue *queue, const uint64_t *targets)
{
	uint64_t count = 0;

	for (size_t i = 0; i < queue->lane_count; i++)
		count += targets[i] - MIN(queue->lanes[i].committed, targets[i]);
	return count;
}

int queue_flush(struct submission_queue *queue, int timeout_ms, struct err *err)
{
	struct patience patience = {.timeout_ms = timeout_ms};
	uint64_t targets[QUEUE_LANES] = {0};
	int rc = 0;

	pthread_mutex_lock(&queue->lock);
	for (size_t i = 0; i < queue->lane_count; i++)
		targets[i] = queue->lanes[i].awaited = queue->lanes[i].put;
	if (queue->wake)
		uv_async_send(queue->wake);
	while (count_uncommitted(queue, targets) && !queue->is_answered &&
	       await_change(queue, &patience))
		continue;

	uint64_t missing = count_uncommitted(queue, targets);
	if (queue->refusal && queue->refusal != -ESHUTDOWN)
		rc = err_set(err, queue->refusal, "%s", queue->reason.text);
	else if (missing && queue->is_answered)
		rc = err_set(err, -ENOSPC, "the spool is full; events not stored: %" PRIu64,
			     missing);
	else if (missing)
		rc = err_set(err, -ETIMEDOUT, "not every event is on disk yet");
	pthread_mutex_unlock(&queue->lock);
	return rc;
}

void queue_refuse(struct submission_queue *queue, int code, const char *reason)
{
	pthread_mutex_lock(&queue->lock);
	if (!queue->refusal || queue->refusal == -ESHUTDOWN)
		queue->refusal = err_set(&queue->reason, code, "%s", reason);
	pthread_cond_broadcast(&queue->changed);
	pthread_mutex_unlock(&queue->lock);
}

static struct str unemitted(const struct queue_lane *lane)
{
	return str_skip(buf_str(&lane->taken), lane->taken_at);
}

/* Returns how many of the lane's entries a flush waits for. */
static uint64_t take_incoming(struct submission_queue *queue, struct queue_lane *lane)
{
	pthread_mutex_lock(&queue->lock);
	uint64_t awaited = lane->awaited;
	if (unemitted(lane).len == 0 && lane->incoming.len) {
		struct buf emptied = lane->taken;

		scratch_reset(&emptied);
		if (lane->incoming.len >= LANE_BYTES)
			pthread_cond_broadcast(&queue->changed);
		lane->taken = lane->incoming;
		lane->taken_at = 0;
		lane->incoming = emptied;
	}
	pthread_mutex_unlock(&queue->lock);
	return awaited;
}

static void save_position(struct submission_queue *queue, struct str position)
{
	struct buf saved = {0};

	position_begin(&saved);
	buf_add_str(&saved, position);
	intake_save(queue->intake, POSITION_KEY, buf_str(&saved));
	queue->has_saved_position = true;
	buf_free(&saved);
}

struct str queue_saved_position(struct intake *intake)
{
	struct byte_reader in = position_open(intake_load(intake, POSITION_KEY));

	return in.failed ? STR_NONE : in.rest;
}

static bool is_same_class(const char *one, const char *other)
{
	return one && other ? strcmp(one, other) == 0 : one == other;
}

/* Emits one batch, of one class. False if there was nothing, or no room. */
static bool emit_batch(struct submission_queue *queue, struct queue_lane *lane, bool needs_room)
{
	struct str position = STR_NONE;
	struct queue_entry entry;

	if (unemitted(lane).len == 0)
		return false;
	decode(unemitted(lane), &entry);
	const char *class_name = entry.submission.class_name;
	if (needs_room && !intake_has_room_in(queue->intake, class_name))
		return false;

	for (bool goes_on = true; goes_on && unemitted(lane).len;) {
		size_t size = decode(unemitted(lane), &entry);

		if (!is_same_class(entry.submission.class_name, class_name))
			break;
		if (entry.answer)
			*array_add(&queue->receipts) = (struct queue_receipt){
				.answer = entry.answer, .context = entry.context};
		lane->taken_at += size;
		lane->emitted++;
		if (entry.position.ptr)
			position = entry.position;
		if (entry.submission.content.ptr)
			goes_on = submission_add(&queue->pending, queue->intake, &entry.submission);
	}
	submission_emit(&queue->pending, queue->intake);
	if (position.ptr)
		save_position(queue, position);
	return true;
}

/* What nobody waits for is left to the spool's flush_interval, which spares a flash card. */
static bool serve_lane(struct submission_queue *queue, struct queue_lane *lane, bool needs_room)
{
	size_t first = queue->receipts.count;
	uint64_t awaited = take_incoming(queue, lane);
	bool has_emitted = emit_batch(queue, lane, needs_room);

	if (queue->receipts.count > first || lane->ticketed < MIN(awaited, lane->emitted)) {
		uint64_t ticket = intake_commit_soon(queue->intake);

		lane->ticketed = lane->emitted;
		*array_add(&queue->receipts) =
			(struct queue_receipt){.lane = lane, .count = lane->emitted};
		for (size_t i = first; i < queue->receipts.count; i++)
			queue->receipts.items[i].ticket = ticket;
	}
	return has_emitted;
}

/* Lanes take turns, also at being first, since the first may take all the time or room. */
static void serve_lanes(struct submission_queue *queue, bool needs_room)
{
	size_t at = queue->next_lane++;

	for (size_t idle = 0; idle < queue->lane_count; at++)
		idle = serve_lane(queue, &queue->lanes[at % queue->lane_count], needs_room)
			       ? 0
			       : idle + 1;
}

void queue_resume(struct submission_queue *queue)
{
	serve_lanes(queue, true);
}

static void on_wake(uv_async_t *wake)
{
	queue_resume(wake->data);
}

void queue_attach(struct submission_queue *queue, struct intake *intake, bool has_lane_per_class)
{
	const struct text_list *names = intake->class_names;
	uv_async_t *wake = mem_alloc(sizeof(*wake));

	queue->class_names = (struct text_list){
		arena_array(&queue->arena, names->count, sizeof(*names->items)), names->count};
	for (size_t i = 0; i < names->count; i++)
		queue->class_names.items[i] =
			arena_copy(&queue->arena, str_from(names->items[i])).ptr;
	queue->max_event_size = intake->max_event_size;
	queue->lane_count = has_lane_per_class ? names->count : 1;
	queue->loop_thread = pthread_self();
	queue->intake = intake;
	uv_async_init(intake->loop, wake, on_wake);
	wake->data = queue;
	queue->wake = wake;
}

void queue_committed(struct submission_queue *queue, uint64_t ticket)
{
	size_t due = 0;

	for (; due < queue->receipts.count && queue->receipts.items[due].ticket <= ticket; due++) {
		const struct queue_receipt *receipt = &queue->receipts.items[due];

		if (receipt->answer) {
			receipt->answer(receipt->context, 0);
			continue;
		}
		pthread_mutex_lock(&queue->lock);
		receipt->lane->committed = receipt->count;
		pthread_cond_broadcast(&queue->changed);
		pthread_mutex_unlock(&queue->lock);
	}
	array_remove(&queue->receipts, 0, due);
}

void queue_detach(struct submission_queue *queue, bool needs_room)
{
	pthread_mutex_lock(&queue->lock);
	handle_free(queue->wake);
	queue->wake = NULL;
	for (size_t i = 0; i < queue->lane_count; i++)
		queue->lanes[i].awaited = queue->lanes[i].put;
	pthread_mutex_unlock(&queue->lock);
	serve_lanes(queue, needs_room);
	queue->intake = NULL;
}

static void cancel_taken(struct queue_lane *lane)
{
	for (struct queue_entry entry; unemitted(lane).len;) {
		lane->taken_at += decode(unemitted(lane), &entry);
		if (entry.answer)
			entry.answer(entry.context, -ECANCELED);
	}
}

void queue_cancel(struct submission_queue *queue)
{
	ARRAY_EACH (receipt, &queue->receipts)
		if (receipt->answer)
			receipt->answer(receipt->context, -ECANCELED);
	queue->receipts.count = 0;
	for (struct queue_lane *lane = queue->lanes; lane < queue->lanes + queue->lane_count;
	     lane++) {
		cancel_taken(lane);
		take_incoming(queue, lane);
		cancel_taken(lane);
	}
	pthread_mutex_lock(&queue->lock);
	queue->wake = NULL;
	queue->is_answered = true;
	pthread_cond_broadcast(&queue->changed);
	pthread_mutex_unlock(&queue->lock);
}
