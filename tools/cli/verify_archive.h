#pragma once

#include "spool/keys.h"
#include "tools/cli/command.h"

/* `holdfast verify ARCHIVE`: checks an export or a bucket, and prints the findings.
 * With `is_strict`, one that is intact fails for the losses that it has on record. */
enum exit_status archive_verify(const char *place, const struct public_key *keys, size_t key_count,
				bool is_strict);
