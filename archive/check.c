/* Reads an archive once, hashing each file, and then holds the hashes against the signed list.
 * The order of the files does not matter, so one that was unpacked and packed again passes. */
#include "archive/archive.h"

#include "archive/tar.h"
#include "core/base/map.h"
#include "core/base/report.h"

#include <inttypes.h>
#include <openssl/evp.h>
#include <openssl/sha.h>
#include <unistd.h>
#include <zstd.h>

#define LARGEST_KEPT_FILE (32 * MIB)
#define CHUNK (128 * KIB)

struct file {
	struct str hash;     /* in hex */
	struct str contents; /* of the files that describe the archive */
	bool is_listed;
};

struct reader {
	struct archive_check *check;
	struct arena *arena;
	int fd;
	uint64_t bytes_read;
	ZSTD_DCtx *decompressor;
	ZSTD_inBuffer in;
	bool is_between_frames;
	EVP_MD_CTX *hasher;
	struct map files;
	char compressed[CHUNK];
	char plain[CHUNK];
};

static int refill(struct reader *reader, struct err *err)
{
	ssize_t got = TEMP_FAILURE_RETRY(read(reader->fd, reader->compressed, CHUNK));

	if (got < 0)
		return err_errno(err, "read");
	reader->in = (ZSTD_inBuffer){reader->compressed, (size_t)got, 0};
	reader->bytes_read += (size_t)got;
	if (reader->check->progress)
		reader->check->progress(reader->check->context, reader->bytes_read);
	return 0;
}

/* Fills `plain` with `len` bytes. -ENODATA if the archive ends in good order before the first. */
static int take(struct reader *reader, size_t len, struct err *err)
{
	ZSTD_outBuffer out = {reader->plain, len, 0};

	while (out.pos < len) {
		int rc = reader->in.pos == reader->in.size ? refill(reader, err) : 0;
		size_t before = out.pos;

		if (rc != 0)
			return rc;
		if (reader->in.size == 0 && reader->is_between_frames)
			return err_set(err, before ? -EBADMSG : -ENODATA, "it is cut short");
		size_t hint = ZSTD_decompressStream(reader->decompressor, &out, &reader->in);
		if (ZSTD_isError(hint))
			return err_set(err, -EBADMSG, "it is damaged, or no tar.zst file: %s",
				       ZSTD_getErrorName(hint));
		reader->is_between_frames = hint == 0;
		if (reader->in.size == 0 && out.pos == before && hint != 0)
			return err_set(err, -EBADMSG, "it is cut short");
	}
	return 0;
}

static bool is_description(struct str name)
{
	return str_equal(name, STR(ARCHIVE_MANIFEST)) || str_equal(name, STR(ARCHIVE_SIGNER)) ||
	       str_equal(name, STR(ARCHIVE_SUMS)) || str_equal(name, STR(ARCHIVE_SIGNATURE));
}

/* `copy`, unless it is NULL, receives the contents. */
static int hash_contents(struct reader *reader, uint64_t size, char *copy, struct str *hash,
			 struct err *err)
{
	unsigned char digest[SHA256_DIGEST_LENGTH];
	bool is_hashed = EVP_DigestInit_ex(reader->hasher, EVP_sha256(), NULL) == 1;
	struct buf hex = {0};

	for (uint64_t done = 0; done < size;) {
		size_t len = (size_t)MIN(size - done, CHUNK);
		int rc = take(reader, len, err);

		if (rc != 0)
			return rc;
		is_hashed = is_hashed && EVP_DigestUpdate(reader->hasher, reader->plain, len) == 1;
		if (copy)
			memcpy(copy + done, reader->plain, len);
		done += len;
	}
	if (!is_hashed || EVP_DigestFinal_ex(reader->hasher, digest, NULL) != 1)
		mem_exhausted();
	buf_add_hex(&hex, str_of(digest, sizeof(digest)));
	*hash = arena_copy(reader->arena, buf_str(&hex));
	buf_free(&hex);
	return take(reader, tar_padding(size), err);
}

static int read_file(struct reader *reader, const struct tar_entry *entry, struct err *err)
{
	struct file *file = ARENA_NEW(reader->arena, struct file);
	struct str name = str_from(entry->name);
	char *copy = NULL;

	if (!str_starts_with(name, STR(ARCHIVE_FOLDER)))
		return err_set(err, -EBADMSG, "%s is no part of an export", entry->name);
	name = str_skip(name, strlen(ARCHIVE_FOLDER));
	if (map_put(&reader->files, name, file))
		return err_set(err, -EBADMSG, "it holds %s twice", name.ptr);
	if (reader->files.count > ARCHIVE_MOST_FILES)
		return err_set(err, -EBADMSG, "it holds more than %d files", ARCHIVE_MOST_FILES);
	if (is_description(name)) {
		if (entry->size > LARGEST_KEPT_FILE)
			return err_set(err, -EBADMSG, "%s is larger than 32 MiB", name.ptr);
		copy = arena_alloc(reader->arena, (size_t)entry->size + 1);
		file->contents = str_of(copy, (size_t)entry->size);
	}
	return hash_contents(reader, entry->size, copy, &file->hash, err);
}

