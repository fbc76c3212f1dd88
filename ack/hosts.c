#include "ack/hosts.h"

#include "core/base/random.h"
#include "core/base/report.h"
#include "core/base/url.h"

enum {
	/* Retries through an outage should cost a metered link little. */
	OUTAGE_BATCH = 16 * 1024,
	OUTAGE_AFTER_WAITS = 3,
	OUTAGE_HALVINGS = 4,
	/* Until a destination has accepted something, nothing smaller is plainly oversized. */
	PLAINLY_OVERSIZED = 64 * 1024,
	MOST_OVERSIZED_IN_A_ROW = 8,
	TOO_LARGE_MEMORY_MS = 3600 * 1000,
	/* A flaky link is trusted with an event again after this long, or once it has carried this
	 * many times the event's weight. Batches outgrow a link's limit within five times that. */
	FLAKY_MEMORY_MS = 600 * 1000,
	STEADY_MULTIPLE = 8,
};

void hosts_init(struct hosts *hosts, const struct destination *destination,
		const struct consumer_config *config, const struct transport_context *model)
{
	*hosts = (struct hosts){.type = destination->type,
				.type_config = destination->type_config,
				.config = config,
				.count = MAX(destination->hosts.count, 1),
				.longest_backoff_ms = config->backoff_max_ms};
	hosts->lack_acks = hosts->type->in_transit &&
			   !(hosts->type->is_acknowledged &&
			     hosts->type->is_acknowledged(destination->type_config));
	hosts->items = mem_alloc(hosts->count * sizeof(struct host));
	for (size_t i = 0; i < hosts->count; i++) {
		struct host *host = &hosts->items[i];

		host->all = hosts;
		host->context = *model;
		host->context.host = destination->hosts.count ? destination->hosts.items[i] : NULL;
		host->link_limit = host->request_limit = (size_t)config->batch_bytes;
		host->doubles_at_ms = NEVER;
		host->failed_priority = NO_PRIORITY;
	}
}

static void reset_queue_limit(struct host *host)
{
	queue_limit_reset(&host->queue_limit);
	host->queue_limit.weight = MAX(host->queue_limit.weight, host->all->type->first_queue);
}

int hosts_open(struct hosts *hosts, struct err *err)
{
	for (size_t i = 0; i < hosts->count; i++) {
		struct host *host = &hosts->items[i];
		void *handle = NULL;
		int rc = hosts->type->open(&handle, hosts->type_config, &host->context, err);

		if (rc != 0)
			return rc;
		host->handle = handle;
		host->in_transit = 0;
		reset_queue_limit(host);
		hosts->open++;
	}
	return 0;
}

void hosts_close(struct hosts *hosts)
{
	for (size_t i = 0; i < hosts->count; i++) {
		void *handle = hosts->items[i].handle;

		hosts->items[i].handle = NULL;
		if (handle)
			hosts->type->close(handle);
	}
}

void hosts_free(struct hosts *hosts)
{
	for (size_t i = 0; i < hosts->count; i++)
		free(hosts->items[i].disconnect_reason);
	free(hosts->items);
}

static bool needs_health_probe(const struct host *host)
{
	return host->all->config->loadbalance && host->failures && host->needs_health_probe &&
	       !hosts_all_fail(host->all);
}

struct host *hosts_due_health_probe(const struct hosts *hosts, uint64_t now_ms)
{
	for (size_t i = 0; i < hosts->count; i++) {
		struct host *host = &hosts->items[i];

		if (needs_health_probe(host) && host->attempts == 0 && host->retry_at_ms <= now_ms)
			return host;
	}
	return NULL;
}

uint64_t hosts_next_contact_ms(const struct hosts *hosts, struct host **due)
{
	bool uses_all = hosts->config->loadbalance;
	uint64_t next_ms = NEVER;

	for (struct host *host = hosts->items; host < hosts->items + hosts->count; host++) {
		uint64_t at_ms = MAX(host->context.contact_at_ms, host->retry_at_ms);

		if (host->attempts && !uses_all)
			return NEVER;
		if (host->context.contact_at_ms && !host->attempts && at_ms < next_ms &&
		    (uses_all || host == &hosts->items[hosts->turn])) {
			next_ms = at_ms;
			*due = host;
		}
	}
	return next_ms;
}

