#include "spool/disk/catalog.h"

#include "spool/disk/block_file.h"
#include "spool/disk/plain_file.h"
#include "spool/format/state.h"

/* What one damaged byte takes with it. */
enum { ENTRIES_PER_BLOCK = 32 };

/* Returns the size of the block that the bytes start with, or 0 if they start with none. */
static size_t read_block(struct str bytes, segment_list *entries)
{
	struct block_header header;

	if (block_parse_header(&header, bytes) != 0 || header.kind != BLOCK_CATALOG ||
	    block_size(&header) > bytes.len)
		return 0;
	bytes = str_head(bytes, block_size(&header));
	return block_is_intact(bytes) &&
			       catalog_decode(entries, header.format, block_clear(&header, bytes))
		       ? bytes.len
		       : 0;
}

int catalog_read(const struct folder *folder, struct catalog *catalog, segment_list *entries,
		 struct err *err)
{
	struct buf bytes = {0};
	size_t known = entries->count;
	int rc = block_file_read_whole(folder, CATALOG_NAME, &bytes, err);

	*catalog = (struct catalog){.size = bytes.len};
	for (size_t at = 0; at < bytes.len;) {
		size_t size = read_block(str_skip(buf_str(&bytes), at), entries);

		catalog->needs_rewrite |= size == 0;
		at += MAX(size, 1);
	}
	catalog->entries = entries->count - known;
	buf_free(&bytes);
	return rc == -EBADMSG ? 0 : rc;
}

int catalog_write(struct allocator *allocator, struct catalog *catalog, segment_list *entries,
		  struct err *err)
{
	struct buf bytes = {0};
	struct buf clear = {0};

	for (size_t i = 0; i < entries->count; i++) {
		catalog_encode(&entries->items[i], &clear);
		if ((i + 1) % ENTRIES_PER_BLOCK != 0 && i + 1 < entries->count)
			continue;
		block_encode(&(struct block_context){0}, &bytes,
			     &(struct block_header){.kind = BLOCK_CATALOG}, buf_str(&clear),
			     STR(""));
		clear.len = 0;
	}

	int rc = catalog->needs_rewrite
			 ? plain_file_replace(allocator, CATALOG_NAME, buf_str(&bytes), err)
			 : plain_file_append(allocator, CATALOG_NAME, catalog->size, catalog->size,
					     buf_str(&bytes), err);
	if (rc == 0 && catalog->needs_rewrite)
		*catalog = (struct catalog){0};
	if (rc == 0) {
		catalog->size += bytes.len;
		catalog->entries += entries->count;
	}
	buf_free(&bytes);
	buf_free(&clear);
	return rc;
}
