/* An output encodes events, sends them to one host, and says what became of them.
 * It never retries, waits, splits or drops: that is the consumer loop's work, done once for all.
 * Everything runs on the loop thread. */
#pragma once

#include "core/base/cjson.h"
#include "core/config/setting.h"
#include "core/event/event.h"
#include "core/net/meter.h"
#include "core/query/fetch_outcome.h"

#include <uv.h>

/* Each says more about the events than the one before. Of a whole shipment, the last four make the
 * consumer loop split it until the event at fault is alone. */
enum verdict {
	VERDICT_DELIVERED,
	VERDICT_TRY_LATER, /* no connection, or a reply that no event can have caused, such as 429
			    */
	VERDICT_FAILED, /* no reason given: cut or stalled once connected, or an error like 500 */
	VERDICT_TOO_LARGE,
	VERDICT_REFUSED,  /* the request was called bad; one event or the destination is at fault */
	VERDICT_REJECTED, /* the reply blames the content of events, which will never be taken */
};

struct outcome {
	enum verdict verdict;
	const char *reason; /* NULL if delivered; in the shipment's arena; free of secrets */
	bool is_individual; /* from shipment_judge, so not merely the whole shipment's */
};

/* One attempt to send some events. The consumer loop owns it; the output borrows it from `send`
 * until it calls shipment_finish. */
struct shipment {
	const struct event *events;
	size_t count;
	bool is_replay;
	bool is_dead_letters; /* a replay of those */
	struct arena arena;   /* scratch for the output, released after the attempt */

	/* For types with `in_transit`, if not 0: call it delivered only once the connection has
	 * outlasted its arrival by this long. */
	uint64_t confirm_ms;

	uint64_t retry_after_ms; /* set by the output if the destination asked for a pause */
	/* Set by the output: "try later" and that pause are meant for these events' class alone. */
	bool postpones_class;

	struct outcome outcome;	  /* of all events, unless `outcomes` is set */
	struct outcome *outcomes; /* one for each event */
	void (*finished)(struct shipment *shipment);
};

static inline const struct outcome *shipment_outcome(const struct shipment *shipment, size_t index)
{
	return shipment->outcomes ? &shipment->outcomes[index] : &shipment->outcome;
}

/* Gives one event an outcome of its own. The others take that of shipment_finish. */
void shipment_judge(struct shipment *shipment, size_t index, enum verdict verdict,
		    struct str reason);

/* Ends the attempt: exactly once, from inside `send` or later. The reason is copied. */
void shipment_finish(struct shipment *shipment, enum verdict verdict, const char *reason);

struct transport_context;
struct relay_news;

/* The event is NULL if its number is yet to be used, by this writer. */
typedef void (*numbered_fn)(void *data, const uint8_t *writer, const struct event *event);

/* What an output may ask of the spool. */
struct spool_access {
	/* As spool_report makes it. The caller deletes it. */
	cJSON *(*status)(struct transport_context *context);

	/* Small values, which commit with the cursors. Empty at first. A key begins with the name
	 * of the output's type. */
	struct str (*load_state)(struct transport_context *context, const char *key);
	void (*save_state)(struct transport_context *context, const char *key, struct str state);
	bool (*is_state_saved)(struct transport_context *context, const char *key);
	void (*commit_soon)(struct transport_context *context); /* for one who waits for that */

	/* Starts to move the output's cursor back. */
	int (*rewind)(struct transport_context *context, const char *class_name, uint64_t seq,
		      struct err *err);

	/* As spool_fetch. */
	int (*fetch)(struct transport_context *context, uint64_t id, const char *selection,
		     struct fetch_outcome *outcome, struct err *err);

	/* Visits the event with this number, unless it is gone or there is no such class. */
	int (*find_event)(struct transport_context *context, const char *class_name, uint64_t seq,
			  numbered_fn visit, void *data, struct err *err);
};

/* A transport is an output's means of sending to one host, across any number of connections.
 * This is what the consumer loop lends to one. It outlives the transport. */
