/* Go's layouts and strptime's formats are two spellings of the same steps. */
#include "pipeline/parsing/time_steps.h"

#include "core/base/clock.h"

#include <ctype.h>

struct spelling {
	const char *text;
	enum time_part part;
};

/* Where one starts with another, the longer comes first. */
static const struct spelling go_spellings[] = {
	{"January", TIME_MONTH_NAME},
	{"Jan", TIME_MONTH_NAME},
	{"Monday", TIME_WEEKDAY_NAME},
	{"Mon", TIME_WEEKDAY_NAME},
	{"MST", TIME_ZONE},
	{"2006", TIME_YEAR},
	{"002", TIME_DAY_OF_YEAR},
	{"__2", TIME_DAY_OF_YEAR},
	{"_2006", TIME_LITERAL},
	{"_2", TIME_DAY},
	{"01", TIME_MONTH},
	{"02", TIME_DAY},
	{"03", TIME_HOUR_OF_12},
	{"04", TIME_MINUTE},
	{"05", TIME_SECOND},
	{"06", TIME_SHORT_YEAR},
	{"15", TIME_HOUR},
	{"1", TIME_MONTH},
	{"2", TIME_DAY},
	{"3", TIME_HOUR_OF_12},
	{"4", TIME_MINUTE},
	{"5", TIME_SECOND},
	{"PM", TIME_HALF_OF_DAY},
	{"pm", TIME_HALF_OF_DAY},
	{"-07:00", TIME_ZONE},
	{"-0700", TIME_ZONE},
	{"-07", TIME_ZONE},
	{"Z07:00", TIME_ZONE},
	{"Z0700", TIME_ZONE},
	{"Z07", TIME_ZONE},
	{"+07:00", TIME_ZONE},
	{"+0700", TIME_ZONE},
};

static const struct spelling strptime_spellings[] = {
	{"%Y", TIME_YEAR},	   {"%y", TIME_SHORT_YEAR},    {"%m", TIME_MONTH},
	{"%b", TIME_MONTH_NAME},   {"%B", TIME_MONTH_NAME},    {"%h", TIME_MONTH_NAME},
	{"%d", TIME_DAY},	   {"%e", TIME_DAY},	       {"%j", TIME_DAY_OF_YEAR},
	{"%a", TIME_WEEKDAY_NAME}, {"%A", TIME_WEEKDAY_NAME},  {"%H", TIME_HOUR},
	{"%k", TIME_HOUR},	   {"%I", TIME_HOUR_OF_12},    {"%l", TIME_HOUR_OF_12},
	{"%p", TIME_HALF_OF_DAY},  {"%P", TIME_HALF_OF_DAY},   {"%M", TIME_MINUTE},
	{"%S", TIME_SECOND},	   {"%f", TIME_FRACTION},      {"%L", TIME_FRACTION},
	{"%N", TIME_FRACTION},	   {"%3N", TIME_FRACTION},     {"%6N", TIME_FRACTION},
	{"%9N", TIME_FRACTION},	   {"%z", TIME_ZONE},	       {"%:z", TIME_ZONE},
	{"%Z", TIME_ZONE},	   {"%s", TIME_EPOCH_SECONDS}, {"%n", TIME_SPACE},
	{"%t", TIME_SPACE},
};

static const struct {
	char letter;
	const char *format;
} strptime_shorthands[] = {
	{'F', "%Y-%m-%d"}, {'T', "%H:%M:%S"},	 {'D', "%m/%d/%y"},
	{'R', "%H:%M"},	   {'r', "%I:%M:%S %p"}, {'c', "%a %b %e %H:%M:%S %Y"},
};

static const struct {
	const char *name;
	int64_t unit_ns;
} epochs[] = {{"UNIX", NS_PER_SECOND}, {"UNIX_MS", NS_PER_MS}, {"UNIX_US", 1000}, {"UNIX_NS", 1}};

