#include "agent/convert/time_format.h"

#include "pipeline/parsing/time_layout.h"

#include <ctype.h>

static const struct {
	char letter;
	const char *format;
} shorthands[] = {{'x', "%D"}, {'X', "%T"}, {'v', "%e-%b-%Y"}, {'+', "%a %b %e %T %Z %Y"}};

/* Padding, case, widths and the locale's own forms say only how a time is written out. */
static int is_modifier(int byte)
{
	return isdigit(byte) || (byte && strchr("-_^#:EO", byte));
}

static void add_conversion(struct buf *layout, char letter)
{
	for (size_t i = 0; i < ARRAY_SIZE(shorthands); i++) {
		if (shorthands[i].letter == letter) {
			buf_add_str(layout, str_from(shorthands[i].format));
			return;
		}
	}
	buf_printf(layout, "%%%c", letter);
}

static struct str rewrite(struct arena *arena, struct str format)
{
	struct buf layout = {0};
	struct str literal;

	if (str_equal(format, STR("%iso8601")))
		return STR("ISO8601");
	if (STR_IS_ONE_OF(format, "%Q", "%s%L", "%s%3N"))
		return STR("UNIX_MS");
	while (format.len) {
		bool has_conversion = str_cut(&format, '%', &literal);

		buf_add_str(&layout, literal);
		str_take_while(&format, is_modifier);
		if (has_conversion && format.len) {
			add_conversion(&layout, format.ptr[0]);
			format = str_skip(format, 1);
		}
	}
	return arena_take(arena, &layout);
}

int time_format_translate(const char **layout, struct arena *arena, struct str format,
			  struct err *err)
{
	const struct time_layout *compiled;
	struct str text = rewrite(arena, format);

	/* Holdfast would take it for one of Go's. */
	if (!str_find(format, STR("%")))
		return err_set(err, -EINVAL, "the time format has no %%");
	*layout = text.ptr;
	return time_layout_compile(&compiled, arena, text, (struct time_names){0}, err);
}
