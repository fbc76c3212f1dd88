#pragma once

#include "spool/manage.h"

/* spool_read, of the events before `to` that the matcher, which may be NULL, wants. */
int cursors_read(struct spool *spool, const char *output_id, struct matcher *matcher, uint64_t from,
		 uint64_t to, struct spool_page *page, struct err *err);
