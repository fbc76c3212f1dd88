#include "tools/cli/classes.h"

#include "core/config/suggest.h"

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
