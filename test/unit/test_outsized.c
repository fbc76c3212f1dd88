#include "ack/outsized.h"
#include "test/unit/support/unit.h"

static struct outsized_sender outputs[3];

static void one_output_has_the_turn_and_the_first_to_wait_is_next(void **state)
{
	assert_true(outsized_begin_turn(&outputs[0], 1000));
	assert_false(outsized_begin_turn(&outputs[1], 1001));
	assert_false(outsized_begin_turn(&outputs[2], 1002));
	outsized_end_turn(&outputs[0], 1100);
	assert_false(outsized_begin_turn(&outputs[0], 1100));
	assert_true(outsized_begin_turn(&outputs[1], 1100 + OUTSIZED_POLL_MS));
	outsized_end_turn(&outputs[1], 1200);
	/* The first never asks again. */
	assert_false(outsized_begin_turn(&outputs[2], 1200));
	assert_true(outsized_begin_turn(&outputs[2], 1300));
	outsized_end_turn(&outputs[2], 1400);
	assert_true(outsized_begin_turn(&outputs[0], 1400));
}

static void a_turn_lapses_and_its_late_end_ends_no_other(void **state)
{
	assert_true(outsized_begin_turn(&outputs[0], 100000));
	assert_true(outsized_begin_turn(&outputs[1], 105000));
	outsized_end_turn(&outputs[0], 105001);
	assert_false(outsized_begin_turn(&outputs[2], 105002));
}

static void all_who_wait_go_when_a_turn_lapses(void **state)
{
	struct outsized_sender hanging[4] = {0};
	struct outsized_sender latecomer = {0};

	for (size_t i = 0; i < ARRAY_SIZE(hanging); i++)
		assert_int_equal(outsized_begin_turn(&hanging[i], 200000), i == 0);
	for (size_t i = 1; i < ARRAY_SIZE(hanging); i++)
		assert_true(outsized_begin_turn(&hanging[i], 205000));
	assert_false(outsized_begin_turn(&latecomer, 205000));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(one_output_has_the_turn_and_the_first_to_wait_is_next),
		cmocka_unit_test(a_turn_lapses_and_its_late_end_ends_no_other),
		cmocka_unit_test(all_who_wait_go_when_a_turn_lapses),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
