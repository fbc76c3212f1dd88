/* The records that are kept for good. spool_view_each_record gives all records. */
#pragma once

#include "spool/read/contents.h"

/* Both pass over what is damaged. */
int audit_each_lasting(struct spool_view *view, spool_record_fn visit, void *context,
		       struct err *err);

/* Visits those of the audit chain's links from `first` to just before `end`. */
int audit_each_in_links(struct spool_view *view, uint64_t first, uint64_t end,
			spool_record_fn visit, void *context, struct err *err);
