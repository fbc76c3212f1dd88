#include "core/base/clock.h"

#include "core/base/file.h"
#include "core/base/random.h"

#include <ctype.h>
#include <stdatomic.h>
#include <stdlib.h>

enum { SECONDS_PER_DAY = 86400, DAYS_PER_ERA = 146097, DAYS_FROM_YEAR_0_TO_1970 = 719468 };
enum { FIRST_YEAR = 1678, LAST_YEAR = 2261 };

static int64_t read_clock(clockid_t clock)
{
	struct timespec now;

	clock_gettime(clock, &now);
	return now.tv_sec * NS_PER_SECOND + now.tv_nsec;
}

int64_t clock_wall_ns(void)
{
	return read_clock(CLOCK_REALTIME);
}

uint64_t clock_monotonic_ms(void)
{
	return (uint64_t)(read_clock(CLOCK_MONOTONIC) / NS_PER_MS);
}

int64_t clock_coarse_ns(void)
{
	return read_clock(CLOCK_MONOTONIC_COARSE);
}

int64_t clock_thread_cpu_ns(void)
{
	return read_clock(CLOCK_THREAD_CPUTIME_ID);
}

int64_t clock_process_cpu_ns(void)
{
	return read_clock(CLOCK_PROCESS_CPUTIME_ID);
}

static uint64_t read_boot_id(void)
{
	struct buf text = {0};
	struct err ignored;
	uint64_t id = 0;

	if (file_read("/proc/sys/kernel/random/boot_id", KIB, &text, &ignored) == 0)
		id = strtoull(buf_cstr(&text), NULL, 16);
	buf_free(&text);
	while (!id)
		random_fill(&id, sizeof(id));
	return id;
}

/* Both clocks are read again if the process was put aside between them. */
struct machine_time machine_time_now(void)
{
	enum { ATTEMPTS = 3 };
	static _Atomic uint64_t boot_id;
	int64_t uptime_ns;
	int64_t wall_ns;
	int attempt = 0;

	if (!boot_id)
		atomic_compare_exchange_strong(&boot_id, &(uint64_t){0}, read_boot_id());
	do {
		uptime_ns = read_clock(CLOCK_BOOTTIME);
		wall_ns = clock_wall_ns();
	} while (read_clock(CLOCK_BOOTTIME) - uptime_ns > NS_PER_MS && ++attempt < ATTEMPTS);
	return (struct machine_time){wall_ns - uptime_ns % NS_PER_MS, boot_id,
				     (uint64_t)(MAX(uptime_ns, 0) / NS_PER_MS)};
}

/* The calendar is computed here because timegm and gmtime take a lock on every call, and end in
 * 2038 where time_t has 32 bits. Years start in March, which puts the leap day last. */
static int days_since_1970(int year, int month, int day)
{
	int march_year = year - (month < 2);
	int march_month = (month + 10) % 12;

	return march_year * 365 + march_year / 4 - march_year / 100 + march_year / 400 +
	       (153 * march_month + 2) / 5 + day - 1 - DAYS_FROM_YEAR_0_TO_1970;
}

static bool within(int number, int low, int high)
{
	return number >= low && number <= high;
}

bool time_from_civil(const struct tm *civil, int64_t *time_ns)
{
	if (!within(civil->tm_year, FIRST_YEAR - 1900, LAST_YEAR - 1900) ||
	    !within(civil->tm_mon, 0, 11) || !within(civil->tm_mday, 1, 31) ||
	    !within(civil->tm_hour, 0, 23) || !within(civil->tm_min, 0, 59) ||
	    !within(civil->tm_sec, 0, 60))
		return false;

	int year = civil->tm_year + 1900;
	int64_t days = days_since_1970(year, civil->tm_mon, civil->tm_mday);
	if (days >= days_since_1970(year + (civil->tm_mon == 11), (civil->tm_mon + 1) % 12, 1))
		return false;
	int seconds = civil->tm_hour * 3600 + civil->tm_min * 60 + civil->tm_sec;
	*time_ns = (days * SECONDS_PER_DAY + seconds) * NS_PER_SECOND;
	return true;
}

static int64_t start_of_year(int year)
{
	return days_since_1970(year, 0, 1) * NS_PER_SECOND * SECONDS_PER_DAY;
}

bool time_is_in_calendar(int64_t time_ns)
{
	return time_ns >= start_of_year(FIRST_YEAR) && time_ns < start_of_year(LAST_YEAR + 1);
}

static int64_t divide_down(int64_t number, int64_t divisor, int64_t *remainder)
{
	bool borrow = number % divisor < 0;

	*remainder = number % divisor + (borrow ? divisor : 0);
	return number / divisor - borrow;
}

