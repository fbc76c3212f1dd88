/* A problem with a file comes back at every scan. It is logged when it starts. */
#pragma once

#include "inputs/filestream/tailer.h"

/* A failure makes a run that has an end exit with 1. */
void tailer_complain(struct tailer *tailer, bool is_failure, const char *format, ...)
	PRINTF_LIKE(3);
void complaints_expire(struct tailer *tailer);
