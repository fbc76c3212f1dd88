#include "spool/write/merged_file.h"

#include "spool/disk/block_file.h"
#include "spool/disk/plain_file.h"

#include <unistd.h>

#define PIECE (256 * KIB)

static int write_piece(struct allocator *allocator, struct segment *merged, struct buf *piece,
		       struct err *err)
{
	int rc = plain_file_draft(allocator, merged->size, buf_str(piece), err);

	merged->size += piece->len;
	piece->len = 0;
	return rc;
}

static int copy_blocks(struct allocator *allocator, struct segment *source, struct segment *merged,
		       struct buf *out, struct err *err)
{
	const struct folder *folder = allocator->folder;
	location_list locations = {0};
	struct buf bytes = {0};
	uint64_t link = source->start.link;
	uint64_t written_for = 0;
	int rc = block_file_scan(folder, &source->file, &locations, NULL, err);

	segment_set_index(source, &locations);
	for (size_t i = 0; rc == 0 && i < source->index.count; i++) {
		const struct block_location *location = &source->index.items[i];

		rc = location->header.link == link++
			     ? block_file_read(folder, &source->file, location, &bytes, err)
			     : -EBADMSG;
		if (location->header.file != written_for) {
			written_for = location->header.file;
			block_encode(&(struct block_context){0}, out,
				     &(struct block_header){.kind = BLOCK_MERGED,
							    .file = merged->file.id,
							    .link = written_for},
				     STR(""), STR(""));
		}
		buf_add_str(out, buf_str(&bytes));
		if (rc == 0 && out->len >= PIECE)
			rc = write_piece(allocator, merged, out, err);
	}
	segment_forget_index(source);
	buf_free(&bytes);
	return rc == 0 && link != source->end.link ? -EBADMSG : rc;
}

/* The copy would hide from `verify` that the file had been changed. */
static int require_unchanged(const struct folder *folder, const struct segment *source,
			     struct err *err)
{
	uint64_t checksum;
	int rc = block_file_checksum(folder, &source->file, &checksum, err);

	return rc == 0 && checksum != source->checksum ? -EBADMSG : rc;
}

static int write_file(struct merge *merge, struct allocator *allocator, struct err *err)
{
	struct segment *merged = &merge->merged;
	struct buf bytes = {0};
	int rc = 0;

	ARRAY_EACH (source, &merge->sources) {
		rc = require_unchanged(allocator->folder, source, err);
		if (rc == 0)
			rc = copy_blocks(allocator, source, merged, &bytes, err);
		source->cannot_merge = rc == -EBADMSG;
		if (rc != 0)
			break;
	}
	if (rc == 0)
		rc = write_piece(allocator, merged, &bytes, err);
	rc = plain_file_end_draft(allocator->folder, rc, block_file_name(&merged->file).text, err);
	buf_free(&bytes);
	return rc != 0 ? rc
		       : block_file_checksum(allocator->folder, &merged->file, &merged->checksum,
					     err);
}

int merged_file_write(struct merge *merge, struct allocator *allocator, struct catalog *catalog,
		      struct err *err)
{
	const struct folder *folder = allocator->folder;
	int lock = folder_lock_segments(folder, false);

	merge->rc = lock;
	if (lock < 0)
		return 0;
	merge->rc = write_file(merge, allocator, err);
	if (merge->rc == 0)
		merge->rc = catalog_write(allocator, catalog, &(segment_list){&merge->merged, 1, 1},
					  err);
	close(lock);
	if (merge->rc != -EBADMSG && !error_is_transient(merge->rc))
		return merge->rc;
	return folder_remove(folder, block_file_name(&merge->merged.file).text, err);
}
