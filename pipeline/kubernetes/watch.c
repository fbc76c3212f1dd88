/* A list names no resourceVersion, so it is never answered from a cache that lags: an object that
 * it lacks did not exist when it began. */
#include "pipeline/kubernetes/watch.h"

#include "core/base/random.h"
#include "core/base/secret.h"
#include "core/base/utf8.h"
#include "core/event/json.h"
#include "core/net/http_client.h"
#include "core/net/socket.h"
#include "pipeline/kubernetes/splitter.h"

#include <ctype.h>

enum {
	PAGE_SIZE = 500,
	MOST_PAGES = 1000,
	LIST_TIMEOUT_MS = 30 * 1000, /* without progress */
	SHORTEST_WATCH_SECONDS = 300,
	SPACING_MS = 500, /* between the starts of two lists, or of two watches */
	FIRST_BACKOFF_MS = 250,
	LONGEST_BACKOFF_MS = 10 * 1000,
	LONGEST_RETRY_AFTER_MS = 5 * 60 * 1000,
	RECOVERY_MS = 2 * LIST_TIMEOUT_MS,
	HTTP_GONE = 410,
};

struct watch {
	struct watch_options options;
	struct watch_state state;
	uv_timer_t *timer;
	struct meter meter;
	bool is_listing;
	bool has_failed_to_list;
	struct buf version; /* from which to watch */
	struct buf page;    /* the token of the next one, or empty */
	unsigned pages;
	uint64_t list_began_ms;
	uint64_t watch_began_ms;
	uint64_t backoff_ms;
	uint64_t retried_ms; /* after the latest failure */
	struct log_fault fault;
	struct log_fault skipped;

	struct request {
		struct http_client *client; /* NULL between requests */
		struct arena arena;
		struct access access;
		struct splitter splitter;
		enum { REPLY_FINE, REPLY_EXPIRED, REPLY_BROKEN } reply;
		struct err failure; /* of a broken one */
	} request;
};

static void on_timer(uv_timer_t *timer);

static void end_request(struct watch *watch)
{
	struct request *request = &watch->request;

	if (request->client)
		http_client_close(request->client);
	splitter_free(&request->splitter);
	arena_free(&request->arena);
	*request = (struct request){0};
}

static void go_on(struct watch *watch, uint64_t earliest_ms)
{
	uint64_t now_ms = clock_monotonic_ms();

	end_request(watch);
	uv_timer_start(watch->timer, on_timer, MAX(earliest_ms, now_ms) - now_ms, 0);
}

static void begin_list(struct watch *watch, uint64_t earliest_ms)
{
	watch->is_listing = true;
	watch->page.len = 0;
	watch->pages = 0;
	go_on(watch, earliest_ms);
}

static void fail(struct watch *watch, const char *cause, uint64_t retry_after_ms)
{
	const struct access *access = &watch->request.access;
	struct buf masked = {0};

	/* Not at each complete list: a server that lists but will not watch is one fault. */
	if (clock_monotonic_ms() > watch->retried_ms + RECOVERY_MS) {
		watch->backoff_ms = 0;
		log_fault_clear(&watch->fault);
	}
	/* Only now, as secrets are kept for good and a token lasts an hour. */
	if (access->token)
		secret_register(str_from(access->token));
	secret_add_masked(&masked, str_from(cause));
	err_set(&watch->state.failure, -EIO, "cannot %s %s: %.*s",
		watch->is_listing ? "list" : "watch", watch->options.resource,
		STR_ARG(utf8_head(buf_str(&masked), 500)));
	buf_free(&masked);
	watch->has_failed_to_list = watch->is_listing;
	log_fault(&watch->fault, "Kubernetes: %s; trying again", watch->state.failure.text);

	watch->backoff_ms = MIN(MAX(2 * watch->backoff_ms, FIRST_BACKOFF_MS), LONGEST_BACKOFF_MS);
	uint64_t wait_ms = watch->backoff_ms / 2 + random_below(watch->backoff_ms / 2);
	watch->retried_ms =
		clock_monotonic_ms() + MAX(wait_ms, MIN(retry_after_ms, LONGEST_RETRY_AFTER_MS));
	begin_list(watch, watch->retried_ms);
	watch->options.settled(watch->options.owner, false);
}

static void remember(struct buf *kept, const struct value *object, struct str name)
{
	kept->len = 0;
	buf_add_str(kept, value_text(value_get(value_get(object, STR("metadata")), name)));
}

