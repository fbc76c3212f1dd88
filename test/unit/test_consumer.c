/* The consumer loop between a real spool and an output that follows a script. */
#include "ack/consumer.h"
#include "core/base/log.h"
#include "core/config/yaml.h"
#include "test/unit/support/unit.h"

#include <ftw.h>
#include <stdio.h>

enum { MOST_EVENTS = 3000, MOST_HELD = 64 };

struct rig;

/* Finishes a shipment. An event's message is its number, from 0. */
typedef void (*script_fn)(struct rig *rig, struct shipment *shipment);

struct rig {
	char folder[32];
	struct arena arena;
	uv_loop_t loop;
	uv_idle_t answering;
	struct spool *spool;
	struct spool_listener spool_listener;
	struct uplinks uplinks;
	struct destination destination;
	struct consumer *consumer;
	struct consumer_listener listener;
	uint64_t first_seq;
	size_t event_count;
	size_t urgent_count; /* the first so many are of a higher class */

	script_fn script;
	uint64_t seed;
	struct transport_context *link;
	struct shipment *held[MOST_HELD];
	size_t held_count;
	struct buf sent; /* "0 1 2 |1 |" */
	unsigned attempts[MOST_EVENTS];
	unsigned deliveries[MOST_EVENTS];
	bool is_blamed[MOST_EVENTS];
};

static size_t number_of(const struct event *event)
{
	uint64_t number;

	assert_true(str_to_u64(event->message, &number));
	return (size_t)number;
}

static void answer_item(struct rig *rig, struct shipment *shipment, size_t index,
			enum verdict verdict)
{
	size_t number = number_of(&shipment->events[index]);

	rig->deliveries[number] += verdict == VERDICT_DELIVERED;
	rig->is_blamed[number] = rig->is_blamed[number] || verdict == VERDICT_REJECTED;
	shipment_judge(shipment, index, verdict, STR("as scripted"));
}

static void deliver_all(struct rig *rig, struct shipment *shipment)
{
	for (size_t i = 0; i < shipment->count; i++)
		rig->deliveries[number_of(&shipment->events[i])]++;
	shipment_finish(shipment, VERDICT_DELIVERED, NULL);
}

/* Answers one shipment in each turn of the loop, in any order. */
static void answer_one(uv_idle_t *idle)
{
	struct rig *rig = CONTAINER_OF(idle, struct rig, answering);
	size_t index = (size_t)(unit_random(&rig->seed) % rig->held_count);
	struct shipment *shipment = rig->held[index];

	rig->held[index] = rig->held[--rig->held_count];
	if (rig->held_count == 0)
		uv_idle_stop(idle);
	rig->script(rig, shipment);
}

static int open_scripted(void **link, const void *config, struct transport_context *context,
			 struct err *err)
{
	struct rig *rig = *(struct rig *const *)config;

	rig->link = context;
	*link = rig;
	return 0;
}

static void send_scripted(void *link, struct shipment *shipment)
{
	struct rig *rig = link;

	for (size_t i = 0; i < shipment->count; i++) {
		rig->attempts[number_of(&shipment->events[i])]++;
		buf_printf(&rig->sent, "%zu ", number_of(&shipment->events[i]));
	}
	buf_add_char(&rig->sent, '|');
	assert_true(rig->held_count < destination_config(&rig->destination).window);
	rig->held[rig->held_count++] = shipment;
	uv_idle_start(&rig->answering, answer_one);
}

static void close_scripted(void *link)
{
	struct rig *rig = link;

	assert_int_equal(rig->held_count, 0);
	rig->link->closed(rig->link);
}

static const struct output_type scripted_output = {
	.name = "scripted", .open = open_scripted, .send = send_scripted, .close = close_scripted};

static void on_committed(struct spool_listener *listener, uint64_t ticket)
{
	struct rig *rig = CONTAINER_OF(listener, struct rig, spool_listener);

	if (rig->consumer)
		consumer_wake(rig->consumer);
}

static void on_spool_failed(struct spool_listener *listener, const struct err *err)
{
	fail_msg("%s", err->text);
}

static void on_spool_closed(struct spool_listener *listener)
{
}

static void on_progressed(struct consumer_listener *listener)
{
	struct rig *rig = CONTAINER_OF(listener, struct rig, listener);
	uint64_t passed = spool_cursor(rig->spool, CLASS_DEFAULT, "out") - rig->first_seq;

	for (size_t i = rig->urgent_count; i < rig->urgent_count + passed; i++)
		assert_true(rig->deliveries[i] || rig->is_blamed[i]);
	if (rig->urgent_count + passed == rig->event_count && consumer_is_idle(rig->consumer))
		consumer_stop(rig->consumer, 1000);
}

