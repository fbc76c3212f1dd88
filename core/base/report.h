/* Building and reading the JSON documents that describe the agent: status, control requests,
 * manifests. Users' events never pass through cJSON. */
#pragma once

#include "core/base/cjson.h"

#include <stdbool.h>
#include <stdint.h>

/* Exact up to 2^53. */
void report_count(cJSON *object, const char *name, uint64_t count);

/* NULL becomes null; invalid UTF-8, which file names may hold, becomes U+FFFD. */
void report_text(cJSON *object, const char *name, const char *text);

/* RFC 3339 with milliseconds; 0 becomes null. */
void report_time(cJSON *object, const char *name, int64_t time_ns);

/* Adds `error` and `failing_since`. */
void report_failing(cJSON *object, const char *error, int64_t since_ns);

/* Adds an empty object to an array and returns it. */
cJSON *report_item(cJSON *array);

/* Masks them at any depth, in each `host` and each member whose name ends in `error`. The rest,
 * such as ids and states, must stay fit for programs even where it equals a password. */
void report_mask_secrets(cJSON *document);

/* A member that is missing or of another type reads as 0, false, NULL or empty. */
cJSON *report_get(const cJSON *object, const char *name);
bool report_get_flag(const cJSON *object, const char *name);
uint64_t report_get_count(const cJSON *object, const char *name);
const char *report_get_text(const cJSON *object, const char *name);
int64_t report_get_time(const cJSON *object, const char *name);

/* The first item of the array that is a member of the object, and a walk over all of them. */
const cJSON *report_get_first(const cJSON *object, const char *name);
#define REPORT_EACH(item, object, name) \
	for (const cJSON *item = report_get_first(object, name); item; (item) = (item)->next)
