/* RFC 3164 asks for "Jan  2 03:04:05". Devices also send
 *
 *	jan 2 03:04:05		2025 Jan 02 03:04:05	Jan  2 2025 03:04:05	Jan  2 03:04:05 2025
 *	2025-01-02T03:04:05	2025-1-2 03:04:05	2025/01/02 03:04:05	jan/02/2025 03:04:05
 *	2025:01:02-03:04:05	01/02/2025:03:04:05	*Jan  2 03:04:05
 *
 * each with or without a fraction, and an offset or the name of a zone. */
#include "core/wire/syslog_header.h"

#include "core/base/clock.h"

#include <ctype.h>
#include <strings.h>

struct reading {
	struct tm civil;
	int64_t nanos;
	bool has_year;
	bool may_be_day_first; /* the month and the day in `civil` could be the other way round */
	bool is_netscalers;    /* which has a colon between the date and the time */
	bool has_offset;
	bool has_unknown_zone;
	struct zone offset;
};

static bool take_spaces(struct str *text)
{
	return str_take_while(text, isblank).len > 0;
}

static bool starts_with_digit(struct str text)
{
	return text.len > 0 && isdigit((unsigned char)text.ptr[0]);
}

/* A colon ends a word only if nothing follows that could make an IPv6 address of the two. */
static bool ends_word(struct str rest)
{
	if (str_take_char(&rest, ':'))
		return rest.len == 0 ||
		       (rest.ptr[0] != ':' && !isxdigit((unsigned char)rest.ptr[0]));
	return rest.len == 0 || rest.ptr[0] == ' ';
}

static bool take_number(struct str *text, size_t most_digits, int *number)
{
	return str_take_digits(text, most_digits, number) > 0 && !starts_with_digit(*text);
}

static bool take_year(struct str *text, struct reading *reading)
{
	int year;

	if (reading->has_year || !take_number(text, 4, &year) || year < 1900)
		return false;
	reading->civil.tm_year = year - 1900;
	reading->has_year = true;
	return true;
}

/* Beside a month's name, a year may stand in three places, and is optional in each. */
static void take_lone_year(struct str *text, struct reading *reading)
{
	struct str rest = *text;
	struct reading with_year = *reading;

	take_spaces(&rest);
	if (take_year(&rest, &with_year) && with_year.civil.tm_year >= 70 &&
	    with_year.civil.tm_year < 200 && ends_word(rest)) {
		*reading = with_year;
		*text = rest;
	}
}

static bool take_month_name(struct str *text, int *month)
{
	static const char names[][4] = {"Jan", "Feb", "Mar", "Apr", "May", "Jun",
					"Jul", "Aug", "Sep", "Oct", "Nov", "Dec"};

	for (size_t i = 0; text->len >= 3 && i < ARRAY_SIZE(names); i++) {
		if (strncasecmp(text->ptr, names[i], 3) == 0) {
			*month = (int)i;
			*text = str_skip(*text, 3);
			return true;
		}
	}
	return false;
}

/* Each date is taken with what parts it from the time of day. */
static bool take_date_with_name(struct str *text, struct reading *reading)
{
	str_take_one_of(text, "*."); /* Cisco marks a clock that is not synchronised */
	take_lone_year(text, reading);
	take_spaces(text);
	if (!take_month_name(text, &reading->civil.tm_mon) ||
	    !(take_spaces(text) || str_take_char(text, '/')) ||
	    !take_number(text, 2, &reading->civil.tm_mday))
		return false;
	str_take_char(text, '/');
	take_lone_year(text, reading);
	return take_spaces(text);
}

static bool take_month_and_day(struct str *text, struct tm *civil)
{
	if (!take_number(text, 2, &civil->tm_mon) || !str_take_one_of(text, "-/:"))
		return false;
	civil->tm_mon--;
	return take_number(text, 2, &civil->tm_mday);
}

static bool take_year_first(struct str *text, struct reading *reading)
{
	if (!take_year(text, reading) || !str_take_one_of(text, "-/:") ||
	    !take_month_and_day(text, &reading->civil))
		return false;
	reading->is_netscalers = str_take_char(text, ':');
	return reading->is_netscalers || str_take_one_of(text, "Tt -");
}

