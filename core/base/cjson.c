#include "core/base/cjson.h"

#include "core/base/mem.h"

#include <errno.h>

#undef cJSON_free

bool cjson_check_flag(bool succeeded)
{
	if (!succeeded && errno == ENOMEM)
		mem_exhausted();
	return succeeded;
}

cJSON *cjson_check(cJSON *result)
{
	return cjson_check_flag(result != NULL) ? result : NULL;
}

char *cjson_check_text(char *text)
{
	char *copy = cjson_check_flag(text != NULL) ? mem_strdup(text) : NULL;

	cJSON_free(text);
	return copy;
}
