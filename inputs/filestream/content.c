#include "inputs/filestream/content.h"

#include "core/base/buf.h"
#include "core/base/mem.h"

#include <fcntl.h>
#include <unistd.h>
#include <xxhash.h>
#include <zlib.h>

enum { SEEK_STEP = 32 * 1024, STEPS_PER_CALL = 64 };

struct known_hash {
	uint64_t end;
	uint64_t hash;
};

struct archive {
	gzFile stream; /* on a descriptor of its own; NULL until it is needed */
	uint64_t seal;
	uint64_t offset;
	uint64_t length; /* UINT64_MAX until the end has been met */
	bool is_unfinished;
	struct excerpt head;
	struct buf unread;	  /* if not empty, it ends at the offset */
	struct excerpt recent;	  /* ends at the offset */
	struct known_hash *known; /* so that asking again needs no second pass */
	size_t known_count;
	size_t known_capacity;
};

#define GZIP_MAGIC STR("\x1f\x8b")

/* Text can begin with bzip2's "BZh" and a level, so that one is known by its first block. */
static const struct {
	size_t offset;
	struct str magic;
	const char *name;
} other_compressions[] = {
	{0, {"\x28\xb5\x2f\xfd", 4}, "zstd"}, {0, {"\xfd\x37zXZ", 5}, "xz"},
	{4, {"1AY&SY", 6}, "bzip2"},	      {0, {"\x04\x22\x4d\x18", 4}, "lz4"},
	{0, {"PK\x03\x04", 4}, "zip"},
};

int content_open(struct content *content, const char *path, struct file_stat *stat)
{
	*content = (struct content){.fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY)};
	int rc = content->fd < 0 ? -errno : stat_descriptor(content->fd, stat);

	if (rc == 0 && !S_ISREG(stat->mode))
		rc = -EINVAL;
	if (rc != 0)
		content_close(content);
	return rc;
}

static bool is_inflating(const struct content *content)
{
	return content->archive && content->archive->stream;
}

void content_stop_inflating(struct content *content)
{
	if (!is_inflating(content))
		return;
	gzclose(content->archive->stream);
	content->archive->stream = NULL;
	buf_free(&content->archive->unread);
}

void content_forget(struct content *content)
{
	content_stop_inflating(content);
	if (content->archive)
		free(content->archive->known);
	free(content->archive);
	*content = (struct content){.fd = content->fd};
}

void content_close(struct content *content)
{
	content_forget(content);
	if (content->fd >= 0)
		close(content->fd);
	content->fd = -1;
}

static int read_stored(int fd, uint64_t offset, char *buffer, size_t size, size_t *len,
		       struct err *err)
{
	for (*len = 0; *len < size;) {
		ssize_t got = pread(fd, buffer + *len, size - *len, (off_t)(offset + *len));

		if (got == 0)
			break;
		if (got < 0 && errno != EINTR)
			return err_errno(err, "read");
		*len += (size_t)MAX(got, 0);
	}
	return 0;
}

static void slide(struct excerpt *excerpt, struct str bytes)
{
	size_t added = MIN(bytes.len, EXCERPT_SIZE);
	size_t kept = MIN(excerpt->len, EXCERPT_SIZE - added);

	memmove(excerpt->bytes, excerpt->bytes + excerpt->len - kept, kept);
	memcpy(excerpt->bytes + kept, bytes.ptr + bytes.len - added, added);
	excerpt->len = kept + added;
}

static int inflate_next(struct archive *archive, char *buffer, size_t size, size_t *len,
			struct err *err)
{
	int got = gzread(archive->stream, buffer, (unsigned)size);
	int status;
	const char *reason = gzerror(archive->stream, &status);

