/* An output's hosts, one for each host: which to use next, when to try it again, and how large
 * a batch it is known to carry. */
#pragma once

#include "ack/consumer.h"
#include "ack/window.h"
#include "core/base/clock.h"

struct host {
	struct link_context context;
	struct hosts *all;
	void *handle; /* the type's own; NULL unless open */
	unsigned attempts;
	unsigned failures;	    /* in a row */
	unsigned waits;		    /* those among them that lengthen the wait */
	unsigned early_disconnects; /* connections in a row that ended before they outlived an
				       overlap */
	unsigned failure_epoch;	    /* shipments that were sent together fail as one */
	bool is_reachable;	    /* it answered an empty shipment since it last failed */
	char *disconnect_reason;    /* why its connection ended, until that has been dealt with */
	uint64_t retry_at_ms;
	size_t link_limit;	 /* the weight that gets through before the host breaks */
	size_t request_limit;	 /* the weight that the destination does not call too large */
	size_t largest_accepted; /* the weight of the largest batch that it accepted */
	unsigned oversized;	 /* events that it alone condemned since it last accepted any */
	uint64_t doubles_at_ms;	 /* when to see whether it admits more by now */

	/* Without acknowledgements, as of the last hosts_watch_transit. */
	uint64_t in_transit;
	uint64_t confirmed;
	uint64_t flowed_ms;
};

struct hosts {
	const struct output_type *type;
	const struct consumer_config *config;
	struct host *items;
	size_t count;
	size_t turn; /* where the search for a host starts */
	size_t open;
	bool lack_acks; /* so a delivery may later be doubted */
};

static inline struct host *host_of(struct link_context *context)
{
	return CONTAINER_OF(context, struct host, context);
}

/* Opens a host for each host, with a copy of `model` as its context. After a failure, some may
 * be open: hosts_close follows either way. */
int hosts_open(struct hosts *hosts, const struct destination *destination,
	       const struct consumer_config *config, const struct link_context *model,
	       struct err *err);

/* Each host that is open calls `closed`, which must call host_closed. */
void hosts_close(struct hosts *hosts);
void host_closed(struct host *host);
void hosts_free(struct hosts *hosts);

/* A host that may take a shipment now, `preferred` if it can; else NULL. */
struct host *hosts_choose(struct hosts *hosts, struct host *preferred, uint64_t now_ms);

/* Sends the next shipment to another host than the last, if there is one. */
void hosts_rotate(struct hosts *hosts);

/* When the next host ends its wait after a failure, or NEVER. */
uint64_t hosts_next_retry_ms(const struct hosts *hosts, uint64_t now_ms);

bool hosts_all_fail(const struct hosts *hosts);

/* Asks each open host what is in transit. Returns the last time at which none was stalled. */
uint64_t hosts_watch_transit(struct hosts *hosts, uint64_t now_ms);

/* Something has outlived the overlap, so the hosts that are up have proved themselves. */
void hosts_confirmed(struct hosts *hosts);

void hosts_report(const struct hosts *hosts, cJSON *entry);

/* A host that is due an empty shipment, or NULL. One that failed while others work must answer
 * that before it is chosen again, lest it hold up events that they could take. */
struct host *hosts_due_health_probe(const struct hosts *hosts, uint64_t now_ms);

struct batch_limits host_limits(struct host *host, uint64_t now_ms);

void host_took(struct host *host, const struct send_batch *batch);
void host_answered(struct host *host);
void host_found_too_large(struct host *host, const struct send_batch *batch, uint64_t now_ms);

/* Whether to take its word that a lone event is too large. A broken proxy says that of anything. */
bool host_condemns_as_oversized(struct host *host, size_t weight);

/* `cut` is the batch that was under way if the connection broke, or NULL. */
void host_failed(struct host *host, const struct send_batch *cut, uint64_t now_ms);

/* The wait after this many failures in a row, with jitter. */
uint64_t backoff_ms(const struct consumer_config *config, unsigned failures);
