/* A zone is a sorted table of changes. The rule that ends a zone file, for the years that the
 * file does not list, is unrolled into the table when loading: a lookup is one binary search. */
#include "core/base/zone.h"

#include "core/base/bytes.h"
#include "core/base/clock.h"
#include "core/base/file.h"

#include <ctype.h>

enum { HOUR = 3600, DAY = 24 * HOUR, FIRST_RULE_YEAR = 1969, LAST_RULE_YEAR = 2261 };
#define MAX_ZONE_FILE (256 * KIB)

struct zone_change {
	int64_t at; /* seconds since 1970 */
	int32_t east_seconds;
	const char *name;
};

bool zone_take_offset(struct str *text, int32_t *east_seconds)
{
	bool is_west = str_take_char(text, '-');
	int hours;
	int minutes;

	if ((!is_west && !str_take_char(text, '+')) || !str_take_digits(text, 2, &hours))
		return false;
	bool has_colon = str_take_char(text, ':');
	size_t minute_digits = str_take_digits(text, 2, &minutes);
	*east_seconds = (is_west ? -1 : 1) * (hours * HOUR + minutes * 60);
	return (minute_digits ? minute_digits == 2 : !has_colon) && hours < 24 && minutes < 60;
}

/* The rule, in the form of POSIX's TZ: CET-1CEST,M3.5.0,M10.5.0/3 */

struct rule_period {
	const char *name;
	int32_t east_seconds;
	char form; /* of its first day: Mmonth.week.day, Jday without February 29, or 0 */
	int month, week, day;
	int32_t time; /* on the clocks of the other period */
};

static bool take_name(struct str *text, struct arena *arena, const char **name)
{
	struct str taken;

	if (!str_take_char(text, '<'))
		taken = str_take_while(text, isalpha);
	else if (!str_cut(text, '>', &taken))
		return false;
	*name = arena_copy(arena, taken).ptr;
	return taken.len >= 3;
}

static bool take_clock(struct str *text, int32_t *seconds)
{
	int sign = str_take_char(text, '-') ? -1 : 1;
	int unit = HOUR;

	str_take_char(text, '+');
	*seconds = 0;
	do {
		int number;

		if (!str_take_digits(text, 3, &number))
			return false;
		*seconds += sign * number * unit;
		unit /= 60;
	} while (unit > 0 && str_take_char(text, ':'));
	return true;
}

static bool take_west_offset(struct str *text, int32_t *east_seconds)
{
	int32_t west;

	if (!take_clock(text, &west) || abs(west) >= DAY)
		return false;
	*east_seconds = -west;
	return true;
}

static bool take_start(struct str *text, struct rule_period *period)
{
	if (!str_take_char(text, ','))
		return false;
	if (str_take_char(text, 'M')) {
		period->form = 'M';
		if (!str_take_digits(text, 2, &period->month) || !str_take_char(text, '.') ||
		    !str_take_digits(text, 1, &period->week) || !str_take_char(text, '.') ||
		    period->month < 1 || period->month > 12 || period->week < 1)
			return false;
	} else if (str_take_char(text, 'J')) {
		period->form = 'J';
	}
	period->time = 2 * HOUR;
	return str_take_digits(text, 3, &period->day) &&
	       (!str_take_char(text, '/') || take_clock(text, &period->time));
}

/* In days since 1970. Month 13 is the next January. */
static int64_t first_of_month(int year, int month)
{
	struct tm civil = {.tm_year = year - 1900, .tm_mon = MIN(month, 12) - 1, .tm_mday = 1};
	int64_t time_ns = 0;

	time_from_civil(&civil, &time_ns);
	return time_ns / NS_PER_SECOND / DAY + (month > 12 ? 31 : 0);
}

static int64_t first_day(const struct rule_period *period, int year)
{
	if (period->form == 'J' && period->day >= 60)
		return first_of_month(year, 3) + period->day - 60;
	if (period->form != 'M')
		return first_of_month(year, 1) + period->day - (period->form == 'J');

	int64_t first = first_of_month(year, period->month);
	int64_t weekday = (first + 4) % 7;
	int64_t day = first + (period->day - weekday + 7) % 7 + 7 * (period->week - 1);
	return day < first_of_month(year, period->month + 1) ? day : day - 7;
}

static struct zone_change period_start(const struct rule_period *period,
				       const struct rule_period *before, int year)
{
	return (struct zone_change){first_day(period, year) * DAY + period->time -
					    before->east_seconds,
				    period->east_seconds, period->name};
}