	*len = (size_t)MAX(got, 0);
	if (status == Z_MEM_ERROR)
		mem_exhausted();
	if (got < 0) {
		const char *colon = strrchr(reason, ':'); /* after zlib's name for the descriptor */

		return err_set(err, -EBADMSG, "the gzip data cannot be read%s", colon ? colon : "");
	}
	archive->unread.len = 0;
	slide(&archive->recent, str_of(buffer, *len));
	archive->offset += *len;
	if (*len < size) {
		archive->length = archive->offset;
		archive->is_unfinished = status == Z_BUF_ERROR;
	}
	return 0;
}

static int start_inflating(struct content *content, struct err *err)
{
	struct archive *archive = content->archive;

	content_stop_inflating(content);
	int fd = lseek(content->fd, 0, SEEK_SET) == 0 ? fcntl(content->fd, F_DUPFD_CLOEXEC, 0) : -1;
	if (fd < 0)
		return err_errno(err, "rewind");
	archive->stream = mem_check(gzdopen(fd, "rb"));
	archive->offset = archive->recent.len = 0;
	return 0;
}

/* Stops at the end if that comes first. */
static int seek(struct content *content, uint64_t offset, struct err *err)
{
	struct archive *archive = content->archive;
	char skipped[SEEK_STEP];
	size_t len;

	if (!archive->stream || offset < archive->offset) {
		int rc = start_inflating(content, err);

		if (rc != 0)
			return rc;
	}
	for (unsigned steps = 0; archive->offset < MIN(offset, archive->length); steps++) {
		if (steps == STEPS_PER_CALL)
			return -EINPROGRESS;
		int rc = inflate_next(archive, skipped,
				      (size_t)MIN(offset - archive->offset, SEEK_STEP), &len, err);
		if (rc != 0)
			return rc;
	}
	return 0;
}

/* A gzip file ends with the checksum and length of its data. */
static int open_archive(struct content *content, struct err *err)
{
	struct file_stat stat;
	char last[64];
	size_t len;
	int rc = stat_descriptor(content->fd, &stat);

	if (rc != 0)
		return err_set(err, rc, "stat: %s", strerror(-rc));
	rc = read_stored(content->fd, stat.size - MIN(stat.size, sizeof(last)), last, sizeof(last),
			 &len, err);
	if (rc != 0)
		return rc;

	struct archive *archive = content->archive = mem_alloc(sizeof(*archive));
	archive->seal = XXH3_64bits_withSeed(last, len, stat.size) | 1;
	archive->length = UINT64_MAX;
	rc = start_inflating(content, err);
	if (rc != 0)
		return rc;
	return inflate_next(archive, archive->head.bytes, EXCERPT_SIZE, &archive->head.len, err);
}

int content_recognize(struct content *content, struct err *err)
{
	char bytes[16] = {0};
	struct str start = str_of(bytes, 0);

	if (content->is_recognized || content->archive)
		return 0;
	int rc = read_stored(content->fd, 0, bytes, sizeof(bytes), &start.len, err);
	if (rc != 0)
		return rc;
	if (str_starts_with(GZIP_MAGIC, str_head(start, GZIP_MAGIC.len)))
		return start.len < GZIP_MAGIC.len ? -ENODATA : open_archive(content, err);
	for (size_t i = 0; i < ARRAY_SIZE(other_compressions); i++)
		if (str_starts_with(str_skip(start, MIN(other_compressions[i].offset, start.len)),
				    other_compressions[i].magic))
			return err_set(err, -ENOTSUP,
				       "it is compressed with %s, and only gzip can be read",
				       other_compressions[i].name);
	content->is_recognized = start.len == sizeof(bytes);
	return 0;
}

int content_read(struct content *content, uint64_t offset, void *buffer, size_t size,
		 struct str *bytes, struct err *err)
{
	struct archive *archive = content->archive;

