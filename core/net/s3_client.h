/* One signed request at a time to a bucket, on the loop. It does not retry. */
#pragma once

#include "core/net/http_client.h"
#include "core/net/s3_settings.h"

enum { S3_LONGEST_KEY = 1024 };

struct s3_client;

enum s3_result {
	S3_DONE,
	S3_NO_SUCH_KEY,
	S3_KEY_EXISTS, /* an upload never replaces an object */
	S3_TOO_LARGE,
	S3_BROKEN_OFF,	/* cut or stalled, once connected */
	S3_UNAVAILABLE, /* no connection, or an error that AWS says to try again */
	S3_REFUSED,	/* by any other error, which a person must look into */
};

struct s3_reply {
	enum s3_result result;
	const char *reason; /* unless it is done; may echo a secret */
	const char *code;   /* S3's name for the error, or "" */
	struct str body;
	uint64_t retry_after_ms;
};

/* Bytes to upload, with the checksums that S3 holds them against. */
struct s3_body {
	struct str bytes;
	uint8_t sha256[32];
	uint8_t md5[16]; /* without it, Amazon refuses to lock an object */
};

struct s3_body s3_body_of(struct str bytes); /* on any thread */

struct s3_request {
	const char *key;	      /* NULL for the bucket itself */
	const char *query;	      /* NULL, or encoded and sorted by name, with = after each */
	const struct s3_body *upload; /* makes it a PUT; its bytes are borrowed until `done` */
	struct text_list headers;
	http_sink_fn sink; /* optional, as in http_call */
};

/* All that they point to must outlive the client. */
struct s3_client_options {
	const struct s3_config *config;
	uv_loop_t *loop;
	uint64_t timeout_ms;
	struct meter *meter;
	/* Never runs from inside a call to the client. The reply lasts until the next request. */
	void (*done)(void *owner, const struct s3_reply *reply);
	void *owner;
};

int s3_client_open(struct s3_client **opened, const struct s3_client_options *options,
		   struct err *err);

/* Unless it fails, as without keys, `done` follows. */
int s3_client_start(struct s3_client *client, const struct s3_request *request, struct err *err);

/* A header of the latest reply, or NULL. Valid until the client is used again. */
const char *s3_client_header(struct s3_client *client, const char *name);
int64_t s3_client_modified_ns(struct s3_client *client); /* its Last-Modified, or 0 */

/* -ETIME if this machine's clock is too far from the one that the server last showed. */
int s3_client_check_clock(const struct s3_client *client, struct err *err);

/* Abandons a request that is under way; `done` does not run for it. */
void s3_client_close(struct s3_client *client);

/* Adds text as a value in a query must be written for its signature to hold. */
void s3_add_encoded(struct buf *out, struct str text);
