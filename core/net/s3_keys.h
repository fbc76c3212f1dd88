/* The keys that sign requests to a bucket: from its settings, or from a file as AWS's tools write
 * it, of at most 1 MiB. Each is registered as a secret. */
#pragma once

#include "core/net/s3_settings.h"

/* A zeroed one is ready; arena_free releases it. */
struct s3_keys {
	const char *id;
	const char *secret;
	const char *token; /* NULL unless they are temporary */
	uint64_t file_stamp;
	struct arena arena;
};

/* Reads the file again if it has changed. */
int s3_keys_refresh(struct s3_keys *keys, const struct s3_config *config, struct err *err);