/* NetScaler's, in which a setting puts either the month or the day first. */
static bool take_year_last(struct str *text, struct reading *reading)
{
	reading->is_netscalers = true;
	reading->may_be_day_first = true;
	return take_month_and_day(text, &reading->civil) && str_take_char(text, '/') &&
	       take_year(text, reading) && str_take_char(text, ':');
}

static bool take_date(struct str *text, struct reading *reading)
{
	static bool (*const forms[])(struct str *, struct reading *) = {
		take_date_with_name, take_year_first, take_year_last};

	for (size_t i = 0; i < ARRAY_SIZE(forms); i++) {
		struct str rest = *text;

		*reading = (struct reading){0};
		if (forms[i](&rest, reading)) {
			*text = rest;
			return true;
		}
	}
	return false;
}

static bool take_time_of_day(struct str *text, struct reading *reading)
{
	struct tm *civil = &reading->civil;

	if (!take_number(text, 2, &civil->tm_hour) || !str_take_char(text, ':') ||
	    !take_number(text, 2, &civil->tm_min))
		return false;
	if (!str_take_char(text, ':'))
		return reading->has_year; /* Java leaves out seconds that are zero */
	if (!take_number(text, 2, &civil->tm_sec))
		return false;

	struct str rest = *text;
	if (str_take_one_of(&rest, ".,:") && starts_with_digit(rest)) {
		time_take_fraction(&rest, NS_PER_SECOND, &reading->nanos);
		*text = rest;
	}
	return true;
}

/* Java's and Windows' formats for the US have twelve hours. */
static void take_half_of_day(struct str *text, struct tm *civil)
{
	bool is_after_noon = str_starts_with(*text, STR(" PM "));

	if (civil->tm_hour < 1 || civil->tm_hour > 12 ||
	    !(is_after_noon || str_starts_with(*text, STR(" AM "))))
		return;
	civil->tm_hour = civil->tm_hour % 12 + (is_after_noon ? 12 : 0);
	*text = str_skip(*text, strlen(" PM"));
}

/* The names that tzdata and devices use. Any other word may be a host or a tag. */
static bool is_zone_name(struct str word)
{
	static const char names[][5] = {
		"ACDT", "ACST", "ADT",	"AEDT", "AEST", "AKDT", "AKST", "AST",	"AWST",
		"BRT",	"BST",	"CAT",	"CDT",	"CEST", "CET",	"CST",	"DST",	"EAT",
		"EDT",	"EEST", "EET",	"EST",	"HDT",	"HKT",	"HST",	"ICT",	"IDT",
		"IST",	"JST",	"KST",	"MDT",	"MESZ", "MEZ",	"MSK",	"MST",	"NDT",
		"NST",	"NZDT", "NZST", "PDT",	"PKT",	"PST",	"SAST", "SGT",	"SST",
		"WAT",	"WEST", "WET",	"WIB",	"WIT",	"WITA", "ART",	"BRST", "CLST",
		"CLT",	"COT",	"GST",	"IRST", "MYT",	"NPT",	"PHT",	"TRT",
	};

	for (size_t i = 0; i < ARRAY_SIZE(names); i++)
		if (str_equal(word, str_from(names[i])))
			return true;
	return false;
}

static int is_in_offset(int byte)
{
	return isdigit(byte) || byte == '+' || byte == '-' || byte == ':';
}

/* A colon at its end is left. */
static bool take_offset(struct str *text, struct reading *reading)
{
	struct str rest = *text;
	struct str offset = str_take_while(&rest, is_in_offset);

	offset.len -= str_ends_with(offset, STR(":"));
	*text = str_skip(*text, offset.len);
	reading->has_offset =
		zone_take_offset(&offset, &reading->offset.east_seconds) && offset.len == 0;
	return reading->has_offset;
}

/* A name such as CST means several offsets, so only the configured zone's own are known. */
static bool take_zone_name(struct str *text, const struct zone *zone, struct reading *reading)
{
	struct str name = str_take_while(text, isupper);

	if (str_equal(name, STR("UTC")) || str_equal(name, STR("GMT"))) {
		reading->has_offset = true;
		return ends_word(*text) || take_offset(text, reading);
	}
	if (name.len < 3)
		return false;
	reading->has_offset = zone_named_offset(zone, name, &reading->offset.east_seconds);
	reading->has_unknown_zone = !reading->has_offset && is_zone_name(name);
	return reading->has_offset || reading->has_unknown_zone;
}

