/* Elasticsearch and OpenSearch. Each event is created under its id, so an attempt whose reply was
 * lost can be repeated without making a duplicate. */
#include "outputs/http/elasticsearch_template.h"
#include "outputs/http/http_transport.h"

#include "core/base/cjson.h"
#include "core/base/log.h"
#include "core/base/secret.h"
#include "core/wire/bulk.h"
#include "outputs/name_rules.h"
#include "outputs/record_shape.h"

#include <ctype.h>

struct elasticsearch {
	struct http_config shared;
	const char *api_key;
	struct format index;
	struct format pipeline;
	struct conf_node *index_list;
	struct conf_node *pipeline_list;
	struct template_config template;
	struct record_shape shape;

	struct name_rules indices;
	struct name_rules pipelines;
};

/* Which event each action of a request is for. */
struct actions {
	size_t count;
	size_t events[];
};

static const struct setting settings[] = {
	SETTING_GROUP("", struct elasticsearch, shared, http_settings),
	SETTING("api_key", as_text, struct elasticsearch, api_key, NULL,
		"An API key, as id:key or already in Base64.", .secret = true),
	SETTING("index", as_format, struct elasticsearch, index, "holdfast",
		"The index, alias or data stream; capitals become small letters. An event's "
		"@metadata.index or raw_index comes first, then indices, then this."),
	SETTING("indices", as_section, struct elasticsearch, index_list, NULL,
		"Rules of index, when, mappings and default. The first that fits names the index."),
	SETTING("pipeline", as_format, struct elasticsearch, pipeline, NULL,
		"The ingest pipeline; capitals become small letters. An event's @metadata.pipeline "
		"comes first, then pipelines, then this."),
	SETTING("pipelines", as_section, struct elasticsearch, pipeline_list, NULL,
		"Rules of pipeline, when, mappings and default. The first that fits names the "
		"pipeline."),
	SETTING_GROUP("template", struct elasticsearch, template, template_settings),
	RECORD_SHAPE_SETTING(struct elasticsearch, shape),
	SETTINGS_END,
};

static int add_api_key(struct elasticsearch *config, const struct conf_node *node, struct err *err)
{
	struct str key = str_trim(str_from(config->api_key));
	const char *colon = strchr(config->api_key, ':');
	struct buf value = {0};

	buf_add_str(&value, STR("ApiKey "));
	if (colon) {
		secret_register(str_from(colon + 1));
		buf_add_base64(&value, key);
	} else {
		buf_add_str(&value, key);
	}

	int rc = http_add_header(&config->shared, conf_at(node, "api_key"), "Authorization",
				 buf_cstr(&value), err);
	buf_free(&value);
	return rc;
}

static int check_index(const struct format *index, const struct conf_node *node, struct err *err)
{
	const char *name = conf_text(node, "index");
	bool is_date_math = name[0] == '<';

	if (format_is_constant(index) && !is_date_math &&
	    (strchr("-_+", name[0]) || strpbrk(name, " \"*,/<>?\\|#:")))
		return conf_error(
			conf_at(node, "index"), err,
			"the name of an index cannot be empty, start with - _ or +, or hold "
			"a space or any of \" * , / < > ? \\ | # :");
	return 0;
}

static int check(void *self, struct conf_node *node, struct text_list *hosts, struct err *err)
{
	static const struct http_defaults defaults = {.port = "9200",
						      .port_under_https = true,
						      .content_type = "application/x-ndjson",
						      .compression = COMPRESSION_GZIP};
	struct elasticsearch *config = self;
	int rc = http_check(&config->shared, node, &defaults, hosts, err);

	if (rc == 0 && config->api_key)
		rc = add_api_key(config, node, err);
	if (rc == 0)
		rc = check_index(&config->index, node, err);
	if (rc == 0)
		rc = name_rules_build(&config->indices, config->index_list, "index", err);
	if (rc == 0)
		rc = name_rules_build(&config->pipelines, config->pipeline_list, "pipeline", err);
	return rc == 0 ? template_check(&config->template, node, config->index.text, err) : rc;
}

/* The last part of the path is the index. */
static int from_url(struct conf_node *node, const char *url, struct err *err)
{
	const char *authority = strstr(url, "://");
	const char *query = strchrnul(url, '?');
	const char *slash = memrchr(url, '/', (size_t)(query - url));

	if (!authority || !slash || slash < authority + strlen("://") || slash + 1 == query)
		return http_from_url(node, url, err);
	conf_set(conf_reach(node, "index"),
		 arena_printf(node->arena, "%.*s", (int)(query - slash - 1), slash + 1));
	return http_from_url(
		node, arena_printf(node->arena, "%.*s%s", (int)(slash - url), url, query), err);
}