static int add_step(struct time_layout *layout, enum time_part part, char literal, struct err *err)
{
	if (part == TIME_LITERAL && isspace((unsigned char)literal))
		part = TIME_SPACE;
	if (part == TIME_SPACE && layout->count && layout->steps[layout->count - 1].part == part)
		return 0;
	if (layout->count == TIME_MAX_STEPS)
		return err_set(err, -EINVAL, "a layout has at most %d parts", TIME_MAX_STEPS);
	if (layout->has[part] && part != TIME_LITERAL && part != TIME_SPACE && part != TIME_ZONE)
		return err_set(err, -EINVAL, "it has the same part of a time twice");
	layout->has[part] = true;
	layout->steps[layout->count++] = (struct time_step){part, literal};
	return 0;
}

/* Takes a spelling from the start of text, or else one character as a literal. */
static enum time_part take_part(struct str *text, const struct spelling *spellings, size_t count)
{
	for (size_t i = 0; i < count; i++) {
		struct str spelling = str_from(spellings[i].text);

		if (!str_starts_with(*text, spelling))
			continue;
		if (spellings[i].part == TIME_LITERAL)
			break;
		*text = str_skip(*text, spelling.len);
		return spellings[i].part;
	}
	*text = str_skip(*text, 1);
	return TIME_LITERAL;
}

/* A point or comma, then only zeroes or only nines. */
static bool take_go_fraction(struct str *text)
{
	size_t end = 1;

	if (text->len < 2 || (text->ptr[0] != '.' && text->ptr[0] != ',') ||
	    (text->ptr[1] != '0' && text->ptr[1] != '9'))
		return false;
	while (end < text->len && text->ptr[end] == text->ptr[1])
		end++;
	if (end < text->len && isdigit((unsigned char)text->ptr[end]))
		return false;
	*text = str_skip(*text, end);
	return true;
}

static enum time_part last_part(const struct time_layout *layout, size_t count)
{
	while (count > 0 && (layout->steps[count - 1].part == TIME_LITERAL ||
			     layout->steps[count - 1].part == TIME_SPACE))
		count--;
	return count ? layout->steps[count - 1].part : TIME_LITERAL;
}

/* Go itself knows no fraction in 05:999 or 05000, but nothing else can be meant. */
static bool take_bare_fraction(const struct time_layout *layout, struct str *text)
{
	struct str rest = *text;
	struct str digits = str_take_while(&rest, isdigit);
	size_t same = 0;

	while (same < digits.len && digits.ptr[same] == digits.ptr[0])
		same++;
	if (last_part(layout, layout->count) != TIME_SECOND || same < MAX(digits.len, 2) ||
	    (digits.ptr[0] != '0' && digits.ptr[0] != '9') ||
	    (same % 3 != 0 && layout->steps[layout->count - 1].literal == '-'))
		return false;
	*text = rest;
	return true;
}

/* As fixed text, these would let `timezone` shift a time that says it is in UTC. */
static bool take_utc(const struct time_layout *layout, struct str *text)
{
	static const char *const spellings[] = {"UTC", "GMT", "+00:00", "+0000", "Z"};

	for (size_t i = 0; layout->has[TIME_MINUTE] && i < ARRAY_SIZE(spellings); i++) {
		struct str rest = *text;

		/* Not the start of Z07:00, GMT-0700 or a word. */
		if (str_take(&rest, str_from(spellings[i])) &&
		    (rest.len == 0 || strchr(" ])\"'", rest.ptr[0]))) {
			*text = rest;
			return true;
		}
	}
	return false;
}

static int compile_go(struct time_layout *layout, struct str text, struct err *err)
{
	int rc = 0;

	while (rc == 0 && text.len) {
		char first = text.ptr[0];
		enum time_part part;

		if (take_go_fraction(&text))
			part = TIME_POINT_AND_FRACTION;
		else if (take_bare_fraction(layout, &text))
			part = TIME_FRACTION;
		else if (take_utc(layout, &text))
			part = TIME_ZONE;
		else
			part = take_part(&text, go_spellings, ARRAY_SIZE(go_spellings));
		if (part == TIME_LITERAL && isdigit((unsigned char)first))
			return err_set(err, -EINVAL, "a %c in it is no part of the model time",
				       first);
		rc = add_step(layout, part, first, err);
	}
	return rc;
}

