/* Random appends, commits, acknowledgements, dead letters, stops and crashes, on a spool so small
 * that it rolls, fills and reclaims all the time, held against a model of what it promised. */
#include "test/unit/support/spool_rig.h"
#include "test/unit/support/unit.h"

enum { OUTPUTS = 2, CLASSES = 3, MAX_EVENTS = 400000 };

static const char *const names[OUTPUTS] = {"a", "b"};

struct promise {
	uint64_t end;
	uint64_t cursors[OUTPUTS];
	uint64_t dead[OUTPUTS];
};

struct class_model {
	uint8_t index;
	unsigned id;
	struct promise staged;
	struct promise saved;
	uint8_t routes[MAX_EVENTS]; /* by sequence number */
};

struct model {
	struct rig *rig;
	uint64_t seed;
	struct class_model classes[CLASSES];
	size_t class_count;
};

#define CLASS_EACH(part, model)                           \
	for (struct class_model *part = (model)->classes; \
	     (part) < (model)->classes + (model)->class_count; (part)++)

static uint64_t below(struct model *model, uint64_t bound)
{
	return unit_random(&model->seed) % bound;
}

static uint64_t owed(const struct class_model *part, size_t output, uint64_t from, uint64_t to)
{
	uint64_t count = 0;

	for (uint64_t seq = from; seq < to; seq++)
		count += (part->routes[seq] >> output & 1) != 0;
	return count;
}

static void commit(struct model *model)
{
	rig_commit(model->rig);
	CLASS_EACH (part, model)
		part->saved = part->staged;
	assert_in_range(rig_allocated(model->rig), 0, model->rig->config.max_size);
}

static void append(struct model *model, struct class_model *part)
{
	uint64_t count = 1 + below(model, below(model, 4) ? 10 : 1000);
	uint64_t *end = &part->staged.end;

	if (!spool_has_room(model->rig->spool, UINT64_C(1) << part->index) ||
	    *end + count > MAX_EVENTS) {
		commit(model);
		return;
	}
	memset(part->routes + *end, (int)below(model, 4), (size_t)count);
	model->rig->class_index = part->index;
	rig_append(model->rig, *end, count, part->routes[*end]);
	*end += count;
	spool_save_state(model->rig->spool, "in", str_of(&part->index, 1),
			 str_of(end, sizeof(*end)));
}

/* Acknowledges a part of one page, and perhaps refuses an event, as a window would. */
static void deliver(struct model *model, struct class_model *part, size_t output)
{
	struct spool *spool = model->rig->spool;
	uint64_t *cursor = &part->staged.cursors[output];
	struct spool_page page;
	struct err err;

	if (*cursor == part->saved.end)
		return;
	assert_int_equal(spool_read(spool, part->id, names[output], *cursor, &page, &err), 0);
	rig_check_page(model->rig, &page);
	assert_int_equal(page.batch.count, owed(part, output, *cursor, page.next_seq));

	size_t count =
		below(model, 3) ? page.batch.count : (size_t)below(model, page.batch.count + 1);
	for (size_t i = 0; i < count; i++) {
		assert_int_equal(page.batch.events[i].seq, page.batch.events[i].time_ns);
		assert_true(part->routes[page.batch.events[i].seq] >> output & 1);
	}
	bool refuses = count && below(model, 8) == 0 &&
		       spool_dead_letter(spool, part->id, names[output],
					 &page.batch.events[below(model, count)], "no") == 0;
	*cursor = count < page.batch.count ? page.batch.events[count].seq : page.next_seq;
	part->staged.dead[output] += refuses;
	spool_acknowledge(spool, part->id, names[output], *cursor, count - refuses);
	spool_acknowledge(spool, part->id, names[output], *cursor - 1, 1); /* one that came late */
	spool_page_free(&page);
}

static void read_end(void *context, struct str key, struct str value)
{
	memcpy((uint64_t *)context + (uint8_t)key.ptr[0], value.ptr, sizeof(uint64_t));
}

