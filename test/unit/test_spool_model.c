/* Random appends, commits, acknowledgements, dead letters, stops and crashes, on a spool so small
 * that it rolls, fills and reclaims all the time, held against a model of what it promised. */
#include "test/unit/support/spool_rig.h"
#include "test/unit/support/unit.h"

enum { OUTPUTS = 2, MAX_EVENTS = 400000 };

static const char *const names[OUTPUTS] = {"a", "b"};

struct promise {
	uint64_t end;
	uint64_t cursors[OUTPUTS];
	uint64_t dead[OUTPUTS];
};

struct model {
	struct rig *rig;
	uint64_t seed;
	struct promise staged;
	struct promise saved;
	uint8_t routes[MAX_EVENTS]; /* by sequence number */
};

static uint64_t below(struct model *model, uint64_t bound)
{
	return unit_random(&model->seed) % bound;
}

static uint64_t owed(const struct model *model, size_t output, uint64_t from, uint64_t to)
{
	uint64_t count = 0;

	for (uint64_t seq = from; seq < to; seq++)
		count += (model->routes[seq] >> output & 1) != 0;
	return count;
}

static void commit(struct model *model)
{
	rig_commit(model->rig);
	model->saved = model->staged;
	assert_in_range(rig_allocated(model->rig), 0, model->rig->config.max_size);
}

static void append(struct model *model)
{
	uint64_t count = 1 + below(model, below(model, 4) ? 10 : 1000);
	uint64_t *end = &model->staged.end;

	if (!spool_has_room(model->rig->spool, 1) || *end + count > MAX_EVENTS) {
		commit(model);
		return;
	}
	memset(model->routes + *end, (int)below(model, 4), (size_t)count);
	rig_append(model->rig, *end, count, model->routes[*end]);
	*end += count;
	spool_save_state(model->rig->spool, "in", STR("end"), str_of(end, sizeof(*end)));
}

/* Acknowledges a part of one page, and perhaps refuses an event, as a window would. */
static void deliver(struct model *model, size_t output)
{
	struct spool *spool = model->rig->spool;
	uint64_t *cursor = &model->staged.cursors[output];
	struct spool_page page;
	struct err err;

	if (*cursor == model->saved.end)
		return;
	assert_int_equal(spool_read(spool, CLASS_DEFAULT, names[output], *cursor, &page, &err), 0);
	rig_check_page(model->rig, &page);
	assert_int_equal(page.batch.count, owed(model, output, *cursor, page.next_seq));

	size_t count =
		below(model, 3) ? page.batch.count : (size_t)below(model, page.batch.count + 1);
	for (size_t i = 0; i < count; i++) {
		assert_int_equal(page.batch.events[i].seq, page.batch.events[i].time_ns);
		assert_true(model->routes[page.batch.events[i].seq] >> output & 1);
	}
	bool refuses = count && below(model, 8) == 0 &&
		       spool_dead_letter(spool, CLASS_DEFAULT, names[output],
					 &page.batch.events[below(model, count)], "no") == 0;
	*cursor = count < page.batch.count ? page.batch.events[count].seq : page.next_seq;
	model->staged.dead[output] += refuses;
	spool_acknowledge(spool, CLASS_DEFAULT, names[output], *cursor, count - refuses);
	spool_acknowledge(spool, CLASS_DEFAULT, names[output], *cursor - 1,
			  1); /* one that came late */
	spool_page_free(&page);
}

static void read_end(void *context, struct str key, struct str value)
{
	memcpy(context, value.ptr, sizeof(uint64_t));
}

static void check_accounts(struct model *model)
{
	const struct promise *saved = &model->saved;
	struct rig *rig = model->rig;
	uint64_t position = 1;

	spool_each_state(rig->spool, "in", read_end, &position);
	assert_int_equal(position, saved->end);
	assert_int_equal(spool_end(rig->spool, CLASS_DEFAULT), saved->end);
	assert_int_equal(rig_status(rig, NULL, "gap_count"), 0);
	for (size_t i = 0; i < OUTPUTS; i++) {
		assert_int_equal(spool_cursor(rig->spool, CLASS_DEFAULT, names[i]),
				 saved->cursors[i]);
		assert_int_equal(spool_waiting(rig->spool, CLASS_DEFAULT, names[i]),
				 owed(model, i, saved->cursors[i], saved->end));
		assert_int_equal(rig_status(rig, names[i], "owed"), owed(model, i, 1, saved->end));
		assert_int_equal(rig_status(rig, names[i], "dead"), saved->dead[i]);
		assert_int_equal(rig_status(rig, names[i], "dead_letters"), saved->dead[i]);
	}
}

static void step(struct model *model, uint64_t appetite)
{
	uint64_t dice = below(model, 100);

	if (dice < 70 && dice < appetite) {
		deliver(model, dice % OUTPUTS);
	} else if (dice < 80) {
		append(model);
	} else if (dice < 97) {
		commit(model);
	} else if (dice < 99) {
		rig_crash(model->rig);
		model->staged = model->saved;
		check_accounts(model);
	} else {
		rig_close(model->rig);
		assert_string_equal(model->rig->failure.text, "");
		rig_assert_sound(model->rig);
		rig_open(model->rig);
		model->saved = model->staged;
		check_accounts(model);
	}
}

static void the_spool_keeps_its_promises(void **state)
{
	struct model *model = mem_alloc(sizeof(*model));
	int steps = getenv("TORTURE") ? 60000 : 6000;

	*model = (struct model){*state, .seed = 1, .staged = {.end = 1, .cursors = {1, 1}}};
	model->rig->noise = 100;
	rig_open(model->rig);
	commit(model);
	/* Outages alternate with spells of catching up. */
	for (int i = 0; i < steps; i++)
		step(model, i / 500 % 3 ? 75 : 4);
	commit(model);
	check_accounts(model);
	assert_true(rig_status(model->rig, NULL, "first_seq") > 20000);
	free(model);
}

int main(void)
{
	const struct CMUnitTest tests[] = {RIG_TEST(the_spool_keeps_its_promises)};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
