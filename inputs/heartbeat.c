/* Emits the agent's status as an event, for fleets that nothing can scrape.
 * The bytes written to disk are summed for each day in UTC, and the sum is saved with each event,
 * so it lasts across restarts:
 *
 *	| version:1 | day:4 | bytes on that day:8 | bytes on the day before:8 | */
#include "core/base/clock.h"
#include "core/base/report.h"
#include "core/event/json.h"
#include "core/net/socket.h"
#include "inputs/input.h"
#include "inputs/position.h"

#define SUMS_KEY STR("written")

struct heartbeat {
	uint64_t period_ms;

	struct intake *intake;
	uv_timer_t *timer;
	bool is_due;
	uint64_t day;
	uint64_t written_today;
	uint64_t written_yesterday;
	uint64_t counted; /* how much of this process's writing is in the sums */
};

static const struct setting settings[] = {
	SETTING("period", as_duration, struct heartbeat, period_ms, "5m",
		"Emit an event at the start and then this often.", .min = 100),
	SETTINGS_END,
};

static void restore_sums(void *context, struct str key, struct str position)
{
	struct heartbeat *heartbeat = context;
	struct byte_reader saved = position_open(position);

	if (!str_equal(key, SUMS_KEY))
		return;
	heartbeat->day = bytes_le(&saved, 4);
	heartbeat->written_today = bytes_le(&saved, 8);
	heartbeat->written_yesterday = bytes_le(&saved, 8);
}

static void save_sums(struct heartbeat *heartbeat)
{
	struct buf position = {0};

	position_begin(&position);
	buf_add_le(&position, heartbeat->day, 4);
	buf_add_le(&position, heartbeat->written_today, 8);
	buf_add_le(&position, heartbeat->written_yesterday, 8);
	intake_save(heartbeat->intake, SUMS_KEY, buf_str(&position));
	buf_free(&position);
}

static uint64_t written_by_process(const cJSON *status)
{
	return report_get_count(report_get(status, "agent"), "disk_written_bytes");
}

static void count_writes(struct heartbeat *heartbeat, const cJSON *status)
{
	uint64_t written = MAX(written_by_process(status), heartbeat->counted);
	uint64_t today = (uint64_t)(clock_wall_ns() / NS_PER_DAY);

	if (today != heartbeat->day) {
		heartbeat->written_yesterday =
			today == heartbeat->day + 1 ? heartbeat->written_today : 0;
		heartbeat->written_today = 0;
		heartbeat->day = today;
	}
	heartbeat->written_today += written - heartbeat->counted;
	heartbeat->counted = written;
	save_sums(heartbeat);
}

/* Without the lists whose length has no small bound: a heartbeat may cross a metered link. */
static void trim(cJSON *status)
{
	cJSON *spool = report_get(status, "spool");
	cJSON *output;
	cJSON *input;

	/* Nor the figures by class, unless some are configured. */
	if (cJSON_GetArraySize(report_get(spool, "classes")) == FIRST_CONFIGURED_CLASS) {
		cJSON_DeleteItemFromObjectCaseSensitive(spool, "classes");
		cJSON_ArrayForEach (output, report_get(status, "outputs"))
			cJSON_DeleteItemFromObjectCaseSensitive(output, "classes");
	}
	cJSON_ArrayForEach (output, report_get(status, "outputs"))
		cJSON_DeleteItemFromObjectCaseSensitive(output, "dead_letter_reasons");
	cJSON_DeleteItemFromObjectCaseSensitive(report_get(status, "diagnosis"), "problems");
	cJSON_DeleteItemFromObjectCaseSensitive(status, "gaps");
	cJSON_DeleteItemFromObjectCaseSensitive(spool, "holds");
	cJSON_ArrayForEach (input, report_get(status, "inputs")) {
		cJSON_DeleteItemFromObjectCaseSensitive(input, "files");
		cJSON_DeleteItemFromObjectCaseSensitive(input, "containers");
		cJSON_DeleteItemFromObjectCaseSensitive(input, "classes");
	}
}

static void emit(struct intake *intake, const cJSON *status)
{
	char *json = cJSON_PrintUnformatted(status);
	struct batch batch = {0};
	struct event *event =
		batch_add(&batch, &intake->origin, event_read_time(), STR("heartbeat"));
	struct value figures;
	struct err err;

	if (json_parse(&figures, &batch.arena, str_from(json), &err) == 0)
		event_set(event, &batch.arena, PATH("holdfast", "status"), figures);
	intake_emit(intake, &batch);
	batch_free(&batch);
	free(json);
}

/* Beats that find no room become one, which tells how things are once there is room. */
static void resume(void *self)
{
	struct heartbeat *heartbeat = self;

	if (!heartbeat->is_due || !intake_has_room(heartbeat->intake))
		return;
	heartbeat->is_due = false;

	cJSON *status = intake_status(heartbeat->intake);
	cJSON *agent = report_get(status, "agent");
	count_writes(heartbeat, status);
	report_count(agent, "disk_written_bytes_today", heartbeat->written_today);
	report_count(agent, "disk_written_bytes_yesterday", heartbeat->written_yesterday);
	trim(status);
	emit(heartbeat->intake, status);
	cJSON_Delete(status);
}

static void on_timer(uv_timer_t *timer)
{
	struct heartbeat *heartbeat = timer->data;

	heartbeat->is_due = true;
	resume(heartbeat);
}

static int start(void *self, struct intake *intake, struct err *err)
{
	struct heartbeat *heartbeat = self;
	cJSON *status = intake_status(intake);

	/* After a reload, an earlier instance has counted what the process wrote so far. */
	heartbeat->counted = written_by_process(status);
	cJSON_Delete(status);
	heartbeat->intake = intake;
	intake_restore(intake, restore_sums, heartbeat);
	heartbeat->timer = timer_new(intake->loop, heartbeat);
	uv_timer_start(heartbeat->timer, on_timer, 0, heartbeat->period_ms);
	return 0;
}

static void stop(void *self)
{
	struct heartbeat *heartbeat = self;
	cJSON *status = intake_status(heartbeat->intake);

	count_writes(heartbeat, status);
	cJSON_Delete(status);
	handle_free(heartbeat->timer);
	intake_closed(heartbeat->intake);
}

const struct input_type heartbeat_input = {
	.name = "heartbeat",
	.summary = "Emits the agent's own status as a periodic event.",
	.settings = settings,
	.size = sizeof(struct heartbeat),
	.class_index = CLASS_HOLDFAST,
	.start = start,
	.resume = resume,
	.stop = stop,
};
