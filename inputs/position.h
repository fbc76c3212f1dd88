/* What inputs save is part of the spool's format, so every later release must read it.
 *
 * A position is | version:1 | the input's own fields |. A later release may add fields at the end,
 * and flag bits, which this one passes over; any other change takes a new version. */
#pragma once

#include "core/base/bytes.h"

enum { POSITION_VERSION = 1 };

static inline void position_begin(struct buf *out)
{
	buf_add_le(out, POSITION_VERSION, 1);
}

/* A reader of the input's own fields, which has failed if the version is another. */
static inline struct byte_reader position_open(struct str position)
{
	struct byte_reader in = {.rest = position};

	if (bytes_le(&in, 1) != POSITION_VERSION)
		return (struct byte_reader){.rest = STR(""), .failed = true};
	return in;
}
