/* Reading: a file's bytes become events, which are emitted with the position behind them. */
#pragma once

#include "inputs/filestream/tailer.h"

/* One turn of a queued file, which may be gone afterwards. Returns its cost, in bytes read. */
size_t harvest_turn(struct tailer *tailer, struct file *file);

/* The file has nothing more for now. It may be gone afterwards. */
void harvest_rest(struct tailer *tailer, struct file *file);

/* Emit what is held of a source: the events whose time is up; or everything, half a line too. */
void harvest_expire(struct tailer *tailer, struct source *source);
void harvest_finish(struct tailer *tailer, struct source *source);

struct origin *harvest_origin(struct intake *intake, struct arena *arena, const char *path);
