/* The spool's folder: the names in it, and its lock. */
#pragma once

#include "spool/format/class.h"

#define SEGMENT_SUFFIX ".seg"
#define APPENDED_SUFFIX ".blocks"
#define LETTERS_SUFFIX ".dead"
#define MARKER_NAME "newest"
#define CATALOG_NAME "catalog"
#define RESERVE_NAME "reserve"
#define SEGMENT_DRAFT_NAME "segment.tmp"
#define PLAIN_DRAFT_NAME "rewrite.tmp"

struct folder {
	const char *path;
	int fd;
};

struct block_file_name {
	char text[96];
};

struct listed_file {
	struct block_file_id file;
	uint64_t size;
};

typedef ARRAY(struct listed_file) file_list;

/* The errors after which the same may work later. */
bool error_is_no_room(int rc);
bool error_is_transient(int rc);

struct block_file_name block_file_name(const struct block_file_id *file);
uint64_t block_file_next_id(uint64_t last_id);

/* The folder borrows path. */
int folder_open(struct folder *folder, const char *path, struct err *err);
int folder_lock(const struct folder *folder, struct err *err);
void folder_close(struct folder *folder);

/* Readers share a lock, and no segments are merged while they do. Neither side waits for it.
 * Returns a descriptor, whose closing ends the lock; -EWOULDBLOCK if the other side has it. */
int folder_lock_segments(const struct folder *folder, bool is_reader);

/* -ESTALE if the path no longer leads to the folder, which the next start would then not find. */
int folder_check_path(const struct folder *folder, struct err *err);

int folder_sync(const struct folder *folder, struct err *err);

/* Returns a descriptor. A new file is private to the folder's owner. */
int folder_open_file(const struct folder *folder, const char *name, int flags, struct err *err);

int folder_sync_file(const struct folder *folder, const char *name, struct err *err);

/* A file that is not there is removed already. */
int folder_remove(const struct folder *folder, const char *name, struct err *err);

/* The files of blocks, by id. */
int folder_list(const struct folder *folder, file_list *files, struct err *err);

uint64_t folder_file_size(const struct folder *folder, const char *name); /* 0 if unknown */
uint64_t folder_free_bytes(const struct folder *folder);
