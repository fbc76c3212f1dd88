/* A scan holds the disk against the known files, and has those examined that are new or changed. */
#pragma once

#include "inputs/filestream/tailer.h"

/* Before the first scan: takes over the files that the input had open before a reload. */
void scan_adopt(struct tailer *tailer, struct kept_files *kept);

/* Files must not be read, polled or closed until scan_continue returns true. It returns false if
 * clock_coarse_ns() reaches `until_ns` first. */
void scan_begin(struct tailer *tailer);
bool scan_continue(struct tailer *tailer, int64_t until_ns);
