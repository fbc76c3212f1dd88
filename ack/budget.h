/* The bytes that an uplink may move in a day or a month (UTC), and how many of them are used.
 *
 * The clock may be wrong. The last few periods are remembered, so one that comes back finds what
 * was used in it. Only a step forward of less than a year renews the budget: any other takes along
 * what was spent, as that may belong to the period in which it lands. */
#pragma once

#include "core/base/buf.h"
#include "core/config/setting.h"

enum budget_unit { BUDGET_DAY, BUDGET_MONTH };

struct budget_config {
	uint64_t bytes; /* 0 is no limit */
	enum budget_unit unit;
	uint64_t renews_on; /* a day of the month, or its last if there is no such day; 0 means 1 */
};

typedef struct budget_config as_budget_type;
extern const struct setting_kind as_budget;

enum { REMEMBERED_PERIODS = 4 };

struct budget_period {
	int64_t end_ns;
	uint64_t used;
	uint64_t shared; /* the part of `used` that another period counts too */
};

/* A zeroed one has nothing used. */
struct budget {
	struct budget_period periods[REMEMBERED_PERIODS]; /* the present one, then by last use */
};

/* Moves to the period of a date from spool_time. */
void budget_follow_clock(struct budget *budget, const struct budget_config *config,
			 int64_t date_ns);

/* At the present period's average rate. 0 if it is spent, if it lasts until it renews, and in the
 * period's first hour. */
int64_t budget_runs_out_at(const struct budget *budget, const struct budget_config *config,
			   int64_t date_ns);

void budget_encode(const struct budget *budget, struct buf *out);
void budget_decode(struct budget *budget, struct str bytes);

/* How long a period lasts, roughly. */
uint64_t budget_period_ms(const struct budget_config *config);

const char *budget_unit_name(const struct budget_config *config);
