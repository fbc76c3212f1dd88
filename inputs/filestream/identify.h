/* Gives a file its source, or checks the one that it has, and decides what it does next. */
#pragma once

#include "inputs/filestream/tailer.h"

/* For an unidentified file, which may be gone afterwards. False if it takes a further call. */
bool identify_file(struct tailer *tailer, struct file *file);