struct transport_context {
	uv_loop_t *loop;
	const char *name;		  /* the agent's */
	const struct spool_access *spool; /* NULL for `check --connect` and `setup` */
	const char *output_id;
	const char *host;    /* one of the hosts; NULL for a type without them */
	uint64_t timeout_ms; /* fail an attempt after this long without progress */
	struct meter *meter; /* counts and paces the bytes on the wire */

	/* Set by the transport, unless 0: from this monotonic time on it wants a shipment, even one
	 * of no events. */
	uint64_t contact_at_ms;

	/* For types with `in_transit`, which add to it: the bytes ever queued on this transport. */
	uint64_t written;

	/* For types with `in_transit`: the connection ended, so what was lately called delivered
	 * may not have arrived. The consumer loop decides how much to send again. For the others,
	 * contact_at_ms has changed while no shipment was finished. */
	void (*disconnected)(struct transport_context *context, const char *reason);

	/* Asks the agent's inputs what other devices have told them. It needs a spool. */
	void (*collect_news)(struct transport_context *context, struct relay_news *news);

	/* No retry can ever succeed, as with a closed pipe. Shipments must still be finished. */
	void (*fail)(struct transport_context *context, const char *reason);

	void (*closed)(struct transport_context *context);
};

struct spool_config;

struct output_type {
	const char *name;
	const char *summary; /* one sentence, for help */
	const struct setting *settings;
	size_t size;	 /* of `config`: zeroed, then filled from the settings */
	unsigned window; /* shipments in flight on one transport; 1 unless it keeps their order */
	unsigned batch_events; /* most events in a shipment, unless configured */
	size_t batch_bytes;    /* most bytes in a shipment, roughly as JSON, unless configured */

	/* If not 0, the bytes, roughly as JSON, that may be on their way at first. From then on
	 * every class, and not only those below the highest, has just a second or two on its way.
	 * So a cut costs little, and what the transport adds of its own does not wait long. */
	size_t first_queue;

	bool keeps_blocks; /* a block of the spool that fits in one shipment is not split */

	const char *batch_wait; /* optional: its default for batch.max_wait */

	/* For `ship --to`: the URL schemes it serves, then NULL, and how a URL becomes settings. */
	const char *const *schemes;
	int (*from_url)(struct conf_node *node, const char *url, struct err *err);

	/* Optional. Checks what the table cannot, without touching anything outside the process,
	 * and names the hosts: a transport is opened to each. With none, there is a single
	 * transport. */
	int (*check)(void *config, struct conf_node *node, struct text_list *hosts,
		     struct err *err);

	/* Optional, after `check`: for a type whose settings depend on the spool's. */
	int (*check_spool)(void *config, struct conf_node *node, const struct spool_config *spool,
			   struct err *err);

	/* Optional. The files that it writes on this machine; of a series, the first. */
	struct text_list (*written_paths)(const void *config, struct arena *arena);

	/* Optional. Notes in the spool what must be known of the output even if it is paused from
	 * its start, and so opens no transport. */
	void (*begin)(const void *config, struct transport_context *context);

	/* Makes a transport, which connects when it first needs to and again after each failure. */
	int (*open)(void **transport, const void *config, struct transport_context *context,
		    struct err *err);

	/* Sends in the order of the calls. A shipment of no events is `check --connect`: reach the
	 * destination, store nothing there, and finish. */
	void (*send)(void *transport, struct shipment *shipment);

	/* Only for protocols without acknowledgements, which call a shipment delivered once it is
	 * written: how many written bytes the peer's system has yet to confirm; 0 if unconnected.
	 */
	size_t (*in_transit)(void *transport);

	/* Optional, beside in_transit: whether these settings turn acknowledgements on. */
	bool (*is_acknowledged)(const void *config);

	/* Finishes what is in flight without waiting for the destination, frees the transport, then
	 * calls context->closed, now or later. */
	void (*close)(void *transport);

	/* Optional, for `holdfast setup`: prepares the destination, then finishes the shipment,
	 * which has no events. */
	void (*setup)(void *transport, struct shipment *shipment);
};
