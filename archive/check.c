/* Reads an archive once, hashing each file, and then holds the hashes against the signed list.
 * The order of the files does not matter, so one that was unpacked and packed again passes. */
#include "archive/archive.h"

#include "archive/digest.h"
#include "archive/unpack.h"
#include "core/base/map.h"
#include "core/base/report.h"

#define LARGEST_KEPT_FILE (32 * MIB)

struct file {
	struct hash hash;
	struct str contents; /* of the files that describe the archive */
	bool is_listed;
};

struct reader {
	struct archive_check *check;
	struct arena *arena;
	struct unpacker *unpacker;
	struct map files;
};

static bool is_description(struct str name)
{
	return str_equal(name, STR(ARCHIVE_MANIFEST)) || str_equal(name, STR(ARCHIVE_SIGNER)) ||
	       str_equal(name, STR(ARCHIVE_SUMS)) || str_equal(name, STR(ARCHIVE_SIGNATURE));
}

/* `copy`, unless it is NULL, receives the contents. */
static int hash_contents(struct reader *reader, char *copy, struct hash *hash, struct err *err)
{
	const struct archive_check *check = reader->check;
	struct digest digest = {0};
	struct str piece;
	int rc;

	while ((rc = unpacker_read(reader->unpacker, &piece, err)) == 0 && piece.len) {
		digest_add(&digest, piece);
		if (copy)
			copy = mempcpy(copy, piece.ptr, piece.len);
		if (check->progress)
			check->progress(check->context, unpacker_bytes_read(reader->unpacker));
	}
	*hash = digest_end(&digest);
	return rc;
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
	return hash_contents(reader, copy, &file->hash, err);
}

static int read_files(struct reader *reader, struct err *err)
{
	struct tar_entry entry;
	int rc;

	while ((rc = unpacker_next(reader->unpacker, &entry, err)) == 0 &&
	       (rc = read_file(reader, &entry, err)) == 0)
		continue;
	return rc == -ENODATA ? 0 : rc;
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
		return signers_check(check->signers, NULL, err);
	if (!pem.ptr || !public_key_parse(&signer, pem) || signature.len != SIGNATURE_SIZE ||
	    !public_key_verify(&signer, contents_of(reader, ARCHIVE_SUMS),
			       (const uint8_t *)signature.ptr))
		return err_set(err, -EBADMSG, ARCHIVE_SUMS " does not match its signature");
	check->is_signed = true;
	check->signer = public_key_id(&signer);
	return signers_check(check->signers, &signer, err);
}

static int check_listed(struct reader *reader, struct err *err)
{
	struct str rest = contents_of(reader, ARCHIVE_SUMS);

	while (rest.len) {
		struct str name;
		struct str hex;
		struct hash hash;

		str_cut(&rest, '\n', &name);
		str_cut(&name, ' ', &hex);
		name = str_trim(name);
		struct file *file = map_get(&reader->files, name);
		if (!file)
			return err_set(err, -EBADMSG, "%.*s is missing", STR_ARG(name));
		if (!str_from_hex(hex, hash.bytes, HASH_SIZE) || !hash_equal(&file->hash, &hash))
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

static int check_all(struct reader *reader, struct err *err)
{
	cJSON **manifest = &reader->check->manifest;
	int rc = archive_parse_manifest(manifest, reader->arena,
					contents_of(reader, ARCHIVE_MANIFEST), err);

	if (rc != 0)
		return rc;
	if (!contents_of(reader, ARCHIVE_SUMS).ptr)
		return err_set(err, -EBADMSG, ARCHIVE_SUMS " is missing");
	if (check_signature(reader, err) != 0 || check_listed(reader, err) != 0 ||
	    check_unlisted(reader, err) != 0)
		return -EBADMSG;
	if (!report_get_count(*manifest, "format") || !report_get(*manifest, "selection"))
		return err_set(err, -EBADMSG, "it has no " ARCHIVE_MANIFEST " of an export");
	return 0;
}

int archive_check(struct archive_check *check, struct arena *arena, int fd, struct err *err)
{
	struct reader reader = {.check = check, .arena = arena, .unpacker = unpacker_new(fd)};
	int rc = read_files(&reader, err);

	if (rc == 0)
		rc = check_all(&reader, err);
	map_free(&reader.files, NULL);
	unpacker_free(reader.unpacker);
	return rc;
}

int archive_check_source(const cJSON *manifest, struct err *err)
{
	const char *fault = cJSON_GetStringValue(report_get_first(manifest, "faults"));

	if (fault)
		return err_set(err, -EBADMSG,
			       "the spool that it came from was damaged or changed, as `faults` in "
			       "its manifest says: %s",
			       fault);
	if (report_get_first(manifest, "unreadable"))
		return err_set(
			err, -EBADMSG,
			"it lacks events that were damaged in the spool: see `unreadable` in "
			"its manifest");
	return 0;
}
