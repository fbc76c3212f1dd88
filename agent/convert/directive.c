#include "agent/convert/directive.h"

#include <strings.h>

struct directive *directive_add(struct arena *arena, struct directive *section,
				struct directive model)
{
	struct directive *added = ARENA_NEW(arena, struct directive);

	*added = model;
	added->next = NULL;
	if (section) {
		*(section->last ? &section->last->next : &section->first) = added;
		section->last = added;
	}
	return added;
}

bool directive_is(const struct directive *directive, const char *name)
{
	if (str_ends_with(str_from(name), STR("*")))
		return strncasecmp(directive->name, name, strlen(name) - 1) == 0;
	return strcasecmp(directive->name, name) == 0;
}

struct directive *directive_find(const struct directive *section, const char *name)
{
	DIRECTIVE_EACH (child, section)
		if (!child->is_taken && directive_is(child, name))
			return child;
	return NULL;
}

struct directive *directive_take(struct directive *section, const char *name)
{
	struct directive *found = directive_find(section, name);

	if (found)
		found->is_taken = true;
	return found;
}

const char *directive_take_value(struct directive *section, const char *name, const char *fallback)
{
	const struct directive *found = directive_take(section, name);

	return found ? found->value : fallback;
}

void directive_add_literal(struct buf *value, struct str text)
{
	for (size_t i = 0; i < text.len; i++) {
		if (text.ptr[i] == '{' && str_ends_with(buf_str(value), STR("$")))
			buf_add_char(value, '$');
		buf_add_char(value, text.ptr[i]);
	}
}