/* From within the reply, where the client must be left alone. */
static void abandon(struct watch *watch, bool has_expired, struct str cause)
{
	watch->request.reply = has_expired ? REPLY_EXPIRED : REPLY_BROKEN;
	err_set(&watch->request.failure, -EPROTO, "%.*s", STR_ARG(cause));
	uv_timer_start(watch->timer, on_timer, 0, 0);
}

static void take_change(struct watch *watch, const struct value *change)
{
	struct str type = value_text(value_get(change, STR("type")));
	const struct value *object = value_get(change, STR("object"));
	const struct value *code = value_get(object, STR("code"));
	struct str message = value_text(value_get(object, STR("message")));

	if (!object || !STR_IS_ONE_OF(type, "ADDED", "MODIFIED", "DELETED", "BOOKMARK")) {
		abandon(watch, code && code->type == VALUE_INT && code->integer == HTTP_GONE,
			message.len ? message : STR("the reply is not that of a watch"));
		return;
	}
	remember(&watch->version, object, STR("resourceVersion"));
	if (!str_equal(type, STR("BOOKMARK")))
		watch->options.seen(watch->options.owner, object, str_equal(type, STR("DELETED")));
}

/* Whoever may create one outsized pod must not cost the others their fields. */
static void take_item(void *context, struct str text)
{
	struct watch *watch = context;
	struct err err = {"it is larger than 4 MiB"};
	struct arena scratch = {0};
	struct value item;

	if (watch->request.reply != REPLY_FINE)
		return;
	if (!text.ptr || json_parse(&item, &scratch, text, &err) != 0)
		log_fault(&watch->skipped, "Kubernetes: one of the %s is passed over: %s",
			  watch->options.resource, err.text);
	else if (watch->is_listing)
		watch->options.seen(watch->options.owner, &item, false);
	else
		take_change(watch, &item);
	arena_free(&scratch);
}

static void on_bytes(void *owner, struct str bytes)
{
	struct watch *watch = owner;

	if (watch->request.reply == REPLY_FINE &&
	    !splitter_feed(&watch->request.splitter, bytes, take_item, watch))
		abandon(watch, false, STR("the reply is not that of an API server"));
}

static void end_page(struct watch *watch)
{
	struct request *request = &watch->request;
	struct value list = {0};
	struct err err;

	if (json_parse(&list, &request->arena, buf_str(&request->splitter.rest), &err) != 0 ||
	    !value_get(&list, STR("items"))) {
		fail(watch, "the reply is not a whole list", 0);
		return;
	}
	remember(&watch->version, &list, STR("resourceVersion"));
	remember(&watch->page, &list, STR("continue"));
	if (watch->page.len && ++watch->pages == MOST_PAGES) {
		fail(watch, "the list has over 1,000 pages", 0);
		return;
	}
	go_on(watch, 0);
	if (watch->page.len)
		return;
	watch->is_listing = false;
	watch->state.listed_since_ms = watch->list_began_ms;
	watch->state.failure.text[0] = '\0';
	if (watch->has_failed_to_list)
		log_info("Kubernetes: the API server lists %s again", watch->options.resource);
	watch->has_failed_to_list = false;
	watch->options.settled(watch->options.owner, true);
}

static void refused(struct watch *watch, const struct http_response *response)
{
	struct arena *arena = &watch->request.arena;
	struct str message = STR_NONE;
	struct value status;
	struct err ignored;

	if (json_parse(&status, arena, response->body, &ignored) == 0)
		message = value_text(value_get(&status, STR("message")));
	fail(watch,
	     arena_printf(arena, "HTTP %u%s%.*s", response->status, message.len ? ": " : "",
			  STR_ARG(message.len ? message : STR(""))),
	     response->retry_after_ms);
}

static void on_done(void *owner, const struct http_response *response)
{
	struct watch *watch = owner;
	const struct request *request = &watch->request;

	if (request->reply != REPLY_FINE)
		return; /* the timer is due */
	if (response->failure)
		fail(watch, response->failure, 0);
	else if (response->status == HTTP_GONE && (!watch->is_listing || watch->page.len))
		begin_list(watch, watch->list_began_ms + SPACING_MS);
	else if (response->status / 100 != 2)
		refused(watch, response);
	else if (watch->is_listing)
		end_page(watch);
	else if (request->splitter.rest.len || request->splitter.is_in_item)
		fail(watch, "the reply is not that of a watch", 0);
	else
		go_on(watch, watch->watch_began_ms + SPACING_MS);
}

