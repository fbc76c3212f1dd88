/* Polls Redis servers for their slow logs, and never changes them. The newest entry that was read
 * is the position. Entries that a log dropped before they were read are counted and logged. */
#include "core/base/log.h"
#include "core/base/report.h"
#include "core/base/units.h"
#include "core/net/socket.h"
#include "core/net/stream.h"
#include "inputs/input.h"
#include "inputs/position.h"
#include "inputs/redis_slowlog.h"

enum { DEFAULT_PORT = 6379, FIRST_ASK = 64, ASK_GROWTH = 16, BATCH_ENTRIES = 256 };

struct server {
	struct redis *redis;
	const char *host;
	struct address address;
	struct stream *stream; /* during a poll */
	struct redis_replies replies;
	size_t asked;
	redisReply *reply; /* whose first `unemitted` entries, the newest, wait for their turn */
	size_t unemitted;
	struct slowlog_position last;
	uint64_t missed;
	struct log_fault fault;
	struct log_fault overflow;
	struct err error; /* empty unless the last poll failed */
};

struct redis {
	struct text_list hosts;
	const char *username;
	const char *password;
	uint64_t scan_frequency_ms;
	uint64_t timeout_ms;
	struct tls_config tls;

	struct server *servers;
	struct intake *intake;
	struct tls_source tls_source;
	size_t polling;
	bool awaits_room;
	uv_timer_t *timer;
};

static const struct setting settings[] = {
	SETTING("hosts", as_list, struct redis, hosts, "127.0.0.1:6379",
		"The servers, each as host:port or unix:/path."),
	SETTING("username", as_text, struct redis, username, NULL,
		"A user who may run SLOWLOG GET; Redis's default user unless set."),
	SETTING("password", as_text, struct redis, password, NULL, "That user's password.",
		.secret = true),
	SETTING("scan_frequency", as_duration, struct redis, scan_frequency_ms, "10s",
		"How often to read the slow log.", .min = 10),
	SETTING("timeout", as_duration, struct redis, timeout_ms, "10s",
		"Give up a poll after this long without progress.", .min = 1),
	SETTING_GROUP("ssl", struct redis, tls, tls_client_settings),
	SETTINGS_END,
};

static int check_redis(void *self, struct conf_node *node, struct err *err)
{
	struct redis *redis = self;

	if (shared_library_load(&libhiredis.library, err) != 0)
		return conf_error(node, err, "%s", err->text);
	if (redis->hosts.count == 0)
		return conf_error(conf_at(node, "hosts"), err, "must not be empty");
	if (redis->username && !redis->password)
		return conf_error(node, err, "username needs a password");
	redis->servers = arena_array(node->arena, redis->hosts.count, sizeof(struct server));
	for (size_t i = 0; i < redis->hosts.count; i++) {
		struct server *server = &redis->servers[i];

		*server = (struct server){
			.redis = redis, .host = redis->hosts.items[i], .last.id = -1};
		if (address_from_text(&server->address, server->host, DEFAULT_PORT, err) != 0)
			return conf_error(conf_at(node, "hosts"), err, "%s", err->text);
	}
	return tls_check_client(&redis->tls, node, err);
}

static void send_command(struct server *server, const char *const *words, size_t count)
{
	struct buf *out = stream_output(server->stream);

	buf_printf(out, "*%zu\r\n", count);
	for (size_t i = 0; i < count; i++)
		buf_printf(out, "$%zu\r\n%s\r\n", strlen(words[i]), words[i]);
	stream_flush(server->stream);
}

static void drop_reply(struct server *server)
{
	libhiredis.freeReplyObject(server->reply);
	server->reply = NULL;
}

static void ask(struct server *server, size_t count)
{
	struct buf number = {0};

	buf_add_u64(&number, count);
	send_command(server, CHOICES("SLOWLOG", "GET", buf_cstr(&number)), 3);
	buf_free(&number);
	server->asked = count;
	drop_reply(server);
}

static void disconnect(struct server *server)
{
	if (server->stream)
		stream_close(server->stream);
	server->stream = NULL;
	redis_replies_free(&server->replies);
}

