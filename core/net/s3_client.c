#include "core/net/s3_client.h"

#include "core/base/clock.h"
#include "core/base/units.h"
#include "core/base/utf8.h"
#include "core/net/libcurl.h"
#include "core/net/s3_keys.h"
#include "core/net/s3_xml.h"

#include <openssl/evp.h>

enum {
	MOST_SKEW_MS = 15 * 60 * 1000, /* what Amazon allows a signature */
	MOST_OWN_HEADERS = 4,
	LONGEST_MESSAGE = 300,
};

struct s3_client {
	struct s3_client_options options;
	struct http_client *http;
	struct s3_keys keys;
	bool is_uploading;
	http_sink_fn sink;
	bool knows_server_time;
	int64_t server_time_offset_ms; /* from the monotonic clock */
	struct arena scratch;	       /* of a request and its reply */
};

struct s3_body s3_body_of(struct str bytes)
{
	struct s3_body body = {.bytes = bytes};

	/* This MD5 guards against accidents, which a system in FIPS mode allows if it is told. */
	if (EVP_Q_digest(NULL, "SHA256", NULL, bytes.ptr, bytes.len, body.sha256, NULL) != 1 ||
	    EVP_Q_digest(NULL, "MD5", "-fips", bytes.ptr, bytes.len, body.md5, NULL) != 1)
		mem_exhausted();
	return body;
}

void s3_add_encoded(struct buf *out, struct str text)
{
	/* To libcurl a length of 0 means strlen. */
	char *encoded =
		mem_check(libcurl.curl_easy_escape(NULL, text.len ? text.ptr : "", (int)text.len));

	buf_add_str(out, str_from(encoded));
	libcurl.curl_free(encoded);
}

const char *s3_client_header(struct s3_client *client, const char *name)
{
	return http_client_header(client->http, name);
}

/* 0 if the reply has no such date. */
static int64_t date_ns(struct s3_client *client, const char *header)
{
	const char *text = s3_client_header(client, header);
	int64_t seconds = text ? libcurl.curl_getdate(text, NULL) : 0;

	return seconds > 0 && seconds < INT64_MAX / NS_PER_SECOND ? seconds * NS_PER_SECOND : 0;
}

int64_t s3_client_modified_ns(struct s3_client *client)
{
	return date_ns(client, "Last-Modified");
}

int s3_client_check_clock(const struct s3_client *client, struct err *err)
{
	int64_t ahead_ms = clock_wall_ns() / NS_PER_MS - (int64_t)clock_monotonic_ms() -
			   client->server_time_offset_ms;

	if (!client->knows_server_time || llabs(ahead_ms) <= MOST_SKEW_MS)
		return 0;
	/* Whole minutes, so that one fault keeps its wording. */
	return err_set(err, -ETIME, "this machine's clock is %s %s the server's",
		       units_duration(((uint64_t)llabs(ahead_ms) + 30000) / 60000 * 60000).text,
		       ahead_ms > 0 ? "ahead of" : "behind");
}

static enum s3_result result_of(unsigned status, const char *code)
{
	static const char *const passing[] = {"RequestTimeout", "IncompleteBody", "BadDigest",
					      "XAmzContentSHA256Mismatch"};

	if (strcmp(code, "NoSuchKey") == 0 || strcmp(code, "NoSuchVersion") == 0)
		return S3_NO_SUCH_KEY;
	if (status == 412)
		return S3_KEY_EXISTS;
	if (status == 413 || strcmp(code, "EntityTooLarge") == 0)
		return S3_TOO_LARGE;
	for (size_t i = 0; i < ARRAY_SIZE(passing); i++)
		if (strcmp(code, passing[i]) == 0)
			return S3_UNAVAILABLE;
	/* 409 is an upload that met another of the same key. */
	return status == 408 || status == 409 || status == 429 || (status >= 500 && status != 501)
		       ? S3_UNAVAILABLE
		       : S3_REFUSED;
}

static void add_advice(struct s3_client *client, struct buf *text)
{
	const char *region = s3_client_header(client, "x-amz-bucket-region");
	struct err clock;

	if (region && strcmp(region, client->options.config->region) != 0)
		buf_printf(text, "; the bucket's region is %.64s", region);
	else if (s3_client_check_clock(client, &clock) != 0)
		buf_printf(text, "; %s", clock.text);
}

/* Only the code and the message are shown: other parts of an error repeat the request. */
static void read_error(struct s3_client *client, const struct http_response *response,
		       struct s3_reply *reply)
{
	struct arena *arena = &client->scratch;
	struct str error = xml_find(response->body, "Error");
	const char *code = xml_text(arena, error, "Code");
	const char *message = xml_text(arena, error, "Message");
	struct buf text = {0};
	struct buf printable = {0};

