#include "tools/cli/phrases.h"

#include "core/base/clock.h"

#include <inttypes.h>
#include <stdio.h>

static const struct phrase dash = {"-"};

static bool has_number(const cJSON *object, const char *name)
{
	return cJSON_IsNumber(report_get(object, name));
}

struct phrase phrase_count(const cJSON *object, const char *name)
{
	return has_number(object, name) ? units_count(report_get_count(object, name)) : dash;
}

struct phrase phrase_number(const cJSON *object, const char *name)
{
	struct phrase phrase = dash;

	if (has_number(object, name))
		snprintf(phrase.text, sizeof(phrase.text), "%" PRIu64,
			 report_get_count(object, name));
	return phrase;
}

struct phrase phrase_size(const cJSON *object, const char *name)
{
	return has_number(object, name) ? units_size(report_get_count(object, name)) : dash;
}

struct phrase phrase_time(const cJSON *object, const char *name)
{
	const char *time = report_get_text(object, name);
	struct phrase phrase = dash;

	if (time)
		snprintf(phrase.text, sizeof(phrase.text), "%.19sZ", time);
	return phrase;
}

static struct phrase whole_seconds(uint64_t seconds)
{
	return seconds ? units_duration(seconds * 1000) : (struct phrase){"<1s"};
}

struct phrase phrase_age(const cJSON *object, const char *name)
{
	int64_t age = clock_wall_ns() / NS_PER_MS - report_get_time(object, name) / NS_PER_MS;

	return report_get_text(object, name) ? whole_seconds((uint64_t)MAX(age, 0) / 1000) : dash;
}

struct phrase phrase_seconds(const cJSON *object, const char *name)
{
	return has_number(object, name) ? whole_seconds(report_get_count(object, name)) : dash;
}
