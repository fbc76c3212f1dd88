#include "ack/uplink.h"

#include "core/base/clock.h"
#include "core/base/log.h"
#include "core/base/report.h"
#include "core/base/units.h"

#include <stdio.h>

/* Where a spool of format 1 has each output's budget, as its present period. */
#define FORMAT_1_OWNER "@budget"

enum {
	/* Under a bandwidth limit, a batch is what may be sent in this many seconds. */
	PACED_BATCH_SECONDS = 2,
	/* One batch risks no more of a budget than this part, and a crash forgets no more. */
	RISKED_DIVISOR = 100,
	LEAST_RISKED = 64 * 1024,
	RISKED_WHILE_FAILING = 4 * 1024,
	/* With the backoff's jitter, an outage as long as the period costs about a 20th. */
	FAILURES_DIVISOR = 27,
	CLAIM_MS = 2000,
};

struct value_key {
	char text[sizeof("budget/output/") + LONGEST_UPLINK_NAME];
};

static struct value_key key_of(bool is_own, const char *name)
{
	struct value_key key;

	snprintf(key.text, sizeof(key.text), "budget/%s/%s", is_own ? "output" : "uplink", name);
	return key;
}

static struct value_key uplink_key(const struct uplink *uplink)
{
	return key_of(uplink->config.is_own, uplink->config.name);
}

static void save(struct uplink *uplink)
{
	struct buf value = {0};

	budget_encode(&uplink->budget, &value);
	spool_set_value(uplink->spool, uplink_key(uplink).text, buf_str(&value));
	buf_free(&value);
	uplink->unsaved = 0;
}

struct lookup {
	const char *output_id;
	struct budget budget;
};

static void decode_if_wanted(void *context, struct str key, struct str value)
{
	struct lookup *lookup = context;

	if (str_equal(key, str_from(lookup->output_id)))
		budget_decode(&lookup->budget, value);
}

static struct budget load_own_budget(struct spool *spool, const char *output_id)
{
	struct str value = spool_value(spool, key_of(true, output_id).text);
	struct lookup lookup = {.output_id = output_id};

	if (value.ptr)
		budget_decode(&lookup.budget, value);
	else
		spool_each_state(spool, FORMAT_1_OWNER, decode_if_wanted, &lookup);
	return lookup.budget;
}

/* An output that had a budget of its own brings along what it has used in this period. */
static void take_over_budget(struct uplink *uplink, const char *output_id)
{
	struct budget own = load_own_budget(uplink->spool, output_id);

	if (own.periods->used == 0)
		return;
	budget_follow_clock(&own, &uplink->config.budget, spool_time(uplink->spool).date_ns);
	uplink->budget.periods->used += own.periods->used;
	save(uplink);
	spool_set_value(uplink->spool, key_of(true, output_id).text, (struct str){0});
	spool_save_state(uplink->spool, FORMAT_1_OWNER, str_from(output_id), (struct str){0});
}

static struct uplink *find(const struct uplinks *uplinks, const struct uplink_config *config)
{
	struct uplink *uplink;

	LIST_FOREACH (uplink, uplinks, in_list)
		if (uplink->config.is_own == config->is_own &&
		    strcmp(uplink->config.name, config->name) == 0)
			break;
	return uplink;
}

static void wake_others(const struct uplink *uplink, const struct uplink_member *except)
{
	struct uplink_member *member;

	LIST_FOREACH (member, &uplink->members, in_uplink)
		if (member != except)
			member->wake(member);
}

static void configure(struct uplink *uplink, const struct uplink_config *config)
{
	/* A debt from a lower rate must not hold up the new one. */
	if (uplink->pacer.rate != config->bandwidth)
		uplink->pacer = (struct pacer){.rate = config->bandwidth};
	uplink->config = *config;
	uplink->announced_ns = -1;
	uplink_charge(uplink, false, clock_monotonic_ms());
}

void uplinks_configure(struct uplinks *uplinks, const struct uplink_config *config)
{
	struct uplink *uplink = find(uplinks, config);

	if (!uplink)
		return;
	configure(uplink, config);
	wake_others(uplink, NULL);
}

void uplink_join(struct uplinks *uplinks, struct spool *spool, const struct uplink_config *config,
		 struct uplink_member *member)
{
	struct uplink *uplink = find(uplinks, config);

