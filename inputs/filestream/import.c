#include "inputs/filestream/import.h"

#include "core/base/bytes.h"
#include "inputs/filestream/saved.h"

#include <fcntl.h>
#include <limits.h>

static int describe(struct saved *saved, struct content *content, const struct file_stat *stat,
		    uint64_t offset, struct err *err)
{
	int rc = content_recognize(content, err);

	if (rc != 0 && rc != -ENODATA)
		return rc;
	saved->id = stat->id;
	saved->followed_since_ns = stat->modified_ns;
	saved->seal = content_seal(content);
	if (offset == FILESTREAM_END && content->archive) {
		saved->is_complete = true;
		return 0;
	}
	if (offset == FILESTREAM_END)
		offset = stat->size;
	do {
		saved->mark = (struct mark){.position = reader_position_at(offset)};
		rc = offset > INT64_MAX ? -ENODATA
					: mark_advance(&saved->mark, content, offset, STR(""), err);
	} while (rc == -EINPROGRESS);
	saved->known_end = offset;
	return rc == -ENODATA ? err_set(err, rc, "it is shorter than the offset") : rc;
}

int filestream_position_at(const char *path, uint64_t offset, struct buf *key, struct buf *position,
			   struct err *err)
{
	struct saved saved = {.path = str_from(path)};
	struct content content;
	struct file_stat stat;
	char target[PATH_MAX];
	int rc = stat_path(path, AT_SYMLINK_NOFOLLOW, &stat);

	if (rc == 0 && (S_ISLNK(stat.mode) || *path != '/') && realpath(path, target)) {
		saved.alias = *path == '/' ? saved.path : STR("");
		saved.path = str_from(target);
	}
	rc = content_open(&content, path, &stat);
	if (rc != 0)
		return err_set(err, rc, "%s: %s", path, strerror(-rc));
	rc = describe(&saved, &content, &stat, offset, err);
	content_close(&content);
	if (rc != 0)
		return err_prefix(err, rc, "%s", path);
	buf_add_le(key, content_hash(file_id_key(&stat.id)), 8);
	saved_encode(position, &saved);
	return 0;
}
