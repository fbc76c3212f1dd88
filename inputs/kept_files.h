/* Open files on their way from an input that a reload stops to the one that it starts. A log that
 * has been deleted exists only as long as its descriptor. */
#pragma once

#include <stdint.h>
#include <sys/queue.h>

struct kept_file {
	TAILQ_ENTRY(kept_file) in_list;
	char *input_id;
	int fd;
	char *path;
	char *symlink;	     /* through which it was found, or NULL */
	uint64_t lost_bytes; /* if no input takes it */
};

TAILQ_HEAD(kept_files, kept_file);

/* Owns the descriptor, and copies the texts. */
void kept_files_add(struct kept_files *files, const char *input_id, int fd, const char *path,
		    const char *symlink, uint64_t lost_bytes);

/* Frees the entry, and returns its descriptor. */
int kept_files_take(struct kept_files *files, struct kept_file *file);