static void on_stopped(struct consumer_listener *listener)
{
	struct rig *rig = CONTAINER_OF(listener, struct rig, listener);

	rig->consumer = NULL;
	uv_close((uv_handle_t *)&rig->answering, NULL);
	spool_close(rig->spool);
}

static void load(struct rig *rig, const char *yaml, const struct setting *table, void *owner)
{
	struct conf_node *node;
	struct err err;

	if (conf_parse(&node, &rig->arena, "test", str_from(yaml), &err) != 0 ||
	    settings_load(node, table, owner, &err) != 0)
		fail_msg("%s", err.text);
}

static void fill_spool(struct rig *rig)
{
	const struct origin origin = {.tag = STR("test"), .fields = VALUE_EMPTY_OBJECT};
	struct spool_config config = {0};
	struct batch batch = {0};
	struct err err;

	load(rig, arena_printf(&rig->arena, "{path: %s, max_size: 16MiB}", rig->folder),
	     spool_settings, &config);
	struct class_config urgent = {
		.name = "urgent", .priority = 1, .reserve = CLASS_RESERVE_AUTO};
	config.classes = (struct class_list){&urgent, rig->urgent_count > 0};
	rig->spool_listener =
		(struct spool_listener){on_committed, on_spool_failed, on_spool_closed};
	if (spool_open(&rig->spool, &rig->loop, &config, &rig->spool_listener, &err) != 0)
		fail_msg("%s", err.text);
	spool_set_outputs(rig->spool, &(struct spool_output){"out", true}, 1);
	rig->first_seq = spool_end(rig->spool, CLASS_DEFAULT);
	for (size_t i = 0; i < rig->event_count; i++) {
		struct event *event = batch_add(&batch, &origin, 0,
						str_from(arena_printf(&rig->arena, "%0300zu", i)));

		event->outputs = 1;
		event->class_index = i < rig->urgent_count ? FIRST_CONFIGURED_CLASS : CLASS_DEFAULT;
	}
	spool_append(rig->spool, &batch);
	spool_commit_soon(rig->spool);
	batch_free(&batch);
}

static int remove_entry(const char *path, const struct stat *info, int kind, struct FTW *walk)
{
	return remove(path);
}

/* Runs until the cursor has passed every event. */
static struct rig *run_classes(size_t urgent_count, size_t event_count, const char *settings,
			       script_fn script, uint64_t seed)
{
	struct rig *rig = mem_alloc(sizeof(*rig));
	struct err err;

	snprintf(rig->folder, sizeof(rig->folder), "/tmp/holdfast-XXXXXX");
	assert_non_null(mkdtemp(rig->folder));
	log_configure(LOG_LEVEL_ERROR, LOG_FORMAT_TEXT);
	rig->urgent_count = urgent_count;
	rig->event_count = event_count;
	rig->script = script;
	rig->seed = seed;
	uv_loop_init(&rig->loop);
	uv_idle_init(&rig->loop, &rig->answering);
	fill_spool(rig);
	rig->destination =
		(struct destination){.id = "out", .type = &scripted_output, .type_config = &rig};
	load(rig, arena_printf(&rig->arena, "{backoff: {init: 1ms, max: 1ms}, %s}", settings),
	     consumer_settings, &rig->destination.config);
	rig->listener =
		(struct consumer_listener){.progressed = on_progressed, .stopped = on_stopped};
	assert_int_equal(consumer_start(&rig->consumer, &rig->loop, rig->spool, &rig->uplinks,
					&rig->destination, &rig->listener, &err),
			 0);
	uv_run(&rig->loop, UV_RUN_DEFAULT);
	assert_null(rig->consumer);
	assert_int_equal(uv_loop_close(&rig->loop), 0);
	return rig;
}

static struct rig *run(size_t event_count, const char *settings, script_fn script, uint64_t seed)
{
	return run_classes(0, event_count, settings, script, seed);
}

static void take_down(struct rig *rig)
{
	assert_int_equal(nftw(rig->folder, remove_entry, 8, FTW_DEPTH | FTW_PHYS), 0);
	buf_free(&rig->sent);
	arena_free(&rig->arena);
	free(rig);
}

static void answer_item_by_item(struct rig *rig, struct shipment *shipment)
{
	for (size_t i = 0; i < shipment->count; i++) {
		size_t number = number_of(&shipment->events[i]);
		bool is_busy = number == 2 && rig->attempts[number] < 3;

		answer_item(rig, shipment, i,
			    is_busy	  ? VERDICT_TRY_LATER
			    : number == 3 ? VERDICT_REJECTED
					  : VERDICT_DELIVERED);
	}
	shipment_finish(shipment, VERDICT_DELIVERED, NULL);
}

static void test_items_are_delivered_retried_alone_or_dead_lettered(void **state)
{
	struct rig *rig = run(6, "bulk_max_size: 4", answer_item_by_item, 1);

	assert_str(buf_str(&rig->sent), "0 1 2 3 |2 |2 |4 5 |");
	take_down(rig);
}

