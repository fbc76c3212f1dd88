/* Grafana Loki. An ingester reports only on the last stream of a push, and drops what it refuses
 * of the others in silence. So a shipment is divided by stream, and each part pushed on its own. */
#include "outputs/http/http_transport.h"
#include "outputs/record_shape.h"

#include "core/base/escape.h"
#include "core/base/map.h"
#include "core/event/format.h"
#include "core/event/identity.h"
#include "core/event/json.h"
#include "core/wire/loki.h"

#include <xxhash.h>

/* Many streams go side by side, which keeps the order within each. */
enum { STREAMS_PER_CONNECTION = 8, MOST_CONNECTIONS = 8 };

enum { LINE_JSON, LINE_KEY_VALUE };

struct label {
	const char *name;
	struct format value;
};

struct loki {
	struct http_config shared;
	const char *tenant;
	struct conf_node *label_map;
	struct format line;
	int line_format;
	struct record_shape shape;

	struct label *labels;
	size_t label_count;
};

/* The events of a shipment that have the same labels. */
struct stream {
	struct shipment part;
	struct delivery *delivery;
	struct stream *next;
	struct str labels;
	struct event *events; /* of the part */
	size_t *indices;      /* of those in the whole shipment */
};

/* A shipment on its way. It and its streams live in the shipment's arena. */
struct delivery {
	void *transport;
	struct shipment *shipment;
	struct stream *unsent;
	unsigned references;	/* pushes under way, and callers of push_next */
	struct outcome outcome; /* of the events that get none of their own */
};

static const struct setting settings[] = {
	SETTING_GROUP("", struct loki, shared, http_settings),
	SETTING("tenant_id", as_text, struct loki, tenant, NULL, "Sent as X-Scope-OrgID."),
	SETTING("labels", as_section, struct loki, label_map, NULL,
		"The stream's labels, each a name and a format; one whose field is missing is left "
		"out. The default is job: holdfast, host: %{host.name} and tag: %{@tag}."),
	SETTING("line", as_format, struct loki, line, NULL,
		"The line, such as %{message}; the event's id then goes as structured metadata. By "
		"default, or if a field is missing, the line is the event as JSON."),
	SETTING("line_format", as_choice, struct loki, line_format, "json",
		"How a whole event is written as a line.", .choices = CHOICES("json", "key_value")),
	RECORD_SHAPE_SETTING(struct loki, shape),
	SETTINGS_END,
};

static int check_labels(struct loki *config, struct conf_node *node, struct err *err)
{
	struct conf_node *map = config->label_map;

	if (!map) {
		map = conf_new(node->arena, CONF_MAP, node->file);
		conf_set(conf_reach(map, "job"), "holdfast");
		conf_set(conf_reach(map, "host"), "%{host.name}");
		conf_set(conf_reach(map, "tag"), "%{@tag}");
	}
	if (map->kind != CONF_MAP || map->count == 0)
		return conf_error(map, err, "expected at least one name with a value");
	config->labels = arena_array(node->arena, map->count, sizeof(struct label));
	CONF_EACH (item, map) {
		struct label *label = &config->labels[config->label_count++];

		label->name = item->key;
		if (item->kind != CONF_SCALAR || !loki_is_label_name(item->key))
			return conf_error(
				item, err,
				"a label needs text, and a name of letters, digits and _ that "
				"starts with neither a digit nor __");
		if (format_parse(&label->value, node->arena, str_from(item->text), err) != 0)
			return conf_error(item, err, "%s", err->text);
	}
	return 0;
}

static int check(void *self, struct conf_node *node, struct text_list *hosts, struct err *err)
{
	static const struct http_defaults defaults = {.port = "3100",
						      .path = "/loki/api/v1/push",
						      .content_type = "application/json",
						      .compression = COMPRESSION_GZIP};
	struct loki *config = self;
	int rc = http_check(&config->shared, node, &defaults, hosts, err);

	if (rc == 0 && config->tenant)
		rc = http_add_header(&config->shared, conf_at(node, "tenant_id"), "X-Scope-OrgID",
				     config->tenant, err);
	return rc == 0 ? check_labels(config, node, err) : rc;
}

static struct str render_labels(const struct loki *config, const struct event *event,
				struct buf *out, struct buf *text, struct arena *arena)
{
	struct err missing;

	out->len = 0;
	for (size_t i = 0; i < config->label_count; i++) {
		text->len = 0;
		if (format_add(text, &config->labels[i].value, event, arena, &missing) != 0 ||
		    text->len == 0)
			continue;
		buf_add_char(out, out->len ? ',' : '{');
		json_add_string(out, str_from(config->labels[i].name));
		buf_add_char(out, ':');
		json_add_string(out, buf_str(text));
	}
	if (out->len == 0)
		return STR("{\"job\":\"holdfast\"}"); /* a stream must have a label */
	buf_add_char(out, '}');
	return buf_str(out);
}