	if (!uplink) {
		uplink = mem_alloc(sizeof(*uplink));
		uplink->spool = spool;
		if (config->is_own)
			uplink->budget = load_own_budget(spool, config->name);
		else
			budget_decode(&uplink->budget,
				      spool_value(spool, key_of(false, config->name).text));
		configure(uplink, config);
		LIST_INSERT_HEAD(uplinks, uplink, in_list);
	}
	if (!config->is_own && config->budget.bytes)
		take_over_budget(uplink, member->output_id);
	member->uplink = uplink;
	member->meter.pacer = &uplink->pacer;
	member->claim = NO_PRIORITY;
	LIST_INSERT_HEAD(&uplink->members, member, in_uplink);
}

void uplink_leave(struct uplink_member *member)
{
	struct uplink *uplink = member->uplink;

	uplink_charge(uplink, true, clock_monotonic_ms());
	LIST_REMOVE(member, in_uplink);
	wake_others(uplink, NULL);
	if (!LIST_EMPTY(&uplink->members))
		return;
	LIST_REMOVE(uplink, in_list);
	free(uplink);
}

/* The budget */

static uint64_t risked_bytes(const struct uplink *uplink)
{
	return MAX(uplink->config.budget.bytes / RISKED_DIVISOR, LEAST_RISKED);
}

static uint64_t uncharged_bytes(const struct uplink_member *member)
{
	return member->meter.sent + member->meter.received - member->charged;
}

void uplink_charge(struct uplink *uplink, bool may_write, uint64_t now_ms)
{
	struct uplink_member *member;
	uint64_t bytes = 0;

	LIST_FOREACH (member, &uplink->members, in_uplink) {
		uint64_t moved = uncharged_bytes(member);

		if (moved)
			member->claim_lapses_ms = MAX(member->claim_lapses_ms, now_ms + CLAIM_MS);
		member->charged += moved;
		bytes += moved;
	}
	if (uplink->config.budget.bytes == 0)
		return;
	struct budget_period *present = uplink->budget.periods;
	int64_t end_ns = present->end_ns;

	budget_follow_clock(&uplink->budget, &uplink->config.budget,
			    spool_time(uplink->spool).date_ns);
	bool was_taken_along = present->end_ns != end_ns && present->used > 0;
	present->used += bytes;
	uplink->unsaved += bytes;
	if (was_taken_along || uplink->unsaved >= (may_write ? 1 : risked_bytes(uplink)))
		save(uplink);
}

size_t uplink_batch_limit(const struct uplink *uplink, bool is_failing)
{
	uint64_t weight = SIZE_MAX;

	if (uplink->config.budget.bytes)
		weight = MIN(weight, is_failing ? RISKED_WHILE_FAILING : risked_bytes(uplink));
	if (uplink->config.bandwidth && uplink->config.bandwidth < weight / PACED_BATCH_SECONDS)
		weight = uplink->config.bandwidth * PACED_BATCH_SECONDS;
	return (size_t)weight;
}

/* The budget without the reserves that the class may not touch. */
static uint64_t open_bytes(const struct uplink *uplink, const struct class_config *class)
{
	uint64_t bytes = uplink->config.budget.bytes;

	for (size_t i = 0; i < uplink->config.reserve_count; i++) {
		const struct budget_reserve *reserve = &uplink->config.reserves[i];
		struct err unknown;
		unsigned owner;

		/* A class that a reload adds is unknown to the spool until that is complete. */
		if (strcmp(reserve->class_name, class->name) != 0 &&
		    (spool_find_class(uplink->spool, reserve->class_name, &owner, &unknown) != 0 ||
		     spool_class(uplink->spool, owner)->priority <= class->priority))
			bytes -= reserve->bytes;
	}
	return bytes;
}

static uint64_t committed_bytes(const struct uplink *uplink)
{
	const struct uplink_member *member;
	uint64_t bytes = uplink->budget.periods->used;

	LIST_FOREACH (member, &uplink->members, in_uplink)
		bytes += member->weight_in_flight;
	return bytes;
}

uint64_t uplink_allowance(const struct uplink *uplink, const struct class_config *class)
{
	if (uplink->config.budget.bytes == 0)
		return UINT64_MAX;
	uint64_t open = open_bytes(uplink, class);
	return open - MIN(open, committed_bytes(uplink));
}

/* An event that is larger than all that its class may use goes at the start of a period. */
static bool fits(const struct uplink *uplink, const struct class_config *class, uint64_t used,
		 size_t weight)
{
	if (uplink->config.budget.bytes == 0)
		return true;
	uint64_t open = open_bytes(uplink, class);
	return used + weight <= open || used <= open / RISKED_DIVISOR;
}

bool uplink_affords(const struct uplink *uplink, const struct class_config *class, size_t weight)
{
	return fits(uplink, class, committed_bytes(uplink), weight);
}