/* Links that are cut again and again would spend their time on starting small. */
static bool was_merely_cut(const struct host *host)
{
	return host->failures == 1 && host->largest_accepted && host->all->type->first_queue;
}

static bool is_ready(const struct host *host, uint64_t priority, uint64_t now_ms)
{
	uint64_t window = host->failures && !was_merely_cut(host) ? 1 : host->all->config->window;

	return host->attempts < window &&
	       (host->retry_at_ms <= now_ms || priority < host->waiting_priority) &&
	       !needs_health_probe(host);
}

struct host *hosts_choose(struct hosts *hosts, struct host *preferred, uint64_t priority,
			  uint64_t now_ms)
{
	/* To keep order, no host gets anything while another still has something. */
	for (size_t i = 0; !hosts->config->loadbalance && i < hosts->count; i++)
		if (hosts->items[i].attempts)
			return is_ready(&hosts->items[i], priority, now_ms) ? &hosts->items[i]
									    : NULL;
	if (preferred && is_ready(preferred, priority, now_ms))
		return preferred;
	for (size_t i = 0; i < hosts->count; i++) {
		size_t index = (hosts->turn + i) % hosts->count;

		if (is_ready(&hosts->items[index], priority, now_ms)) {
			hosts->turn = index;
			return &hosts->items[index];
		}
	}
	return NULL;
}

void hosts_rotate(struct hosts *hosts)
{
	hosts->turn = (hosts->turn + 1) % hosts->count;
}

uint64_t hosts_next_retry_ms(const struct hosts *hosts, uint64_t now_ms)
{
	uint64_t next_ms = NEVER;

	for (size_t i = 0; i < hosts->count; i++)
		if (hosts->items[i].retry_at_ms > now_ms)
			next_ms = MIN(next_ms, hosts->items[i].retry_at_ms);
	return next_ms;
}

void hosts_end_backoff(struct hosts *hosts)
{
	for (size_t i = 0; i < hosts->count; i++)
		hosts->items[i].retry_at_ms = hosts->items[i].waits = 0;
}

uint64_t hosts_backoff_ms(const struct hosts *hosts, unsigned failures)
{
	uint64_t longest_ms = MIN(hosts->config->backoff_init_ms << MIN(failures - 1, 30),
				  hosts->longest_backoff_ms);

	return longest_ms - random_below(longest_ms / 2 + 1);
}

/* Without acknowledgements, a shipment is finished while it still sits in the socket's buffer. */
static uint64_t queued_weight(const struct host *host)
{
	const struct hosts *hosts = host->all;

	return MAX(host->weight_in_flight,
		   hosts->lack_acks && host->handle ? hosts->type->in_transit(host->handle) : 0);
}

void hosts_note_arrivals(struct hosts *hosts, uint64_t now_ms)
{
	for (struct host *host = hosts->items; host < hosts->items + hosts->count; host++)
		if (host->queue_limit.measured)
			queue_limit_drained(&host->queue_limit, queued_weight(host), now_ms);
}

void hosts_note_sending(struct hosts *hosts, uint64_t now_ms)
{
	for (struct host *host = hosts->items; host < hosts->items + hosts->count; host++) {
		if (host->weight_added && !was_merely_cut(host))
			queue_limit_sent(&host->queue_limit, host->weight_added,
					 queued_weight(host), now_ms);
		host->weight_added = 0;
	}
}

size_t host_queue_room(const struct host *host)
{
	uint64_t limit = host->queue_limit.weight;
	uint64_t batch = limit / host->all->config->window;
	uint64_t queued = queued_weight(host);

	return queued + batch / 2 <= limit ? (size_t)MIN(batch, limit - queued) : 0;
}

bool hosts_all_fail(const struct hosts *hosts)
{
	for (size_t i = 0; i < hosts->count; i++)
		if (hosts->items[i].failures == 0)
			return false;
	return true;
}

uint64_t hosts_watch_transit(struct hosts *hosts, uint64_t now_ms)
{
	uint64_t flowed_ms = now_ms;

	for (size_t i = 0; i < hosts->count; i++) {
		struct host *host = &hosts->items[i];
		uint64_t confirmed_before = host->confirmed;

		if (host->handle)
			host->in_transit = hosts->type->in_transit(host->handle);
		host->confirmed = host->context.written - host->in_transit;
		if (host->in_transit == 0 || host->confirmed != confirmed_before)
			host->flowed_ms = now_ms;
		flowed_ms = MIN(flowed_ms, host->flowed_ms);
	}
	return flowed_ms;
}

