/* Families, the states of files, and whose turn it is. */
#pragma once

#include "inputs/filestream/tailer.h"

/* A family lasts while it has references. The first gives one to the family of a path. */
struct family *family_join(struct tailer *tailer, const char *path);
void family_leave(struct tailer *tailer, struct family *family); /* accepts NULL */

/* The path of a member of the family. Most are its base, and share that text. */
char *family_copy_path(const struct family *family, const char *path);
void family_free_path(const struct family *family, char *path);

/* The file that has this name, or NULL. */
struct file *file_at(const struct tailer *tailer, struct str path);

/* A log has been rotated from the successor's name to this family's, and is followed there. */
void family_succeed(struct tailer *tailer, struct family *family, const struct family *successor);

/* The family among whose files those of this one are read: its successor, or itself. */
struct family *family_for_turns(const struct tailer *tailer, struct family *family);

/* Whether a file may yet take over one of the family's orphans. */
bool family_awaits_files(const struct tailer *tailer, struct family *family);

/* Whether a file of the family is about to be read for the first time. */
bool family_has_next_file(const struct tailer *tailer, struct family *family);

/* Each of these takes the file out of the state that it was in. */
void file_rest(struct tailer *tailer, struct file *file);
void file_retry_later(struct tailer *tailer, struct file *file);
void file_examine(struct tailer *tailer, struct file *file);
void file_block(struct tailer *tailer, struct file *file, uint64_t until_ms);
void file_wait(struct tailer *tailer, struct file *file, struct family *awaited, uint64_t until_ms);
void file_enqueue(struct tailer *tailer, struct file *file); /* last in its family */

/* The next file to identify, among the ranks before `end`; or NULL. */
struct file *queue_next_unidentified(const struct tailer *tailer, enum rank end);

/* The next file to read, or NULL. Its family goes to the back, unless family_go_first follows. */
struct file *queue_next_turn(struct tailer *tailer);
void family_go_first(struct tailer *tailer, struct family *family);
