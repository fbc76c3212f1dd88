#include "spool/state.h"
#include "test/unit/support/spool_rig.h"
#include "test/unit/support/unit.h"

enum { TO_A = 1, TO_B = 2, TO_BOTH = 3 };

static void add_pair(void *context, struct str key, struct str value)
{
	buf_printf(context, "%.*s=%.*s;", STR_ARG(key), STR_ARG(value));
}

static void assert_state(struct rig *rig, const char *owner, const char *expected)
{
	struct buf pairs = {0};

	spool_each_state(rig->spool, owner, add_pair, &pairs);
	assert_string_equal(buf_cstr(&pairs), expected);
	buf_free(&pairs);
}

static void each_output_gets_what_it_is_owed(void **state)
{
	struct rig *rig = *state;

	rig_open(rig);
	rig_append(rig, 1, 10, TO_A);
	rig_append(rig, 11, 50000, TO_BOTH);
	assert_int_equal(spool_waiting(rig->spool, CLASS_DEFAULT, "a"), 0);
	rig_commit(rig);
	rig_append(rig, 50011, 5, TO_B);
	rig_commit(rig);
	assert_int_equal(spool_waiting(rig->spool, CLASS_DEFAULT, "a"), 50010);
	assert_int_equal(rig_deliver(rig, "a"), 50010);
	rig_close(rig);

	rig_open(rig);
	assert_int_equal(rig_deliver(rig, "a"), 0);
	assert_int_equal(rig_deliver(rig, "b"), 50005);
	assert_int_equal(rig_status(rig, "a", "delivered"), 50010);
	assert_int_equal(rig_status(rig, NULL, "gap_count"), 0);
}

static void a_crash_keeps_events_and_positions_or_neither(void **state)
{
	struct rig *rig = *state;

	rig_open(rig);
	spool_save_state(rig->spool, "in", STR("gone"), STR("0"));
	spool_save_state(rig->spool, "input", STR("other"), STR(""));
	rig_commit(rig);
	rig_append(rig, 1, 10, TO_A);
	spool_save_state(rig->spool, "in", STR("file"), STR("10"));
	spool_save_state(rig->spool, "in", STR("gone"), STR_NONE);
	rig_commit(rig);
	rig_append(rig, 11, 10, TO_A);
	spool_save_state(rig->spool, "in", STR("file"), STR("20"));
	assert_state(rig, "in", "file=20;");

	rig_crash(rig);
	assert_state(rig, "in", "file=10;");
	assert_state(rig, "input", "other=;");
	assert_int_equal(rig_deliver(rig, "a"), 10);
	assert_int_equal(rig_status(rig, NULL, "gap_count"), 0);
}

static uint64_t fill(struct rig *rig, uint64_t outputs)
{
	uint64_t count = 0;

	rig->noise = 1000;
	for (; spool_has_room(rig->spool, 1); count += 100) {
		rig_append(rig, count, 100, outputs);
		rig_commit(rig);
		assert_true(rig_allocated(rig) <= rig->config.max_size);
	}
	return count;
}

static void intake_waits_at_the_quota_until_delivery_makes_room(void **state)
{
	struct rig *rig = *state;

	rig_open(rig);
	for (int round = 0; round < 3; round++) {
		uint64_t count = fill(rig, TO_BOTH);

		assert_in_range(count, 2000, 4000);
		assert_int_equal(rig_deliver(rig, "a"), count);
		rig_commit(rig);
		assert_false(spool_has_room(rig->spool, 1));
		assert_int_equal(rig_deliver(rig, "b"), count);
		rig_commit(rig);
		assert_true(spool_has_room(rig->spool, 1));
	}
}

static uint64_t size_after(struct rig *rig, uint64_t count, uint64_t each)
{
	rig_open(rig);
	for (uint64_t done = 0; done < count; done += each) {
		rig_append(rig, done, each, TO_A);
		spool_save_state(rig->spool, "in", STR("file"), str_of(&done, sizeof(done)));
		rig_commit(rig);
	}
	assert_int_equal(rig_deliver(rig, "a"), count);
	rig_close(rig);

	uint64_t size = rig_allocated(rig);
	rig_remove_folder(rig->path);
	return size;
}