static void unroll(struct zone *zone, struct arena *arena, const struct rule_period *standard,
		   const struct rule_period *summer)
{
	size_t count = zone->change_count;
	struct zone_change *changes =
		arena_array(arena, count + (size_t)2 * (LAST_RULE_YEAR - FIRST_RULE_YEAR + 1),
			    sizeof(*changes));

	if (count)
		memcpy(changes, zone->changes, count * sizeof(*changes));
	int64_t listed_until = count ? changes[count - 1].at : INT64_MIN;
	for (int year = FIRST_RULE_YEAR; year <= LAST_RULE_YEAR; year++) {
		struct zone_change pair[] = {period_start(summer, standard, year),
					     period_start(standard, summer, year)};
		size_t first = pair[1].at < pair[0].at;

		if (pair[first].at > listed_until)
			changes[count++] = pair[first];
		if (pair[!first].at > listed_until)
			changes[count++] = pair[!first];
	}
	zone->changes = changes;
	zone->change_count = count;
}

static bool apply_rule(struct zone *zone, struct arena *arena, struct str text)
{
	struct rule_period standard = {0};
	struct rule_period summer = {0};

	if (!take_name(&text, arena, &standard.name) ||
	    !take_west_offset(&text, &standard.east_seconds))
		return false;
	if (zone->change_count == 0)
		zone->east_seconds = standard.east_seconds;
	if (text.len == 0)
		return true;

	summer.east_seconds = standard.east_seconds + HOUR;
	if (!take_name(&text, arena, &summer.name) ||
	    (!str_starts_with(text, STR(",")) && !take_west_offset(&text, &summer.east_seconds)) ||
	    !take_start(&text, &summer) || !take_start(&text, &standard) || text.len > 0)
		return false;
	unroll(zone, arena, &standard, &summer);
	return true;
}

/* The file: a header and tables with 32-bit times, the same with 64-bit times, then the rule. */

enum { TYPE_SIZE = 6 }; /* | offset:4 | is summer:1 | start of name:1 | */

struct tables {
	struct byte_reader times;
	struct str type_of_time;
	struct str types;
	struct str names;
};

static bool take_tables(struct byte_reader *file, size_t time_size, struct tables *tables)
{
	if (!str_starts_with(bytes_take(file, 20), STR("TZif")))
		return false;
	uint64_t flag_count = bytes_be(file, 4);
	flag_count += bytes_be(file, 4);
	uint64_t leap_count = bytes_be(file, 4);
	uint64_t time_count = bytes_be(file, 4);
	uint64_t type_count = bytes_be(file, 4);
	uint64_t names_size = bytes_be(file, 4);

	tables->times = (struct byte_reader){.rest = bytes_take(file, time_count * time_size)};
	tables->type_of_time = bytes_take(file, time_count);
	tables->types = bytes_take(file, type_count * TYPE_SIZE);
	tables->names = bytes_take(file, names_size);
	bytes_take(file, leap_count * (time_size + 4) + flag_count);
	return !file->failed;
}

static bool read_type(const struct tables *tables, size_t type, struct zone_change *change)
{
	struct byte_reader entry = {.rest = tables->types};

	bytes_take(&entry, type * TYPE_SIZE);
	change->east_seconds = (int32_t)(uint32_t)bytes_be(&entry, 4);
	bytes_take(&entry, 1);
	uint64_t name_at = bytes_be(&entry, 1);
	change->name = tables->names.ptr + MIN(name_at, tables->names.len);
	return !entry.failed && change->east_seconds > -DAY && change->east_seconds < DAY;
}

const struct zone *zone_decode(struct arena *arena, struct str file)
{
	struct byte_reader in = {.rest = file};
	struct tables tables;
	struct zone_change first;

	if (!take_tables(&in, 4, &tables) || !take_tables(&in, 8, &tables))
		return NULL;
	tables.names = arena_copy(arena, tables.names);
	if (!read_type(&tables, 0, &first))
		return NULL;

	size_t count = tables.type_of_time.len;
	struct zone_change *changes = arena_array(arena, count, sizeof(*changes));
	for (size_t i = 0; i < count; i++) {
		changes[i].at = (int64_t)bytes_be(&tables.times, 8);
		if (!read_type(&tables, (unsigned char)tables.type_of_time.ptr[i], &changes[i]))
			return NULL;
	}

	struct zone *zone = ARENA_NEW(arena, struct zone);
	struct str rule = str_trim(in.rest);
	*zone = (struct zone){first.east_seconds, changes, count};
	return rule.len == 0 || apply_rule(zone, arena, rule) ? zone : NULL;
}

