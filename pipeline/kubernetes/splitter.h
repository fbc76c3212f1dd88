/* Cuts a reply of the API server into its objects as it arrives, so that only one is in memory.
 * It follows just brackets and strings; the caller parses what it is given. */
#pragma once

#include "core/base/buf.h"

#define SPLITTER_LARGEST_ITEM (4 * MIB) /* the server stores none above 1.5 MiB */
#define SPLITTER_LARGEST_REST MIB

/* Set `is_list` and zero the rest. */
struct splitter {
	bool is_list;	 /* the items are in an array of one document; else they are documents */
	struct buf rest; /* all else, with a 0 for each item of a list, and no white space */
	struct buf item;
	uint64_t depth;
	bool is_in_array;
	bool is_in_item;
	bool is_in_string;
	bool is_escaped;
};

/* The item is STR_NONE if it was too large. */
typedef void (*splitter_fn)(void *context, struct str item);

/* False if the rest is too large, or a bracket closes nothing. */
bool splitter_feed(struct splitter *splitter, struct str bytes, splitter_fn take, void *context);
void splitter_free(struct splitter *splitter);
