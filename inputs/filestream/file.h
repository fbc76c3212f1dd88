/* The files that scans have found, and their descriptors.
 * An open file can be finished after it is deleted, so as many stay open as the limits allow. */
#pragma once

#include "inputs/filestream/tailer.h"

struct file *file_new(struct tailer *tailer, const struct file_stat *stat); /* then file_move */
void file_move(struct tailer *tailer, struct file *file, const char *path, const char *symlink);
void file_detach(struct tailer *tailer, struct file *file);

/* The first leaves an orphan, also for content that never had a source. The second leaves no
 * trace. */
void file_remove(struct tailer *tailer, struct file *file);
void file_free(struct tailer *tailer, struct file *file);

/* Opens it if it is closed, and renews its stat. -ESTALE if its path has moved on; otherwise it
 * fails as content_recognize does. */
int file_prepare(struct tailer *tailer, struct file *file, struct err *err);

/* Deals with an error from reading or preparing it. The file may be gone afterwards. */
void file_fail(struct tailer *tailer, struct file *file, int code, const struct err *err);

/* Opens it ahead of its turn, if there is a descriptor to spare. A failure shows at the turn. */
void file_open_early(struct tailer *tailer, struct file *file);

void file_adopt_descriptor(struct tailer *tailer, struct file *file, int fd);
int file_yield_descriptor(struct tailer *tailer, struct file *file);
void file_close(struct tailer *tailer, struct file *file); /* removes it if it is detached */
void file_close_if_over_limit(struct tailer *tailer, struct file *file); /* unless it is detached */

/* Whether the open file still holds its source. Returns 1, 0 or an error. */
int file_holds_source(struct file *file, struct err *err);

/* It holds its source, so that is at least as long as the file was when last looked at. */
void file_note_length(struct file *file);

/* It holds something else now, and is to be identified anew. */
void file_lose_source(struct tailer *tailer, struct file *file);

/* Its gzip data stop short, so it waits for its writer. The file may be gone afterwards. */
void file_wait_for_archive(struct tailer *tailer, struct file *file, struct family *awaited);

bool file_is_older_than(const struct file *file, uint64_t age_ms); /* false for 0 */
void file_set_unread(struct tailer *tailer, struct file *file, uint64_t unread);
bool file_update_stat(struct tailer *tailer, struct file *file, const struct file_stat *stat);
void file_wake(struct tailer *tailer, struct file *file); /* it has changed */
bool file_poll(struct tailer *tailer, struct file *file); /* wakes it if it has */

/* Why it cannot be read, or NULL once it can. */
void file_set_problem(struct file *file, const char *problem);
