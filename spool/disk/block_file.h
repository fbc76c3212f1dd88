/* Reading a file of blocks. LMDB trusts its pages and may crash on a damaged one, so no file is
 * ever read through it: blocks are found by their headers and fetched with pread. Salvage is thus
 * the ordinary way of reading, and neither the word size nor the page size of the writer matters.
 *
 * -EBADMSG means damage: bytes that are wrong, missing or unreadable. Other errors pass. */
#pragma once

#include "spool/disk/folder.h"

/* Every block whose header is sound, in the order of writing: stale and repeated ones too.
 * `contents`, unless NULL, is an empty buffer that gets the bytes which the places refer to, even
 * if the file is replaced meanwhile. */
int block_file_scan(const struct folder *folder, const struct block_file_id *file,
		    location_list *locations, struct buf *contents, struct err *err);

/* Replaces `bytes` with the whole block, checked against its hash. */
int block_file_read(const struct folder *folder, const struct block_file_id *file,
		    const struct block_location *location, struct buf *bytes, struct err *err);

/* Replaces `clear` with the block's clear part, checked. */
int block_file_read_clear(const struct folder *folder, const struct block_file_id *file,
			  const struct block_location *location, struct buf *clear,
			  struct err *err);

/* Fills an empty buffer with a file of any name, unchecked. */
int block_file_read_whole(const struct folder *folder, const char *name, struct buf *bytes,
			  struct err *err);

int block_file_checksum(const struct folder *folder, const struct block_file_id *file,
			uint64_t *checksum, struct err *err);

/* Widens the segment's periods by a block of its own, and notes its key. */
void segment_note(struct segment *segment, const struct block_header *header);

/* Makes the index from the result of block_file_scan, which it takes. */
void segment_set_index(struct segment *segment, location_list *locations);
void segment_forget_index(struct segment *segment);

/* Cuts off what was allocated beyond `size`, syncs the file, and sets its checksum. */
int segment_close(const struct folder *folder, struct segment *segment, struct err *err);
