#include "tools/cli/tally.h"

#include "core/event/json.h"
#include "core/query/field_values.h"
#include "tools/cli/print.h"
#include "tools/cli/terminal.h"

#include <inttypes.h>
#include <stdio.h>

struct row {
	uint64_t count;
	uint64_t last_event; /* that was counted */
};

struct counting {
	struct tally *tally;
	bool has_value;
	bool is_full;
};

static void count_key(struct counting *counting, struct str key)
{
	struct tally *tally = counting->tally;
	struct row *row = map_get(&tally->rows, key);

	if (!row) {
		tally->bytes += key.len;
		counting->is_full =
			tally->rows.count == TALLY_MAX_VALUES || tally->bytes > TALLY_MAX_MIB * MIB;
		if (counting->is_full)
			return;
		row = ARENA_NEW(&tally->arena, struct row);
		map_put(&tally->rows, key, row);
	}
	row->count += row->last_event != tally->events;
	row->last_event = tally->events;
}

static bool count_value(void *context, const struct value *value)
{
	struct counting *counting = context;
	struct buf *key = &counting->tally->key;

	key->len = 0;
	json_add_value(key, value);
	count_key(counting, buf_str(key));
	counting->has_value = true;
	return !counting->is_full;
}

int tally_add(struct tally *tally, const struct event *events, size_t count, struct err *err)
{
	struct counting counting = {.tally = tally};
	struct arena scratch = {0};

	for (size_t i = 0; i < count && !counting.is_full; i++) {
		tally->events++;
		counting.has_value = false;
		for (size_t field = 0; field < tally->fields.count && !counting.is_full; field++)
			field_each_value(&events[i], &tally->fields.items[field], &scratch,
					 count_value, &counting);
		if (!counting.has_value)
			count_key(&counting, STR(""));
	}
	arena_free(&scratch);
	if (counting.is_full)
		return err_set(err, -E2BIG,
			       "--count-by keeps at most %d different values, and %d MiB of them; "
			       "select fewer events",
			       TALLY_MAX_VALUES, TALLY_MAX_MIB);
	return 0;
}

struct line {
	uint64_t count;
	struct str value;
};

static int compare_lines(const void *left, const void *right)
{
	const struct line *a = left;
	const struct line *b = right;

	if (a->count != b->count)
		return a->count > b->count ? -1 : 1;
	int order = memcmp(a->value.ptr, b->value.ptr, MIN(a->value.len, b->value.len));
	return order ? order : (a->value.len > b->value.len) - (a->value.len < b->value.len);
}

static void print_line(const struct line *line, int width, bool as_json)
{
	struct buf text = {0};

	if (as_json)
		buf_printf(&text, "{\"count\":%" PRIu64 "%s", line->count,
			   line->value.len ? ",\"value\":" : "");
	else
		buf_printf(&text, "%*" PRIu64 "  %s", width, line->count,
			   line->value.len ? "" : "(none)");
	terminal_add_json(&text, line->value);
	buf_add_str(&text, as_json ? STR("}\n") : STR("\n"));
	text_print(&text);
}

void tally_print(const struct tally *tally, bool as_json)
{
	size_t count = 0;

	if (tally->rows.count == 0)
		return;
	struct line *lines = mem_resize(NULL, tally->rows.count, sizeof(*lines));
	for (struct map_entry *entry = NULL; (entry = map_next(&tally->rows, entry));)
		lines[count++] =
			(struct line){((const struct row *)entry->value)->count, entry->key};
	qsort(lines, count, sizeof(*lines), compare_lines);

	int width = snprintf(NULL, 0, "%" PRIu64, lines[0].count);
	for (size_t i = 0; i < count; i++)
		print_line(&lines[i], width, as_json);
	free(lines);
}

void tally_free(struct tally *tally)
{
	map_free(&tally->rows, NULL);
	buf_free(&tally->key);
	arena_free(&tally->arena);
}
