/* How an output is doing, for the log and for `status`.
 * An outage is logged when it begins and when it ends, however often it is retried or flaps. */
#pragma once

#include "core/base/cjson.h"
#include "core/base/err.h"
#include "core/base/log.h"

struct health {
	const char *output_id;
	struct log_fault fault;
	struct log_fault dead_letters;
	bool owes_good_news; /* the log's last word was a fault */
	struct err last_error;
	int64_t last_error_ns;
	uint64_t last_fault_ms;
	int64_t failing_since_ns; /* 0 while all is well */
	int64_t last_delivery_ns;
	uint64_t retries;

	/* Delivered events and elapsed seconds, both fading with age. */
	double recent_events;
	double recent_seconds;
	uint64_t faded_at_ms;
};

/* A failure that may be no more than one bad event or one batch too large. */
void health_note(struct health *health, const char *reason);

/* A failure that holds delivery up. `prospect` says what happens next. */
void health_fault(struct health *health, const char *reason, const char *prospect, uint64_t now_ms);

void health_dead_letter(struct health *health, const char *reason);
void health_delivered(struct health *health, size_t events, uint64_t now_ms);
void health_recovered(struct health *health);

/* Nothing waits, so nothing fails. That is no good news: the backlog may have been given up. */
void health_idle(struct health *health);

/* There is work again after a time without, which says nothing about the rate. */
void health_resumed(struct health *health, uint64_t now_ms);

void health_report(const struct health *health, uint64_t waiting, uint64_t now_ms, cJSON *entry);
