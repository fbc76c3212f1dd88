#include "core/base/units.h"

#include "core/base/macros.h"

#include <ctype.h>
#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <strings.h>

#define LARGEST_QUANTITY 9e18

struct unit {
	const char *name;
	double worth;
};

static const struct unit size_units[] = {
	{"", 1},       {"B", 1},	{"K", 0x1p10},	 {"KiB", 0x1p10}, {"KB", 1e3},
	{"M", 0x1p20}, {"MiB", 0x1p20}, {"MB", 1e6},	 {"G", 0x1p30},	  {"GiB", 0x1p30},
	{"GB", 1e9},   {"T", 0x1p40},	{"TiB", 0x1p40}, {"TB", 1e12},	  {NULL, 0},
};

static const struct unit duration_units[] = {
	{"ns", 1e-6},  {"us", 1e-3},   {"ms", 1},	{"s", 1e3},	   {"m", 60e3},
	{"h", 3600e3}, {"d", 86400e3}, {"w", 604800e3}, {"y", 31536000e3}, {NULL, 0},
};

static bool take_number(struct str *text, double *number)
{
	uint64_t part;

	if (!str_to_u64(str_take_while(text, isdigit), &part))
		return false;
	*number = (double)part;
	if (!str_take_char(text, '.'))
		return true;

	struct str fraction = str_take_while(text, isdigit);
	if (!str_to_u64(fraction, &part))
		return false;
	double scale = 1;
	for (size_t i = 0; i < fraction.len; i++)
		scale *= 10;
	*number += (double)part / scale;
	return true;
}

static bool take_quantity(struct str *text, const struct unit *units,
			  int (*compare)(const char *, const char *, size_t), double *quantity)
{
	if (!take_number(text, quantity))
		return false;
	*text = str_trim(*text);
	struct str name = str_take_while(text, isalpha);
	*text = str_trim(*text);
	for (const struct unit *unit = units; unit->name; unit++) {
		if (strlen(unit->name) == name.len &&
		    compare(unit->name, name.ptr, name.len) == 0) {
			*quantity *= unit->worth;
			return true;
		}
	}
	return false;
}

bool units_parse_size(struct str text, uint64_t *bytes)
{
	double size;

	text = str_trim(text);
	if (!take_quantity(&text, size_units, strncasecmp, &size) || text.len ||
	    size > LARGEST_QUANTITY)
		return false;
	*bytes = (uint64_t)llround(size);
	return true;
}

/* Case matters here: "6M" may have meant months, and must not pass as minutes. */
static bool sum_durations(struct str text, double *ms)
{
	struct str bare = text;
	double part;

	if (take_number(&bare, &part) && bare.len == 0) {
		*ms = part * 1e3;
		return true;
	}
	do {
		if (!take_quantity(&text, duration_units, strncmp, &part))
			return false;
		*ms += part;
	} while (text.len);
	return true;
}

bool units_parse_duration(struct str text, uint64_t *ms)
{
	double total = 0;

	/* The bound keeps every duration expressible in nanoseconds. */
	if (!sum_durations(str_trim(text), &total) || total > LARGEST_QUANTITY / 1e6)
		return false;
	/* Less than a millisecond must not become 0, which often means never. */
	*ms = total > 0 && total < 1 ? 1 : (uint64_t)llround(total);
	return true;
}

struct phrase units_size(uint64_t bytes)
{
	static const char *const names[] = {"B", "KiB", "MiB", "GiB", "TiB"};
	struct phrase phrase;
	double size = (double)bytes;
	size_t unit = 0;

	for (; size >= 1024 && unit + 1 < ARRAY_SIZE(names); unit++)
		size /= 1024;
	snprintf(phrase.text, sizeof(phrase.text), "%.*f %s", unit > 0, size, names[unit]);
	return phrase;
}

struct phrase units_duration(uint64_t ms)
{
	struct phrase phrase;
	size_t size = sizeof(phrase.text);
	uint64_t minutes = ms / 60000;
	uint64_t hours = minutes / 60;

	if (ms < 1000)
		snprintf(phrase.text, size, "%" PRIu64 "ms", ms);
	else if (minutes == 0)
		snprintf(phrase.text, size, "%.3gs", (double)(ms - ms % 100) / 1000);
	else if (hours == 0)
		snprintf(phrase.text, size, "%" PRIu64 "m %" PRIu64 "s", minutes, ms / 1000 % 60);
	else if (hours < 24)
		snprintf(phrase.text, size, "%" PRIu64 "h %" PRIu64 "m", hours, minutes % 60);
	else
		snprintf(phrase.text, size, "%" PRIu64 "d %" PRIu64 "h", hours / 24, hours % 24);
	return phrase;
}

struct phrase units_count(uint64_t count)
{
	struct phrase phrase = {{0}};
	char digits[21];
	int length = snprintf(digits, sizeof(digits), "%" PRIu64, count);
	char *out = phrase.text;

	for (int i = 0; i < length; i++) {
		if (i > 0 && (length - i) % 3 == 0)
			*out++ = ',';
		*out++ = digits[i];
	}
	return phrase;
}

struct phrase phrase_period(uint64_t ms)
{
	static const struct {
		const char *name;
		uint64_t ms;
	} units[] = {{"d", 86400000}, {"h", 3600000}, {"m", 60000}, {"s", 1000}, {"ms", 1}};
	struct phrase phrase = {"0s"};
	size_t i = 0;

	while (ms % units[i].ms != 0)
		i++;
	if (ms)
		snprintf(phrase.text, sizeof(phrase.text), "%" PRIu64 "%s", ms / units[i].ms,
			 units[i].name);
	return phrase;
}

struct counted counted(uint64_t count, const char *noun)
{
	struct counted phrase;

	snprintf(phrase.text, sizeof(phrase.text), "%s %s%s", units_count(count).text, noun,
		 count == 1 ? "" : "s");
	return phrase;
}
