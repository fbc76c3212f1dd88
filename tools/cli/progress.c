#include "tools/cli/progress.h"

#include "core/base/clock.h"
#include "core/base/utf8.h"
#include "tools/cli/terminal.h"

#include <stdio.h>
#include <unistd.h>

enum { FIRST_DRAW_AFTER_MS = 300, REDRAW_AFTER_MS = 100, BAR_COLUMNS = 24 };

static void draw(uint64_t done, uint64_t total, const char *label)
{
	struct buf text = {0};
	struct buf line = {0};

	if (total) {
		terminal_add_bar(&text, done, total, BAR_COLUMNS);
		buf_printf(&text, " %3u%%  ", terminal_percent(done, total));
	}
	utf8_add_printable(&text, str_from(label));
	/* A full line would wrap, and could not be redrawn. */
	terminal_add_clipped(&line, buf_str(&text), terminal_size(STDERR_FILENO).columns - 1);
	fprintf(stderr, "\r%s\033[K", buf_cstr(&line));
	buf_free(&text);
	buf_free(&line);
}

void progress_show(struct progress *progress, uint64_t done, uint64_t total, const char *label)
{
	uint64_t now_ms = clock_monotonic_ms();

	if (progress->next_draw_ms == 0)
		progress->next_draw_ms =
			isatty(STDERR_FILENO) ? now_ms + FIRST_DRAW_AFTER_MS : UINT64_MAX;
	if (now_ms < progress->next_draw_ms)
		return;
	draw(done, total, label);
	progress->next_draw_ms = now_ms + REDRAW_AFTER_MS;
	progress->is_shown = true;
}

void progress_clear(struct progress *progress)
{
	if (progress->is_shown)
		fputs("\r\033[K", stderr);
	progress->is_shown = false;
}
