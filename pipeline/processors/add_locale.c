#include "core/event/merge.h"
#include "pipeline/processor.h"

#include <time.h>

enum { FORMAT_OFFSET, FORMAT_ABBREVIATION };

struct add_locale {
	int format;
};

static const struct setting settings[] = {
	SETTING("format", as_choice, struct add_locale, format, "offset",
		"How the zone is written: +01:00 or CET.",
		.choices = CHOICES("offset", "abbreviation")),
	SETTINGS_END,
};

static enum processor_result run(void *state, struct event *event, struct workspace *work)
{
	const struct add_locale *self = state;
	time_t now = time(NULL);
	struct tm local;

	if (!localtime_r(&now, &local))
		return processor_fail(work, "the local time is not known");
	long minutes = labs(local.tm_gmtoff) / 60;
	work->scratch.len = 0;
	if (self->format == FORMAT_ABBREVIATION)
		buf_add_str(&work->scratch, str_from(local.tm_zone));
	else
		buf_printf(&work->scratch, "%c%02ld:%02ld", local.tm_gmtoff < 0 ? '-' : '+',
			   minutes / 60, minutes % 60);

	struct value added = VALUE_EMPTY_OBJECT;
	*path_slot(work->arena, &added, PATH("event", "timezone")) = workspace_text(work);
	event_add_fields(event, work->arena, &added, true);
	return PROCESSOR_DONE;
}

const struct processor_type add_locale_processor = {
	.name = "add_locale",
	.summary = "Sets event.timezone to this machine's time zone.",
	.settings = settings,
	.size = sizeof(struct add_locale),
	.run = run,
	.is_uniform = processor_always_uniform,
};
