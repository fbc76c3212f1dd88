/* The words of a setting such as `Rename "old name" new`. */
#pragma once

#include "agent/convert/converter.h"

/* Takes the next word, without its quotes and their escapes. NULL at the end. */
const char *words_take(struct arena *arena, struct str *rest, const char *quotes);

/* Exactly `count` words, in double quotes if any; otherwise a failure that shows the usage. */
bool words_split(struct converter *converter, const struct directive *setting, const char **words,
		 size_t count, const char *usage);

/* The next item of a list with commas. NULL at the end. */
const char *words_take_item(struct converter *converter, struct str *rest);
