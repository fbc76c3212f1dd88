#include "spool/disk/lmdb_meta.h"

#include "core/base/bytes.h"

#include <fcntl.h>
#include <unistd.h>

#define LMDB_MAGIC 0xbeefc0de

enum { LARGEST_META = 160, SMALLEST_PAGE = 4096, LARGEST_PAGE = 65536 };

struct layout {
	size_t word;
	size_t version; /* of LMDB's file: 1 for LMDB 0.9, 2 for LMDB 1.0 */
	uint64_t (*take)(struct byte_reader *in, size_t width);
};

struct meta_page {
	uint64_t page_size;
	uint64_t last_page;
	uint64_t commit;
};

/* In words of w bytes, where v is the version:
 *
 * | vw + 8 | magic:4 | v:4 | 2w | page size:4 | 12 + 10w | last page:w | commit:w | */
static bool parse_meta(struct str bytes, struct layout layout, struct meta_page *meta)
{
	struct byte_reader in = {.rest = str_skip(bytes, layout.version * layout.word + 8)};

	if (layout.take(&in, 4) != LMDB_MAGIC || layout.take(&in, 4) != layout.version)
		return false;
	bytes_take(&in, 2 * layout.word);
	meta->page_size = layout.take(&in, 4);
	bytes_take(&in, 12 + 10 * layout.word);
	meta->last_page = layout.take(&in, layout.word);
	meta->commit = layout.take(&in, layout.word);
	return meta->commit <= UINT32_MAX && meta->last_page <= UINT32_MAX;
}

static bool read_meta(int fd, uint64_t offset, struct meta_page *meta)
{
	static const struct layout layouts[] = {
		{8, 1, bytes_le}, {4, 1, bytes_le}, {8, 1, bytes_be}, {4, 1, bytes_be},
		{8, 2, bytes_le}, {4, 2, bytes_le}, {8, 2, bytes_be}, {4, 2, bytes_be},
	};
	char bytes[LARGEST_META];

	if (pread(fd, bytes, sizeof(bytes), (off_t)offset) != sizeof(bytes))
		return false;
	for (size_t i = 0; i < ARRAY_SIZE(layouts); i++)
		if (parse_meta(str_of(bytes, sizeof(bytes)), layouts[i], meta))
			return true;
	return false;
}

/* Does not ask the first page for the size of a page, since that one may be the damaged one. */
static bool read_second_meta(int fd, struct meta_page *meta)
{
	for (uint64_t page_size = SMALLEST_PAGE; page_size <= LARGEST_PAGE; page_size *= 2)
		if (read_meta(fd, page_size, meta) && meta->page_size == page_size)
			return true;
	return false;
}

/* LMDB writes the two pages in turn, so their commit numbers must differ by one. */
struct lmdb_meta lmdb_meta_of(int fd)
{
	struct meta_page even;
	struct meta_page odd;
	bool has_even = read_meta(fd, 0, &even);
	bool has_odd = read_second_meta(fd, &odd);
	uint64_t at_most = MAX(has_even ? even.commit + 1 : 0, has_odd ? odd.commit + 1 : 0);

	if (!has_even || !has_odd || even.commit % 2 != 0 ||
	    (even.commit + 1 != odd.commit && odd.commit + 1 != even.commit))
		return (struct lmdb_meta){.commits_at_most = at_most};
	return (struct lmdb_meta){(uint32_t)MAX(even.commit, odd.commit),
				  (MAX(even.last_page, odd.last_page) + 1) * odd.page_size,
				  at_most};
}

int lmdb_meta_read(const struct folder *folder, const struct block_file_id *file,
		   struct lmdb_meta *meta, struct err *err)
{
	int fd = folder_open_file(folder, block_file_name(file).text, O_RDONLY, err);

	*meta = (struct lmdb_meta){0};
	if (fd < 0)
		return fd == -ENOENT || fd == -EIO ? 0 : fd;
	*meta = lmdb_meta_of(fd);
	close(fd);
	return 0;
}