uint32_t time_to_civil(int64_t time_ns, struct tm *civil)
{
	int64_t nanos;
	int64_t seconds;
	int days = (int)divide_down(divide_down(time_ns, NS_PER_SECOND, &nanos), SECONDS_PER_DAY,
				    &seconds);
	int year = 1970 + days * 400 / DAYS_PER_ERA + 1;

	while (days_since_1970(year, 0, 1) > days)
		year--;
	int day_of_year = days - days_since_1970(year, 0, 1);
	int month = MIN(day_of_year / 29, 11);
	while (days_since_1970(year, month, 1) > days)
		month--;
	*civil = (struct tm){
		.tm_year = year - 1900,
		.tm_mon = month,
		.tm_mday = days - days_since_1970(year, month, 1) + 1,
		.tm_yday = day_of_year,
		.tm_wday = (days % 7 + 11) % 7,
		.tm_hour = (int)(seconds / 3600),
		.tm_min = (int)(seconds / 60 % 60),
		.tm_sec = (int)(seconds % 60),
	};
	return (uint32_t)nanos;
}

static bool take_digits(struct str *text, size_t count, int *number)
{
	return str_take_digits(text, count, number) == count;
}

static bool take_time_of_day(struct str *text, struct tm *civil, int64_t *nanos)
{
	if (!take_digits(text, 2, &civil->tm_hour) || !str_take_one_of(text, ":") ||
	    !take_digits(text, 2, &civil->tm_min))
		return false;
	if (!str_take_one_of(text, ":"))
		return true;
	if (!take_digits(text, 2, &civil->tm_sec))
		return false;
	if (!str_take_one_of(text, ".,"))
		return true;
	return time_take_fraction(text, NS_PER_SECOND, nanos);
}

static bool parse_zone(struct str text, int64_t *east_ns)
{
	int hours;
	int minutes = 0;

	str_take_one_of(&text, " ");
	if (text.len == 0 || str_equal(text, STR("UTC")) || str_equal(text, STR("GMT")))
		return true;
	if (str_take_one_of(&text, "Zz"))
		return text.len == 0;

	int64_t sign = text.ptr[0] == '-' ? -1 : 1;
	if (!str_take_one_of(&text, "+-") || !take_digits(&text, 2, &hours))
		return false;
	if ((str_take_one_of(&text, ":") || text.len) && !take_digits(&text, 2, &minutes))
		return false;
	*east_ns = sign * (hours * 60 + minutes) * 60 * NS_PER_SECOND;
	return text.len == 0 && hours < 24 && minutes < 60;
}

bool time_parse_iso8601(struct str text, int64_t *time_ns)
{
	struct tm civil = {0};
	int64_t nanos = 0;
	int64_t east_ns = 0;
	int64_t whole;

	if (!take_digits(&text, 4, &civil.tm_year) || !str_take_one_of(&text, "-") ||
	    !take_digits(&text, 2, &civil.tm_mon) || !str_take_one_of(&text, "-") ||
	    !take_digits(&text, 2, &civil.tm_mday))
		return false;
	if (str_take_one_of(&text, "Tt ") && !take_time_of_day(&text, &civil, &nanos))
		return false;
	civil.tm_year -= 1900;
	civil.tm_mon -= 1;
	if (!parse_zone(text, &east_ns) || !time_from_civil(&civil, &whole) ||
	    !time_is_in_calendar(whole + nanos - east_ns))
		return false;
	*time_ns = whole + nanos - east_ns;
	return true;
}

static void add_padded(struct buf *out, int number, size_t width, char after)
{
	char *digits = buf_reserve(out, width + 1);

	for (size_t i = width; i > 0; i--, number /= 10)
		digits[i - 1] = (char)('0' + number % 10);
	digits[width] = after;
	out->len += width + 1;
}

void time_add_rfc3339(struct buf *out, int64_t time_ns)
{
	struct tm civil;
	int fraction = (int)time_to_civil(time_ns, &civil);
	size_t digits = 9;

	for (; digits > 3 && fraction % 1000 == 0; digits -= 3)
		fraction /= 1000;
	add_padded(out, civil.tm_year + 1900, 4, '-');
	add_padded(out, civil.tm_mon + 1, 2, '-');
	add_padded(out, civil.tm_mday, 2, 'T');
	add_padded(out, civil.tm_hour, 2, ':');
	add_padded(out, civil.tm_min, 2, ':');
	add_padded(out, civil.tm_sec, 2, '.');
	add_padded(out, fraction, digits, 'Z');
}

bool time_take_fraction(struct str *text, int64_t unit_ns, int64_t *nanos)
{
	struct str digits = str_take_while(text, isdigit);

	*nanos = 0;
	for (size_t i = 0; i < digits.len && (unit_ns /= 10) > 0; i++)
		*nanos += (digits.ptr[i] - '0') * unit_ns;
	return digits.len > 0;
}
