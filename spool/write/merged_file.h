/* Copying the chained blocks of neighbouring segments, byte for byte, into one file. The chain and
 * its signatures are as they were. The entry in the catalog is what makes the copy count. */
#pragma once

#include "spool/disk/catalog.h"

struct merge {
	segment_list sources; /* copies, without their indexes; none if there is no merge */
	struct segment merged;
	int rc;		       /* -EBADMSG if a source is damaged */
	uint64_t catalog_size; /* when one was last looked for: only new entries bring others */
};

/* Off the loop. A failure leaves the spool as it was, and is fatal only if this returns it. */
int merged_file_write(struct merge *merge, struct allocator *allocator, struct catalog *catalog,
		      struct err *err);