static void end_poll(struct server *server, const char *failure)
{
	struct redis *redis = server->redis;
	const struct err *any_failure = NULL;

	server->error.text[0] = '\0';
	if (failure)
		err_set(&server->error, 0, "read the slow log of %s: %s", server->host, failure);
	if (failure && !redis->intake->once)
		log_fault(&server->fault, "input %s: %s; trying again", redis->intake->id,
			  server->error.text);
	else if (log_fault_clear(&server->fault))
		log_info("input %s: reading the slow log of %s", redis->intake->id, server->host);
	disconnect(server);
	drop_reply(server);
	if (--redis->polling > 0 || !redis->intake->once)
		return;
	for (size_t i = 0; i < redis->hosts.count; i++)
		if (*redis->servers[i].error.text)
			any_failure = &redis->servers[i].error;
	intake_ended(redis->intake, any_failure);
}

/* | version:1 | id:8 | seconds:8 | duration:8 | */
static void save_position(const struct server *server)
{
	struct buf position = {0};

	position_begin(&position);
	buf_add_le(&position, (uint64_t)server->last.id, 8);
	buf_add_le(&position, (uint64_t)server->last.seconds, 8);
	buf_add_le(&position, (uint64_t)server->last.duration_us, 8);
	intake_save(server->redis->intake, str_from(server->host), buf_str(&position));
	buf_free(&position);
}

static void restore_position(void *self, struct str key, struct str position)
{
	const struct redis *redis = self;
	struct byte_reader in = position_open(position);
	struct slowlog_position last;

	last.id = (int64_t)bytes_le(&in, 8);
	last.seconds = (int64_t)bytes_le(&in, 8);
	last.duration_us = (int64_t)bytes_le(&in, 8);
	for (size_t i = 0; i < redis->hosts.count; i++) {
		struct server *server = &redis->servers[i];

		if (!str_equal(key, str_from(server->host)))
			continue;
		if (in.failed)
			log_warn(
				"input %s: the saved position in %s cannot be read; it starts over",
				redis->intake->id, server->host);
		else
			server->last = last;
	}
}

/* Emits the reply's entries, oldest first, as far as room and time allow. The last ends the poll.
 */
static void emit_entries(struct server *server)
{
	struct intake *intake = server->redis->intake;
	struct arena arena = {0};
	struct batch batch = {0};
	struct origin *origin = origin_derive(&arena, &intake->origin);
	struct value *address = path_slot(&arena, &origin->fields, PATH("service", "address"));

	if (address)
		*address = value_string(str_from(server->host));
	while (server->unemitted && intake_has_room(intake)) {
		do
			server->last = slowlog_add_event(
				&batch, origin, server->reply->element[--server->unemitted]);
		while (intake_process(intake, &batch) && server->unemitted &&
		       batch.count < BATCH_ENTRIES);
		intake_emit(intake, &batch);
		save_position(server);
	}
	batch_free(&batch);
	arena_free(&arena);
	if (server->unemitted == 0)
		end_poll(server, NULL);
}

static void take_update(struct server *server, const struct slowlog_update *update)
{
	if (update->missed && server->last.id >= 0) {
		server->missed += update->missed;
		log_fault(&server->overflow,
			  "input %s: %s entries left the slow log of %s unread; raise its "
			  "slowlog-max-len or lower scan_frequency",
			  server->redis->intake->id, units_count(update->missed).text,
			  server->host);
	}
	server->unemitted = update->count;
	disconnect(server);
	emit_entries(server);
}

static void take_reply(struct server *server)
{
	const redisReply *reply = server->reply;
	struct slowlog_update update;
	struct err err;

	if (reply->type == REDIS_REPLY_ERROR) {
		/* A server that does not know AUTH quotes the arguments in its complaint. */
		bool may_quote = !server->asked && strstr(reply->str, "unknown command");

		end_poll(server, may_quote ? "the server does not know AUTH" : reply->str);
	} else if (!server->asked) {
		ask(server, FIRST_ASK);
	} else if (slowlog_compare(reply, &server->last, &update, &err) != 0) {
		end_poll(server, err.text);
	} else if (update.count == server->asked && server->asked < SLOWLOG_MOST_ENTRIES) {
		ask(server, server->asked * ASK_GROWTH);
	} else {
		take_update(server, &update);
	}
}

