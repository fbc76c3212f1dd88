/* The consumer loop: reads what the spool owes one output, keeps a window of shipments in flight,
 * and moves the cursor over each unbroken run that was delivered or dead-lettered.
 * It retries without limit. Everything runs on the loop thread. */
#pragma once

#include "ack/uplink.h"
#include "outputs/output.h"
#include "spool/spool.h"

struct consumer;

/* The settings that every output has, beside its type's own. */
struct consumer_config {
	bool required;
	uint64_t timeout_ms;
	uint64_t backoff_init_ms;
	uint64_t backoff_max_ms;
	uint64_t window; /* 0 leaves this and the next two to the type */
	uint64_t batch_events;
	uint64_t batch_bytes;
	uint64_t max_wait_ms;
	uint64_t overlap_ms;
	const char *uplink;
	uint64_t bandwidth;
	struct budget_config budget;
	bool loadbalance;
};

extern const struct setting consumer_settings[];

/* One configured output. It outlives its consumer. */
struct destination {
	const char *id;
	const char *name; /* the agent's */
	const struct output_type *type;
	void *type_config;
	struct text_list hosts;
	struct consumer_config config;
	struct uplink_config uplink; /* the one that it names, or its own */
};

/* The settings in force, with the type's defaults filled in. */
struct consumer_config destination_config(const struct destination *destination);

/* Each runs on the loop, never from inside a call to the consumer. */
struct consumer_listener {
	/* The cursor moved, it fell idle, or its budget is spent. */
	void (*progressed)(struct consumer_listener *listener);
	/* The output can never deliver again, and sends no more. consumer_stop must follow. */
	void (*failed)(struct consumer_listener *listener, const struct err *err);
	void (*stopped)(struct consumer_listener *listener); /* the consumer is freed */
	/* As in transport_context. It alone may run at any time. */
	void (*collect_news)(struct consumer_listener *listener, struct relay_news *news);
};

int consumer_start(struct consumer **started, uv_loop_t *loop, struct spool *spool,
		   struct uplinks *uplinks, const struct destination *destination,
		   struct consumer_listener *listener, struct err *err);

/* The spool changed: a commit, a gap, a moved cursor, a replay, a pause, the classes. */
void consumer_wake(struct consumer *consumer);

/* No more events are coming, so do not wait to gather a batch. */
void consumer_hurry(struct consumer *consumer);

/* Sends what is committed now without waiting for a batch to gather or a backoff to end. */
void consumer_flush(struct consumer *consumer);

/* Nothing is in flight or waiting, replays included, but for what is paused. Over a protocol
 * without acknowledgements the cursor may still be behind: it passes the last events once the
 * transports have closed well. */
bool consumer_is_idle(const struct consumer *consumer);

/* It is idle, or can send no more until its budget renews. */
bool consumer_is_done(const struct consumer *consumer);

/* Waits up to grace_ms for what is in flight, and closes the transports. It sends nothing new,
 * except that after consumer_hurry a class that is keeping up still gets the last commit's events.
 */
void consumer_stop(struct consumer *consumer, uint64_t grace_ms);

/* Adds what only a running consumer knows to the output's entry in `status`. */
void consumer_report(const struct consumer *consumer, cJSON *entry);
