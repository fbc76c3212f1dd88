/* The logs of a container that is not being read yet. They are kept open, so that they outlast its
 * removal, and what is lost all the same becomes a gap. `intake` is the container's own. */
#pragma once

#include "inputs/input.h"

/* Zero it, and TAILQ_INIT the files. */
struct held_files {
	struct kept_files files;
	enum { POSITIONS_UNCHECKED, POSITIONS_NONE, POSITIONS_SOME } positions;
};

size_t held_files_count(const struct held_files *held);

/* Opens the file, unless it is held already. A failure shows when it is read. */
void held_files_add(struct held_files *held, const struct intake *intake, const char *path);

/* Saves how much waits, for a container that is gone at the next start. */
void held_files_save(struct held_files *held, struct intake *intake);

/* Takes that back, once it is decided whether the container is read. */
void held_files_forget(struct held_files *held, struct intake *intake);

/* Closes all, and records a gap for each that has been deleted. */
void held_files_give_up(struct held_files *held, struct intake *intake);
void held_files_close(struct held_files *held);
