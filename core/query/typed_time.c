#include "core/query/typed_time.h"

#include "core/base/clock.h"
#include "core/base/units.h"

#include <ctype.h>
#include <strings.h>

/* Each has its year first or its month in letters, and so can be read in only one way. */
static const char *const date_formats[] = {
	"%Y-%m-%d", "%Y/%m/%d", "%Y.%m.%d",  "%d %b %Y",     "%d-%b-%Y",
	"%d/%b/%Y", "%b %d %Y", "%b %d, %Y", "%a, %d %b %Y",
};

static bool parse_named(const char *text, int64_t now_ns, int64_t *time_ns)
{
	int64_t midnight_ns = now_ns - now_ns % NS_PER_DAY;

	if (strcasecmp(text, "now") == 0)
		*time_ns = now_ns;
	else if (strcasecmp(text, "today") == 0)
		*time_ns = midnight_ns;
	else if (strcasecmp(text, "yesterday") == 0)
		*time_ns = midnight_ns - NS_PER_DAY;
	else
		return false;
	return true;
}

static bool parse_epoch(struct str text, int64_t *time_ns)
{
	int64_t seconds;

	return str_starts_with(text, STR("@")) && str_to_i64(str_skip(text, 1), &seconds) &&
	       !__builtin_mul_overflow(seconds, NS_PER_SECOND, time_ns);
}

/* "2 hours" or "1 week" as a duration's "2h" or "1w". Months and years have no fixed length. */
static bool parse_spelled_age(struct str text, uint64_t *ms)
{
	static const char *const units[] = {"second", "sec", "minute", "min",
					    "hour",   "day", "week"};
	struct str word = text;
	struct str number;
	struct buf brief = {0};

	if (!str_cut(&word, ' ', &number))
		return false;
	if (str_ends_with(word, STR("s")))
		word.len--;
	for (size_t i = 0; i < ARRAY_SIZE(units); i++)
		if (str_equal(word, str_from(units[i])))
			buf_printf(&brief, "%.*s%c", STR_ARG(number), units[i][0]);
	bool is_age = brief.len > 0 && units_parse_duration(buf_str(&brief), ms);
	buf_free(&brief);
	return is_age;
}

static bool parse_ago(struct str text, int64_t now_ns, int64_t *time_ns)
{
	uint64_t ms;

	if (str_ends_with(text, STR(" ago")))
		text.len -= strlen(" ago");
	else if (str_starts_with(text, STR("-")))
		text = str_skip(text, 1);
	if (text.len == 0 || !isalpha((unsigned char)text.ptr[text.len - 1]) ||
	    (!units_parse_duration(text, &ms) && !parse_spelled_age(text, &ms)))
		return false;
	*time_ns = now_ns - (int64_t)ms * NS_PER_MS;
	return true;
}

/* Respells the date and what follows it as ISO 8601. */
static bool parse_from_date(const struct tm *date, const char *rest, int64_t *time_ns)
{
	const char *after = rest + strspn(rest, " Tt:,");
	size_t hour_digits = strspn(after, "0123456789");
	struct buf iso = {0};

	buf_printf(&iso, "%04d-%02d-%02dT", date->tm_year + 1900, date->tm_mon + 1, date->tm_mday);
	if (hour_digits == 0)
		buf_printf(&iso, "00:00%s", rest);
	else if (after > rest)
		buf_printf(&iso, "%s%s", hour_digits == 1 ? "0" : "", after);
	bool is_time = time_parse_iso8601(buf_str(&iso), time_ns);
	buf_free(&iso);
	return is_time;
}

static bool parse_calendar(const char *text, int64_t *time_ns)
{
	for (size_t i = 0; i < ARRAY_SIZE(date_formats); i++) {
		struct tm date = {0};
		const char *rest = strptime(text, date_formats[i], &date);

		if (rest && parse_from_date(&date, rest, time_ns))
			return true;
	}
	return false;
}

static const char *diagnose(const char *text)
{
	size_t digits = strspn(text, "0123456789");

	if (digits > 0 && text[digits] == '\0')
		return "is ambiguous: write a date as 2026-03-01, an age as 90s, or seconds since "
		       "1970 as @1772323200";
	if (digits > 0 && digits <= 2 && strchr("/.-", text[digits]) &&
	    isdigit((unsigned char)text[digits + 1]))
		return "is ambiguous, since day and month could be either way round: put the year "
		       "first, as in 2026-03-01";
	if (digits > 0 && digits <= 2 && text[digits] == ':')
		return "has no date: write it as in \"2026-03-01 09:30\"";
	return "is not a time: write a date that exists (2026-03-01), with a time and an offset "
	       "if you like (\"2026-03-01 09:30 +02:00\"), or an age (2h, 7d)";
}

int typed_time_parse(const char *typed, int64_t now_ns, int64_t *time_ns, struct err *err)
{
	struct buf trimmed = {0};
	int rc = 0;

	buf_add_str(&trimmed, str_trim(str_from(typed)));
	const char *text = buf_cstr(&trimmed);
	if (!parse_named(text, now_ns, time_ns) && !parse_epoch(str_from(text), time_ns) &&
	    !parse_ago(str_from(text), now_ns, time_ns) && !parse_calendar(text, time_ns))
		rc = err_set(err, -EINVAL, "\"%.100s\" %s", text, diagnose(text));
	else if (!time_is_in_calendar(*time_ns))
		rc = err_set(err, -EINVAL, "\"%.100s\" is not within the years 1678 to 2261", text);
	buf_free(&trimmed);
	return rc;
}
