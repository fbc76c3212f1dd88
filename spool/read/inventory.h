/* Which segments each class has: the catalog, held against the folder and the ledger. Only a
 * segment that the catalog lacks is read, as the one that a class had open at a crash. */
#pragma once

#include "spool/read/contents.h"

struct inventory {
	file_list files;	/* all of the folder, by id */
	segment_list recovered; /* the LMDB segments that the ledger was read from */
	segment_list entries;	/* of the catalog */
	/* The latest state was read, so whatever lies beyond a class's end was never committed.
	 * Otherwise it is taken in. */
	bool knows_ends;
};

/* Gives the view's classes their segments, and notes what is missing. */
int inventory_take(struct inventory *inventory, struct spool_view *view, struct err *err);
void inventory_free(struct inventory *inventory);