static void a_trickle_is_kept_almost_as_densely_as_a_flood(void **state)
{
	struct rig *rig = *state;

	rig->config.max_size = 1024 * MIB;
	rig->noise = 16;

	uint64_t flood = size_after(rig, 100000, 20000);
	assert_in_range(size_after(rig, 100000, 10), 0, flood + flood / 3);
}

static void a_commit_costs_the_positions_that_changed(void **state)
{
	struct rig *rig = *state;

	rig->config.max_size = 1024 * MIB;
	rig_open(rig);
	for (uint64_t seed = 0, i = 0; i < 10000; i++) {
		uint64_t key[4] = {unit_random(&seed), unit_random(&seed), unit_random(&seed), i};

		spool_save_state(rig->spool, "in", str_of(key, sizeof(key)), STR("0"));
	}
	rig_commit(rig);

	uint64_t before = rig_allocated(rig);
	for (uint64_t i = 0; i < 100; i++) {
		spool_save_state(rig->spool, "in", STR("busy"), str_of(&i, sizeof(i)));
		rig_commit(rig);
	}
	assert_in_range(rig_allocated(rig), 0, before + MIB);
	assert_int_equal(rig_status(rig, NULL, "segments"), 1);
}

static void more_than_the_quota_at_once_commits_with_its_position(void **state)
{
	struct rig *rig = *state;

	rig->noise = 1000;
	rig_open(rig);
	rig_append(rig, 0, 6000, TO_A);
	spool_save_state(rig->spool, "in", STR("file"), STR("6000"));
	spool_commit_soon(rig->spool);
	while (spool_end(rig->spool, CLASS_DEFAULT) == 1)
		uv_run(&rig->loop, UV_RUN_ONCE);
	rig_crash(rig);
	assert_state(rig, "in", "file=6000;");
	assert_false(spool_has_room(rig->spool, 1));
	assert_int_equal(rig_deliver(rig, "a"), 6000);
	while (!spool_has_room(rig->spool, 1))
		uv_run(&rig->loop, UV_RUN_ONCE);
	assert_in_range(rig_allocated(rig), 0, rig->config.max_size);
}

static void a_move_takes_in_what_happens_while_it_counts(void **state)
{
	struct rig *rig = *state;
	struct err err;

	rig_open(rig);
	rig_append(rig, 1, 1000, TO_A);
	rig_append(rig, 1001, 100, TO_BOTH);
	rig_append(rig, 1101, 10, TO_B);
	rig_commit(rig);
	assert_int_equal(spool_cursor_move(rig->spool, "a", "b", NULL, "test", &err), 0);
	assert_int_equal(spool_cursor_drop(rig->spool, "a", NULL, "test", &err), -EBUSY);
	for (struct job *job = &rig->spool->job; !job->planned.id;)
		assert_int_equal(job->step(rig->spool, job), -EINPROGRESS);
	assert_int_equal(rig_deliver(rig, "b"), 110);
	rig_append(rig, 1111, 5, TO_A);
	assert_int_equal(rig_finish_job(rig), 1100);
	rig_append(rig, 1116, 3, TO_A);
	rig_commit(rig);

	rig_crash(rig);
	assert_int_equal(spool_waiting(rig->spool, CLASS_DEFAULT, "a"), 3);
	assert_int_equal(spool_waiting(rig->spool, CLASS_DEFAULT, "b"), 1115);
	assert_int_equal(rig_deliver(rig, "a"), 3);
	assert_int_equal(rig_deliver(rig, "b"), 1115);
}

static void a_second_agent_is_refused(void **state)
{
	struct rig *rig = *state;
	struct spool *second;
	struct err err;

	rig_open(rig);
	assert_int_equal(spool_open(&second, &rig->loop, &rig->config, &rig->listener, &err),
			 -EBUSY);
	assert_contains(err.text, "in use");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		RIG_TEST(each_output_gets_what_it_is_owed),
		RIG_TEST(a_crash_keeps_events_and_positions_or_neither),
		RIG_TEST(intake_waits_at_the_quota_until_delivery_makes_room),
		RIG_TEST(a_trickle_is_kept_almost_as_densely_as_a_flood),
		RIG_TEST(a_commit_costs_the_positions_that_changed),
		RIG_TEST(more_than_the_quota_at_once_commits_with_its_position),
		RIG_TEST(a_move_takes_in_what_happens_while_it_counts),
		RIG_TEST(a_second_agent_is_refused),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
