#include "tools/cli/classes.h"

#include "core/config/suggest.h"

#include <stdio.h>

bool status_has_classes(const cJSON *status)
{
	const cJSON *classes = report_get(report_get(status, "spool"), "classes");

	return cJSON_GetArraySize(classes) > FIRST_CONFIGURED_CLASS;
}

static const cJSON *find(const cJSON *owner, struct suggestion *suggestion)
{
	REPORT_EACH (class, owner, "classes") {
		const char *name = report_get_text(class, "name");

		if (name && strcmp(name, suggestion->typed) == 0)
			return class;
		if (name)
			suggest_consider(suggestion, name);
	}
	return NULL;
}

int status_find_class(const cJSON *status, const char *name, const cJSON **class, struct err *err)
{
	struct suggestion suggestion = {.typed = name};

	*class = find(report_get(status, "spool"), &suggestion);
	return *class ? 0 : suggest_error(&suggestion, NULL, "class", err);
}

const cJSON *output_class(const cJSON *output, const char *name)
{
	return find(output, &(struct suggestion){.typed = name});
}

struct class_phrase class_flag(const char *name)
{
	struct class_phrase phrase = {""};

	if (name && strcmp(name, DEFAULT_CLASS_NAME) != 0)
		snprintf(phrase.text, sizeof(phrase.text), " --class %s", name);
	return phrase;
}