static int read_files(struct reader *reader, struct err *err)
{
	static const char end_mark[TAR_BLOCK];
	bool has_ended = false;
	struct tar_entry entry;
	int rc;

	while ((rc = take(reader, TAR_BLOCK, err)) == 0) {
		if (memcmp(reader->plain, end_mark, TAR_BLOCK) == 0) {
			has_ended = true;
			continue;
		}
		if (has_ended)
			return err_set(err, -EBADMSG, "something was added after its end");
		rc = tar_read_header(reader->plain, &entry, err);
		if (rc == 0 && !entry.is_folder)
			rc = read_file(reader, &entry, err);
		if (rc != 0)
			break;
	}
	if (rc == -ENODATA)
		return has_ended ? 0 : -EBADMSG;
	return rc;
}

/* STR_NONE if the archive lacks the file. */
static struct str contents_of(const struct reader *reader, const char *name)
{
	const struct file *file = map_get(&reader->files, str_from(name));

	return file ? file->contents : STR_NONE;
}

static int check_signature(struct reader *reader, struct err *err)
{
	struct archive_check *check = reader->check;
	struct str signature = contents_of(reader, ARCHIVE_SIGNATURE);
	struct str pem = contents_of(reader, ARCHIVE_SIGNER);
	struct public_key signer;

	if (!signature.ptr && !pem.ptr)
		return check->key_count ? err_set(err, -EBADMSG, "it is not signed") : 0;
	if (!pem.ptr || !public_key_parse(&signer, pem) || signature.len != SIGNATURE_SIZE ||
	    !public_key_verify(&signer, contents_of(reader, ARCHIVE_SUMS),
			       (const uint8_t *)signature.ptr))
		return err_set(err, -EBADMSG, ARCHIVE_SUMS " does not match its signature");
	check->is_signed = true;
	check->signer = public_key_id(&signer);
	for (size_t i = 0; i < check->key_count; i++)
		if (memcmp(&check->keys[i], &signer, sizeof(signer)) == 0)
			return 0;
	if (check->key_count == 0)
		return 0;
	return err_set(err, -EBADMSG, "it is signed by key %s, which is not one that was given",
		       key_id_name(&check->signer).text);
}

static int check_listed(struct reader *reader, struct err *err)
{
	struct str rest = contents_of(reader, ARCHIVE_SUMS);

	while (rest.len) {
		struct str name;
		struct str hash;

		str_cut(&rest, '\n', &name);
		str_cut(&name, ' ', &hash);
		name = str_trim(name);
		struct file *file = map_get(&reader->files, name);
		if (!file)
			return err_set(err, -EBADMSG, "%.*s is missing", STR_ARG(name));
		if (!str_equal(file->hash, hash))
			return err_set(err, -EBADMSG, "%.*s was changed", STR_ARG(name));
		file->is_listed = true;
	}
	return 0;
}

static int check_unlisted(const struct reader *reader, struct err *err)
{
	for (const struct map_entry *entry = map_next(&reader->files, NULL); entry;
	     entry = map_next(&reader->files, entry)) {
		const struct file *file = entry->value;

		if (!file->is_listed && !str_equal(entry->key, STR(ARCHIVE_SUMS)) &&
		    !str_equal(entry->key, STR(ARCHIVE_SIGNATURE)))
			return err_set(err, -EBADMSG, "%.*s was added", STR_ARG(entry->key));
	}
	return 0;
}

static void release_manifest(void *manifest)
{
	cJSON_Delete(manifest);
}

/* The format is looked at first: a newer one may be listed or signed in another way, and that must
 * not read as tampering. */
static int judge(struct reader *reader, struct err *err)
{
	struct str text = contents_of(reader, ARCHIVE_MANIFEST);
	cJSON *manifest = cJSON_ParseWithLength(text.ptr, text.len);
	uint64_t format = report_get_count(manifest, "format");

	arena_defer(reader->arena, release_manifest, manifest);
	reader->check->manifest = manifest;
	if (format > ARCHIVE_FORMAT)
		return err_set(err, -EPROTONOSUPPORT,
			       "it has format %" PRIu64
			       ", and this holdfast can check only %d: use a newer holdfast",
			       format, ARCHIVE_FORMAT);
	if (!contents_of(reader, ARCHIVE_SUMS).ptr)
		return err_set(err, -EBADMSG, ARCHIVE_SUMS " is missing");
	if (check_signature(reader, err) != 0 || check_listed(reader, err) != 0 ||
	    check_unlisted(reader, err) != 0)
		return -EBADMSG;
	if (format == 0 || !report_get(manifest, "selection"))
		return err_set(err, -EBADMSG, "it has no " ARCHIVE_MANIFEST " of an export");
	return 0;
}

int archive_check(struct archive_check *check, struct arena *arena, int fd, struct err *err)
{
	struct reader *reader = mem_alloc(sizeof(*reader));

	reader->check = check;
	reader->arena = arena;
	reader->fd = fd;
	reader->decompressor = mem_check(ZSTD_createDCtx());
	reader->hasher = mem_check(EVP_MD_CTX_new());
	int rc = read_files(reader, err);
	if (rc == 0)
		rc = judge(reader, err);
	map_free(&reader->files, NULL);
	EVP_MD_CTX_free(reader->hasher);
	ZSTD_freeDCtx(reader->decompressor);
	free(reader);
	return rc;
}
