/* Decides where each input goes on in each file after another shipper. In doubt, lines are sent
 * again rather than skipped. Nothing is written here. */
#pragma once

#include "agent/config/config.h"
#include "agent/import/locate.h"
#include "core/base/array.h"
#include "inputs/filestream/import.h"

struct takeover_file {
	const struct configured_input *input; /* NULL if the saved offset is of no use */
	const char *path;
	uint64_t offset;  /* or FILESTREAM_END */
	const char *note; /* why it is not simply resumed, or NULL */
	bool is_by_same_id;
	struct str key; /* with `position`, what to save; empty for a file read from its start */
	struct str position;
};

/* Set the first three members, and zero the rest. */
struct takeover {
	const struct saved_offsets *offsets;
	struct fingerprint_range range;
	struct arena *arena;

	ARRAY(struct takeover_file) files; /* the caller frees the items */
};

/* Fails if a file exists but cannot be read. */
int takeover_plan(struct takeover *takeover, const struct config *config, struct err *err);
