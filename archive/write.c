#include "archive/archive.h"

#include "archive/tar.h"
#include "core/base/clock.h"
#include "core/base/file.h"
#include "spool/format/block.h"

#include <stdio.h>
#include <zstd.h>

struct archive {
	int fd;
	ZSTD_CCtx *compressor;
	uint64_t mtime;
	size_t file_count;
	struct buf sums;
	char compressed[128 * KIB];
};

static const char zeroes[2 * TAR_BLOCK];

static void release(void *resource)
{
	struct archive *archive = resource;

	ZSTD_freeCCtx(archive->compressor);
	buf_free(&archive->sums);
}

struct archive *archive_begin(struct arena *arena, int fd)
{
	struct archive *archive = ARENA_NEW(arena, struct archive);

	archive->fd = fd;
	archive->compressor = mem_check(ZSTD_createCCtx());
	archive->mtime = (uint64_t)(clock_wall_ns() / NS_PER_SECOND);
	ZSTD_CCtx_setParameter(archive->compressor, ZSTD_c_checksumFlag, 1);
	arena_defer(arena, release, archive);
	return archive;
}

static int emit(struct archive *archive, struct str bytes, ZSTD_EndDirective directive,
		struct err *err)
{
	ZSTD_inBuffer in = {bytes.ptr, bytes.len, 0};
	size_t unflushed;

	do {
		ZSTD_outBuffer out = {archive->compressed, sizeof(archive->compressed), 0};

		unflushed = ZSTD_compressStream2(archive->compressor, &out, &in, directive);
		if (ZSTD_isError(unflushed))
			return err_set(err, -ENOMEM, "compress: %s", ZSTD_getErrorName(unflushed));
		if (file_write_all(archive->fd, str_of(out.dst, out.pos)) != 0)
			return err_errno(err, "write");
	} while (directive == ZSTD_e_end ? unflushed > 0 : in.pos < in.size);
	return 0;
}

static int emit_file(struct archive *archive, const char *name, struct str contents,
		     struct err *err)
{
	char header[TAR_BLOCK];
	char path[100];

	if (++archive->file_count > ARCHIVE_MOST_FILES)
		return err_set(err, -EFBIG, "that is too much for one archive; select less");
	snprintf(path, sizeof(path), ARCHIVE_FOLDER "%s", name);
	tar_write_header(header, path, contents.len, archive->mtime);

	const struct str parts[] = {str_of(header, sizeof(header)), contents,
				    str_of(zeroes, tar_padding(contents.len))};
	int rc = 0;
	for (size_t i = 0; rc == 0 && i < ARRAY_SIZE(parts); i++)
		rc = emit(archive, parts[i], ZSTD_e_continue, err);
	return rc;
}

int archive_add(struct archive *archive, const char *name, struct str contents, struct err *err)
{
	struct hash hash = hash_of(contents);

	buf_add_hex(&archive->sums, str_of(hash.bytes, HASH_SIZE));
	buf_printf(&archive->sums, "  %s\n", name);
	return emit_file(archive, name, contents, err);
}

static int add_signature(struct archive *archive, const struct signing_key *key, struct err *err)
{
	uint8_t signature[SIGNATURE_SIZE];
	struct buf pem = {0};

	public_key_add_pem(&pem, signing_key_public(key));
	int rc = archive_add(archive, ARCHIVE_SIGNER, buf_str(&pem), err);
	buf_free(&pem);
	if (rc != 0)
		return rc;
	signing_key_sign(key, buf_str(&archive->sums), signature);
	return emit_file(archive, ARCHIVE_SIGNATURE, str_of(signature, sizeof(signature)), err);
}

int archive_finish(struct archive *archive, const struct signing_key *key, struct err *err)
{
	int rc = key ? add_signature(archive, key, err) : 0;

	if (rc == 0)
		rc = emit_file(archive, ARCHIVE_SUMS, buf_str(&archive->sums), err);
	return rc == 0 ? emit(archive, str_of(zeroes, sizeof(zeroes)), ZSTD_e_end, err) : rc;
}
