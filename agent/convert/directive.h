/* Another shipper's configuration as it was read: sections and settings in their order, where a
 * name may come more than once and its case does not count. A reader takes each directive that it
 * understands, so whatever is left was not carried over.
 *
 * A value is spelled as in holdfast.yml: ${NAME} stands for the environment's, and $${ for the text
 * itself. A password that came from the environment therefore stays out of the result. */
#pragma once

#include "core/base/arena.h"

struct directive {
	const char *name;
	const char *value; /* "" if there is none */
	const char *file;
	unsigned line;
	bool is_taken;
	struct directive *next;
	struct directive *first; /* what a section holds */
	struct directive *last;
};

/* Walks what a section holds; `section` may be NULL. */
#define DIRECTIVE_EACH(child, section) \
	for (struct directive *child = directive_first(section); child; (child) = (child)->next)

static inline struct directive *directive_first(const struct directive *section)
{
	return section ? section->first : NULL;
}

/* A copy of `model` at the end of a section, or on its own if that is NULL. Text is borrowed. */
struct directive *directive_add(struct arena *arena, struct directive *section,
				struct directive model);

/* A name that ends in * stands for all that start so. */
bool directive_is(const struct directive *directive, const char *name);

/* The first of that name that is not yet taken, or NULL; `section` may be NULL. */
struct directive *directive_find(const struct directive *section, const char *name);
struct directive *directive_take(struct directive *section, const char *name);

/* Takes one, and returns its value. */
const char *directive_take_value(struct directive *section, const char *name, const char *fallback);

/* Adds text to a value that is being spelled, so that nothing in it is a variable. */
void directive_add_literal(struct buf *value, struct str text);
