#include "ack/budget.h"

#include "core/base/bytes.h"
#include "core/base/clock.h"
#include "core/base/log.h"
#include "core/base/report.h"
#include "core/base/units.h"

#define STATE_OWNER "@budget"
#define NS_PER_DAY (86400 * NS_PER_SECOND)

/* A clock that shows a time before 2020 has not been set since the machine started. */
#define EARLIEST_TRUE_NS (INT64_C(1577836800) * NS_PER_SECOND)

static const char *const period_names[] = {[BUDGET_DAY] = "day", [BUDGET_MONTH] = "month"};

static int parse_budget(const struct setting *setting, struct conf_node *node, void *member,
			struct err *err)
{
	struct budget_config *config = member;
	int rc = setting_expect_scalar(setting, node, err);

	if (rc != 0)
		return rc;
	struct str period = str_from(node->text);
	struct str size;
	str_cut(&period, '/', &size);
	for (size_t i = 0; i < ARRAY_SIZE(period_names); i++) {
		config->period = (enum budget_period)i;
		if (str_equal(str_trim(period), str_from(period_names[i])) &&
		    units_parse_size(str_trim(size), &config->bytes) && config->bytes > 0)
			return 0;
	}
	return conf_error(node, err, "\"%.100s\" is not a budget such as 50MB/day or 2GB/month",
			  node->text);
}

const struct setting_kind as_budget = {"a size for each day or month", parse_budget};

static int64_t period_end(enum budget_period period, int64_t now_ns)
{
	int64_t midnight_ns = now_ns - now_ns % NS_PER_DAY;
	struct tm civil;

	do {
		midnight_ns += NS_PER_DAY;
		time_to_civil(midnight_ns, &civil);
	} while (period == BUDGET_MONTH && civil.tm_mday != 1);
	return midnight_ns;
}

/* | renews_ns:8 | used:8 | */
static void save(const struct budget *budget)
{
	struct buf value = {0};

	buf_add_le(&value, (uint64_t)budget->renews_ns, 8);
	buf_add_le(&value, budget->used, 8);
	spool_save_state(budget->spool, STATE_OWNER, str_from(budget->output_id), buf_str(&value));
	buf_free(&value);
}

static void restore(void *context, struct str key, struct str value)
{
	struct budget *budget = context;
	struct byte_reader in = {.rest = value};

	if (!str_equal(key, str_from(budget->output_id)))
		return;
	budget->renews_ns = (int64_t)bytes_le(&in, 8);
	budget->used = bytes_le(&in, 8);
}

void budget_load(struct budget *budget, const struct budget_config *config, struct spool *spool,
		 const char *output_id)
{
	*budget = (struct budget){.config = *config, .spool = spool, .output_id = output_id};
	if (config->bytes)
		spool_each_state(spool, STATE_OWNER, restore, budget);
}

/* A clock that goes back never renews the budget. It does bring the end of the period nearer,
 * lest one wrong date in the future silence the output until then. */
static void follow_calendar(struct budget *budget)
{
	int64_t now_ns = clock_wall_ns();

	if (now_ns < EARLIEST_TRUE_NS && budget->renews_ns > EARLIEST_TRUE_NS)
		return;
	if (now_ns >= budget->renews_ns)
		budget->used = 0;
	budget->renews_ns = period_end(budget->config.period, now_ns);
}

void budget_charge(struct budget *budget, uint64_t total_bytes)
{
	if (budget->config.bytes == 0)
		return;
	follow_calendar(budget);
	if (total_bytes == budget->charged)
		return;
	budget->used += total_bytes - budget->charged;
	budget->charged = total_bytes;
	save(budget);
}

uint64_t budget_left(const struct budget *budget)
{
	if (budget->config.bytes == 0)
		return UINT64_MAX;
	return budget->config.bytes - MIN(budget->used, budget->config.bytes);
}

void budget_announce(struct budget *budget)
{
	struct buf time = {0};

	if (budget->announced_ns == budget->renews_ns)
		return;
	budget->announced_ns = budget->renews_ns;
	time_add_rfc3339(&time, budget->renews_ns);
	log_warn("output %s: the budget of %s a %s is spent; events wait until %s",
		 budget->output_id, units_size(budget->config.bytes).text,
		 period_names[budget->config.period], buf_cstr(&time));
	buf_free(&time);
}

void budget_report(const struct budget *budget, cJSON *entry)
{
	if (budget->config.bytes == 0)
		return;
	cJSON *report = cJSON_AddObjectToObject(entry, "budget");
	report_count(report, "max_bytes", budget->config.bytes);
	report_count(report, "used_bytes", budget->used);
	report_text(report, "period", period_names[budget->config.period]);
	report_time(report, "renews_at", budget->renews_ns);
}
