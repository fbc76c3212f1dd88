/* Posts events as JSON. No protocol says what success looks like, so the user may. */
#include "outputs/http/http_transport.h"

#include "outputs/record_shape.h"

enum { FORMAT_LINES, FORMAT_ARRAY };

struct http {
	struct http_config shared;
	int format;
	struct text_list statuses;
	struct regex *body;
	struct record_shape shape;
};

static const struct setting settings[] = {
	SETTING_GROUP("", struct http, shared, http_settings),
	SETTING("format", as_choice, struct http, format, "json_lines",
		"The body: an event on each line, or one array of events.",
		.choices = CHOICES("json_lines", "json_array")),
	SETTING("expect.status", as_list, struct http, statuses, NULL,
		"The statuses, from 200 to 299, that mean delivered. By default all of them do."),
	SETTING("expect.body", as_regex, struct http, body, NULL,
		"What the reply's body must match to mean delivered. By default it may be anything "
		"but an HTML page."),
	RECORD_SHAPE_SETTING(struct http, shape),
	SETTINGS_END,
};

static int check(void *config, struct conf_node *node, struct text_list *hosts, struct err *err)
{
	struct http *http = config;
	const struct http_defaults defaults = {
		.content_type =
			http->format == FORMAT_LINES ? "application/x-ndjson" : "application/json",
		.takes_zstd = true,
	};

	CONF_EACH (item, conf_find(node, "expect.status")) {
		uint64_t status;

		if (!str_to_u64(str_from(item->text), &status) || status < 200 || status > 299)
			return conf_error(item, err, "expected a status from 200 to 299");
	}
	return http_check(&http->shared, node, &defaults, hosts, err);
}

static bool is_expected(const struct http *http, const struct http_response *response)
{
	bool has_status = http->statuses.count == 0 && http_is_success(response);

	for (size_t i = 0; i < http->statuses.count; i++)
		has_status = has_status ||
			     strtoul(http->statuses.items[i], NULL, 10) == response->status;
	if (http->body)
		return has_status && regex_search(http->body, response->body, 0) == REGEX_MATCH;
	return has_status && !http_is_page(response);
}

static void on_reply(struct http_exchange *exchange, const struct http_response *response)
{
	if (is_expected(exchange->config, response))
		http_finish(exchange, VERDICT_DELIVERED, NULL);
	else
		http_finish_unsuccessful(exchange, response);
}

static void add_body(struct buf *out, const struct http *http, struct shipment *shipment)
{
	struct json_encoder encoder = {0};
	bool is_array = http->format == FORMAT_ARRAY;

	if (is_array)
		buf_add_char(out, '[');
	for (size_t i = 0; i < shipment->count; i++) {
		record_add_json(&http->shape, &encoder, out, &shipment->events[i],
				&shipment->arena);
		if (!is_array || i + 1 < shipment->count)
			buf_add_char(out, is_array ? ',' : '\n');
	}
	if (is_array)
		buf_add_char(out, ']');
	json_encoder_free(&encoder);
}

static void send_shipment(void *transport, struct shipment *shipment)
{
	struct http_exchange *exchange = http_transport_begin(transport, shipment);

	add_body(&exchange->body, exchange->config, shipment);
	http_ask(exchange, "POST", "", "", on_reply);
}

const struct output_type http_output = {
	.name = "http",
	.summary = "Posts events as JSON lines to a URL.",
	.settings = settings,
	.size = sizeof(struct http),
	.window = 1,
	.batch_events = 2048,
	.batch_bytes = MIB,
	.schemes = CHOICES("http", "https"),
	.from_url = http_from_url,
	.check = check,
	.open = http_transport_open,
	.send = send_shipment,
	.close = http_transport_close,
};
