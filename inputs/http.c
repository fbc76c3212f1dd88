/* Receives JSON or text in the body of a POST, and answers 200 once all of it is committed.
 *
 *	waiting -> being read -> held -> answered
 *
 * Requests are read in order, as the intake has room. One that has waited for a few seconds, or
 * for which there is no memory, gets 503, and none of it has been stored. */
#include "core/base/clock.h"
#include "core/base/compress.h"
#include "core/base/log.h"
#include "core/base/report.h"
#include "core/event/kinds.h"
#include "core/net/http_server.h"
#include "core/net/socket.h"
#include "core/wire/documents.h"
#include "inputs/network/record.h"

#include <openssl/crypto.h>
#include <strings.h>
#include <sys/queue.h>

#define BUSY "the spool is full, or requests come faster than it takes them"
#define MOST_WAITING_BYTES (8 * MIB)

enum { DEFAULT_PORT = 8080, PATIENCE_MS = 2000, TICK_MS = 500, STOP_PATIENCE_MS = 1000 };

struct post {
	TAILQ_ENTRY(post) in_list;
	struct http_request *request;
	struct buf body;
	size_t sent_size;
	uint64_t came_at_ms;
	bool is_begun;
	enum body_type type;
	struct documents documents;
	uint64_t events;
	uint64_t unparsed; /* of those: meant as JSON objects, and kept as text */
	uint64_t ticket;
};

TAILQ_HEAD(posts, post);

struct http {
	struct listener_config listening;
	const char *path;
	const char *token;
	struct path target;
	struct path path_field;
	uint64_t max_message_size;
	uint64_t max_inflated_size;

	struct intake *intake;
	struct http_server *server;
	uv_timer_t *timer;
	struct posts waiting;
	struct posts uncommitted;
	size_t waiting_bytes;
	struct batch batch;
	bool is_stopping;

	uint64_t accepted;
	uint64_t refused;
	struct log_fault fault;
	struct err last_refusal;
};

static const struct setting settings[] = {
	SETTING_GROUP("", struct http, listening, listener_settings),
	SETTING("path", as_text, struct http, path, NULL,
		"Take requests for this path only. By default any path will do."),
	SETTING("bearer_token", as_text, struct http, token, NULL,
		"Take only requests with the header `Authorization: Bearer` and this token.",
		.secret = true),
	SETTING("target", as_field, struct http, target, NULL,
		"The field that takes a JSON object. Left out or empty, it is the top level."),
	SETTING("path_field", as_field, struct http, path_field, NULL,
		"The field that takes the request's path, such as url.path."),
	SETTING("max_message_size", as_size, struct http, max_message_size, "10MiB",
		"Answer 413 to a request whose body is longer than this on the wire.", .min = KIB,
		.max = 512 * MIB),
	SETTING("max_inflated_size", as_size, struct http, max_inflated_size, "64MiB",
		"Answer 413 to a request whose compressed body holds more than this.", .min = KIB,
		.max = 1024 * MIB),
	SETTINGS_END,
};

static void reply_json(struct http_request *request, unsigned status, cJSON *document)
{
	char *text = mem_check(cJSON_PrintUnformatted(document));

	http_reply(request, status, "application/json", str_from(text));
	cJSON_free(text);
	cJSON_Delete(document);
}

static void refuse(struct http *http, struct http_request *request, unsigned status,
		   const char *reason)
{
	cJSON *document = cJSON_CreateObject();

	http->refused++;
	err_set(&http->last_refusal, 0, "%u: %s", status, reason);
	log_fault(&http->fault, "input %s: refused a request with %s", http->intake->id,
		  http->last_refusal.text);
	if (status == 503)
		http_reply_header(request, "Retry-After", "1");
	report_text(document, "error", reason);
	reply_json(request, status, document);
}

static bool has_token(const struct http *http, const struct http_request *request)
{
	static const char scheme[] = "Bearer ";
	const char *given = http_request_header(request, "Authorization");

	if (!given || strncasecmp(given, scheme, strlen(scheme)) != 0)
		return false;
	struct str token = str_trim(str_from(given + strlen(scheme)));
	return token.len == strlen(http->token) &&
	       CRYPTO_memcmp(token.ptr, http->token, token.len) == 0;
}

static bool read_encoding(const struct http_request *request, enum compression *format)
{
	static const struct {
		const char *name;
		enum compression format;
	} encodings[] = {{"identity", COMPRESSION_NONE},
			 {"gzip", COMPRESSION_GZIP},
			 {"x-gzip", COMPRESSION_GZIP},
			 {"deflate", COMPRESSION_ZLIB},
			 {"zstd", COMPRESSION_ZSTD}};
	const char *given = http_request_header(request, "Content-Encoding");

	*format = COMPRESSION_NONE;
	for (size_t i = 0; given && i < ARRAY_SIZE(encodings); i++) {
		if (strcasecmp(given, encodings[i].name) == 0) {
			*format = encodings[i].format;
			return true;
		}
	}
	return !given;
}

