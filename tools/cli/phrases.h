/* Members of a JSON document as people read them. One that is null or missing reads as a dash. */
#pragma once

#include "core/base/report.h"
#include "core/base/units.h"

struct phrase phrase_count(const cJSON *object, const char *name);
struct phrase phrase_number(const cJSON *object, const char *name); /* to be typed: no commas */
struct phrase phrase_size(const cJSON *object, const char *name);
struct phrase phrase_time(const cJSON *object, const char *name); /* RFC 3339, to the second */
struct phrase phrase_age(const cJSON *object, const char *name);  /* of a time, until now */
struct phrase phrase_seconds(const cJSON *object, const char *name);
