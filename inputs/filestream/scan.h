/* A scan holds the disk against the known files, and has those examined that are new or changed. */
#pragma once

#include "inputs/filestream/tailer.h"

/* Before the first scan: takes over the files that the input had open before a reload. */
void scan_adopt(struct tailer *tailer, struct kept_files *kept);

void tailer_scan(struct tailer *tailer);