static void check_output(struct model *model, size_t output)
{
	struct rig *rig = model->rig;
	const char *name = names[output];
	uint64_t ever_owed = 0;
	uint64_t dead = 0;

	CLASS_EACH (part, model) {
		const struct promise *saved = &part->saved;

		assert_int_equal(spool_cursor(rig->spool, part->id, name), saved->cursors[output]);
		assert_int_equal(spool_waiting(rig->spool, part->id, name),
				 owed(part, output, saved->cursors[output], saved->end));
		ever_owed += owed(part, output, 1, saved->end);
		dead += saved->dead[output];
	}
	assert_int_equal(rig_status(rig, name, "owed"), ever_owed);
	assert_int_equal(rig_status(rig, name, "dead"), dead);
	assert_int_equal(rig_status(rig, name, "dead_letters"), dead);
}

static void check_accounts(struct model *model)
{
	uint64_t positions[FIRST_CONFIGURED_CLASS + CLASSES] = {0};

	spool_each_state(model->rig->spool, "in", read_end, positions);
	CLASS_EACH (part, model) {
		assert_int_equal(MAX(positions[part->index], 1), part->saved.end);
		assert_int_equal(spool_end(model->rig->spool, part->id), part->saved.end);
	}
	assert_int_equal(rig_status(model->rig, NULL, "gap_count"), 0);
	for (size_t i = 0; i < OUTPUTS; i++)
		check_output(model, i);
}

static void step(struct model *model, uint64_t appetite)
{
	struct class_model *chosen = &model->classes[below(model, model->class_count)];
	uint64_t dice = below(model, 100);

	if (dice < 70 && dice < appetite) {
		deliver(model, chosen, dice % OUTPUTS);
	} else if (dice < 80) {
		append(model, chosen);
	} else if (dice < 97) {
		commit(model);
	} else if (dice < 99) {
		rig_crash(model->rig);
		CLASS_EACH (part, model)
			part->staged = part->saved;
		check_accounts(model);
	} else {
		rig_close(model->rig);
		assert_string_equal(model->rig->failure.text, "");
		rig_assert_sound(model->rig);
		rig_open(model->rig);
		CLASS_EACH (part, model)
			part->saved = part->staged;
		check_accounts(model);
	}
}

static void run_model(struct rig *rig, struct class_list classes)
{
	struct model *model = mem_alloc(sizeof(*model));
	int steps = getenv("TORTURE") ? 60000 : 6000;
	struct err err;

	model->rig = rig;
	model->seed = 1;
	model->class_count = 1 + classes.count;
	rig->noise = 100;
	rig->config.classes = classes;
	rig_open(rig);
	CLASS_EACH (part, model)
		part->staged = (struct promise){.end = 1, .cursors = {1, 1}};
	for (size_t i = 0; i < classes.count; i++) {
		struct class_model *part = &model->classes[i + 1];

		part->index = (uint8_t)(FIRST_CONFIGURED_CLASS + i);
		assert_int_equal(
			spool_find_class(rig->spool, classes.items[i].name, &part->id, &err), 0);
	}
	commit(model);
	/* Outages alternate with times of catching up. */
	for (int i = 0; i < steps; i++)
		step(model, i / 500 % 3 ? 75 : 4);
	commit(model);
	check_accounts(model);
	assert_true(rig_status(rig, NULL, "first_seq") > 20000 / model->class_count);
	free(model);
}

static void the_spool_keeps_its_promises(void **state)
{
	run_model(*state, (struct class_list){0});
}

static void it_keeps_them_in_each_class(void **state)
{
	static struct class_config classes[] = {
		{"alarm", 1, .reserve = 256 * KIB},
		{"debug", 9, CLASS_RESERVE_AUTO, .max_size = MIB},
	};

	run_model(*state, (struct class_list){classes, ARRAY_SIZE(classes)});
}

int main(void)
{
	const struct CMUnitTest tests[] = {RIG_TEST(the_spool_keeps_its_promises),
					   RIG_TEST(it_keeps_them_in_each_class)};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
