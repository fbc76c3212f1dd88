#include "agent/status/monitoring.h"

#include "agent/status/metrics.h"
#include "core/base/clock.h"
#include "core/base/report.h"
#include "core/base/units.h"
#include "core/base/utf8.h"
#include "core/net/http_server.h"

#define PLAIN_TEXT "text/plain; charset=utf-8"

enum { DEFAULT_PORT = 5066 };

struct monitoring {
	struct http_server *server;
	struct control_ops *ops;
	uint64_t stall_timeout_ms;
};

const struct setting monitoring_settings[] = {
	SETTING_GROUP("", struct monitoring_config, listener, listener_settings),
	SETTING("stall_timeout", as_duration, struct monitoring_config, stall_timeout_ms, "5m",
		"/healthz fails once a required output has had events waiting for this long "
		"without delivering any.",
		.min = 1),
	SETTINGS_END,
};

static int refuse_without_host(void *context, const char *path, struct conf_node *leaf,
			       struct err *err)
{
	if (leaf->is_default || leaf->kind == CONF_NULL)
		return 0;
	return conf_error(leaf, err,
			  "nothing is served without monitoring.host, such as 127.0.0.1:%d",
			  DEFAULT_PORT);
}

int monitoring_check(struct monitoring_config *config, struct conf_node *node, struct err *err)
{
	if (config->listener.host)
		return listener_check(&config->listener, node, DEFAULT_PORT, err);
	return node ? conf_each_leaf(node, refuse_without_host, NULL, err) : 0;
}

/* For how long events have waited for the output while this agent delivered none. */
static uint64_t stalled_ms(const cJSON *status, const cJSON *output)
{
	int64_t since_ns = MAX(report_get_time(output, "last_delivery_at"),
			       report_get_time(output, "oldest_waiting_at"));
	int64_t quiet_ms = clock_wall_ns() / NS_PER_MS - since_ns / NS_PER_MS;
	uint64_t uptime_ms = report_get_count(report_get(status, "agent"), "uptime_seconds") * 1000;

	return MIN((uint64_t)MAX(quiet_ms, 0), uptime_ms);
}

static bool is_waited_for(const cJSON *output)
{
	return report_get_flag(output, "required") && report_get_flag(output, "configured");
}

static bool is_in_state(const cJSON *output, const char *wanted)
{
	const char *state = report_get_text(output, "state");

	return state && strcmp(state, wanted) == 0;
}

static bool has_backlog_in(const cJSON *status, const char *class_name)
{
	REPORT_EACH (output, status, "outputs")
		REPORT_EACH (class, output, "classes")
			if (is_waited_for(output) && report_get_count(class, "waiting") &&
			    strcmp(report_get_text(class, "name"), class_name) == 0)
				return true;
	return false;
}

/* Delivering the other classes does not help one that is full by a limit of its own. It counts as
 * that from half of the limit, since intake stops some way short of it. */
static void check_classes(const cJSON *status, struct buf *faults)
{
	const cJSON *spool = report_get(status, "spool");

	REPORT_EACH (class, spool, "classes") {
		const char *name = report_get_text(class, "name");
		uint64_t limit = report_get_count(class, "max_bytes");

		if (report_get_flag(class, "full") &&
		    limit < report_get_count(spool, "max_bytes") &&
		    report_get_count(class, "used_bytes") > limit / 2 &&
		    !has_backlog_in(status, name))
			buf_printf(faults, "class %s is full, and delivery cannot make room\n",
				   name);
	}
}

/* Adds a line for each fault. */
static void check_health(const struct monitoring *monitoring, const cJSON *status,
			 struct buf *faults)
{
	bool is_full = report_get_flag(report_get(status, "spool"), "full");
	bool has_backlog = false;

