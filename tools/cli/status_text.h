/* The status document for people. */
#pragma once

#include "core/base/buf.h"
#include "core/base/cjson.h"
#include "core/base/map.h"

enum { TREND_SAMPLES = 20 };

/* An output's events a second, oldest first. */
struct trend {
	uint64_t rates[TREND_SAMPLES];
	size_t count;
	uint64_t delivered; /* at the latest sample */
};

/* Sentences are wrapped at `columns`. With `trends`, from an output's id to its struct trend, it
 * is the live view, which shows rates in place of totals. */
void status_add_text(struct buf *out, const cJSON *status, size_t columns,
		     const struct map *trends);
