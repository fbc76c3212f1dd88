/* The bytes of a log, at offsets that are the same before and after it is compressed.
 *
 * Getting to an offset in an archive takes time, so a call may give -EINPROGRESS after a few
 * milliseconds: make the same call again. */
#pragma once

#include "core/base/err.h"
#include "inputs/filestream/stat.h"

/* How much of a log's start, and of what comes before an offset, identifies it. */
enum { EXCERPT_SIZE = 1024 };

struct excerpt {
	char bytes[EXCERPT_SIZE];
	size_t len;
};

struct content {
	int fd;			 /* -1 if closed */
	bool is_recognized;	 /* as text or as an archive */
	struct archive *archive; /* NULL for text */
};

/* Opens a regular file without ever waiting. Returns 0 or -errno. */
int content_open(struct content *content, const char *path, struct file_stat *stat);
void content_close(struct content *content);

/* For a file that has been rewritten: it stays open, and must be recognized again. */
void content_forget(struct content *content);

/* Inflating takes memory and a descriptor. The next read of the archive starts it again. */
void content_stop_inflating(struct content *content);

/* Looks at how the file starts; reading needs this first. -ENODATA if it is too early to tell,
 * -ENOTSUP for a compression other than gzip. */
int content_recognize(struct content *content, struct err *err);

/* Reads fewer bytes than asked for only at the end. */
int content_read(struct content *content, uint64_t offset, void *buffer, size_t size,
		 struct str *bytes, struct err *err);

/* The end of the latest read will be asked for again. An archive keeps it, so as not to start over.
 */
void content_unread(struct content *content, struct str rest);

int content_head(struct content *content, struct excerpt *head, struct err *err);

/* The hash of the excerpt that ends at an offset; -ENODATA if the content is shorter. */
int content_hash_before(struct content *content, uint64_t end, uint64_t *hash, struct err *err);
uint64_t content_hash(struct str bytes);

/* Whether the content is at least this long. Returns 1, 0 or an error. */
int content_reaches(struct content *content, uint64_t end, struct err *err);

/* For text: whether there is a character other than NUL at the offset. */
bool content_has_text_at(const struct content *content, uint64_t offset);

/* Where a hole at the offset ends: the offset itself if there is none, UINT64_MAX if no data
 * follows. */
uint64_t content_skip_hole(const struct content *content, uint64_t offset);

/* For archives: a number that differs once the file does, and is never 0; whether the latest read
 * ran out of file before the data ended; how many of the file's bytes have been used; and the
 * length of the content, once a call has met its end. */
uint64_t content_seal(const struct content *content);
bool content_is_unfinished(const struct content *content);
uint64_t content_stored_offset(const struct content *content);
uint64_t content_length(const struct content *content);