static void reject_any_with_the_last(struct rig *rig, struct shipment *shipment)
{
	if (number_of(&shipment->events[shipment->count - 1]) != 3) {
		deliver_all(rig, shipment);
		return;
	}
	rig->is_blamed[3] = shipment->count == 1;
	shipment_finish(shipment, VERDICT_REJECTED, "too old");
}

static void test_a_rejected_request_is_split_and_needs_no_later_event(void **state)
{
	struct rig *rig = run(4, "window: 1", reject_any_with_the_last, 1);

	assert_str(buf_str(&rig->sent), "0 1 2 3 |0 1 |2 3 |2 |3 |");
	take_down(rig);
}

static void refuse_all_but_the_last(struct rig *rig, struct shipment *shipment)
{
	size_t first = number_of(&shipment->events[0]);

	if (first == rig->event_count - 1) {
		deliver_all(rig, shipment);
		return;
	}
	rig->is_blamed[first] = rig->is_blamed[first] || shipment->count == 1;
	shipment_finish(shipment, VERDICT_REFUSED, "bad request");
}

static void test_a_lone_good_event_is_repeated_seldom(void **state)
{
	struct rig *rig = run(MOST_EVENTS, "window: 1", refuse_all_but_the_last, 1);

	assert_int_equal(rig->deliveries[MOST_EVENTS - 1], 3);
	take_down(rig);
}

static void postpone_urgent_class(struct rig *rig, struct shipment *shipment)
{
	if (number_of(&shipment->events[0]) >= rig->urgent_count ||
	    rig->deliveries[rig->event_count - 1]) {
		deliver_all(rig, shipment);
		return;
	}
	shipment->postpones_class = true;
	shipment->retry_after_ms = 200;
	shipment_finish(shipment, VERDICT_TRY_LATER, "no room for this class");
}

static void test_a_postponed_class_holds_up_no_other(void **state)
{
	struct rig *rig = run_classes(4, 6, "window: 1", postpone_urgent_class, 1);

	assert_true(str_starts_with(buf_str(&rig->sent), STR("0 1 2 3 |4 5 |")));
	assert_true(str_ends_with(buf_str(&rig->sent), STR("|0 1 |2 3 |")));
	take_down(rig);
}

static bool is_poison(size_t number)
{
	return number % 397 == 5 || (number >= 1000 && number < 1040);
}

static void answer_at_random(struct rig *rig, struct shipment *shipment)
{
	uint64_t dice = unit_random(&rig->seed) % 20;

	for (size_t i = 0; dice > 1 && i < shipment->count; i++) {
		size_t number = number_of(&shipment->events[i]);

		if (is_poison(number)) {
			rig->is_blamed[number] = rig->is_blamed[number] || shipment->count == 1;
			shipment_finish(shipment, VERDICT_REFUSED, "bad request");
			return;
		}
	}
	if (dice == 0) {
		shipment_finish(shipment,
				unit_random(&rig->seed) % 2 ? VERDICT_FAILED : VERDICT_TRY_LATER,
				"reset");
	} else if (dice == 1) {
		for (size_t i = 0; i < shipment->count; i += 2)
			if (!is_poison(number_of(&shipment->events[i])))
				answer_item(rig, shipment, i, VERDICT_DELIVERED);
		shipment_finish(shipment, VERDICT_TRY_LATER, "busy");
	} else if (shipment->count > 150) {
		shipment_finish(shipment, VERDICT_TOO_LARGE, "too large");
	} else {
		deliver_all(rig, shipment);
	}
}

static void test_any_order_of_answers_settles_each_event_rightly(void **state)
{
	for (unsigned seed = 1; seed <= 12; seed++) {
		char settings[64];

		snprintf(settings, sizeof(settings), "window: %u, bulk_max_size: %u",
			 1 + seed % 4 * 5, 7 + seed % 3 * 200);
		struct rig *rig = run(MOST_EVENTS, settings, answer_at_random, seed);
		size_t repeats = 0;
		for (size_t i = 0; i < MOST_EVENTS; i++) {
			assert_int_equal(rig->deliveries[i] == 0, is_poison(i));
			repeats += rig->deliveries[i] > 1;
		}
		/* Only a probe is ever delivered twice. */
		assert_in_range(repeats, 0, 12);
		take_down(rig);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(test_items_are_delivered_retried_alone_or_dead_lettered),
		cmocka_unit_test(test_a_rejected_request_is_split_and_needs_no_later_event),
		cmocka_unit_test(test_a_lone_good_event_is_repeated_seldom),
		cmocka_unit_test(test_a_postponed_class_holds_up_no_other),
		cmocka_unit_test(test_any_order_of_answers_settles_each_event_rightly),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