bool uplink_is_spent(const struct uplink *uplink, const struct class_config *class, size_t weight)
{
	return !fits(uplink, class, uplink->budget.periods->used, weight);
}

uint64_t uplink_retry_interval_ms(const struct uplink *uplink, uint64_t bytes)
{
	const struct budget_config *budget = &uplink->config.budget;
	const struct uplink_member *member;
	double share = 0;

	if (budget->bytes == 0)
		return 0;
	LIST_FOREACH (member, &uplink->members, in_uplink)
		share += (double)bytes * FAILURES_DIVISOR / (double)budget->bytes;
	return (uint64_t)(MIN(share, 1) * (double)budget_period_ms(budget));
}

void uplink_announce_spent(struct uplink *uplink, const struct class_config *class)
{
	const struct uplink_config *config = &uplink->config;
	int64_t end_ns = uplink->budget.periods->end_ns;
	struct buf time = {0};

	if (uplink->announced_ns == end_ns)
		return;
	uplink->announced_ns = end_ns;
	if (end_ns)
		time_add_rfc3339(&time, end_ns);
	else
		buf_add_str(&time, STR("it renews"));
	log_warn("%s %s: the budget of %s a %s is spent%s events wait until %s",
		 config->is_own ? "output" : "uplink", config->name,
		 units_size(config->budget.bytes).text, budget_unit_name(&config->budget),
		 open_bytes(uplink, class) < config->budget.bytes
			 ? " but for its reserve; the other classes'"
			 : ";",
		 buf_cstr(&time));
	buf_free(&time);
}

/* Turns */

void uplink_claim(struct uplink_member *member, uint64_t priority, uint64_t active_ms)
{
	if (priority > member->claim)
		wake_others(member->uplink, member);
	member->claim = priority;
	member->claim_lapses_ms = MAX(member->claim_lapses_ms, active_ms + CLAIM_MS);
}

uint64_t uplink_wait_ms(const struct uplink_member *member, uint64_t priority, uint64_t now_ms)
{
	const struct uplink_member *other;
	uint64_t wait_ms = meter_wait_ms(&member->meter);

	LIST_FOREACH (other, &member->uplink->members, in_uplink)
		if (other != member && other->claim < priority && other->claim_lapses_ms > now_ms)
			wait_ms = MAX(wait_ms, other->claim_lapses_ms - now_ms);
	return wait_ms;
}

/* Status */

static void report_budget(const struct uplink *uplink, cJSON *entry)
{
	const struct uplink_config *config = &uplink->config;
	const struct uplink_member *member;
	struct budget budget = uplink->budget;

	if (config->budget.bytes == 0)
		return;
	budget_follow_clock(&budget, &config->budget, spool_time(uplink->spool).date_ns);
	LIST_FOREACH (member, &uplink->members, in_uplink)
		budget.periods->used += uncharged_bytes(member);

	cJSON *report = cJSON_AddObjectToObject(entry, "budget");
	report_count(report, "max_bytes", config->budget.bytes);
	report_count(report, "used_bytes", budget.periods->used);
	report_text(report, "period", budget_unit_name(&config->budget));

	int64_t now_ns = clock_wall_ns();
	report_time(report, "renews_at", clock_is_set(now_ns) ? budget.periods->end_ns : 0);
	report_time(report, "runs_out_at",
		    clock_is_set(now_ns) ? budget_runs_out_at(&budget, &config->budget, now_ns)
					 : 0);

	cJSON *reserves = cJSON_AddArrayToObject(report, "reserves");
	for (size_t i = 0; i < config->reserve_count; i++) {
		cJSON *reserve = report_item(reserves);

		report_text(reserve, "class", config->reserves[i].class_name);
		report_count(reserve, "bytes", config->reserves[i].bytes);
	}
}

void uplink_report(const struct uplink *uplink, cJSON *entry)
{
	report_text(entry, "uplink", uplink->config.is_own ? NULL : uplink->config.name);
	report_budget(uplink, entry);
}

void uplinks_report(const struct uplinks *uplinks, cJSON *status)
{
	cJSON *list = cJSON_AddArrayToObject(status, "uplinks");
	const struct uplink *uplink;

	LIST_FOREACH (uplink, uplinks, in_list) {
		if (uplink->config.is_own)
			continue;
		cJSON *entry = report_item(list);

		report_text(entry, "id", uplink->config.name);
		if (uplink->config.bandwidth)
			report_count(entry, "bytes_per_second", uplink->config.bandwidth);
		report_budget(uplink, entry);
	}
}