	REPORT_EACH (output, status, "outputs") {
		uint64_t waiting = report_get_count(output, "waiting");
		uint64_t stalled = stalled_ms(status, output);
		const char *error = report_get_text(output, "last_error");

		if (!waiting || !is_waited_for(output))
			continue;
		has_backlog = true;
		bool is_spent = is_in_state(output, "budget_spent");
		if (is_full && is_spent)
			buf_printf(faults,
				   "the spool is full, and output %s has spent its budget\n",
				   report_get_text(output, "id"));
		bool is_paused = is_in_state(output, "paused");
		if (is_full && is_paused)
			buf_printf(faults, "the spool is full, and output %s is paused\n",
				   report_get_text(output, "id"));
		if (stalled < monitoring->stall_timeout_ms || is_spent || is_paused ||
		    is_in_state(output, "gathering"))
			continue;
		buf_printf(faults, "output %s has delivered nothing for %s, with %s waiting: ",
			   report_get_text(output, "id"), units_duration(stalled).text,
			   units_count(waiting).text);
		utf8_add_printable(faults, str_from(error ? error : "no reply yet"));
		buf_add_char(faults, '\n');
	}
	size_t length = faults->len;
	check_classes(status, faults);
	if (is_full && !has_backlog && faults->len == length)
		buf_add_str(faults, STR("the spool is full, and delivery cannot make room\n"));
}

static void serve_health(const struct monitoring *monitoring, const cJSON *status,
			 struct http_request *request)
{
	struct buf faults = {0};

	check_health(monitoring, status, &faults);
	http_reply(request, faults.len ? 503 : 200, PLAIN_TEXT,
		   faults.len ? buf_str(&faults) : STR("ok\n"));
	buf_free(&faults);
}

static void serve_metrics(const struct monitoring *monitoring, const cJSON *status,
			  struct http_request *request)
{
	struct buf text = {0};

	metrics_add(&text, status);
	metrics_add_devices(&text, monitoring->ops);
	http_reply(request, 200, "text/plain; version=0.0.4; charset=utf-8", buf_str(&text));
	buf_free(&text);
}

static void serve_status(const struct monitoring *monitoring, const cJSON *status,
			 struct http_request *request)
{
	char *json = cJSON_PrintUnformatted(status);

	http_reply(request, 200, "application/json", str_from(json));
	free(json);
}

static const struct {
	const char *path;
	void (*serve)(const struct monitoring *monitoring, const cJSON *status,
		      struct http_request *request);
} pages[] = {{"/healthz", serve_health}, {"/metrics", serve_metrics}, {"/status", serve_status}};

static void handle(void *context, struct http_request *request)
{
	struct monitoring *monitoring = context;

	if (strcmp(request->method, "GET") != 0 && strcmp(request->method, "HEAD") != 0) {
		http_reply_header(request, "Allow", "GET, HEAD");
		http_reply(request, 405, PLAIN_TEXT, STR("only GET and HEAD are served\n"));
		return;
	}
	for (size_t i = 0; i < ARRAY_SIZE(pages); i++) {
		if (strcmp(request->path, pages[i].path) != 0)
			continue;
		cJSON *status = monitoring->ops->status(monitoring->ops);
		pages[i].serve(monitoring, status, request);
		cJSON_Delete(status);
		return;
	}
	http_reply(request, 404, PLAIN_TEXT, STR("there are /metrics, /status and /healthz\n"));
}

int monitoring_start(struct monitoring **monitoring, uv_loop_t *loop,
		     const struct monitoring_config *config, struct control_ops *ops,
		     struct err *err)
{
	*monitoring = NULL;
	if (!config->listener.host)
		return 0;

	struct monitoring *made = mem_alloc(sizeof(*made));
	const struct http_service service = {.max_body = KIB, .handle = handle, .context = made};
	made->ops = ops;
	made->stall_timeout_ms = config->stall_timeout_ms;
	int rc = http_server_open(&made->server, loop, &config->listener, &service, err);
	if (rc != 0) {
		free(made);
		return err_prefix(err, rc, "monitoring");
	}
	*monitoring = made;
	return 0;
}

void monitoring_stop(struct monitoring *monitoring)
{
	if (!monitoring)
		return;
	http_server_close(monitoring->server);
	free(monitoring);
}
