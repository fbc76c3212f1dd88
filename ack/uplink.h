/* A link that outputs share: its bandwidth, its budget, and whose turn it is. Every output is a
 * member of one, which is the output's own unless it names one of the configuration's.
 * What the budget has used is kept in the spool under the uplink's name. */
#pragma once

#include "ack/budget.h"
#include "core/net/meter.h"
#include "spool/spool.h"

#include <sys/queue.h>

enum { LONGEST_UPLINK_NAME = 64, MOST_RESERVES = FIRST_CONFIGURED_CLASS + MAX_CONFIGURED_CLASSES };

#define NO_PRIORITY UINT64_MAX

struct budget_reserve {
	char class_name[LONGEST_CLASS_NAME + 1];
	uint64_t bytes;
};

/* It points to nothing, so that a copy outlives a reload. */
struct uplink_config {
	char name[LONGEST_UPLINK_NAME + 1];
	bool is_own; /* the limits of one output, whose id is the name */
	uint64_t bandwidth;
	struct budget_config budget;
	struct budget_reserve reserves[MOST_RESERVES];
	size_t reserve_count;
};

struct uplink_member {
	struct uplink *uplink;
	LIST_ENTRY(uplink_member) in_uplink;
	const char *output_id;
	struct meter meter;
	uint64_t charged; /* of the meter's bytes */
	size_t weight_in_flight;
	uint64_t claim; /* the priority of what it wants to send, or NO_PRIORITY */
	uint64_t claim_lapses_ms;
	void (*wake)(struct uplink_member *member); /* the uplink may let it send again */
};

struct uplink {
	LIST_ENTRY(uplink) in_list;
	struct uplink_config config;
	struct spool *spool;
	LIST_HEAD(, uplink_member) members;
	struct pacer pacer;
	struct budget budget;
	uint64_t unsaved;     /* bytes charged since the budget was last saved */
	int64_t announced_ns; /* the end of the period that was last logged as spent, or -1 */
};

/* Those that have members. A zeroed one is empty. */
LIST_HEAD(uplinks, uplink);

/* The member has its output_id and wake. An uplink is made for its first member, and is saved and
 * freed when the last leaves. */
void uplink_join(struct uplinks *uplinks, struct spool *spool, const struct uplink_config *config,
		 struct uplink_member *member);
void uplink_leave(struct uplink_member *member);

/* Puts new limits in force for the uplink of that name, if it has members. */
void uplinks_configure(struct uplinks *uplinks, const struct uplink_config *config);

/* Follows the clock, and charges what the meters have counted. Unless `may_write`, that is saved
 * only when much has gathered, so that an outage does not wear the disk. */
void uplink_charge(struct uplink *uplink, bool may_write, uint64_t now_ms);

/* The most weight in one batch. `is_failing`: the batch is likely to be wasted. */
size_t uplink_batch_limit(const struct uplink *uplink, bool is_failing);

/* The weight that the budget has left for a class, or UINT64_MAX. */
uint64_t uplink_allowance(const struct uplink *uplink, const struct class_config *class);
bool uplink_affords(const struct uplink *uplink, const struct class_config *class, size_t weight);

/* It will not afford that in this period, whatever becomes of the batches in flight. */
bool uplink_is_spent(const struct uplink *uplink, const struct class_config *class, size_t weight);

/* How far apart one output's failures of so many bytes must be, lest they eat the budget. */
uint64_t uplink_retry_interval_ms(const struct uplink *uplink, uint64_t bytes);

/* Logs, once in a period, that a class must wait for the next. */
void uplink_announce_spent(struct uplink *uplink, const struct class_config *class);

/* Members wait for one that claims a higher priority. A claim lapses soon after `active_ms`, or
 * after the member last moved bytes, so a destination that hangs holds up no other. */
void uplink_claim(struct uplink_member *member, uint64_t priority, uint64_t active_ms);

/* How long the member must wait, for the bandwidth or for others, before it starts a batch. */
uint64_t uplink_wait_ms(const struct uplink_member *member, uint64_t priority, uint64_t now_ms);

/* Adds "uplink" and "budget" to an output's entry in `status`. */
void uplink_report(const struct uplink *uplink, cJSON *entry);

/* Adds "uplinks" to the status document. */
void uplinks_report(const struct uplinks *uplinks, cJSON *status);