	reply->code = code ? code : "";
	reply->result = result_of(response->status, reply->code);
	buf_printf(&text, "HTTP %u", response->status);
	if (code)
		buf_printf(&text, " %.64s: %.*s", code, LONGEST_MESSAGE, message ? message : "");
	else
		buf_add_str(&text, STR(" without a reply of S3"));
	add_advice(client, &text);
	utf8_add_printable(&printable, buf_str(&text));
	reply->reason = arena_copy(arena, buf_str(&printable)).ptr;
	buf_free(&text);
	buf_free(&printable);
}

static void on_response(void *owner, const struct http_response *response)
{
	struct s3_client *client = owner;
	struct s3_reply reply = {.reason = response->failure,
				 .code = "",
				 .body = response->body,
				 .retry_after_ms = response->retry_after_ms};
	int64_t server_time_ns = date_ns(client, "Date");

	/* A download's date is that of its start, which may be long ago. */
	if (server_time_ns && !client->sink) {
		client->knows_server_time = true;
		client->server_time_offset_ms =
			server_time_ns / NS_PER_MS - (int64_t)clock_monotonic_ms();
	}
	if (response->failure)
		reply.result = response->was_connected ? S3_BROKEN_OFF : S3_UNAVAILABLE;
	/* A captive portal says 200 too, but gives the upload no ETag. */
	else if (response->status / 100 != 2 ||
		 (client->is_uploading && (!s3_client_header(client, "ETag") || reply.body.len)))
		read_error(client, response, &reply);
	client->options.done(client->options.owner, &reply);
}

static void on_bytes(void *owner, struct str bytes)
{
	struct s3_client *client = owner;

	client->sink(client->options.owner, bytes);
}

int s3_client_open(struct s3_client **opened, const struct s3_client_options *options,
		   struct err *err)
{
	struct s3_client *client = mem_alloc(sizeof(*client));
	const struct http_client_options http = {.loop = options->loop,
						 .timeout_ms = options->timeout_ms,
						 .meter = options->meter,
						 .tls = &options->config->tls,
						 .proxy_url = options->config->proxy_url,
						 .done = on_response,
						 .owner = client};
	int rc = http_client_open(&client->http, &http, err);

	if (rc != 0) {
		free(client);
		return rc;
	}
	client->options = *options;
	*opened = client;
	return 0;
}

/* Moves the text to the scratch arena. */
static const char *keep(struct s3_client *client, struct buf *text)
{
	const char *kept = arena_copy(&client->scratch, buf_str(text)).ptr;

	buf_free(text);
	return kept;
}

static const char *make_url(struct s3_client *client, const struct s3_request *request)
{
	struct str rest = str_from(request->key ? request->key : "");
	struct buf url = {0};
	struct str part;
	bool has_more;

	buf_add_str(&url, str_from(client->options.config->bucket_url));
	do {
		has_more = str_cut(&rest, '/', &part);
		buf_add_char(&url, '/');
		s3_add_encoded(&url, part);
	} while (has_more);
	if (request->query)
		buf_printf(&url, "?%s", request->query);
	return keep(client, &url);
}

static struct text_list make_headers(struct s3_client *client, const struct s3_request *request)
{
	const struct s3_body body = request->upload ? *request->upload : s3_body_of(STR(""));
	const char **lines = arena_array(&client->scratch,
					 request->headers.count + MOST_OWN_HEADERS, sizeof(*lines));
	struct buf line = {0};
	size_t count = 0;

	for (; count < request->headers.count; count++)
		lines[count] = request->headers.items[count];
	buf_add_str(&line, STR("x-amz-content-sha256: "));
	buf_add_hex(&line, str_of(body.sha256, sizeof(body.sha256)));
	lines[count++] = keep(client, &line);
	if (client->keys.token)
		lines[count++] = arena_printf(&client->scratch, "x-amz-security-token: %s",
					      client->keys.token);
	if (request->upload) {
		buf_add_str(&line, STR("Content-MD5: "));
		buf_add_base64(&line, str_of(body.md5, sizeof(body.md5)));
		lines[count++] = keep(client, &line);
		lines[count++] = "If-None-Match: *";
	}
	return (struct text_list){lines, count};
}

int s3_client_start(struct s3_client *client, const struct s3_request *request, struct err *err)
{
	const struct s3_config *config = client->options.config;
	int rc = s3_keys_refresh(&client->keys, config, err);

	if (rc != 0)
		return rc;
	arena_reset(&client->scratch);
	client->is_uploading = request->upload != NULL;
	client->sink = request->sink;

	const struct http_call call = {
		.method = request->upload ? "PUT" : "GET",
		.url = make_url(client, request),
		.headers = make_headers(client, request),
		.body = request->upload ? request->upload->bytes : STR_NONE,
		.sink = request->sink ? on_bytes : NULL,
		.aws = {.scope = arena_printf(&client->scratch, "aws:amz:%s:s3", config->region),
			.key_id = client->keys.id,
			.secret = client->keys.secret}};
	return http_client_start(client->http, &call, err);
}

void s3_client_close(struct s3_client *client)
{
	http_client_close(client->http);
	arena_free(&client->keys.arena);
	arena_free(&client->scratch);
	free(client);
}
