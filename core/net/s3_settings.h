/* Where a bucket is, and where its keys come from. What the settings leave out is taken from the
 * variables that AWS's own tools read. */
#pragma once

#include "core/net/tls.h"

#define S3_SCHEME "s3://"

struct s3_config {
	const char *url;
	const char *endpoint;
	const char *region;
	const char *access_key_id; /* once checked, NULL if the keys are in credentials_file */
	const char *secret_access_key;
	const char *session_token;
	const char *credentials_file;
	const char *profile;
	const char *proxy_url;
	struct tls_config tls;

	/* Worked out by the check. */
	const char *bucket;
	const char *prefix;	/* "", or it ends with a slash */
	const char *bucket_url; /* for HTTP, without a slash at its end */
};

extern const struct setting s3_settings[];

/* After loading. It reads no file. */
int s3_check(struct s3_config *config, struct conf_node *node, struct err *err);

/* Loads and checks the settings of a command, which has only the URL. */
int s3_config_from_url(struct s3_config *config, struct arena *arena, const char *url,
		       struct err *err);