/* What other shippers and forms send unless told otherwise. As lines, it would be garbage. */
static bool is_unreadable(const char *content_type)
{
	return content_type &&
	       (strcasestr(content_type, "msgpack") || strcasestr(content_type, "protobuf") ||
		strcasestr(content_type, "multipart/"));
}

static void screen(void *context, struct http_request *request)
{
	struct http *http = context;
	enum compression format;

	if (http->token && !has_token(http, request)) {
		http_reply_header(request, "WWW-Authenticate", "Bearer");
		refuse(http, request, 401, "the token is missing or wrong");
	} else if (http->path && strcmp(request->path, http->path) != 0) {
		refuse(http, request, 404, "events are not taken at this path");
	} else if (strcmp(request->method, "POST") != 0 && strcmp(request->method, "PUT") != 0) {
		http_reply_header(request, "Allow", "POST, PUT");
		refuse(http, request, 405, "send events with POST");
	} else if (!read_encoding(request, &format)) {
		http_reply_header(request, "Accept-Encoding", "gzip, deflate, zstd");
		refuse(http, request, 415, "Content-Encoding is not gzip, deflate or zstd");
	} else if (is_unreadable(http_request_header(request, "Content-Type"))) {
		refuse(http, request, 415,
		       "Content-Type is MessagePack, protobuf or multipart: send JSON or text");
	}
}

static void free_post(struct posts *list, struct post *post)
{
	TAILQ_REMOVE(list, post, in_list);
	buf_free(&post->body);
	free(post);
}

static void refuse_waiting(struct http *http, struct post *post, unsigned status,
			   const char *reason)
{
	refuse(http, post->request, status, reason);
	http->waiting_bytes -= post->sent_size;
	free_post(&http->waiting, post);
}

static int inflate_body(const struct http *http, struct post *post, struct err *err)
{
	enum compression format;
	struct buf inflated = {0};

	if (!read_encoding(post->request, &format) || format == COMPRESSION_NONE)
		return 0;
	int rc = decompress_add(&inflated, format, buf_str(&post->body),
				(size_t)http->max_inflated_size, err);
	buf_free(&post->body);
	post->body = inflated;
	return rc;
}

/* All that can refuse a request comes before its first event. */
static int begin(const struct http *http, struct post *post, struct err *err)
{
	int rc = inflate_body(http, post, err);

	post->is_begun = true;
	post->type = body_type_of(http_request_header(post->request, "Content-Type"));
	if (rc == 0)
		rc = documents_open(&post->documents, buf_str(&post->body), post->type, err);

	struct documents ahead = post->documents;
	struct str document;
	while (rc == 0 && ahead.rest.len > http->intake->max_event_size &&
	       documents_next(&ahead, &document))
		rc = record_check_size(http->intake, document.len, err);
	return rc;
}

static const struct origin *origin_of(struct http *http, const struct post *post)
{
	struct arena *arena = &http->batch.arena;

	if (http->path_field.count == 0)
		return &http->intake->origin;
	struct origin *origin = origin_derive(arena, &http->intake->origin);
	struct value *slot = path_slot(arena, &origin->fields, &http->path_field);
	if (slot)
		*slot = value_string(arena_copy(arena, str_from(post->request->path)));
	return origin;
}

/* Emits one batch of the request's events. */
static void emit_some(struct http *http, struct post *post)
{
	struct batch *batch = &http->batch;
	const struct origin *origin = origin_of(http, post);
	int64_t now_ns = event_read_time();
	size_t size = 0;
	struct str document;

	while (size + batch->arena.size < RECORD_BATCH_BYTES &&
	       documents_next(&post->documents, &document)) {
		struct event *event = batch_add(batch, origin, now_ns, document);

		if (post->documents.are_json ||
		    (post->type != BODY_TEXT && str_starts_with(str_trim(document), STR("{"))))
			post->unparsed += !record_absorb_json(event, &batch->arena, &http->target);
		size += document.len + sizeof(*event);
		post->events++;
		if (!intake_process(http->intake, batch))
			break;
	}
	intake_emit(http->intake, batch);
}

static void await_commit(struct http *http, struct post *post)
{
	buf_free(&post->body);
	http->waiting_bytes -= post->sent_size;
	post->ticket = intake_commit_soon(http->intake);
	TAILQ_REMOVE(&http->waiting, post, in_list);
	TAILQ_INSERT_TAIL(&http->uncommitted, post, in_list);
}

static void resume(void *self)
{
	struct http *http = self;
	struct post *post;
	struct err err;

	while (!http->is_stopping && (post = TAILQ_FIRST(&http->waiting)) &&
	       intake_has_room(http->intake)) {
		int rc = post->is_begun ? 0 : begin(http, post, &err);

		if (rc != 0) {
			refuse_waiting(http, post, rc == -EBADMSG ? 400 : 413, err.text);
			continue;
		}
		emit_some(http, post);
		if (post->documents.rest.len == 0)
			await_commit(http, post);
	}
}

