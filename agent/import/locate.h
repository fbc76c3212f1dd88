/* Finds the file that a saved offset is about, which may have been renamed since. */
#pragma once

#include "agent/import/saved_offsets.h"

/* Filebeat's prospector.scanner.fingerprint settings. */
struct fingerprint_range {
	uint64_t offset;
	uint64_t length;
};

/* Sets *path, in the arena, to saved->path or to a rotated file beside it. -ENOENT if no file fits
 * the saved offset any more; the error says why. */
int saved_offset_locate(const char **path, struct arena *arena, const struct saved_offset *saved,
			const struct fingerprint_range *range, struct err *err);
