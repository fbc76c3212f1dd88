/* Finding damage: whatever is not there intact, and is not recorded as missing either. */
#pragma once

#include "spool/read/contents.h"

void damage_add(struct damage *damage, const char *format, ...) PRINTF_LIKE(2);
void damage_free(struct damage *damage);

/* Is shown each intact chained block, in order. */
typedef void (*block_fn)(void *context, const struct block_header *header, struct str bytes);

/* Reads every block of a segment, and notes what should be there and is not. */
int integrity_check_segment(struct spool_view *view, struct segment *segment, struct damage *damage,
			    block_fn visit, void *context, struct err *err);

/* The same, and notes changes to the rest of a closed file too. */
int integrity_check_file(struct spool_view *view, struct segment *segment, struct damage *damage,
			 block_fn visit, void *context, struct err *err);

/* Notes what is missing between the segments and in the tail. */
void integrity_check_boundaries(const struct spool_class *cls, struct damage *damage);
