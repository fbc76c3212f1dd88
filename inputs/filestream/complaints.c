#include "inputs/filestream/complaints.h"

#include "core/base/log.h"

#include <stdarg.h>
#include <stdio.h>

enum { FORGET_AFTER_MS = 10 * 60 * 1000 };

void tailer_complain(struct tailer *tailer, bool is_failure, const char *format, ...)
{
	struct err complaint;
	va_list args;

	va_start(args, format);
	vsnprintf(complaint.text, sizeof(complaint.text), format, args);
	va_end(args);

	uint64_t *last_ms = map_get(&tailer->complaints, str_from(complaint.text));
	if (!last_ms) {
		last_ms = mem_alloc(sizeof(*last_ms));
		map_put(&tailer->complaints, str_from(complaint.text), last_ms);
		/* The first failure of a run that has an end is reported when it ends. */
		if (is_failure && tailer->intake->once && !tailer->failure.text[0])
			tailer->failure = complaint;
		else
			log_warn("input %s: %s", tailer->intake->id, complaint.text);
	}
	*last_ms = clock_monotonic_ms();
}

void complaints_expire(struct tailer *tailer)
{
	uint64_t now = clock_monotonic_ms();
	struct map_entry *next;

	for (struct map_entry *entry = map_next(&tailer->complaints, NULL); entry; entry = next) {
		next = map_next(&tailer->complaints, entry);
		if (now - *(const uint64_t *)entry->value > FORGET_AFTER_MS)
			free(map_remove(&tailer->complaints, entry->key));
	}
}
