/* Reading is lenient where that cannot change the meaning (padding, case, a fraction that the
 * layout did not mention), and strict where it could: no February 30, no guess at a zone's name. */
#include "pipeline/parsing/time_steps.h"

#include "core/base/clock.h"

#include <ctype.h>

struct reading {
	const struct time_layout *layout;
	struct str rest;
	const struct zone *zone;
	struct zone stated_zone;
	struct tm civil;
	int day_of_year;
	int half_of_day;
	int64_t nanos;
	int64_t epoch_ns;
};

static bool take_padded(struct str *text, size_t most, int *number)
{
	str_take_while(text, isspace);
	return str_take_digits(text, most, number) > 0;
}

/* Many languages end a short name with a full stop, which the layout need not mention. */
static bool take_name(struct reading *reading, const struct time_step *step,
		      enum time_name_kind kind, int *index)
{
	const struct time_layout *layout = reading->layout;
	bool spells_stop = step + 1 < layout->steps + layout->count &&
			   step[1].part == TIME_LITERAL && step[1].literal == '.';

	if (!time_names_take(&layout->names, kind, &reading->rest, index))
		return false;
	if (!spells_stop || str_starts_with(reading->rest, STR("..")))
		str_take_char(&reading->rest, '.');
	return true;
}

/* Java and browsers put a no-break space before AM and PM. */
static bool take_space(struct str *text)
{
	return str_take_while(text, isspace).len > 0 || str_take(text, STR("\xc2\xa0")) ||
	       str_take(text, STR("\xe2\x80\xaf"));
}

static void take_point_and_fraction(struct str *text, int64_t unit_ns, int64_t *nanos)
{
	if (text->len < 2 || (text->ptr[0] != '.' && text->ptr[0] != ','))
		return;
	struct str digits = str_skip(*text, 1);
	if (time_take_fraction(&digits, unit_ns, nanos))
		*text = digits;
}

static bool take_count(struct str *text, int64_t unit_ns, int64_t *ns)
{
	struct str digits = str_take_while(text, isdigit);
	int64_t whole;

	if (!str_to_i64(digits, &whole) || whole >= INT64_MAX / unit_ns)
		return false;
	*ns = whole * unit_ns;
	return true;
}

bool time_parse_count(struct str text, int64_t unit_ns, int64_t *ns)
{
	int64_t nanos = 0;

	if (!take_count(&text, unit_ns, ns))
		return false;
	/* Not a comma, which in a count may group thousands. */
	if (str_starts_with(text, STR(".")))
		take_point_and_fraction(&text, unit_ns, &nanos);
	*ns += nanos;
	return text.len == 0;
}

/* A name such as CST means different things around the world, so only the configured zone can
 * explain it. After an offset, as in "+0100 CET", a name adds nothing. */
static bool take_zone(struct reading *reading)
{
	struct str name = str_take_while(&reading->rest, isalpha);
	const struct zone *configured = reading->zone;
	int32_t *east_seconds = &reading->stated_zone.east_seconds;

	reading->zone = &reading->stated_zone;
	if (name.len == 0)
		return zone_take_offset(&reading->rest, east_seconds);
	if (configured == reading->zone || str_equal(name, STR("Z")) || str_equal(name, STR("z")))
		return true;
	if (!str_equal(name, STR("UTC")) && !str_equal(name, STR("GMT")))
		return zone_named_offset(configured, name, east_seconds);

	bool has_offset = str_starts_with(reading->rest, STR("+")) ||
			  str_starts_with(reading->rest, STR("-"));
	return !has_offset || zone_take_offset(&reading->rest, east_seconds);
}

