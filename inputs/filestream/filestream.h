/* For code that runs filestream inputs of its own. `self` is as in struct input_type. */
#pragma once

#include "inputs/input.h"

extern const struct input_type filestream_input;

/* Whether a running input has no file open, none to read, and nothing that it has not emitted. */
bool filestream_is_idle(const void *self);

/* Adds the position of a file of which nothing has been read. It serves only the next function. */
void filestream_encode_unread(struct buf *position, const char *path, uint64_t size);

/* For a saved position whose file is gone for good: reports what it had unread as a gap. */
void filestream_report_unread(struct intake *intake, struct str position);