static int read_zone(const struct zone **zone, struct arena *arena, const char *name,
		     struct err *err)
{
	const char *folder = getenv("TZDIR");
	const char *path = name[0] == '/'
				   ? name
				   : arena_printf(arena, "%s/%s",
						  folder ? folder : "/usr/share/zoneinfo", name);
	struct buf file = {0};
	int rc = file_read(path, MAX_ZONE_FILE, &file, err);

	if (rc == 0) {
		*zone = zone_decode(arena, buf_str(&file));
		if (!*zone)
			rc = err_set(err, -EINVAL, "%s is not a time zone file", path);
	}
	buf_free(&file);
	return rc;
}

/* As the C library chooses it: TZ, which names a file or is a rule, else /etc/localtime. */
static int load_local(const struct zone **zone, struct zone *plain, struct arena *arena,
		      struct err *err)
{
	const char *name = getenv("TZ");

	if (!name) {
		int rc = read_zone(zone, arena, "/etc/localtime", err);

		return rc == -ENOENT ? 0 : rc;
	}
	name += name[0] == ':';
	if (!*name || strcmp(name, "UTC") == 0)
		return 0;
	int rc = read_zone(zone, arena, name, err);
	if (rc == 0 || (rc == -ENOENT && apply_rule(plain, arena, str_from(name))))
		return 0;
	return err_prefix(err, rc, "the time zone in TZ");
}

int zone_load(const struct zone **zone, struct arena *arena, const char *name, struct err *err)
{
	struct zone *plain = ARENA_NEW(arena, struct zone);
	struct str offset = str_from(name);

	*zone = plain;
	if (strcasecmp(name, "Local") == 0)
		return load_local(zone, plain, arena, err);
	if (strcasecmp(name, "UTC") == 0 ||
	    (zone_take_offset(&offset, &plain->east_seconds) && offset.len == 0))
		return 0;

	bool is_name = isalpha((unsigned char)name[0]) && !strchr(name, '.');
	int rc = is_name ? read_zone(zone, arena, name, err) : -ENOENT;
	if (rc != -ENOENT && rc != -EISDIR)
		return rc;
	return err_set(err, -EINVAL,
		       "unknown time zone \"%.100s\"; write UTC, Local, an offset like +0200, or a "
		       "name like Europe/Berlin, which needs the tzdata package",
		       name);
}

static int32_t offset_at(const struct zone *zone, int64_t moment)
{
	size_t low = 0;

	for (size_t high = zone->change_count; low < high;) {
		size_t middle = low + (high - low) / 2;

		if (zone->changes[middle].at <= moment)
			low = middle + 1;
		else
			high = middle;
	}
	return low ? zone->changes[low - 1].east_seconds : zone->east_seconds;
}

static int32_t offset_of_reading(const struct zone *zone, int64_t reading, int64_t now)
{
	int32_t before = offset_at(zone, reading - DAY);
	int32_t after = offset_at(zone, reading + DAY);

	if (before == after || offset_at(zone, reading - after) != after)
		return before;
	if (offset_at(zone, reading - before) != before)
		return after;

	bool was_just_shown = llabs(now - (reading - after)) < (before - after) / 2;
	return was_just_shown ? after : before;
}

bool zone_resolve(const struct zone *zone, const struct tm *civil, int64_t now_ns, int64_t *time_ns)
{
	int64_t reading_ns;

	if (!time_from_civil(civil, &reading_ns))
		return false;
	*time_ns = reading_ns -
		   offset_of_reading(zone, reading_ns / NS_PER_SECOND, now_ns / NS_PER_SECOND) *
			   NS_PER_SECOND;
	return true;
}

bool zone_resolve_yearless(const struct zone *zone, const struct tm *civil, int64_t now_ns,
			   int64_t *time_ns)
{
	enum { MOST_YEARS_BETWEEN_LEAP_DAYS = 8, SECONDS_PER_YEAR = 31556952 };
	int64_t latest = now_ns / NS_PER_SECOND + 7 * DAY;
	struct tm dated = *civil;

	/* The calendar strays from the mean year, and a zone from UTC, by under three days. */
	dated.tm_year = 70 + (int)((latest + 3 * DAY) / SECONDS_PER_YEAR);
	for (int tries = 0; tries <= MOST_YEARS_BETWEEN_LEAP_DAYS + 1; tries++, dated.tm_year--)
		if (zone_resolve(zone, &dated, now_ns, time_ns) &&
		    *time_ns / NS_PER_SECOND <= latest)
			return true;
	return false;
}

bool zone_named_offset(const struct zone *zone, struct str name, int32_t *east_seconds)
{
	for (size_t i = zone->change_count; i-- > 0;) {
		if (str_equal(str_from(zone->changes[i].name), name)) {
			*east_seconds = zone->changes[i].east_seconds;
			return true;
		}
	}
	return false;
}