static void on_tick(uv_timer_t *timer)
{
	struct http *http = timer->data;
	uint64_t now_ms = clock_monotonic_ms();
	struct post *next;

	for (struct post *post = TAILQ_FIRST(&http->waiting); post; post = next) {
		next = TAILQ_NEXT(post, in_list);
		if (!post->is_begun && now_ms - post->came_at_ms >= PATIENCE_MS)
			refuse_waiting(http, post, 503, BUSY);
	}
	if (TAILQ_EMPTY(&http->waiting))
		uv_timer_stop(timer);
}

static void handle(void *context, struct http_request *request)
{
	struct http *http = context;

	if (http->is_stopping || http->waiting_bytes >= MOST_WAITING_BYTES) {
		refuse(http, request, 503, http->is_stopping ? "the input is stopping" : BUSY);
		return;
	}
	struct post *post = mem_alloc(sizeof(*post));
	post->request = request;
	post->came_at_ms = clock_monotonic_ms();
	post->sent_size = request->body.len;
	buf_add_str(&post->body, request->body);
	http->waiting_bytes += post->sent_size;
	TAILQ_INSERT_TAIL(&http->waiting, post, in_list);
	resume(http);
	if (!TAILQ_EMPTY(&http->waiting) && !uv_is_active((uv_handle_t *)http->timer))
		uv_timer_start(http->timer, on_tick, TICK_MS, TICK_MS);
}

static void free_posts(struct posts *list)
{
	struct post *next;

	for (struct post *post = TAILQ_FIRST(list); post; post = next) {
		next = TAILQ_NEXT(post, in_list);
		free_post(list, post);
	}
}

static void close_input(uv_timer_t *timer)
{
	struct http *http = timer->data;

	http_server_close(http->server);
	free_posts(&http->waiting);
	free_posts(&http->uncommitted);
	batch_free(&http->batch);
	handle_free(http->timer);
	intake_closed(http->intake);
}

static void committed(void *self, uint64_t ticket)
{
	struct http *http = self;
	struct post *next;

	for (struct post *post = TAILQ_FIRST(&http->uncommitted); post && post->ticket <= ticket;
	     post = next) {
		cJSON *document = cJSON_CreateObject();

		next = TAILQ_NEXT(post, in_list);
		report_count(document, "accepted", post->events);
		if (post->unparsed > 0)
			report_count(document, "unparsed", post->unparsed);
		reply_json(post->request, 200, document);
		http->accepted++;
		free_post(&http->uncommitted, post);
		if (http->is_stopping && !next)
			close_input(http->timer);
	}
}

static void stop(void *self)
{
	struct http *http = self;

	http->is_stopping = true;
	uv_timer_start(http->timer, close_input,
		       TAILQ_EMPTY(&http->uncommitted) ? 0 : STOP_PATIENCE_MS, 0);
}

static int check(void *self, struct conf_node *node, struct err *err)
{
	struct http *http = self;

	if (http->path && http->path[0] != '/')
		return conf_error(conf_at(node, "path"), err, "a path starts with /");
	if (http->token && !http->token[0])
		return conf_error(conf_at(node, "bearer_token"), err, "the token is empty");
	return listener_check(&http->listening, node, DEFAULT_PORT, err);
}

static int start(void *self, struct intake *intake, struct err *err)
{
	struct http *http = self;
	const struct http_service service = {.max_body = (size_t)http->max_message_size,
					     .screen = screen,
					     .handle = handle,
					     .context = http};

	http->intake = intake;
	TAILQ_INIT(&http->waiting);
	TAILQ_INIT(&http->uncommitted);
	http->timer = timer_new(intake->loop, http);
	return http_server_open(&http->server, intake->loop, &http->listening, &service, err);
}

static void report(void *self, cJSON *entry)
{
	const struct http *http = self;
	cJSON *requests = cJSON_AddObjectToObject(entry, "requests");

	report_count(requests, "accepted", http->accepted);
	report_count(requests, "refused", http->refused);
	report_text(requests, "last_error", http->refused ? http->last_refusal.text : NULL);
}

static int sample(void *self, struct intake *intake, struct str bytes, struct err *err)
{
	const struct http *http = self;

	return record_sample(intake, bytes, &http->target, err);
}

const struct input_type http_input = {
	.name = "http",
	.summary = "Receives JSON or text in POST requests, on port 8080 unless set, and answers "
		   "after the commit.",
	.settings = settings,
	.size = sizeof(struct http),
	.listens = true,
	.check = check,
	.start = start,
	.resume = resume,
	.committed = committed,
	.stop = stop,
	.report = report,
	.sample = sample,
};
