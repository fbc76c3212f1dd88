/* A wrong match skips lines, and inodes are reused. So a file under another name must also be
 * named like the old one, and the offset must fall at the end of a line. Devices are not compared:
 * their numbers change at a reboot. */
#include "agent/import/locate.h"

#include "core/base/buf.h"

#include <dirent.h>
#include <fcntl.h>
#include <openssl/sha.h>
#include <sys/stat.h>
#include <unistd.h>
#include <xxhash.h>

#define MAX_FINGERPRINT_LENGTH MIB

static bool has_fingerprint(int fd, const struct saved_offset *saved,
			    const struct fingerprint_range *range)
{
	bool is_short = saved->identity == SAVED_BY_SHORT_FINGERPRINT;
	size_t len =
		(size_t)MIN(is_short ? saved->short_length : range->length, MAX_FINGERPRINT_LENGTH);
	unsigned char digest[SHA256_DIGEST_LENGTH];
	struct buf bytes = {0};
	struct buf hex = {0};
	bool is_whole =
		pread(fd, buf_reserve(&bytes, len), len, (off_t)range->offset) == (ssize_t)len;

	bytes.len = is_whole ? len : 0;
	if (is_short)
		buf_add_hex(&hex, buf_str(&bytes));
	struct str hashed = buf_str(is_short ? &hex : &bytes);
	SHA256((const unsigned char *)hashed.ptr, hashed.len, digest);
	hex.len = 0;
	buf_add_hex(&hex, str_of(digest, sizeof(digest)));

	bool is_same = is_whole && str_equal(buf_str(&hex), str_from(saved->fingerprint));
	buf_free(&bytes);
	buf_free(&hex);
	return is_same;
}

static bool has_marker(int fd, const struct saved_offset *saved)
{
	char before[MAX_MARKER_LENGTH];
	size_t len = (size_t)saved->marker_length;

	return pread(fd, before, len, (off_t)(saved->offset - len)) == (ssize_t)len &&
	       XXH3_64bits(before, len) == saved->marker;
}

/* A newline in UTF-16LE ends with a NUL. */
static bool is_between_lines(int fd, uint64_t offset, uint64_t size)
{
	char before;

	if (offset == 0 || offset >= size)
		return offset <= size;
	return pread(fd, &before, 1, (off_t)offset - 1) == 1 && (before == '\n' || before == '\0');
}

/* -ENOENT if it is another file, -ESTALE if it is the one but no longer fits the offset. */
static int examine(const char *path, const struct saved_offset *saved,
		   const struct fingerprint_range *range, struct err *err)
{
	struct stat status;

	if (stat(path, &status) != 0)
		return errno == ENOENT ? -ENOENT : err_errno(err, "open %s", path);
	if (!S_ISREG(status.st_mode) ||
	    (saved->identity == SAVED_BY_INODE && status.st_ino != saved->inode))
		return -ENOENT;
	int fd = open(path, O_RDONLY | O_CLOEXEC);
	if (fd < 0)
		return err_errno(err, "open %s", path);

	int rc = 0;
	if (saved->fingerprint && !has_fingerprint(fd, saved, range))
		rc = -ENOENT;
	else if (!is_between_lines(fd, saved->offset, (uint64_t)status.st_size) ||
		 (saved->marker_length && !has_marker(fd, saved)))
		rc = -ESTALE;
	close(fd);
	return rc;
}

static int search_siblings(const char **path, struct arena *arena, const struct saved_offset *saved,
			   const struct fingerprint_range *range, struct err *err)
{
	char *real = realpath(saved->path, NULL);
	const char *place = arena_printf(arena, "%s", real ? real : saved->path);
	const char *slash = strrchr(place, '/');
	const char *name = slash ? slash + 1 : place;
	struct str stem = str_of(name, strcspn(name, "."));
	struct str folder = str_of(place, (size_t)(name - place));
	DIR *entries = opendir(arena_printf(arena, "%.*s.", STR_ARG(folder)));
	int rc = -ENOENT;

	free(real);
	for (struct dirent *entry; entries && rc == -ENOENT && (entry = readdir(entries));) {
		if (!str_starts_with(str_from(entry->d_name), stem))
			continue;
		*path = arena_printf(arena, "%.*s%s", STR_ARG(folder), entry->d_name);
		rc = examine(*path, saved, range, err);
	}
	if (entries)
		closedir(entries);
	return rc;
}

int saved_offset_locate(const char **path, struct arena *arena, const struct saved_offset *saved,
			const struct fingerprint_range *range, struct err *err)
{
	int rc = examine(saved->path, saved, range, err);

	*path = saved->path;
	if (rc == -ENOENT && saved->identity != SAVED_BY_PATH)
		rc = search_siblings(path, arena, saved, range, err);
	if (rc == -ESTALE)
		return err_set(err, -ENOENT, "it was truncated or rewritten");
	if (rc == -ENOENT)
		return err_set(err, rc, "no file there has the same %s",
			       saved->fingerprint ? "fingerprint"
			       : saved->inode	  ? "inode"
						  : "name");
	return rc;
}