void hosts_confirmed(struct hosts *hosts)
{
	for (size_t i = 0; i < hosts->count; i++)
		if (hosts->items[i].failures == 0)
			hosts->items[i].early_disconnects = 0;
}

void hosts_report(const struct hosts *hosts, cJSON *entry)
{
	cJSON *list = cJSON_AddArrayToObject(entry, "hosts");
	struct buf masked = {0};

	for (size_t i = 0; i < hosts->count && hosts->items[i].context.host; i++) {
		cJSON *host = report_item(list);

		masked.len = 0;
		url_add_origin(&masked, str_from(hosts->items[i].context.host));
		report_text(host, "host", buf_cstr(&masked));
		report_count(host, "failures", hosts->items[i].failures);
	}
	buf_free(&masked);
}

struct batch_limits host_limits(struct host *host, uint64_t now_ms)
{
	const struct consumer_config *config = host->all->config;

	if (now_ms >= host->doubles_at_ms) {
		host->request_limit = (size_t)MIN(host->request_limit * 2, config->batch_bytes);
		host->doubles_at_ms = now_ms + TOO_LARGE_MEMORY_MS;
	}
	size_t weight = MIN(host->link_limit, host->request_limit);
	if (host->waits >= OUTAGE_AFTER_WAITS)
		weight = MIN(weight, (size_t)OUTAGE_BATCH >> MIN(host->waits - OUTAGE_AFTER_WAITS,
								 OUTAGE_HALVINGS));
	return (struct batch_limits){(size_t)config->batch_events, weight,
				     host->all->type->keeps_blocks};
}

void host_answered(struct host *host)
{
	host->failures = host->waits = 0;
	host->needs_health_probe = false;
}

void host_accepted(struct host *host, size_t weight)
{
	host_answered(host);
	host->largest_accepted = MAX(host->largest_accepted, weight);
	host->steady_weight += weight;
	host->oversized = 0;
	host->failed_priority = NO_PRIORITY;
	if (weight > host->link_limit / 2)
		host->link_limit = (size_t)MIN(host->link_limit + host->link_limit / 4,
					       host->all->config->batch_bytes);
}

void host_failed(struct host *host)
{
	host->failures++;
	host->failure_epoch++;
	if (was_merely_cut(host))
		host->queue_limit.measured = 0;
	else
		reset_queue_limit(host);
	if (host == &host->all->items[host->all->turn])
		hosts_rotate(host->all);
}

void host_back_off(struct host *host, uint64_t priority, bool is_longer, uint64_t now_ms)
{
	host->waits += is_longer || host->waits == 0;
	host->needs_health_probe = true;
	host->waiting_priority = priority;
	host->retry_at_ms =
		now_ms + hosts_backoff_ms(host->all, MAX(host->waits, host->early_disconnects));
}

void host_found_cut(struct host *host, size_t weight)
{
	host->link_limit = MAX(MIN(host->link_limit, weight) / 2, SMALLEST_BATCH);
}

void host_found_too_large(struct host *host, size_t weight, uint64_t now_ms)
{
	host->request_limit = MIN(host->request_limit, MAX(weight / 2, SMALLEST_BATCH));
	host->doubles_at_ms = now_ms + TOO_LARGE_MEMORY_MS;
}

void host_found_flaky(struct host *host, uint64_t now_ms)
{
	host->flaky_until_ms = now_ms + FLAKY_MEMORY_MS;
	host->steady_weight = 0;
	host->fails_at_events = host->all->confirms_each = false;
}

bool host_believe_too_large(struct host *host, size_t weight)
{
	size_t fits = host->largest_accepted ? MAX(host->largest_accepted, SMALLEST_BATCH)
					     : PLAINLY_OVERSIZED;

	return weight > fits && host->oversized++ < MOST_OVERSIZED_IN_A_ROW;
}

uint64_t host_trusted_weight(const struct host *host, bool is_drained, uint64_t now_ms)
{
	if (now_ms < host->flaky_until_ms)
		return host->steady_weight / STEADY_MULTIPLE;
	return is_drained ? UINT64_MAX : MAX(host->largest_accepted, SMALLEST_BATCH);
}
