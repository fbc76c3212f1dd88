/* What the names of files say about their rotation. */
#pragma once

#include "core/base/buf.h"

struct str name_folder(struct str path); /* "/" for a file at the root */
struct str name_file(struct str path);

/* The path without what rotation adds: app.log.2.gz and app.log-20260102 give app.log. */
struct str name_base(struct str path);

/* Whether one file's name is built on another's, as app.1.log is on app.log. */
bool name_derives_from(struct str path, struct str original);

/* Orders two endings that name_base took off, the older first: a higher number, an earlier date. */
int name_compare_endings(const char *a, const char *b);

/* Adds the path of the file that one with this path is made from, as gzip, the kubelet and rsync
 * name them: app.log.gz, app.log.tmp and .app.log.xq3bzr give app.log. False for other names. */
bool name_add_original(struct buf *out, struct str path);

/* Whether an editor or rsync gives such a name to a file that it is working on. */
bool name_is_temporary(struct str name);

/* Adds the path without a number or date before its extension: app-2026-01-02.log and app.1.log
 * give app.log. False if it has none. */
bool name_add_undated(struct buf *out, struct str path);
bool name_is_dated(struct str path); /* whether it has one */