/* The same at each attempt, and at a relay that trusts the sender's id. Neighbours get neighbouring
 * numbers, so an id that is not counted will not do: hashes of such ids would collide. */
static uint64_t number_of(const struct event *event, struct str id)
{
	struct str count;
	uint64_t number;

	if (!str_cut_last(&id, '-', &count) || !str_to_u64(count, &number))
		return event->seq;
	return (uint32_t)XXH3_64bits(id.ptr, id.len) + number;
}

/* As Loki's logfmt stage reads them. An object or a list is its JSON. */
static void add_pairs(struct buf *line, struct value record)
{
	struct buf text = {0};

	for (uint32_t i = 0; i < record.count; i++) {
		const struct member *member = &record.members[i];
		size_t start;

		text.len = 0;
		if (member->value.type != VALUE_NULL)
			value_add_text(&text, &member->value);
		buf_printf(line, "%s%.*s=", i ? " " : "", STR_ARG(member->key));
		start = line->len;
		json_add_string(line, buf_str(&text));
		if (line->len - start == text.len + 2 && !strpbrk(buf_cstr(&text), " =")) {
			line->len = start;
			buf_add_str(line, buf_str(&text));
		}
	}
	buf_free(&text);
}

static void encode(struct buf *out, const struct loki *config, struct stream *stream)
{
	struct json_encoder encoder = {0};
	struct buf line = {0};
	struct buf id = {0};
	struct err missing;

	loki_push_begin(out, stream->labels);
	for (size_t i = 0; i < stream->part.count; i++) {
		const struct event *event = &stream->events[i];
		int64_t time_ns = event->time_ns;

		line.len = id.len = 0;
		bool is_formatted =
			config->line.text.ptr &&
			format_add(&line, &config->line, event, &stream->part.arena, &missing) == 0;
		if (!is_formatted && config->line_format == LINE_KEY_VALUE)
			add_pairs(&line, record_of(&config->shape, event, &stream->part.arena));
		else if (!is_formatted)
			record_add_json(&config->shape, &encoder, &line, event,
					&stream->part.arena);
		/* Loki takes equal lines of one time for repeats, and only a whole event has an id.
		 */
		if (is_formatted || config->shape.is_bare) {
			event_add_delivery_id(&id, event);
			time_ns = loki_distinct_time(time_ns, number_of(event, buf_str(&id)));
		}
		if (config->shape.is_bare)
			id.len = 0;
		loki_push_add(out, &(struct loki_entry){time_ns, buf_str(&line), buf_str(&id)});
	}
	loki_push_finish(out);
	json_encoder_free(&encoder);
	buf_free(&line);
	buf_free(&id);
}

/* After a long outage whole batches are too old, and splitting them would take two requests for
 * each event. What the reply does not account for is sent again. */
static void reject_entries(struct http_exchange *exchange, const struct http_response *response)
{
	struct shipment *shipment = exchange->shipment;
	const char *reason = http_describe(exchange, response);
	int64_t before_ns = loki_refused_before(response->body, shipment->count);

	for (size_t i = 0; i < shipment->count; i++)
		if (shipment->events[i].time_ns < before_ns)
			shipment_judge(shipment, i, VERDICT_REJECTED, str_from(reason));
	http_finish(exchange, shipment->outcomes ? VERDICT_REFUSED : VERDICT_REJECTED, reason);
}

static void on_reply(struct http_exchange *exchange, const struct http_response *response)
{
	/* No other success will do: 260 means that the tenant's events are being thrown away. */
	if (response->status == 204)
		http_finish(exchange, VERDICT_DELIVERED, NULL);
	else if (response->status == 400 && loki_blames_entries(response->body))
		reject_entries(exchange, response);
	else if (response->status == 429 && loki_limits_stream(response->body))
		http_finish_each(exchange, VERDICT_TRY_LATER, http_describe(exchange, response));
	else
		http_finish_unsuccessful(exchange, response);
}

static void push_next(struct delivery *delivery)
{
	struct stream *stream = delivery->unsent;

	if (!stream)
		return;
	struct http_exchange *exchange = http_transport_begin(delivery->transport, &stream->part);
	delivery->unsent = stream->next;
	delivery->references++;
	encode(&exchange->body, exchange->config, stream);
	http_ask(exchange, "POST", "", "", on_reply);
}

static void release(struct delivery *delivery)
{
	if (--delivery->references == 0)
		shipment_finish(delivery->shipment, delivery->outcome.verdict,
				delivery->outcome.reason);
}

/* The events of parts that fail as a whole share one outcome, so that the consumer loop splits
 * them. One that may be the destination's outranks any other, and ends the pushing. */