static void on_bulk_reply(struct http_exchange *exchange, const struct http_response *response)
{
	static const enum verdict verdicts[] = {[BULK_BUSY] = VERDICT_TRY_LATER,
						[BULK_FAILED] = VERDICT_FAILED,
						[BULK_DOCUMENTS_FAULT] = VERDICT_REJECTED,
						[BULK_UNCLEAR] = VERDICT_REFUSED};
	struct shipment *shipment = exchange->shipment;
	const struct actions *actions = exchange->note;
	struct bulk_item *items = arena_array(&shipment->arena, actions->count, sizeof(*items));
	struct err err;

	if (!http_is_success(response) || http_is_page(response)) {
		http_finish_unsuccessful(exchange, response);
		return;
	}
	if (bulk_read_reply(items, actions->count, response->body, &shipment->arena, &err) != 0) {
		http_finish(exchange, VERDICT_TRY_LATER,
			    arena_printf(&shipment->arena, "%s: %s", err.text,
					 http_describe(exchange, response)));
		return;
	}
	for (size_t i = 0; i < actions->count; i++) {
		if (items[i].result != BULK_STORED)
			shipment_judge(shipment, actions->events[i], verdicts[items[i].result],
				       str_from(items[i].reason));
	}
	http_finish(exchange, VERDICT_DELIVERED, NULL);
}

static const struct value *metadata(const struct event *event, struct str key)
{
	return value_get(event_metadata(event), key);
}

/* A Beat puts its input's index in raw_index. */
static const struct value *own_index(const struct event *event)
{
	const struct value *index = metadata(event, STR("index"));

	return index ? index : metadata(event, STR("raw_index"));
}

/* Replaces *name with the event's own choice, which may be NULL, or else the configuration's. */
static int choose(struct buf *name, const struct value *own, const struct name_rules *rules,
		  const struct format *fallback, const struct event *event, struct arena *arena,
		  struct err *err)
{
	int rc = 0;

	name->len = 0;
	if (own && own->type == VALUE_STRING && own->text.len)
		buf_add_str(name, own->text);
	else
		rc = name_rules_add(name, rules, fallback, event, arena, err);
	/* Date math, <logs-{now/M}>, depends on case. */
	for (size_t i = 0; i < name->len && name->data[0] != '<'; i++)
		name->data[i] = (char)tolower((unsigned char)name->data[i]);
	return rc;
}

static struct actions *encode(struct http_exchange *exchange)
{
	const struct elasticsearch *config = exchange->config;
	struct shipment *shipment = exchange->shipment;
	struct arena *arena = &shipment->arena;
	struct actions *actions =
		arena_alloc(arena, sizeof(*actions) + shipment->count * sizeof(size_t));
	struct json_encoder encoder = {0};
	struct buf index = {0};
	struct buf pipeline = {0};
	struct err err;

	actions->count = 0;
	for (size_t i = 0; i < shipment->count; i++) {
		const struct event *event = &shipment->events[i];
		int rc = choose(&index, own_index(event), &config->indices, &config->index, event,
				arena, &err);

		if (rc == 0)
			rc = choose(&pipeline, metadata(event, STR("pipeline")), &config->pipelines,
				    &config->pipeline, event, arena, &err);
		/* Refused rather than rejected: if it happens to every event, the setting is wrong.
		 */
		if (rc != 0) {
			err_prefix(&err, rc, "cannot name the index or pipeline");
			shipment_judge(shipment, i, VERDICT_REFUSED, str_from(err.text));
			continue;
		}
		bulk_add_create(&exchange->body, event, buf_str(&index), buf_str(&pipeline));
		record_add_json(&config->shape, &encoder, &exchange->body, event, arena);
		buf_add_char(&exchange->body, '\n');
		actions->events[actions->count++] = i;
	}
	json_encoder_free(&encoder);
	buf_free(&index);
	buf_free(&pipeline);
	return actions;
}

static void send_events(struct http_exchange *exchange)
{
	struct actions *actions = encode(exchange);

	exchange->note = actions;
	if (actions->count)
		http_ask(exchange, "POST", "/_bulk", BULK_QUERY, on_bulk_reply);
	else
		http_finish(exchange, VERDICT_DELIVERED, NULL);
}

static bool has_member(const struct http_response *response, const char *name)
{
	cJSON *document = cJSON_ParseWithLength(response->body.ptr, response->body.len);
	const cJSON *member = cJSON_GetObjectItemCaseSensitive(document, name);
	bool found = member && !cJSON_IsFalse(member);

	cJSON_Delete(document);
	return found;
}