	*bytes = str_of(buffer, 0);
	if (!archive)
		return read_stored(content->fd, offset, buffer, size, &bytes->len, err);
	size_t kept = offset + archive->unread.len == archive->offset
			      ? MIN(archive->unread.len, size)
			      : 0;
	if (kept)
		memcpy(buffer, archive->unread.data, kept);
	int rc = kept ? 0 : seek(content, offset, err);
	if (rc == 0 && kept < size && offset + kept < archive->length)
		rc = inflate_next(archive, (char *)buffer + kept, size - kept, &bytes->len, err);
	bytes->len += kept;
	return rc;
}

void content_unread(struct content *content, struct str rest)
{
	if (!content->archive)
		return;
	content->archive->unread.len = 0;
	buf_add_str(&content->archive->unread, rest);
}

int content_head(struct content *content, struct excerpt *head, struct err *err)
{
	if (!content->archive)
		return read_stored(content->fd, 0, head->bytes, EXCERPT_SIZE, &head->len, err);
	*head = content->archive->head;
	return 0;
}

uint64_t content_hash(struct str bytes)
{
	return XXH3_64bits(bytes.ptr, bytes.len);
}

static int hash_in_archive(struct content *content, uint64_t end, uint64_t *hash, struct err *err)
{
	struct archive *archive = content->archive;

	if (end > archive->length)
		return -ENODATA;
	if (end <= archive->head.len) {
		*hash = content_hash(str_of(archive->head.bytes, (size_t)end));
		return 0;
	}
	for (size_t i = 0; i < archive->known_count; i++) {
		if (archive->known[i].end == end) {
			*hash = archive->known[i].hash;
			return 0;
		}
	}
	int rc = seek(content, end, err);
	if (rc != 0 || archive->offset != end)
		return rc != 0 ? rc : -ENODATA;
	*hash = content_hash(str_of(archive->recent.bytes, archive->recent.len));
	archive->known = mem_grow(archive->known, &archive->known_capacity,
				  archive->known_count + 1, sizeof(*archive->known));
	archive->known[archive->known_count++] = (struct known_hash){end, *hash};
	return 0;
}

int content_hash_before(struct content *content, uint64_t end, uint64_t *hash, struct err *err)
{
	size_t wanted = (size_t)MIN(end, EXCERPT_SIZE);
	struct excerpt excerpt;

	if (content->archive)
		return hash_in_archive(content, end, hash, err);
	int rc = read_stored(content->fd, end - wanted, excerpt.bytes, wanted, &excerpt.len, err);
	if (rc != 0 || excerpt.len < wanted)
		return rc != 0 ? rc : -ENODATA;
	*hash = content_hash(str_of(excerpt.bytes, excerpt.len));
	return 0;
}

int content_reaches(struct content *content, uint64_t end, struct err *err)
{
	uint64_t ignored;
	int rc = content_hash_before(content, end, &ignored, err);

	return rc == 0 ? true : rc == -ENODATA ? false : rc;
}

bool content_has_text_at(const struct content *content, uint64_t offset)
{
	static const char nuls[4]; /* the widest character */
	char bytes[sizeof(nuls)] = {0};

	return pread(content->fd, bytes, sizeof(bytes), (off_t)offset) > 0 &&
	       memcmp(bytes, nuls, sizeof(nuls)) != 0;
}

uint64_t content_skip_hole(const struct content *content, uint64_t offset)
{
	off_t data = lseek(content->fd, (off_t)offset, SEEK_DATA);

	if (data < 0)
		return errno == ENXIO ? UINT64_MAX : offset;
	return MAX((uint64_t)data, offset);
}

uint64_t content_seal(const struct content *content)
{
	return content->archive ? content->archive->seal : 0;
}

bool content_is_unfinished(const struct content *content)
{
	return content->archive && content->archive->is_unfinished;
}

uint64_t content_stored_offset(const struct content *content)
{
	return is_inflating(content) ? (uint64_t)MAX(gzoffset(content->archive->stream), 0) : 0;
}

uint64_t content_length(const struct content *content)
{
	return content->archive->length;
}
