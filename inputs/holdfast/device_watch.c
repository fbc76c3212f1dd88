#include "inputs/holdfast/device_watch.h"

#include "core/base/clock.h"
#include "core/base/units.h"
#include "core/net/socket.h"
#include "inputs/holdfast/device_summary.h"

enum { CHECKS_PER_PERIOD = 20, SHORTEST_CHECK_MS = 10, LONGEST_CHECK_MS = 5000 };

/* So many checks in a row that are missed, or find no room, count as downtime. */
enum { MOST_MISSED_CHECKS = 5 };

enum { MOST_NOTICES_PER_TURN = 500 };

struct notices {
	struct intake *intake;
	struct origin origin;
	struct batch batch;
	size_t left; /* in this turn */
};

static uint64_t check_every_ms(const struct device_watch *watch)
{
	return MIN(MAX(watch->expect_every_ms / CHECKS_PER_PERIOD, SHORTEST_CHECK_MS),
		   LONGEST_CHECK_MS);
}

/* Not under device.id, which says who sent an event, and which the next receiver replaces. */
static void add_notice(struct notices *notices, const struct device *device, const char *state,
		       const char *phrase)
{
	struct arena *arena = &notices->batch.arena;
	struct event *event =
		batch_add(&notices->batch, &notices->origin, event_read_time(),
			  str_from(arena_printf(arena, "device %s %s", device->name.ptr, phrase)));
	struct buf seen = {0};

	time_add_rfc3339(&seen, device->last_seen_ns / NS_PER_MS * NS_PER_MS);
	event_set(event, arena, PATH("holdfast", "device", "id"), value_string(device->name));
	event_set(event, arena, PATH("holdfast", "device", "state"), value_string(str_from(state)));
	event_set(event, arena, PATH("holdfast", "device", "last_seen"),
		  value_string(arena_copy(arena, buf_str(&seen))));
	buf_free(&seen);
	notices->left = intake_process(notices->intake, &notices->batch) ? notices->left - 1 : 0;
}

/* A relay asks its devices for signs of life by its own settings. */
static bool is_overdue(const struct device_watch *watch, const struct device *device,
		       uint64_t quiet_ms)
{
	struct relay_life life;

	return quiet_ms > watch->expect_every_ms && device_read_life(device, &life) &&
	       (life.hops == 0 || quiet_ms > life.period_ms);
}

static void check_device(struct device_watch *watch, struct device *device, struct notices *notices,
			 uint64_t now_ms)
{
	uint64_t quiet_ms = now_ms - MAX(device->heard_ms, watch->listening_since_ms);

	if (device_is_forgotten(device))
		return;
	if (!device->is_silent && is_overdue(watch, device, quiet_ms)) {
		device->is_silent = true;
		device_mark_unsaved(watch->table, device);
		log_fault(&watch->silence,
			  "input %s: %s has been silent for %s; `holdfast devices` lists them all",
			  notices->intake->id, device->name.ptr, units_duration(quiet_ms).text);
	}
	if (notices->left > 0 && device->told_silent != device->is_silent) {
		add_notice(notices, device, device->is_silent ? "silent" : "returned",
			   device->is_silent ? "has fallen silent" : "has returned");
		device->told_silent = device->is_silent;
		device_mark_unsaved(watch->table, device);
	}
	/* Two such senders are found again whenever either reconnects. */
	if (notices->left > 0 && device->told_twins != device->twins &&
	    now_ms >= device->tell_twins_at_ms) {
		add_notice(notices, device, "shared_name", "is the name of two senders");
		device->told_twins = device->twins;
		device->tell_twins_at_ms = now_ms + MIN(watch->expect_every_ms, NEVER - now_ms);
		device_mark_unsaved(watch->table, device);
	}
}

/* An event and the note that it was made share a commit, so each change is told once. */
static void on_check(uv_timer_t *timer)
{
	struct device_watch *watch = timer->data;
	struct intake *intake = watch->table->intake;
	const struct map *devices = &watch->table->devices;
	uint64_t now_ms = clock_monotonic_ms();

	if (!intake_has_room(intake))
		return;
	if (now_ms - watch->listened_at_ms > MOST_MISSED_CHECKS * check_every_ms(watch))
		watch->listening_since_ms = now_ms;
	watch->listened_at_ms = now_ms;

	bool has_room = intake_has_room_in(intake, DEFAULT_CLASS_NAME);
	struct notices notices = {.intake = intake,
				  .origin = intake->origin,
				  .left = has_room ? MOST_NOTICES_PER_TURN : 0};
	notices.origin.tag = STR("holdfast.device");
	for (const struct map_entry *next = NULL; (next = map_next(devices, next));)
		check_device(watch, next->value, &notices, now_ms);
	intake_emit(intake, &notices.batch);
	batch_free(&notices.batch);
	device_table_save(watch->table);
	if (has_room && notices.left == 0)
		uv_timer_start(timer, on_check, SHORTEST_CHECK_MS, check_every_ms(watch));
}

void device_watch_start(struct device_watch *watch, struct device_table *table,
			uint64_t expect_every_ms)
{
	uint64_t now_ms = clock_monotonic_ms();

	*watch = (struct device_watch){.table = table,
				       .expect_every_ms = expect_every_ms,
				       .timer = timer_new(table->intake->loop, watch),
				       .listening_since_ms = now_ms,
				       .listened_at_ms = now_ms};
	uv_timer_start(watch->timer, on_check, check_every_ms(watch), check_every_ms(watch));
}

void device_watch_stop(struct device_watch *watch)
{
	handle_free(watch->timer);
	watch->timer = NULL;
}