static const char *take_shorthand(struct str *text)
{
	for (size_t i = 0; i < ARRAY_SIZE(strptime_shorthands); i++) {
		if (str_starts_with(*text,
				    str_of((char[]){'%', strptime_shorthands[i].letter}, 2))) {
			*text = str_skip(*text, 2);
			return strptime_shorthands[i].format;
		}
	}
	return NULL;
}

static int compile_strptime(struct time_layout *layout, struct str text, struct err *err)
{
	int rc = 0;

	while (rc == 0 && text.len) {
		struct str at = text;
		const char *longhand = take_shorthand(&text);

		if (longhand) {
			rc = compile_strptime(layout, str_from(longhand), err);
			continue;
		}
		enum time_part part = take_utc(layout, &text)
					      ? TIME_ZONE
					      : take_part(&text, strptime_spellings,
							  ARRAY_SIZE(strptime_spellings));
		if (str_starts_with(at, STR("%%")))
			text = str_skip(text, 1);
		else if (part == TIME_LITERAL && at.ptr[0] == '%')
			return err_set(err, -EINVAL, "%.*s is not known", STR_ARG(str_head(at, 2)));
		rc = add_step(layout, part, at.ptr[0], err);
	}
	return rc;
}

static bool names_a_day(const bool has[])
{
	return has[TIME_EPOCH_SECONDS] ||
	       (has[TIME_DAY] && (has[TIME_MONTH] || has[TIME_MONTH_NAME])) ||
	       (has[TIME_DAY_OF_YEAR] && (has[TIME_YEAR] || has[TIME_SHORT_YEAR]));
}

/* What makes a layout fit no time, or the wrong one. NULL if there is nothing. */
static const char *find_mistake(const struct time_layout *layout, struct str text)
{
	static const char *const joda[] = {"yy", "YY",	"MM",  "dd", "HH", "hh",
					   "mm", "SSS", ":ss", "XX", "ZZ", "'T'"};

	if (!names_a_day(layout->has))
		return "it has no month and day";
	for (size_t i = 0; i < ARRAY_SIZE(joda); i++)
		if (str_find(text, str_from(joda[i])))
			return "it has Joda's letters in it";
	if (layout->has[TIME_HOUR_OF_12] && !layout->has[TIME_HALF_OF_DAY])
		return "its hour goes to 12 and there is no PM or %p; the hour of 24 is 15 or %H";
	for (size_t i = 0; i < layout->count; i++) {
		enum time_part part = layout->steps[i].part;
		enum time_part before = last_part(layout, i);

		if ((part == TIME_MINUTE && before != TIME_HOUR && before != TIME_HOUR_OF_12) ||
		    (part == TIME_SECOND && before != TIME_MINUTE))
			return "minutes (04, %M) must follow the hour, and seconds (05, %S) the "
			       "minutes";
		if (part == TIME_FRACTION && i > 0 &&
		    layout->steps[i - 1].part == TIME_EPOCH_SECONDS)
			return "nothing tells where the seconds end";
	}
	return NULL;
}

int time_layout_compile(const struct time_layout **layout, struct arena *arena, struct str text,
			struct time_names names, struct err *err)
{
	struct time_layout *made = ARENA_NEW(arena, struct time_layout);

	*layout = made;
	made->names = names;
	made->is_iso8601 = str_equal(text, STR("ISO8601")) || str_equal(text, STR("RFC3339"));
	for (size_t i = 0; i < ARRAY_SIZE(epochs); i++)
		if (str_equal(text, str_from(epochs[i].name)))
			made->epoch_unit_ns = epochs[i].unit_ns;
	if (made->is_iso8601 || made->epoch_unit_ns)
		return 0;

	int rc = str_find(text, STR("%")) ? compile_strptime(made, text, err)
					  : compile_go(made, text, err);
	const char *mistake = rc == 0 ? find_mistake(made, text) : NULL;
	if (mistake)
		rc = err_set(err, -EINVAL, "%s", mistake);
	if (rc == 0)
		return 0;
	return err_set(err, rc,
		       "\"%.*s\" is not a layout: %s. Write the time 2006-01-02 15:04:05 -0700 in "
		       "the log's style, a format like %%Y-%%m-%%d, ISO8601, UNIX or UNIX_MS",
		       STR_ARG(str_head(text, 100)), arena_printf(arena, "%s", err->text));
}
