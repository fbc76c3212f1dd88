/* An output's hosts, each with a transport: which to use next, when to try it again, and what it
 * has shown that it can take. All lanes share this. */
#pragma once

#include "ack/consumer.h"
#include "ack/queue_limit.h"
#include "ack/window.h"
#include "core/base/clock.h"

/* Below this, headers outweigh the events. */
enum { SMALLEST_BATCH = 1024 };

struct host {
	struct transport_context context;
	struct hosts *all;
	void *handle; /* the type's own; NULL unless open */
	unsigned attempts;
	size_t weight_in_flight;
	size_t weight_added; /* since hosts_note_sending */
	struct queue_limit queue_limit;
	unsigned failures;	/* in a row */
	unsigned waits;		/* those among them that lengthen the wait */
	unsigned failure_epoch; /* shipments that were sent together fail as one */
	bool needs_health_probe;
	uint64_t retry_at_ms;
	uint64_t waiting_priority; /* higher classes than this need not wait until then */
	uint64_t failed_priority;  /* the highest that has failed since it last accepted any */
	size_t link_limit;	   /* the weight that gets through before the connection breaks */
	size_t request_limit;	   /* the weight that the destination does not call too large */
	uint64_t doubles_at_ms;	   /* when to see whether it takes more by now */
	size_t largest_accepted;   /* the most weight in one batch */
	unsigned oversized;	   /* events that were too large, since it last accepted any */
	bool fails_at_events;	   /* it has met a bad event with a failure that gave no reason */
	uint64_t flaky_until_ms;   /* lately it failed at events that it then accepted */
	uint64_t steady_weight;	   /* accepted since then */

	/* Without acknowledgements. The last three are as of hosts_watch_transit. */
	char *disconnect_reason;    /* until that has been dealt with */
	unsigned early_disconnects; /* in a row, with nothing confirmed between them */
	uint64_t in_transit;
	uint64_t confirmed;
	uint64_t flowed_ms;
};

struct hosts {
	const struct output_type *type;
	const void *type_config;
	const struct consumer_config *config;
	struct host *items;
	size_t count;
	size_t turn; /* where the search for a host starts */
	size_t open;
	uint64_t longest_backoff_ms;
	bool lack_acks;	    /* so what was called delivered may be lost with the connection */
	bool confirms_each; /* shipments wait out the overlap, to show which one ends connections */
};

static inline struct host *host_of(struct transport_context *context)
{
	return CONTAINER_OF(context, struct host, context);
}

static inline bool hosts_use_overlap(const struct hosts *hosts)
{
	return hosts->lack_acks && !hosts->confirms_each;
}

/* Each host has a copy of `model` as its context. */
void hosts_init(struct hosts *hosts, const struct destination *destination,
		const struct consumer_config *config, const struct transport_context *model);

/* Opens a transport to each host. After a failure, some may be open: hosts_close follows either
 * way. */
int hosts_open(struct hosts *hosts, struct err *err);

/* Each transport that is open calls `closed`, which must lower `open`. */
void hosts_close(struct hosts *hosts);
void hosts_free(struct hosts *hosts);

/* A host that may take a shipment of this priority now, `preferred` if it can; else NULL. */
struct host *hosts_choose(struct hosts *hosts, struct host *preferred, uint64_t priority,
			  uint64_t now_ms);

/* Ends the waits after failures. Further ones start short again. */
void hosts_end_backoff(struct hosts *hosts);

/* The wait after this many failures in a row, with jitter. */
uint64_t hosts_backoff_ms(const struct hosts *hosts, unsigned failures);

/* These keep the queue limits: one before a round of sending, the other after it. */
void hosts_note_arrivals(struct hosts *hosts, uint64_t now_ms);
void hosts_note_sending(struct hosts *hosts, uint64_t now_ms);

/* Sends the next shipment to another host than the last, if there is one. */
void hosts_rotate(struct hosts *hosts);

/* When the next host ends its wait after a failure, or NEVER. */
uint64_t hosts_next_retry_ms(const struct hosts *hosts, uint64_t now_ms);

bool hosts_all_fail(const struct hosts *hosts);

/* Asks each open transport what is in transit. Returns the last time at which none was stalled. */
uint64_t hosts_watch_transit(struct hosts *hosts, uint64_t now_ms);

/* Something has outlived the overlap, so the hosts that are up have proved themselves. */
void hosts_confirmed(struct hosts *hosts);

void hosts_report(const struct hosts *hosts, cJSON *entry);

/* A host that is due an empty shipment, or NULL. One that failed while others work must answer
 * that before it is chosen again, lest it hold up events that they could take. */
struct host *hosts_due_health_probe(const struct hosts *hosts, uint64_t now_ms);

/* When a host that is in use and has nothing on its way next wants contact, and which; or NEVER. */
uint64_t hosts_next_contact_ms(const struct hosts *hosts, struct host **due);

struct batch_limits host_limits(struct host *host, uint64_t now_ms);

/* The most weight in a batch that a higher class may have to wait behind; 0 if none may go now. */
size_t host_queue_room(const struct host *host);

void host_accepted(struct host *host, size_t weight);
void host_answered(struct host *host);
void host_failed(struct host *host);
void host_back_off(struct host *host, uint64_t priority, bool is_longer, uint64_t now_ms);
void host_found_cut(struct host *host, size_t weight);
void host_found_too_large(struct host *host, size_t weight, uint64_t now_ms);
void host_found_flaky(struct host *host, uint64_t now_ms);

/* Whether to take its word that a lone event is too large. A broken proxy says that of anything. */
bool host_believe_too_large(struct host *host, size_t weight);

/* A heavier event that fails without a reason may merely be too large for a flaky link.
 * `is_drained`: there is nothing else to send that could show whether the link is flaky. */
uint64_t host_trusted_weight(const struct host *host, bool is_drained, uint64_t now_ms);
