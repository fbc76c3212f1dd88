/* The first line is a layout, and the rest a time. What is read must survive RFC 3339. */
#include "core/base/clock.h"
#include "pipeline/parsing/time_layout.h"
#include "test/fuzz/fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	const int64_t two_centuries_ns = INT64_C(200) * 365 * 86400 * NS_PER_SECOND;
	const struct zone zone = {.east_seconds = -12 * 3600};
	const struct time_layout *layout;
	struct str rest = str_of(data, size);
	struct arena arena = {0};
	struct buf written = {0};
	struct str text;
	struct err err;
	int64_t time_ns;
	int64_t again_ns;

	str_cut(&rest, '\n', &text);
	if (time_layout_compile(&layout, &arena, text, (struct time_names){0}, &err) == 0 &&
	    time_layout_parse(layout, rest, &zone, 0, &time_ns) &&
	    llabs(time_ns) < two_centuries_ns) {
		time_add_rfc3339(&written, time_ns);
		if (!time_parse_iso8601(buf_str(&written), &again_ns) || again_ns != time_ns)
			abort();
	}
	buf_free(&written);
	arena_free(&arena);
	return 0;
}
