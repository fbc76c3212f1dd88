/* The input is a list of files, each a name by number and sized contents. They are packed with
 * valid checksums, which a fuzzer could not find, and what is left over follows them as it is. */
#include "archive/archive.h"
#include "archive/tar.h"
#include "core/base/bytes.h"
#include "core/base/compress.h"
#include "core/base/file.h"
#include "test/fuzz/fuzz.h"

#include <sys/mman.h>
#include <unistd.h>

static const char zeroes[TAR_BLOCK];

static void pack(struct buf *tar, struct arena *arena, struct byte_reader input)
{
	static const char *const names[] = {ARCHIVE_MANIFEST, ARCHIVE_SIGNER, ARCHIVE_SUMS,
					    ARCHIVE_SIGNATURE, "a"};

	for (uint64_t pick; (pick = bytes_le(&input, 1)) < ARRAY_SIZE(names) && !input.failed;) {
		struct str contents = bytes_sized(&input);
		char header[TAR_BLOCK];

		tar_write_header(header, arena_printf(arena, ARCHIVE_FOLDER "%s", names[pick]),
				 contents.len, 0);
		buf_add(tar, header, sizeof(header));
		buf_add_str(tar, contents);
		buf_add(tar, zeroes, tar_padding(contents.len));
	}
	buf_add_str(tar, input.rest);
	buf_add(tar, zeroes, sizeof(zeroes));
}

static void must_not_pass_as_signed(struct arena *arena, struct str file)
{
	struct archive_check check = {0};
	int fd = memfd_create("archive", 0);
	struct err err;

	if (file_write_all(fd, file) != 0 || lseek(fd, 0, SEEK_SET) != 0 ||
	    (archive_check(&check, arena, fd, &err) == 0 && check.is_signed))
		abort();
	close(fd);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	struct arena arena = {0};
	struct buf tar = {0};
	struct buf file = {0};

	pack(&tar, &arena, (struct byte_reader){.rest = str_of(data, size)});
	compress_add(&file, COMPRESSION_ZSTD, 1, buf_str(&tar));
	must_not_pass_as_signed(&arena, buf_str(&file));
	must_not_pass_as_signed(&arena, str_of(data, size));
	buf_free(&tar);
	buf_free(&file);
	arena_free(&arena);
	return 0;
}
