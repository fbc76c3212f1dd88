#pragma once

#include "spool/keys.h"
#include "tools/cli/command.h"

/* `holdfast verify ARCHIVE`: checks what `export` wrote, and prints the findings. */
enum exit_status archive_verify(const char *path, const struct public_key *keys, size_t key_count);
