#include "tools/cli/table.h"

#include "core/base/utf8.h"
#include "tools/cli/print.h"
#include "tools/cli/terminal.h"

enum { GUTTER = 2 };

void table_add_row(struct table *table, const char *const *cells)
{
	size_t columns = strlen(table->alignment);
	struct buf safe = {0};

	table->cells = mem_grow(table->cells, &table->capacity, table->count + columns,
				sizeof(*table->cells));
	for (size_t i = 0; i < columns; i++) {
		safe.len = 0;
		utf8_add_printable(&safe, str_from(cells[i] ? cells[i] : "-"));
		table->cells[table->count++] = arena_copy(&table->arena, buf_str(&safe));
	}
	buf_free(&safe);
}

static void add_row(struct buf *out, const struct str *cells, const size_t *widths,
		    const char *alignment)
{
	size_t owed = 0; /* spaces, written only if something follows them */

	for (size_t i = 0; alignment[i]; i++) {
		size_t slack = widths[i] - terminal_width(cells[i]);
		size_t before = alignment[i] == 'r' ? slack : 0;

		if (cells[i].len == 0) {
			owed += slack + GUTTER;
			continue;
		}
		buf_printf(out, "%*s%s", (int)(owed + before), "", cells[i].ptr);
		owed = slack - before + GUTTER;
	}
	buf_add_char(out, '\n');
}

void table_finish(struct table *table, struct buf *out)
{
	size_t columns = strlen(table->alignment);
	size_t *widths = arena_array(&table->arena, columns, sizeof(*widths));

	for (size_t row = 0; row < table->count; row += columns)
		for (size_t i = 0; i < columns; i++)
			widths[i] = MAX(widths[i], terminal_width(table->cells[row + i]));
	for (size_t row = 0; row < table->count; row += columns)
		add_row(out, &table->cells[row], widths, table->alignment);
	free(table->cells);
	arena_free(&table->arena);
}

void table_print(struct table *table)
{
	struct buf text = {0};

	table_finish(table, &text);
	text_print(&text);
}