/* Leaves the text as it is if no zone follows the time. */
static void take_zone(struct str *text, const struct zone *zone, struct reading *reading)
{
	struct reading zoned = *reading;
	struct str rest = *text;
	bool is_apart = take_spaces(&rest);

	if (!is_apart && str_take_one_of(&rest, "Zz")) {
		zoned.has_offset = true;
	} else if (str_starts_with(rest, STR("+")) || str_starts_with(rest, STR("-"))) {
		size_t length = rest.len;

		if (!take_offset(&rest, &zoned) ||
		    (is_apart && length - rest.len < strlen("+0100")))
			return;
		/* Huawei adds this in summer, by an amount that it does not say. */
		zoned.has_unknown_zone = str_starts_with(rest, STR(" DST "));
	} else if (!take_zone_name(&rest, zone, &zoned)) {
		return;
	}
	if (ends_word(rest)) {
		*reading = zoned;
		*text = rest;
	}
}

static bool resolve(const struct reading *reading, const struct zone *zone, int64_t now_ns,
		    int64_t *time_ns)
{
	if (!(reading->has_year ? zone_resolve : zone_resolve_yearless)(
		    reading->has_offset ? &reading->offset : zone, &reading->civil, now_ns,
		    time_ns))
		return false;
	*time_ns += reading->nanos;
	return true;
}

static bool is_near(int64_t time_ns, int64_t now_ns)
{
	return llabs(time_ns / NS_PER_DAY - now_ns / NS_PER_DAY) <= 7;
}

/* Where both orders make a date, one within a week of now counts; the two are never that close. */
static enum syslog_time resolve_either_order(const struct reading *reading, const struct zone *zone,
					     int64_t now_ns, int64_t *time_ns)
{
	struct reading swapped = *reading;
	int64_t swapped_ns;

	swapped.civil.tm_mon = reading->civil.tm_mday - 1;
	swapped.civil.tm_mday = reading->civil.tm_mon + 1;
	bool fits = resolve(reading, zone, now_ns, time_ns);
	if (!reading->may_be_day_first || !resolve(&swapped, zone, now_ns, &swapped_ns))
		return fits ? SYSLOG_TIME_TAKEN : SYSLOG_TIME_NONE;
	if (!fits || is_near(swapped_ns, now_ns))
		*time_ns = swapped_ns;
	return *time_ns == swapped_ns || is_near(*time_ns, now_ns) ? SYSLOG_TIME_TAKEN
								   : SYSLOG_TIME_AMBIGUOUS;
}

enum syslog_time syslog_take_time(struct str *text, const struct zone *zone, int64_t *time_ns)
{
	struct str rest = *text;
	struct reading reading;
	int64_t found_ns;

	if (!take_date(&rest, &reading) || !take_time_of_day(&rest, &reading))
		return SYSLOG_TIME_NONE;
	take_half_of_day(&rest, &reading.civil);
	take_lone_year(&rest, &reading);
	take_zone(&rest, zone, &reading);
	take_lone_year(&rest, &reading);
	bool has_colon = str_take_char(&rest, ':');
	if (!str_take_char(&rest, ' ') && !has_colon && rest.len > 0)
		return SYSLOG_TIME_NONE;
	if (reading.is_netscalers) /* without a zone, its place is empty */
		str_take_char(&rest, ' ');

	enum syslog_time result = resolve_either_order(&reading, zone, *time_ns, &found_ns);
	if (result != SYSLOG_TIME_TAKEN)
		return result;
	if (reading.has_unknown_zone)
		return SYSLOG_TIME_AMBIGUOUS;
	*text = rest;
	*time_ns = found_ns;
	return SYSLOG_TIME_TAKEN;
}

bool syslog_take_epoch(struct str *text, int64_t *time_ns)
{
	struct str rest = *text;
	struct str seconds = str_head(rest, 10);
	uint64_t number;

	if (seconds.len < 10 || !str_to_u64(seconds, &number) || number > UINT32_MAX)
		return false;
	rest = str_skip(rest, seconds.len);
	str_take_char(&rest, '.');
	time_take_fraction(&rest, NS_PER_SECOND, time_ns);
	*time_ns += (int64_t)number * NS_PER_SECOND;
	*text = rest;
	return true;
}
