#include "core/base/report.h"

#include "core/base/clock.h"
#include "core/base/mem.h"
#include "core/base/secret.h"
#include "core/base/utf8.h"

void report_count(cJSON *object, const char *name, uint64_t count)
{
	cJSON_AddNumberToObject(object, name, (double)count);
}

void report_text(cJSON *object, const char *name, const char *text)
{
	struct buf valid = {0};

	if (!text) {
		cJSON_AddNullToObject(object, name);
		return;
	}
	utf8_add_valid(&valid, str_from(text));
	cJSON_AddStringToObject(object, name, buf_cstr(&valid));
	buf_free(&valid);
}

void report_time(cJSON *object, const char *name, int64_t time_ns)
{
	struct buf text = {0};

	time_add_rfc3339(&text, time_ns / NS_PER_MS * NS_PER_MS);
	report_text(object, name, time_ns ? buf_cstr(&text) : NULL);
	buf_free(&text);
}

void report_failing(cJSON *object, const char *error, int64_t since_ns)
{
	report_text(object, "error", error);
	report_time(object, "failing_since", since_ns);
}

cJSON *report_item(cJSON *array)
{
	cJSON *item = cJSON_CreateObject();

	cJSON_AddItemToArray(array, item);
	return item;
}

static bool is_free_text(const cJSON *member)
{
	struct str name = str_from(member->string ? member->string : "");

	return cJSON_IsString(member) &&
	       (str_ends_with(name, STR("error")) || str_equal(name, STR("host")));
}

void report_mask_secrets(cJSON *document)
{
	cJSON *member;

	cJSON_ArrayForEach (member, document) {
		struct buf masked = {0};

		report_mask_secrets(member);
		if (!is_free_text(member))
			continue;
		secret_add_masked(&masked, str_from(member->valuestring));
		cJSON_SetValuestring(member, buf_cstr(&masked));
		buf_free(&masked);
	}
}

cJSON *report_get(const cJSON *object, const char *name)
{
	return cJSON_GetObjectItemCaseSensitive(object, name);
}

bool report_get_flag(const cJSON *object, const char *name)
{
	return cJSON_IsTrue(report_get(object, name));
}

const cJSON *report_get_first(const cJSON *object, const char *name)
{
	const cJSON *array = report_get(object, name);

	return array ? array->child : NULL;
}

uint64_t report_get_count(const cJSON *object, const char *name)
{
	double number = cJSON_GetNumberValue(report_get(object, name));

	return number > 0 && number < 0x1p64 ? (uint64_t)number : 0;
}

const char *report_get_text(const cJSON *object, const char *name)
{
	return cJSON_GetStringValue(report_get(object, name));
}

int64_t report_get_time(const cJSON *object, const char *name)
{
	const char *text = report_get_text(object, name);
	int64_t time_ns;

	return text && time_parse_iso8601(str_from(text), &time_ns) ? time_ns : 0;
}
