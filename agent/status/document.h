/* Reading the status document, beyond what core/base/report.h offers. A member that is missing
 * reads as NULL, false or empty. */
#pragma once

#include "core/base/report.h"

static inline const cJSON *document_get(const cJSON *object, const char *name)
{
	return cJSON_GetObjectItemCaseSensitive(object, name);
}

static inline bool document_is_true(const cJSON *object, const char *name)
{
	return cJSON_IsTrue(document_get(object, name));
}

static inline const cJSON *document_first(const cJSON *object, const char *name)
{
	const cJSON *array = document_get(object, name);

	return array ? array->child : NULL;
}

/* Walks the items of the array that is a member of the object. */
#define DOCUMENT_EACH(item, object, name) \
	for (const cJSON *item = document_first(object, name); item; (item) = (item)->next)
