/* Patterns of paths. Unlike glob(3), these know `**`, and tell which folders they look in. */
#pragma once

#include "core/base/arena.h"
#include "core/base/buf.h"
#include "core/base/err.h"

#include <dirent.h>

enum { GLOB_MAX_DEPTH = 8 }; /* the levels that `**` stands for */

struct glob {
	const char *text; /* with the folder that it starts at */
	const struct glob_part *parts;
	size_t count;
};

/* A relative pattern starts at the current folder. The glob lives in the arena. */
int glob_compile(struct glob *glob, struct arena *arena, const char *pattern, bool is_recursive,
		 struct err *err);

/* Without touching the disk. */
bool glob_matches(const struct glob *glob, const char *path);

/* The paths last for the call only. All but `match` are optional. */
struct glob_visitor {
	/* A path that matches; if `is_named`, its last part is no pattern, and it may not exist. */
	void (*match)(struct glob_visitor *visitor, const char *path, bool is_named);
	/* Comes before the folder is looked at, and is the latest call before its matches. It may
	 * not exist. */
	void (*folder)(struct glob_visitor *visitor, const char *path);
	void (*failure)(struct glob_visitor *visitor, const char *folder,
			int code); /* to list it */
};

void glob_walk(const struct glob *glob, struct glob_visitor *visitor);

/* The same, one name at a time. Set the visitor and zero the rest. */
struct glob_walk {
	struct glob_visitor *visitor;
	struct glob_place *first; /* a queue of places to look at */
	struct glob_place *last;
	DIR *listing; /* of the first */
	struct buf path;
};

void glob_walk_add(struct glob_walk *walk, const struct glob *glob);

/* Everything in the folder is a match. */
void glob_walk_add_folder(struct glob_walk *walk, const char *folder);

/* False once all that was added has been visited; the walk then holds nothing. */
bool glob_walk_step(struct glob_walk *walk);
