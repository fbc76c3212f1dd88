#include "tools/cli/terminal.h"

#include "core/base/unicode.h"
#include "core/base/utf8.h"

#include <sys/ioctl.h>

struct terminal_size terminal_size(int fd)
{
	struct winsize window;

	if (ioctl(fd, TIOCGWINSZ, &window) != 0 || window.ws_col == 0 || window.ws_row == 0)
		return (struct terminal_size){80, 24};
	return (struct terminal_size){window.ws_col, window.ws_row};
}

size_t terminal_width(struct str text)
{
	size_t width = 0;

	while (text.len)
		width += unicode_width(utf8_take(&text));
	return width;
}

void terminal_add_clipped(struct buf *out, struct str text, size_t columns)
{
	if (terminal_width(text) <= columns) {
		buf_add_str(out, text);
		return;
	}
	if (columns == 0)
		return;
	struct str rest = text;
	size_t kept = 0;
	for (size_t used = 0; (used += unicode_width(utf8_take(&rest))) < columns;)
		kept = text.len - rest.len;
	buf_add(out, text.ptr, kept);
	buf_add_str(out, STR("…"));
}

void terminal_add_wrapped(struct buf *out, struct str text, size_t columns)
{
	size_t used = 0;

	while (text.len) {
		struct str word;

		str_cut(&text, ' ', &word);
		size_t width = terminal_width(word);
		if (used && used + 1 + width > columns) {
			buf_add_str(out, STR("\n "));
			used = 1;
		}
		if (used) {
			buf_add_char(out, ' ');
			used++;
		}
		buf_add_str(out, word);
		used += width;
	}
	buf_add_char(out, '\n');
}

static size_t share(uint64_t done, uint64_t total, size_t whole)
{
	if (total == 0)
		return 0;
	return done >= total ? whole : (size_t)((double)done * (double)whole / (double)total);
}

void terminal_add_bar(struct buf *out, uint64_t done, uint64_t total, size_t columns)
{
	size_t filled = share(done, total, columns);

	for (size_t i = 0; i < columns; i++)
		buf_add_str(out, i < filled ? STR("█") : STR("░"));
}

unsigned terminal_percent(uint64_t done, uint64_t total)
{
	return (unsigned)share(done, total, 100);
}

void terminal_add_json(struct buf *out, struct str json)
{
	while (json.len) {
		const char *start = json.ptr;
		uint32_t code = utf8_take(&json);

		/* Those below a space are escaped already, or stand between values. */
		if (code >= ' ' && utf8_is_control(code))
			buf_printf(out, "\\u%04x", (unsigned)code);
		else
			buf_add(out, start, (size_t)(json.ptr - start));
	}
}
