/* An input that counts down to zero, and after a restart goes on from where it was. */
#include "core/base/buf.h"
#include "inputs/input.h"

enum { EVENTS_IN_A_BATCH = 1000 };

struct countdown {
	uint64_t remaining;
	struct intake *intake;
	uv_idle_t work;
};

static const struct setting settings[] = {
	SETTING("from", as_count, struct countdown, remaining, "10", "The first number."),
	SETTINGS_END,
};

static void count(uv_idle_t *work)
{
	struct countdown *self = work->data;
	struct batch batch = {0};

	if (!intake_has_room(self->intake)) {
		uv_idle_stop(work);
		return;
	}
	for (size_t made = 0; self->remaining > 0 && made < EVENTS_IN_A_BATCH; made++) {
		char *text = arena_printf(&batch.arena, "%ju", (uintmax_t)self->remaining--);

		batch_add(&batch, &self->intake->origin, event_read_time(), str_from(text));
		if (!intake_process(self->intake, &batch))
			break;
	}
	intake_emit(self->intake, &batch);
	batch_free(&batch);

	/* Saved in the same callback, so committed with the events. */
	struct buf position = {0};
	buf_add_u64(&position, self->remaining);
	intake_save(self->intake, STR("remaining"), buf_str(&position));
	buf_free(&position);

	if (self->remaining == 0) {
		uv_idle_stop(work);
		intake_ended(self->intake, NULL);
	}
}

static void resume(void *context)
{
	struct countdown *self = context;

	uv_idle_start(&self->work, count);
}

static void restore(void *context, struct str key, struct str position)
{
	struct countdown *self = context;

	str_to_u64(position, &self->remaining);
}

static int start(void *context, struct intake *intake, struct err *err)
{
	struct countdown *self = context;

	self->intake = intake;
	self->work.data = self;
	uv_idle_init(intake->loop, &self->work);
	intake_restore(intake, restore, self);
	resume(self);
	return 0;
}

static void on_closed(uv_handle_t *work)
{
	struct countdown *self = work->data;

	intake_closed(self->intake);
}

static void stop(void *context)
{
	struct countdown *self = context;

	uv_close((uv_handle_t *)&self->work, on_closed);
}

const struct input_type countdown_input = {
	.name = "countdown",
	.summary = "Counts down to zero.",
	.settings = settings,
	.size = sizeof(struct countdown),
	.has_end = true,
	.start = start,
	.resume = resume,
	.stop = stop,
};
