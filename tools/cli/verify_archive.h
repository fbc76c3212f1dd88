#pragma once

#include "spool/keys.h"
#include "tools/cli/command.h"

/* `holdfast verify ARCHIVE`: checks an export or a bucket, and prints the findings. */
enum exit_status archive_verify(const char *place, const struct public_key *keys, size_t key_count);
