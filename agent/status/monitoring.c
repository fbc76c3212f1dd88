#include "agent/status/monitoring.h"

#include "agent/status/device_list.h"
#include "agent/status/host_check.h"
#include "agent/status/metrics.h"
#include "agent/status/page_files.h"
#include "core/base/report.h"
#include "core/base/utf8.h"
#include "core/net/http_server.h"

#define PLAIN_TEXT "text/plain; charset=utf-8"

enum { DEFAULT_PORT = 5066 };

struct monitoring {
	struct http_server *server;
	const struct monitoring_config *config;
	struct control_ops *ops;
	struct history *history;
};

const struct setting monitoring_settings[] = {
	SETTING_GROUP("", struct monitoring_config, listener, listener_settings),
	SETTING("allowed_hosts", as_list, struct monitoring_config, allowed_hosts, NULL,
		"Further names by which the pages may be asked for, such as a proxy's. IP "
		"addresses, "
		"localhost, the machine's name and that in `host` always may."),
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
	for (size_t i = 0; i < config->allowed_hosts.count; i++)
		if (strpbrk(config->allowed_hosts.items[i], ":/*, "))
			return conf_error(conf_at(node, "allowed_hosts"), err,
					  "expected whole names such as logs.example, without a "
					  "scheme or a port");
	if (config->listener.host)
		return listener_check(&config->listener, node, DEFAULT_PORT, err);
	return node ? conf_each_leaf(node, refuse_without_host, NULL, err) : 0;
}

static void reply_json(struct http_request *request, cJSON *document)
{
	char *json = cJSON_PrintUnformatted(document);

	http_reply(request, 200, "application/json", str_from(json));
	free(json);
	cJSON_Delete(document);
}

static void serve_health(const struct monitoring *monitoring, struct http_request *request)
{
	cJSON *status = monitoring->ops->status(monitoring->ops);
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
	cJSON_Delete(status);
}

static void serve_metrics(const struct monitoring *monitoring, struct http_request *request)
{
	cJSON *status = monitoring->ops->status(monitoring->ops);
	struct buf text = {0};

	metrics_add(&text, status);
	metrics_add_devices(&text, status, monitoring->ops);
	http_reply(request, 200, "text/plain; version=0.0.4; charset=utf-8", buf_str(&text));
	buf_free(&text);
	cJSON_Delete(status);
}

static void serve_status(const struct monitoring *monitoring, struct http_request *request)
{
	reply_json(request, monitoring->ops->status(monitoring->ops));
}

/* The texts of errors may quote an event, so the page learns only that there is one. The lists of
 * files can be long, and it does not show them. */
static void trim_for_page(cJSON *part)
{
	for (cJSON *member = part->child, *next; member; member = next) {
		struct str name = str_from(member->string ? member->string : "");

		next = member->next;
		if (STR_IS_ONE_OF(name, "files", "containers"))
			cJSON_Delete(cJSON_DetachItemViaPointer(part, member));
		else if (cJSON_IsString(member) && str_ends_with(name, STR("error")))
			cJSON_ReplaceItemInObjectCaseSensitive(part, name.ptr, cJSON_CreateTrue());
		else
			trim_for_page(member);
	}
}

static void serve_page_status(const struct monitoring *monitoring, struct http_request *request)
{
	cJSON *status = monitoring->ops->status(monitoring->ops);

	trim_for_page(status);
	reply_json(request, status);
}

static void serve_history(const struct monitoring *monitoring, struct http_request *request)
{
	struct buf json = {0};

	history_add_json(monitoring->history, &json);
	http_reply(request, 200, "application/json", buf_str(&json));
	buf_free(&json);
}

static void serve_devices(const struct monitoring *monitoring, struct http_request *request)
{
	reply_json(request, device_list(monitoring->ops, http_request_parameter(request, "search"),
					http_request_parameter(request, "after")));
}

static void serve_file(const struct monitoring *monitoring, struct http_request *request)
{
	const struct page_file *file = page_file_find(request->path);

	if (file)
		http_reply(request, 200, file->content_type, str_from(file->text));
	else
		http_reply(request, 404, PLAIN_TEXT,
			   STR("there are /, /metrics, /status and /healthz\n"));
}

static const struct route {
	const char *path; /* NULL for all the rest */
	void (*serve)(const struct monitoring *monitoring, struct http_request *request);
	/* Scrapers and probes come by names that the agent cannot know. What they read has no paths
	 * and no replies, and beyond loopback it is open to the network anyway. */
	bool is_scraped;
} routes[] = {
	{"/healthz", serve_health, .is_scraped = true},
	{"/metrics", serve_metrics, .is_scraped = true},
	{"/status", .serve = serve_status},
	{"/page/status", .serve = serve_page_status},
	{"/page/history", .serve = serve_history},
	{"/page/devices", .serve = serve_devices},
	{NULL, .serve = serve_file},
};

static const char *const headers[][2] = {
	{"Content-Security-Policy", "default-src 'none'; script-src 'self'; style-src 'self'; "
				    "img-src 'self'; connect-src 'self'; "
				    "base-uri 'none'; form-action 'none'; frame-ancestors 'none'; "
				    "require-trusted-types-for 'script'; trusted-types 'none'"},
	{"Cross-Origin-Resource-Policy", "same-origin"},
	{"X-Content-Type-Options", "nosniff"},
	{"Referrer-Policy", "no-referrer"},
	{"Cache-Control", "no-store"},
};

static bool admits(const struct monitoring_config *config, const struct route *route,
		   const struct http_request *request)
{
	return (route->is_scraped && !listener_is_on_loopback(&config->listener)) ||
	       host_is_trusted(http_request_header(request, "Host"), &config->listener,
			       config->allowed_hosts);
}

static void handle(void *context, struct http_request *request)
{
	const struct monitoring *monitoring = context;
	const struct route *route = routes;

	while (route->path && strcmp(request->path, route->path) != 0)
		route++;
	for (size_t i = 0; i < ARRAY_SIZE(headers); i++)
		http_reply_header(request, headers[i][0], headers[i][1]);
	if (!admits(monitoring->config, route, request)) {
		http_reply(request, 403, PLAIN_TEXT,
			   STR("this host name is not the agent's; use its IP address, or add the "
			       "name to monitoring.allowed_hosts\n"));
	} else if (!STR_IS_ONE_OF(str_from(request->method), "GET", "HEAD")) {
		http_reply_header(request, "Allow", "GET, HEAD");
		http_reply(request, 405, PLAIN_TEXT, STR("only GET and HEAD are served\n"));
	} else {
		route->serve(monitoring, request);
	}
}

int monitoring_start(struct monitoring **monitoring, uv_loop_t *loop,
		     const struct monitoring_config *config, struct control_ops *ops,
		     struct history *history, struct err *err)
{
	*monitoring = NULL;
	if (!config->listener.host)
		return 0;

	struct monitoring *made = mem_alloc(sizeof(*made));
	const struct http_service service = {.max_body = KIB, .handle = handle, .context = made};
	*made = (struct monitoring){.config = config, .ops = ops, .history = history};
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