static void share_failure(struct delivery *delivery, const struct shipment *part)
{
	if (delivery->outcome.verdict == VERDICT_TRY_LATER ||
	    delivery->outcome.verdict == VERDICT_FAILED)
		return;
	delivery->outcome = part->outcome;
	delivery->outcome.reason =
		arena_copy(&delivery->shipment->arena, str_from(part->outcome.reason)).ptr;
	if (part->outcome.verdict == VERDICT_TRY_LATER || part->outcome.verdict == VERDICT_FAILED)
		delivery->unsent = NULL;
}

static void on_pushed(struct shipment *part)
{
	struct stream *stream = CONTAINER_OF(part, struct stream, part);
	struct delivery *delivery = stream->delivery;
	struct shipment *shipment = delivery->shipment;
	bool has_failed = false;

	for (size_t i = 0; i < part->count; i++) {
		const struct outcome *outcome =
			part->outcomes ? &part->outcomes[i] : &part->outcome;

		if (outcome->verdict == VERDICT_DELIVERED)
			shipment_judge(shipment, stream->indices[i], VERDICT_DELIVERED, STR_NONE);
		else if (outcome->is_individual)
			shipment_judge(shipment, stream->indices[i], outcome->verdict,
				       str_from(outcome->reason));
		else
			has_failed = true;
	}
	if (has_failed)
		share_failure(delivery, part);
	shipment->retry_after_ms = MAX(shipment->retry_after_ms, part->retry_after_ms);
	arena_free(&part->arena);
	push_next(delivery);
	release(delivery);
}

/* Lists the streams as unsent and counts their events. Gives each event's stream. */
static struct stream **find_streams(struct delivery *delivery, size_t *count)
{
	struct shipment *shipment = delivery->shipment;
	struct arena *arena = &shipment->arena;
	struct stream **streams = arena_array(arena, shipment->count, sizeof(struct stream *));
	struct stream **end = &delivery->unsent;
	struct map known = {0};
	struct buf rendered = {0};
	struct buf text = {0};

	for (size_t i = 0; i < shipment->count; i++) {
		struct str labels = render_labels(http_transport_config(delivery->transport),
						  &shipment->events[i], &rendered, &text, arena);

		streams[i] = map_get(&known, labels);
		if (!streams[i]) {
			streams[i] = *end = ARENA_NEW(arena, struct stream);
			streams[i]->labels = arena_copy(arena, labels);
			map_put(&known, labels, streams[i]);
			end = &streams[i]->next;
		}
		streams[i]->part.count++;
	}
	*count = known.count;
	map_free(&known, NULL);
	buf_free(&rendered);
	buf_free(&text);
	return streams;
}

/* Returns the number of streams. */
static size_t divide(struct delivery *delivery)
{
	struct shipment *shipment = delivery->shipment;
	size_t count;
	struct stream **streams = find_streams(delivery, &count);

	for (struct stream *stream = delivery->unsent; stream; stream = stream->next) {
		size_t capacity = stream->part.count;

		stream->delivery = delivery;
		stream->events = arena_array(&shipment->arena, capacity, sizeof(struct event));
		stream->indices = arena_array(&shipment->arena, capacity, sizeof(size_t));
		stream->part = (struct shipment){.events = stream->events, .finished = on_pushed};
	}
	for (size_t i = 0; i < shipment->count; i++) {
		size_t at = streams[i]->part.count++;

		streams[i]->events[at] = shipment->events[i];
		streams[i]->indices[at] = i;
	}
	return count;
}

static void send_shipment(void *transport, struct shipment *shipment)
{
	if (shipment->count == 0) {
		struct http_exchange *exchange = http_transport_begin(transport, shipment);

		buf_add_str(&exchange->body, STR(LOKI_EMPTY_PUSH));
		http_ask(exchange, "POST", "", "", on_reply);
		return;
	}
	struct delivery *delivery = ARENA_NEW(&shipment->arena, struct delivery);
	*delivery =
		(struct delivery){.transport = transport, .shipment = shipment, .references = 1};

	size_t connections = 1 + divide(delivery) / STREAMS_PER_CONNECTION;
	for (size_t i = 0; i < MIN(connections, MOST_CONNECTIONS); i++)
		push_next(delivery);
	release(delivery);
}

const struct output_type loki_output = {
	.name = "loki",
	.summary = "Pushes events to Grafana Loki.",
	.settings = settings,
	.size = sizeof(struct loki),
	.window = 1,
	.batch_events = 2048,
	.batch_bytes = MIB,
	.schemes = CHOICES("loki", "loki+https"),
	.from_url = http_from_url,
	.check = check,
	.open = http_transport_open,
	.send = send_shipment,
	.close = http_transport_close,
};