/* Whatever the status, no event is at fault. */
static void fail(struct http_exchange *exchange, const char *what,
		 const struct http_response *response)
{
	http_finish(exchange, VERDICT_TRY_LATER,
		    arena_printf(&exchange->shipment->arena, "%s: %s", what,
				 http_describe(exchange, response)));
}

/* The note is why the template has no pipeline, if it should have one. */
static void on_template_installed(struct http_exchange *exchange,
				  const struct http_response *response)
{
	const char *pipeline_error = exchange->note;

	*exchange->is_prepared = http_is_success(response) && has_member(response, "acknowledged");
	if (!*exchange->is_prepared) {
		fail(exchange, "cannot install the index template", response);
	} else if (pipeline_error && exchange->shipment->count == 0) {
		http_finish(exchange, VERDICT_TRY_LATER, pipeline_error);
	} else {
		if (pipeline_error)
			log_warn("%s", pipeline_error);
		send_events(exchange);
	}
}

static void put_template(struct http_exchange *exchange, struct str document, char *pipeline_error)
{
	const struct elasticsearch *config = exchange->config;

	exchange->note = pipeline_error;
	buf_add_str(&exchange->body, document);
	http_ask(exchange, "PUT", config->template.path, "", on_template_installed);
}

/* A cluster that lacks the processors, or a user who lacks the privilege, still gets events. */
static void on_pipeline_installed(struct http_exchange *exchange,
				  const struct http_response *response)
{
	const struct elasticsearch *config = exchange->config;

	if (http_is_success(response) && has_member(response, "acknowledged"))
		put_template(exchange, config->template.document_with_pipeline, NULL);
	else if (response->status >= 400 && response->status <= 405)
		put_template(exchange, config->template.document,
			     arena_printf(&exchange->shipment->arena,
					  "the index template is installed without its ingest "
					  "pipeline, which template.pipeline: false leaves out: %s",
					  http_describe(exchange, response)));
	else
		fail(exchange, "cannot install the ingest pipeline", response);
}

static void install_template(struct http_exchange *exchange)
{
	const struct elasticsearch *config = exchange->config;

	if (!config->template.has_pipeline) {
		put_template(exchange, config->template.document, NULL);
		return;
	}
	buf_add_str(&exchange->body, config->template.pipeline);
	http_ask(exchange, "PUT", "/_ingest/pipeline/" TEMPLATE_PIPELINE, "",
		 on_pipeline_installed);
}

static void on_template_lookup(struct http_exchange *exchange, const struct http_response *response)
{
	*exchange->is_prepared =
		http_is_success(response) && has_member(response, "index_templates");
	if (*exchange->is_prepared)
		send_events(exchange);
	else if (response->status == 404)
		install_template(exchange);
	else
		fail(exchange, "cannot look for the index template", response);
}

static void on_greeted(struct http_exchange *exchange, const struct http_response *response)
{
	/* A user who may only write is known to the cluster, but not told its version. */
	bool is_writer = response->status == 403 && has_member(response, "error");

	if (is_writer || (http_is_success(response) && has_member(response, "version")))
		http_finish(exchange, VERDICT_DELIVERED, NULL);
	else
		fail(exchange, "no greeting from Elasticsearch or OpenSearch", response);
}

static void send_shipment(void *transport, struct shipment *shipment)
{
	struct http_exchange *exchange = http_transport_begin(transport, shipment);
	const struct elasticsearch *config = exchange->config;

	if (shipment->count == 0)
		http_ask(exchange, "GET", "/", "", on_greeted);
	else if (!config->template.on_connect || *exchange->is_prepared)
		send_events(exchange);
	else if (config->template.overwrite)
		install_template(exchange);
	else
		http_ask(exchange, "GET", config->template.path, "filter_path=index_templates.name",
			 on_template_lookup);
}

static void set_up(void *transport, struct shipment *shipment)
{
	struct http_exchange *exchange = http_transport_begin(transport, shipment);
	const struct elasticsearch *config = exchange->config;

	if (config->template.path)
		install_template(exchange);
	else
		http_finish(exchange, VERDICT_TRY_LATER, TEMPLATE_NEEDS_PATTERN);
}

const struct output_type elasticsearch_output = {
	.name = "elasticsearch",
	.summary = "Creates documents in Elasticsearch or OpenSearch, without duplicates.",
	.settings = settings,
	.size = sizeof(struct elasticsearch),
	.window = 1,
	.batch_events = 1600,
	.batch_bytes = 2 * MIB,
	.schemes =
		CHOICES("elasticsearch", "elasticsearch+https", "opensearch", "opensearch+https"),
	.from_url = from_url,
	.check = check,
	.open = http_transport_open,
	.send = send_shipment,
	.close = http_transport_close,
	.setup = set_up,
};
