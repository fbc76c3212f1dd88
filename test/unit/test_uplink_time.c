/* Budgets, pauses and queue limits, under clocks and links that a test cannot have for real. */
#include "ack/budget.h"
#include "ack/pauses.h"
#include "ack/queue_limit.h"
#include "core/base/clock.h"
#include "test/unit/support/unit.h"

#define HOUR_MS UINT64_C(3600000)

static const struct budget_config monthly = {.bytes = 100, .unit = BUDGET_MONTH};

static int64_t time_of(const char *text)
{
	int64_t time_ns = 0;

	assert_true(time_parse_iso8601(str_from(text), &time_ns));
	return time_ns;
}

/* Starts at that time, as after a stop, and spends some. Returns what was used before. */
static uint64_t start(struct budget *budget, const char *time, uint64_t spends)
{
	struct buf saved = {0};

	budget_encode(budget, &saved);
	*budget = (struct budget){0};
	budget_decode(budget, buf_str(&saved));
	buf_free(&saved);
	budget_follow_clock(budget, &monthly, time_of(time));
	budget->periods->used += spends;
	return budget->periods->used - spends;
}

static void a_month_without_the_billing_day_renews_on_its_last(void **state)
{
	static const struct {
		unsigned day;
		const char *now;
		const char *end;
	} cases[] = {
		{17, "2027-01-16 23:59", "2027-01-17"}, {17, "2027-12-17", "2028-01-17"},
		{29, "2027-02-01", "2027-02-28"},	{29, "2028-02-01", "2028-02-29"},
		{30, "2027-02-28", "2027-03-30"},	{31, "2027-04-01", "2027-04-30"},
		{31, "2027-04-30", "2027-05-31"},	{31, "2027-05-30", "2027-05-31"},
	};

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		struct budget budget = {0};

		budget_follow_clock(&budget, &(struct budget_config){1, BUDGET_MONTH, cases[i].day},
				    time_of(cases[i].now));
		assert_int_equal(budget.periods->end_ns, time_of(cases[i].end));
	}
}

static void what_is_spent_under_a_wrong_date_counts_under_the_right_one(void **state)
{
	static const char *const wrong[] = {"2036-06-01", "2021-06-01"};

	for (size_t i = 0; i < ARRAY_SIZE(wrong); i++) {
		struct budget budget = {0};

		assert_int_equal(start(&budget, "2027-01-10", 30), 0);
		assert_int_equal(start(&budget, wrong[i], 20), 30);
		assert_int_equal(start(&budget, "2027-01-11", 5), 50);
		assert_int_equal(start(&budget, wrong[i], 0), 55);
		assert_int_equal(start(&budget, "2027-02-01", 0), 0);
	}
}

static void a_clock_that_swings_between_periods_gets_each_once(void **state)
{
	struct budget budget = {0};

	start(&budget, "2027-01-31", 100);
	assert_int_equal(start(&budget, "2027-02-01", 60), 0);
	for (int i = 0; i < 10; i++) {
		assert_true(start(&budget, "2027-01-31", 0) >= 100);
		assert_int_equal(start(&budget, "2027-02-01", 0), 60);
	}
	assert_int_equal(start(&budget, "2027-09-01", 0), 0);
}

/* Whether a pause of two hours, made at noon after a day of uptime, still holds. */
static bool is_still_paused(uint64_t boot_id, uint64_t uptime_hours, const char *time)
{
	const int64_t noon_ns = time_of("2027-01-10 12:00");
	const struct spool_time then = {{noon_ns, 1, 24 * HOUR_MS}, .believed_ns = noon_ns};
	const struct spool_time now = {{time_of(time), boot_id, uptime_hours * HOUR_MS},
				       .believed_ns = MAX(time_of(time), noon_ns)};
	struct pauses pauses = {0};
	struct buf saved = {0};
	struct err err;

	assert_int_equal(pauses_add(&pauses, NULL, NULL, 2 * HOUR_MS, &then, &err), 0);
	pauses_encode(&pauses, &saved);
	pauses_decode(&pauses, buf_str(&saved), &now);
	bool is_paused = pauses_cover(&pauses, "out", "default");
	pauses_free(&pauses);
	buf_free(&saved);
	return is_paused;
}

static void the_clock_times_a_pause_only_across_a_reboot(void **state)
{
	assert_true(is_still_paused(1, 25, "2036-01-01"));
	assert_false(is_still_paused(1, 26, "1970-01-01"));
	assert_true(is_still_paused(2, 0, "2027-01-10 13:59"));
	assert_false(is_still_paused(2, 0, "2027-01-10 14:00"));
	assert_true(is_still_paused(2, 1, "1970-01-01"));
	assert_false(is_still_paused(2, 2, "1970-01-01"));
}

static void a_narrow_pause_outlasts_a_wide_one(void **state)
{
	struct spool_time now = {.machine = {time_of("2027-01-10"), 1, 0}, .believed_ns = 1};
	struct pauses pauses = {0};
	struct buf saved = {0};
	struct err err;

	assert_int_equal(pauses_add(&pauses, NULL, "debug", NEVER, &now, &err), 0);
	assert_int_equal(pauses_add(&pauses, NULL, NULL, HOUR_MS, &now, &err), 0);
	assert_int_equal(pauses_resume(&pauses, "lan", NULL, &now, &err), 0);
	assert_true(pauses_cover(&pauses, "cell", "alarm"));
	assert_false(pauses_cover(&pauses, "lan", "debug"));
	now.machine.uptime_ms = HOUR_MS;
	pauses_encode(&pauses, &saved);
	pauses_decode(&pauses, buf_str(&saved), &now);
	assert_false(pauses_cover(&pauses, "cell", "alarm"));
	assert_true(pauses_cover(&pauses, "cell", "debug"));
	assert_int_equal(pauses_resume(&pauses, NULL, NULL, &now, &err), 0);
	assert_int_equal(pauses.rules.count, 0);
	assert_int_equal(pauses_resume(&pauses, NULL, NULL, &now, &err), -EALREADY);
	pauses_free(&pauses);
	buf_free(&saved);
}

/* Keeps a link full for 30 rounds, and returns how long the last took. */
static uint64_t fill_link(struct queue_limit *limit, uint64_t bytes_per_second, uint64_t delay_ms)
{
	uint64_t took_ms = 0;

	for (int round = 0; round < 30; round++) {
		took_ms = delay_ms + limit->weight * 1000 / bytes_per_second;
		queue_limit_sent(limit, limit->weight, limit->weight, 0);
		queue_limit_drained(limit, 0, took_ms);
	}
	return took_ms;
}

static void a_queue_follows_the_link_and_not_a_slow_reply(void **state)
{
	struct queue_limit limit;

	queue_limit_reset(&limit);
	assert_in_range(fill_link(&limit, 100 * MIB, 1), 1000, 1500);
	assert_in_range(fill_link(&limit, 8 * KIB, 200), 1000, 1500);
	fill_link(&limit, 10 * MIB, 3000);
	assert_true(limit.weight > 10 * MIB);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_month_without_the_billing_day_renews_on_its_last),
		cmocka_unit_test(what_is_spent_under_a_wrong_date_counts_under_the_right_one),
		cmocka_unit_test(a_clock_that_swings_between_periods_gets_each_once),
		cmocka_unit_test(the_clock_times_a_pause_only_across_a_reboot),
		cmocka_unit_test(a_narrow_pause_outlasts_a_wide_one),
		cmocka_unit_test(a_queue_follows_the_link_and_not_a_slow_reply),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
