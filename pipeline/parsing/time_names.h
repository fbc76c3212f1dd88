/* The names of months, days and the halves of a day, in English and other languages. */
#pragma once

#include "core/base/err.h"
#include "core/base/str.h"

enum time_name_kind { NAMES_OF_MONTHS, NAMES_OF_DAYS, NAMES_OF_HALVES, NAME_KIND_COUNT };

/* A zeroed one is English. */
struct time_names {
	struct str spellings[NAME_KIND_COUNT];
};

/* Goes by the language of a locale such as de, de-AT or de_DE.UTF-8. */
int time_names_find(struct time_names *names, struct str locale, struct err *err);

/* Passes over the longest name that text starts with, in any case, and gives its index from 0.
 * Many programs write English whatever their locale, so that is always understood. */
bool time_names_take(const struct time_names *names, enum time_name_kind kind, struct str *text,
		     int *index);
