/* How many events have each value of a field. */
#pragma once

#include "core/base/map.h"
#include "core/event/event.h"
#include "core/event/kinds.h"

enum { TALLY_MAX_VALUES = 1000000, TALLY_MAX_MIB = 256 };

struct tally {
	struct path_list fields; /* set this, and zero the rest */
	uint64_t events;
	struct map rows; /* by the value as JSON; empty for no value */
	size_t bytes;
	struct buf key;
	struct arena arena;
};

/* An event counts once for each different value in its fields. -E2BIG past the limits. */
int tally_add(struct tally *tally, const struct event *events, size_t count, struct err *err);

/* To standard output, the most frequent first. Values are JSON in both forms. */
void tally_print(const struct tally *tally, bool as_json);

void tally_free(struct tally *tally);
