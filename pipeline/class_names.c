#include "pipeline/class_names.h"

#include "core/config/suggest.h"
#include "core/event/event.h"

static bool look_up(const struct text_list *names, const char *name, uint8_t *class_index)
{
	for (*class_index = 0; *class_index < names->count; ++*class_index)
		if (*class_index != CLASS_HOLDFAST && strcmp(names->items[*class_index], name) == 0)
			return true;
	return false;
}

uint8_t class_names_index(const struct text_list *names, const char *name)
{
	uint8_t class_index;

	return name && look_up(names, name, &class_index) ? class_index : CLASS_DEFAULT;
}

int class_names_find(const struct text_list *names, const char *name, const struct conf_node *at,
		     uint8_t *class_index, struct err *err)
{
	struct suggestion suggestion = {.typed = name};

	if (look_up(names, name, class_index))
		return 0;
	for (size_t i = 0; i < names->count; i++)
		if (i != CLASS_HOLDFAST)
			suggest_consider(&suggestion, names->items[i]);
	return suggest_error(&suggestion, at, "class", err);
}