static void add_escaped(struct buf *url, const char *before, struct str text)
{
	if (text.len)
		buf_add_str(url, str_from(before));
	for (size_t i = 0; i < text.len; i++) {
		unsigned char byte = (unsigned char)text.ptr[i];

		buf_printf(url, isalnum(byte) || byte == '-' ? "%c" : "%%%02X", byte);
	}
}

static const char *make_url(struct watch *watch, unsigned watch_seconds)
{
	const struct watch_options *options = &watch->options;
	struct buf url = {0};

	buf_printf(&url, "%s/api/v1", watch->request.access.server);
	if (options->namespace)
		add_escaped(&url, "/namespaces/", str_from(options->namespace));
	buf_printf(&url, "/%s?", options->resource);
	if (watch->is_listing) {
		buf_printf(&url, "limit=%d", PAGE_SIZE);
		add_escaped(&url, "&continue=", buf_str(&watch->page));
	} else {
		buf_printf(&url, "watch=true&allowWatchBookmarks=true&timeoutSeconds=%u",
			   watch_seconds);
		add_escaped(&url, "&resourceVersion=", buf_str(&watch->version));
	}
	if (options->selector)
		add_escaped(&url, "&fieldSelector=", str_from(options->selector));
	return arena_take(&watch->request.arena, &url).ptr;
}

static int start_request(struct watch *watch, struct err *err)
{
	struct request *request = &watch->request;
	unsigned seconds = SHORTEST_WATCH_SECONDS + (unsigned)random_below(SHORTEST_WATCH_SECONDS);
	const char *headers[2] = {"Accept: application/json"};
	int rc = access_load(&request->access, &request->arena, watch->options.access, err);

	if (rc != 0)
		return rc;
	if (watch->options.only_metadata)
		headers[0] = arena_printf(&request->arena,
					  "Accept: application/json;as=PartialObjectMetadata%s;"
					  "g=meta.k8s.io;v=v1,application/json",
					  watch->is_listing ? "List" : "");
	if (request->access.token)
		headers[1] = arena_printf(&request->arena, "Authorization: Bearer %s",
					  request->access.token);
	request->splitter.is_list = watch->is_listing;

	struct http_client_options options = {
		.loop = watch->options.loop,
		.timeout_ms = LIST_TIMEOUT_MS + (watch->is_listing ? 0 : seconds * 1000),
		.meter = &watch->meter,
		.tls = &request->access.tls,
		.proxy_url = request->access.proxy,
		.done = on_done,
		.owner = watch,
	};
	struct http_call call = {.method = "GET",
				 .url = make_url(watch, seconds),
				 .headers = {headers, headers[1] ? 2 : 1},
				 .sink = on_bytes};
	rc = http_client_open(&request->client, &options, err);
	return rc != 0 ? rc : http_client_start(request->client, &call, err);
}

static void on_timer(uv_timer_t *timer)
{
	struct watch *watch = timer->data;
	struct err err;

	if (watch->request.reply == REPLY_EXPIRED) {
		watch_list_again(watch);
		return;
	}
	if (watch->request.reply == REPLY_BROKEN) {
		fail(watch, watch->request.failure.text, 0);
		return;
	}
	if (!watch->is_listing) {
		watch->watch_began_ms = clock_monotonic_ms();
	} else if (!watch->page.len) {
		watch->list_began_ms = clock_monotonic_ms();
		watch->state.list_number++;
	}
	if (start_request(watch, &err) != 0)
		fail(watch, err.text, 0);
}

struct watch *watch_open(const struct watch_options *options)
{
	struct watch *watch = mem_alloc(sizeof(*watch));

	watch->options = *options;
	watch->timer = timer_new(options->loop, watch);
	begin_list(watch, 0);
	return watch;
}

const struct watch_state *watch_state(const struct watch *watch)
{
	return &watch->state;
}

void watch_list_again(struct watch *watch)
{
	if (!watch->is_listing)
		begin_list(watch, watch->list_began_ms + SPACING_MS);
}

void watch_close(struct watch *watch)
{
	if (!watch)
		return;
	end_request(watch);
	handle_free(watch->timer);
	buf_free(&watch->version);
	buf_free(&watch->page);
	free(watch);
}