static bool take_step(struct reading *reading, const struct time_step *step)
{
	struct str *text = &reading->rest;
	struct tm *civil = &reading->civil;
	bool found;

	switch (step->part) {
	case TIME_SPACE:
		return take_space(text);
	case TIME_YEAR:
		found = str_take_digits(text, 4, &civil->tm_year) == 4;
		civil->tm_year -= 1900;
		return found;
	case TIME_SHORT_YEAR:
		found = str_take_digits(text, 2, &civil->tm_year) == 2;
		civil->tm_year += civil->tm_year < 69 ? 100 : 0;
		return found;
	case TIME_MONTH:
		found = str_take_digits(text, 2, &civil->tm_mon) > 0;
		civil->tm_mon--;
		return found;
	case TIME_MONTH_NAME:
		return take_name(reading, step, NAMES_OF_MONTHS, &civil->tm_mon);
	case TIME_DAY:
		return take_padded(text, 2, &civil->tm_mday);
	case TIME_DAY_OF_YEAR:
		return take_padded(text, 3, &reading->day_of_year);
	case TIME_WEEKDAY_NAME:
		return take_name(reading, step, NAMES_OF_DAYS, &civil->tm_wday);
	case TIME_HOUR:
		return take_padded(text, 2, &civil->tm_hour);
	case TIME_HOUR_OF_12:
		return take_padded(text, 2, &civil->tm_hour) && civil->tm_hour <= 12;
	case TIME_HALF_OF_DAY:
		return take_name(reading, step, NAMES_OF_HALVES, &reading->half_of_day);
	case TIME_MINUTE:
		return str_take_digits(text, 2, &civil->tm_min) > 0;
	case TIME_SECOND:
		return str_take_digits(text, 2, &civil->tm_sec) > 0;
	case TIME_FRACTION:
		return time_take_fraction(text, NS_PER_SECOND, &reading->nanos);
	case TIME_POINT_AND_FRACTION:
		take_point_and_fraction(text, NS_PER_SECOND, &reading->nanos);
		return true;
	case TIME_ZONE:
		return take_zone(reading);
	case TIME_EPOCH_SECONDS:
		return take_count(text, NS_PER_SECOND, &reading->epoch_ns);
	default:
		return str_take_char(text, step->literal);
	}
}

static bool take_steps(struct reading *reading, const struct time_layout *layout)
{
	bool spells_fraction = layout->has[TIME_FRACTION] || layout->has[TIME_POINT_AND_FRACTION];

	for (size_t i = 0; i < layout->count; i++) {
		const struct time_step *step = &layout->steps[i];

		if (!take_step(reading, step))
			return false;
		bool ends_seconds = step->part == TIME_SECOND || step->part == TIME_EPOCH_SECONDS;
		bool spells_point = i + 1 < layout->count && step[1].part == TIME_LITERAL &&
				    (step[1].literal == '.' || step[1].literal == ',');
		if (ends_seconds && !spells_fraction && !spells_point)
			take_point_and_fraction(&reading->rest, NS_PER_SECOND, &reading->nanos);
	}
	return reading->rest.len == 0;
}

static bool apply_day_of_year(struct tm *civil, int day_of_year)
{
	int year = civil->tm_year;
	int64_t new_year_ns;

	civil->tm_mon = 0;
	civil->tm_mday = 1;
	if (day_of_year > 366 || !time_from_civil(civil, &new_year_ns))
		return false;
	time_to_civil(new_year_ns + (day_of_year - 1) * INT64_C(86400) * NS_PER_SECOND, civil);
	return civil->tm_year == year;
}

static bool resolve(struct reading *reading, const bool has[], int64_t now_ns, int64_t *time_ns)
{
	struct tm *civil = &reading->civil;

	if (has[TIME_EPOCH_SECONDS]) {
		*time_ns = reading->epoch_ns;
		return true;
	}
	if (has[TIME_HALF_OF_DAY] && civil->tm_hour <= 12)
		civil->tm_hour = civil->tm_hour % 12 + 12 * reading->half_of_day;
	if (!has[TIME_YEAR] && !has[TIME_SHORT_YEAR])
		return zone_resolve_yearless(reading->zone, civil, now_ns, time_ns);
	if (has[TIME_DAY_OF_YEAR] && !apply_day_of_year(civil, reading->day_of_year))
		return false;
	return zone_resolve(reading->zone, civil, now_ns, time_ns);
}

/* After the date, only a zone brings a sign or any letter but the T. */
static bool states_zone(struct str iso8601)
{
	for (size_t i = sizeof("2006-01-02") - 1; i < iso8601.len; i++)
		if (strchr("+-ZzUG", iso8601.ptr[i]))
			return true;
	return false;
}

static bool parse_iso8601(struct str text, const struct zone *zone, int64_t now_ns,
			  int64_t *time_ns)
{
	struct tm civil;

	if (!time_parse_iso8601(text, time_ns))
		return false;
	if (states_zone(text))
		return true;
	uint32_t nanos = time_to_civil(*time_ns, &civil);
	if (!zone_resolve(zone, &civil, now_ns, time_ns))
		return false;
	*time_ns += nanos;
	return true;
}

bool time_layout_parse(const struct time_layout *layout, struct str text, const struct zone *zone,
		       int64_t now_ns, int64_t *time_ns)
{
	struct reading reading = {.layout = layout, .rest = str_trim(text), .zone = zone};

	if (layout->epoch_unit_ns)
		return time_parse_count(reading.rest, layout->epoch_unit_ns, time_ns);
	if (layout->is_iso8601)
		return parse_iso8601(reading.rest, zone, now_ns, time_ns);
	if (!take_steps(&reading, layout) || !resolve(&reading, layout->has, now_ns, time_ns))
		return false;
	*time_ns += reading.nanos;
	return true;
}
