#include "spool/write/merged_file.h"

#include "spool/disk/block_file.h"
#include "spool/disk/plain_file.h"

#include <unistd.h>

static int copy_blocks(const struct folder *folder, struct segment *source,
		       const struct block_file_id *target, struct buf *out, struct err *err)
{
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
							    .file = target->id,
							    .link = written_for},
				     STR(""), STR(""));
		}
		buf_add_str(out, buf_str(&bytes));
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
			rc = copy_blocks(allocator->folder, source, &merged->file, &bytes, err);
		source->cannot_merge = rc == -EBADMSG;
		if (rc != 0)
			break;
	}
	if (rc == 0)
		rc = plain_file_replace(allocator, block_file_name(&merged->file).text,
					buf_str(&bytes), err);
	merged->size = bytes.len;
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