static size_t on_received(void *owner, struct str bytes)
{
	struct server *server = owner;
	struct err err;

	if (redis_replies_feed(&server->replies, bytes, &err) != 0 ||
	    redis_replies_next(&server->replies, &server->reply, &err) != 0)
		end_poll(server, err.text);
	else if (server->reply)
		take_reply(server);
	return bytes.len;
}

static void on_ended(void *owner, struct str rest, const char *failure)
{
	end_poll(owner, failure ? failure : "the server closed the connection");
}

static void begin_poll(struct server *server)
{
	static const struct stream_handler handler = {.received = on_received, .ended = on_ended};
	struct redis *redis = server->redis;
	const struct stream_options options = {.loop = redis->intake->loop,
					       .timeout_ms = redis->timeout_ms,
					       .tls = redis->tls.enabled ? &redis->tls_source
									 : NULL,
					       .handler = &handler,
					       .owner = server};

	redis->polling++;
	server->asked = 0;
	server->stream = stream_dial(&server->address, &options);
	stream_expect(server->stream, true);
	if (redis->username)
		send_command(server, CHOICES("AUTH", redis->username, redis->password), 3);
	else if (redis->password && *redis->password)
		send_command(server, CHOICES("AUTH", redis->password), 2);
	else
		ask(server, FIRST_ASK);
}

static void on_timer(uv_timer_t *timer)
{
	struct redis *redis = timer->data;

	redis->awaits_room = !intake_has_room(redis->intake);
	if (redis->awaits_room)
		return;
	for (size_t i = 0; i < redis->hosts.count; i++)
		if (!redis->servers[i].stream && !redis->servers[i].reply)
			begin_poll(&redis->servers[i]);
	if (!redis->intake->once)
		uv_timer_start(timer, on_timer, redis->scan_frequency_ms, 0);
}

static void resume_redis(void *self)
{
	struct redis *redis = self;

	for (size_t i = 0; i < redis->hosts.count; i++)
		if (redis->servers[i].reply)
			emit_entries(&redis->servers[i]);
	if (redis->awaits_room)
		uv_timer_start(redis->timer, on_timer, 0, 0);
}

static int start_redis(void *self, struct intake *intake, struct err *err)
{
	struct redis *redis = self;

	redis->intake = intake;
	redis->tls_source = (struct tls_source){.config = &redis->tls};
	intake_restore(intake, restore_position, redis);
	redis->timer = timer_new(intake->loop, redis);
	uv_timer_start(redis->timer, on_timer, 0, 0);
	return 0;
}

static void stop_redis(void *self)
{
	struct redis *redis = self;

	for (size_t i = 0; i < redis->hosts.count; i++) {
		disconnect(&redis->servers[i]);
		drop_reply(&redis->servers[i]);
	}
	tls_source_free(&redis->tls_source);
	redis->awaits_room = false;
	handle_free(redis->timer);
	intake_closed(redis->intake);
}

static void report_redis(void *self, cJSON *entry)
{
	const struct redis *redis = self;
	cJSON *servers = cJSON_AddArrayToObject(entry, "servers");

	for (size_t i = 0; i < redis->hosts.count; i++) {
		const struct server *server = &redis->servers[i];
		cJSON *item = report_item(servers);

		report_text(item, "host", server->host);
		report_count(item, "missed", server->missed);
		report_text(item, "error", *server->error.text ? server->error.text : NULL);
	}
}

const struct input_type redis_input = {
	.name = "redis",
	.summary = "Reads the slow logs of Redis servers, without resetting them.",
	.settings = settings,
	.size = sizeof(struct redis),
	.has_end = true,
	.check = check_redis,
	.start = start_redis,
	.resume = resume_redis,
	.stop = stop_redis,
	.report = report_redis,
};
