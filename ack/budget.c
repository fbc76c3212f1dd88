#include "ack/budget.h"

#include "core/base/bytes.h"
#include "core/base/clock.h"
#include "core/base/units.h"

#define LONGEST_STEP_NS (366 * NS_PER_DAY)
#define SHORTEST_SAMPLE_NS (NS_PER_DAY / 24)

static const char *const unit_names[] = {[BUDGET_DAY] = "day", [BUDGET_MONTH] = "month"};

static int parse_budget(const struct setting *setting, struct conf_node *node, void *member,
			struct err *err)
{
	struct budget_config *config = member;
	int rc = setting_expect_scalar(setting, node, err);

	if (rc != 0)
		return rc;
	struct str unit = str_from(node->text);
	struct str size;
	str_cut(&unit, '/', &size);
	for (size_t i = 0; i < ARRAY_SIZE(unit_names); i++) {
		config->unit = (enum budget_unit)i;
		if (str_equal(str_trim(unit), str_from(unit_names[i])) &&
		    units_parse_size(str_trim(size), &config->bytes) && config->bytes > 0)
			return 0;
	}
	return conf_error(node, err, "\"%.100s\" is not a budget such as 50MB/day or 2GB/month",
			  node->text);
}

const struct setting_kind as_budget = {"a size for each day or month", parse_budget};

const char *budget_unit_name(const struct budget_config *config)
{
	return unit_names[config->unit];
}

uint64_t budget_period_ms(const struct budget_config *config)
{
	return (uint64_t)(NS_PER_DAY / NS_PER_MS) * (config->unit == BUDGET_MONTH ? 31 : 1);
}

static bool renews_at(const struct budget_config *config, int64_t midnight_ns)
{
	int day = (int)MAX(config->renews_on, 1);
	struct tm today;
	struct tm tomorrow;

	time_to_civil(midnight_ns, &today);
	time_to_civil(midnight_ns + NS_PER_DAY, &tomorrow);
	return config->unit == BUDGET_DAY || today.tm_mday == day ||
	       (today.tm_mday < day && tomorrow.tm_mday == 1);
}

static int64_t period_end(const struct budget_config *config, int64_t wall_ns)
{
	int64_t midnight_ns = wall_ns - wall_ns % NS_PER_DAY;

	do
		midnight_ns += NS_PER_DAY;
	while (!renews_at(config, midnight_ns));
	return midnight_ns;
}

int64_t budget_runs_out_at(const struct budget *budget, const struct budget_config *config,
			   int64_t date_ns)
{
	const struct budget_period *period = budget->periods;
	int64_t start_ns = period->end_ns;

	do
		start_ns -= NS_PER_DAY;
	while (!renews_at(config, start_ns));
	if (period->used == 0 || period->used >= config->bytes ||
	    date_ns - start_ns < SHORTEST_SAMPLE_NS)
		return 0;

	double lasts_ns =
		(double)(date_ns - start_ns) * (double)config->bytes / (double)period->used;
	return lasts_ns < (double)(period->end_ns - start_ns) ? start_ns + (int64_t)lasts_ns : 0;
}

static bool is_near(const struct budget_period *period, int64_t wall_ns)
{
	return llabs(wall_ns - period->end_ns) <= LONGEST_STEP_NS;
}

static void move_to(struct budget *budget, int64_t end_ns, int64_t wall_ns)
{
	struct budget_period *periods = budget->periods;
	struct budget_period next = {.end_ns = end_ns};
	size_t replaced = REMEMBERED_PERIODS - 1;
	bool is_familiar = false;

	for (size_t i = 0; i < REMEMBERED_PERIODS; i++) {
		is_familiar = is_familiar || is_near(&periods[i], wall_ns);
		if (periods[i].end_ns == end_ns)
			next = periods[replaced = i];
	}
	if (wall_ns < periods->end_ns || !is_near(periods, wall_ns)) {
		uint64_t taken_along = periods->used - (is_familiar ? periods->shared : 0);

		next.used += taken_along;
		next.shared += taken_along;
		periods->shared = periods->used;
	}
	memmove(periods + 1, periods, replaced * sizeof(*periods));
	*periods = next;
}

void budget_follow_clock(struct budget *budget, const struct budget_config *config, int64_t date_ns)
{
	int64_t end_ns = period_end(config, date_ns);

	if (end_ns != budget->periods->end_ns)
		move_to(budget, end_ns, date_ns);
}

/* For each period: | end_ns:8 | used:8 | shared:8 |. What is missing at the end counts as zero. */
void budget_encode(const struct budget *budget, struct buf *out)
{
	for (size_t i = 0; i < REMEMBERED_PERIODS; i++) {
		buf_add_le(out, (uint64_t)budget->periods[i].end_ns, 8);
		buf_add_le(out, budget->periods[i].used, 8);
		buf_add_le(out, budget->periods[i].shared, 8);
	}
}

void budget_decode(struct budget *budget, struct str bytes)
{
	struct byte_reader in = {.rest = bytes};

	for (size_t i = 0; i < REMEMBERED_PERIODS; i++) {
		budget->periods[i].end_ns = (int64_t)bytes_le(&in, 8);
		budget->periods[i].used = bytes_le(&in, 8);
		budget->periods[i].shared = bytes_le(&in, 8);
	}
}
