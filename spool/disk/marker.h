/* The file `newest`. It states the format, and names the newest segment so that its loss is
 * noticed. It is written after the commit that it tells of, so it may be behind but never ahead. */
#pragma once

#include "spool/disk/folder.h"

struct marker {
	struct block_file_id newest; /* id 0: there is none yet */
	/* The rest is 0 except after a clean stop. */
	uint64_t end_seq;
	uint64_t size;
	uint64_t checksum;
};

/* -ENOENT, -EBADMSG, or -EPROTONOSUPPORT for a newer format. */
int marker_read(const struct folder *folder, struct marker *marker, struct err *err);
int marker_write(const struct folder *folder, const struct marker *marker, struct err *err);
