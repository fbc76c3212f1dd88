/* The believed time and corrected read times across reboots, which a system test cannot have. */
#include "spool/read/clock.h"
#include "spool/read/corrections.h"
#include "test/unit/support/unit.h"

#define DAY_MS (UINT64_C(24) * 3600 * 1000)
#define TODAY_NS (CLOCK_IS_SET_NS + 1000 * NS_PER_DAY)

struct machine {
	struct spool_view view;
	struct machine_time now;
};

static int set_up(void **state)
{
	struct machine *machine = *state = mem_alloc(sizeof(*machine));
	struct err err;

	assert_int_equal(view_init(&machine->view, &(struct spool_config){.path = ""}, &err), 0);
	return 0;
}

static int tear_down(void **state)
{
	view_free(&((struct machine *)*state)->view);
	free(*state);
	return 0;
}

static struct spool_class *events_of(struct machine *machine)
{
	return ledger_default(&machine->view.ledger);
}

static void boot(struct machine *machine, int64_t wall_ns)
{
	machine->now = (struct machine_time){wall_ns, machine->now.boot_id + 1, 5000};
	machine->view.unset_clock = (struct correction){0};
	clock_start(&machine->view, &machine->now);
	corrections_follow(&machine->view, &machine->now);
}

static void set_clock(struct machine *machine, int64_t wall_ns)
{
	machine->now.wall_ns = wall_ns;
	clock_follow(&machine->view, &machine->now);
	corrections_follow(&machine->view, &machine->now);
}

static void run_days(struct machine *machine, unsigned days)
{
	for (unsigned day = 0; day < days; day++) {
		machine->now.uptime_ms += DAY_MS;
		set_clock(machine, machine->now.wall_ns + NS_PER_DAY);
	}
}

static void store_segment(struct machine *machine)
{
	events_of(machine)->config.retain_ms = DAY_MS;
	array_add(&events_of(machine)->segments)->kept_from_ns = machine->view.ledger.clock.time_ns;
}

static int64_t age_in_days(struct machine *machine, size_t index)
{
	const struct segment *segment = &events_of(machine)->segments.items[index];

	return (clock_age_ns(&machine->view.ledger, segment) + NS_PER_DAY / 2) / NS_PER_DAY;
}

/* Any clock may be far off or unset, and is right at the end. A person then confirms it. */
static void no_segment_grows_older_than_it_is(void **state)
{
	static const int64_t errors[] = {0, 0, 0, 7305, -400, 3000};
	struct machine *machine = *state;
	int64_t stored_on[12];
	unsigned seed = 1;

	for (int history = 0; history < 500; history++) {
		int64_t day = 0;

		events_of(machine)->segments.count = 0;
		machine->view.ledger.clock = (struct ledger_clock){0};
		for (size_t i = 0; i < ARRAY_SIZE(stored_on); i++) {
			size_t kind = i ? (size_t)rand_r(&seed) % (ARRAY_SIZE(errors) + 1) : 0;
			unsigned up = (unsigned)rand_r(&seed) % 3;

			boot(machine, kind < ARRAY_SIZE(errors)
					      ? TODAY_NS + (day + errors[kind]) * NS_PER_DAY
					      : 0);
			store_segment(machine);
			stored_on[i] = day;
			run_days(machine, up);
			day += up;
			if (rand_r(&seed) % 3 == 0)
				set_clock(machine, TODAY_NS + day * NS_PER_DAY);
			day += rand_r(&seed) % 8 ? rand_r(&seed) % 3 : 45;
		}
		boot(machine, TODAY_NS + day * NS_PER_DAY);
		clock_confirm(&machine->view);
		for (size_t i = 0; i < ARRAY_SIZE(stored_on); i++)
			assert_in_range(age_in_days(machine, i), 0, day - stored_on[i]);
		assert_int_equal(age_in_days(machine, 0), day);
	}
}

static void without_a_date_the_uptime_counts(void **state)
{
	struct machine *machine = *state;

	boot(machine, 0);
	store_segment(machine);
	for (int i = 0; i < 3; i++) {
		run_days(machine, 20);
		boot(machine, 0);
	}
	set_clock(machine, TODAY_NS);
	assert_int_equal(age_in_days(machine, 0), 60);
	assert_int_equal(clock_unconfirmed_ns(&machine->view.ledger), 0);
}

static void the_times_of_format_1_count_unless_they_are_wrong(void **state)
{
	static const int64_t days[] = {-1500, -10, 7305};
	struct machine *machine = *state;

	for (size_t i = 0; i < ARRAY_SIZE(days); i++)
		array_add(&events_of(machine)->segments)->kept_from_ns =
			TODAY_NS + days[i] * NS_PER_DAY;
	boot(machine, TODAY_NS);
	run_days(machine, 1);
	assert_int_equal(age_in_days(machine, 0), 1);
	assert_int_equal(age_in_days(machine, 1), 11);
	assert_int_equal(age_in_days(machine, 2), 1);
}

static void a_correction_is_for_its_own_boot_alone(void **state)
{
	struct machine *machine = *state;
	struct spool_class *cls = events_of(machine);

	for (uint64_t seq = 10; seq <= 50; seq += 10) {
		boot(machine, 0);
		assert_true(corrections_add(&machine->view, cls, seq));
		assert_false(corrections_add(&machine->view, cls, seq + 1));
		run_days(machine, 1);
		if (seq == 10 || seq == 50)
			set_clock(machine, TODAY_NS + (int64_t)seq * NS_PER_DAY);
	}
	assert_int_equal(corrected_arrival(cls, 9, 0), 0);
	assert_int_equal(corrected_arrival(cls, 19, 0), TODAY_NS + 9 * NS_PER_DAY);
	for (uint64_t seq = 20; seq < 50; seq++)
		assert_int_equal(corrected_arrival(cls, seq, 0), 0);
	assert_int_equal(corrected_arrival(cls, 50, 0), TODAY_NS + 49 * NS_PER_DAY);
	assert_int_equal(cls->corrections.count, 3);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test_setup_teardown(no_segment_grows_older_than_it_is, set_up,
						tear_down),
		cmocka_unit_test_setup_teardown(without_a_date_the_uptime_counts, set_up,
						tear_down),
		cmocka_unit_test_setup_teardown(the_times_of_format_1_count_unless_they_are_wrong,
						set_up, tear_down),
		cmocka_unit_test_setup_teardown(a_correction_is_for_its_own_boot_alone, set_up,
						tear_down),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
