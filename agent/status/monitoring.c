#include "agent/status/monitoring.h"

#include "agent/status/metrics.h"
#include "core/base/report.h"
#include "core/base/utf8.h"
#include "core/net/http_server.h"

#define PLAIN_TEXT "text/plain; charset=utf-8"

enum { DEFAULT_PORT = 5066 };

struct monitoring {
	struct http_server *server;
	struct control_ops *ops;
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

static void serve_health(const struct monitoring *monitoring, const cJSON *status,
			 struct http_request *request)
{
	struct buf faults = {0};

	REPORT_EACH (problem, report_get(status, "diagnosis"), "problems") {
		if (strcmp(report_get_text(problem, "level"), "fault") != 0)
			continue;
		utf8_add_printable(&faults, str_from(report_get_text(problem, "message")));
		buf_add_char(&faults, '\n');
	}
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
