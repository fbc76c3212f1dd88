/* Produces to Kafka through librdkafka, whose threads wake the loop when they have events for it.
 * librdkafka follows leaders, reconnects and repeats requests by itself, and brokers know a repeat
 * only from the same producer. So a producer with unanswered records is kept until the timeout.
 * Then, or if it is idle and has no broker, it is thrown away and the next attempt makes a new one:
 * that leaves a long outage to the consumer loop's backoff. */
#include "core/base/blocking_job.h"
#include "core/base/clock.h"
#include "core/base/log.h"
#include "core/base/units.h"
#include "outputs/kafka/kafka_config.h"

#include <sys/queue.h>

enum {
	WATCH_INTERVAL_MS = 50,
	/* When every broker has failed once, their other addresses get this share of the timeout.
	 */
	SECOND_CHANCE_SHARE = 6,
};

/* A shipment whose records are with the producer. It lives in the shipment's arena. */
struct pending {
	STAILQ_ENTRY(pending) entry;
	struct shipment *shipment;
	size_t unanswered;
	rd_kafka_resp_err_t error;
};

struct record_id {
	struct pending *pending;
	size_t index;
};

struct kafka {
	const struct kafka_config *config;
	struct transport_context *context;
	rd_kafka_t *producer;
	rd_kafka_queue_t *events;
	STAILQ_HEAD(, pending) pendings;
	uint64_t progress_ms;
	uint64_t all_down_ms; /* 0 unless every broker has failed since the last progress */
	bool is_broken;
	struct err last_error; /* from librdkafka */
	struct buf record;
	uv_async_t wake;
	uv_timer_t watch;
	unsigned references; /* handles that are open, and producers being destroyed */
};

struct disposal {
	struct kafka *kafka;
	rd_kafka_t *producer;
};

static void release(struct kafka *kafka)
{
	struct transport_context *context = kafka->context;

	if (--kafka->references > 0)
		return;
	buf_free(&kafka->record);
	free(kafka);
	context->closed(context);
}

/* This joins threads that may be looking up a name. */
static void destroy_off_loop(void *self)
{
	rd_kafka_t *producer = ((struct disposal *)self)->producer;

	librdkafka.rd_kafka_purge(producer, RD_KAFKA_PURGE_F_QUEUE | RD_KAFKA_PURGE_F_INFLIGHT);
	librdkafka.rd_kafka_destroy(producer);
}

static void on_destroyed(void *self, int rc)
{
	struct disposal *disposal = self;

	release(disposal->kafka);
	if (rc != 0 && rc != -ETIMEDOUT) /* waiting is better than leaving its threads for good */
		destroy_off_loop(disposal);
}

static void finish_first(struct kafka *kafka, enum verdict verdict, const char *reason)
{
	struct pending *pending = STAILQ_FIRST(&kafka->pendings);

	STAILQ_REMOVE_HEAD(&kafka->pendings, entry);
	if (STAILQ_EMPTY(&kafka->pendings))
		uv_timer_stop(&kafka->watch);
	shipment_finish(pending->shipment, verdict, reason);
}

/* The producer is never polled again, so it never looks at a record_id again. */
static void abandon(struct kafka *kafka, const char *reason)
{
	static const struct blocking_job_ops destroying = {destroy_off_loop, on_destroyed,
							   .frees_data = true};

	while (!STAILQ_EMPTY(&kafka->pendings))
		finish_first(kafka, VERDICT_TRY_LATER, reason);
	if (!kafka->producer)
		return;

	struct disposal *disposal = mem_alloc(sizeof(*disposal));
	librdkafka.rd_kafka_queue_cb_event_enable(kafka->events, NULL, NULL);
	librdkafka.rd_kafka_queue_destroy(kafka->events);
	*disposal = (struct disposal){.kafka = kafka, .producer = kafka->producer};
	kafka->producer = NULL;
	kafka->references++;
	blocking_job_abandon_after(blocking_job_start(kafka->context->loop, &destroying, disposal),
				   CLOSE_PATIENCE_MS);
}

/* A broker judges whole batches of records, so none of these blames one event. */
static enum verdict verdict_of(const struct kafka *kafka, rd_kafka_resp_err_t error)
{
	switch (error) {
	case RD_KAFKA_RESP_ERR_NO_ERROR:
		return VERDICT_DELIVERED;
	case RD_KAFKA_RESP_ERR_MSG_SIZE_TOO_LARGE:
	case RD_KAFKA_RESP_ERR_RECORD_LIST_TOO_LARGE:
		return VERDICT_TOO_LARGE;
	case RD_KAFKA_RESP_ERR_INVALID_TIMESTAMP:
		return kafka->config->timestamp == KAFKA_EVENT_TIME ? VERDICT_REFUSED
								    : VERDICT_TRY_LATER;
	case RD_KAFKA_RESP_ERR_INVALID_RECORD:
	case RD_KAFKA_RESP_ERR_TOPIC_EXCEPTION: /* an event may name one of Kafka's own */
		return VERDICT_REFUSED;
	case RD_KAFKA_RESP_ERR_TOPIC_AUTHORIZATION_FAILED: /* an event may name its topic */
	case RD_KAFKA_RESP_ERR_UNKNOWN_TOPIC_OR_PART:
	case RD_KAFKA_RESP_ERR__UNKNOWN_TOPIC:
		return VERDICT_FAILED;
	default:
		return VERDICT_TRY_LATER;
	}
}

static void note_error(struct kafka *kafka, const struct record_id *record_id,
		       rd_kafka_resp_err_t error, const char *topic)
{
	struct pending *pending = record_id->pending;

	if (verdict_of(kafka, pending->error) == VERDICT_TRY_LATER)
		return;
	pending->error = error;
	err_set(&kafka->last_error, 0, "topic %s: %s%s", topic, librdkafka.rd_kafka_err2str(error),
		error == RD_KAFKA_RESP_ERR_INVALID_TIMESTAMP ? "; is a clock wrong?" : "");
	/* All records of the topic fail alike, so halving the batch would show nothing. */
	if (verdict_of(kafka, error) == VERDICT_FAILED)
		shipment_judge(pending->shipment, record_id->index, VERDICT_FAILED,
			       str_from(kafka->last_error.text));
}

static void on_report(rd_kafka_t *producer, const rd_kafka_message_t *message, void *opaque)
{
	const struct record_id *record_id = message->_private;
	struct kafka *kafka = opaque;

	record_id->pending->unanswered--;
	kafka->progress_ms = uv_now(kafka->context->loop);
	kafka->all_down_ms = 0;
	if (message->err)
		note_error(kafka, record_id, message->err,
			   librdkafka.rd_kafka_topic_name(message->rkt));
	else
		shipment_judge(record_id->pending->shipment, record_id->index, VERDICT_DELIVERED,
			       STR_NONE);
}

static void on_error(rd_kafka_t *producer, int error, const char *reason, void *opaque)
{
	struct kafka *kafka = opaque;
	/* Durations in the text would make every repeat of a fault a new message. */
	const char *timing = strstr(reason, " (after ");

	if (error == RD_KAFKA_RESP_ERR__ALL_BROKERS_DOWN)
		kafka->all_down_ms = uv_now(kafka->context->loop);
	if (error != RD_KAFKA_RESP_ERR__ALL_BROKERS_DOWN || !*kafka->last_error.text)
		err_set(&kafka->last_error, 0, "%.*s",
			(int)(timing ? (size_t)(timing - reason) : strlen(reason)), reason);
	kafka->is_broken = kafka->is_broken || error == RD_KAFKA_RESP_ERR__FATAL;
}

static void on_log(const rd_kafka_t *producer, int level, const char *facility, const char *text)
{
	log_debug("librdkafka: %s", text);
}

static void on_events(rd_kafka_t *producer, void *opaque)
{
	uv_async_send(&((struct kafka *)opaque)->wake);
}

static bool knows_cluster(const struct kafka *kafka)
{
	char *id = librdkafka.rd_kafka_clusterid(kafka->producer, 0);

	if (!id)
		return false;
	librdkafka.rd_kafka_mem_free(kafka->producer, id);
	return true;
}

static void finish_answered(struct kafka *kafka)
{
	for (struct pending *first; (first = STAILQ_FIRST(&kafka->pendings));) {
		enum verdict verdict = verdict_of(kafka, first->error);

		if (first->unanswered > 0 || (first->shipment->count == 0 && !knows_cluster(kafka)))
			return;
		finish_first(kafka, verdict, kafka->last_error.text);
		/* A new producer would wait again for a missing topic to be created. */
		if (verdict == VERDICT_TRY_LATER)
			abandon(kafka, kafka->last_error.text);
	}
}

static void on_wake(uv_async_t *wake)
{
	struct kafka *kafka = CONTAINER_OF(wake, struct kafka, wake);

	if (!kafka->producer)
		return;
	while (librdkafka.rd_kafka_poll(kafka->producer, 0) > 0)
		continue;
	finish_answered(kafka);
	if (kafka->is_broken || (kafka->all_down_ms && STAILQ_EMPTY(&kafka->pendings)))
		abandon(kafka, kafka->last_error.text);
}

static void on_watch(uv_timer_t *watch)
{
	struct kafka *kafka = CONTAINER_OF(watch, struct kafka, watch);
	uint64_t timeout_ms = kafka->context->timeout_ms;
	uint64_t now_ms = uv_now(watch->loop);

	on_wake(&kafka->wake);
	if (STAILQ_EMPTY(&kafka->pendings))
		return;
	if (kafka->all_down_ms && now_ms - kafka->all_down_ms >= timeout_ms / SECOND_CHANCE_SHARE &&
	    !knows_cluster(kafka)) {
		abandon(kafka, kafka->last_error.text);
	} else if (now_ms - kafka->progress_ms >= timeout_ms) {
		err_prefix(&kafka->last_error, 0, "Kafka acknowledged nothing for %s",
			   units_duration(timeout_ms).text);
		if (knows_cluster(kafka))
			finish_first(kafka, VERDICT_FAILED, kafka->last_error.text);
		abandon(kafka, kafka->last_error.text);
	}
}

static int make_producer(struct kafka *kafka, struct err *err)
{
	rd_kafka_conf_t *conf = librdkafka.rd_kafka_conf_new();

	librdkafka.rd_kafka_conf_set_opaque(conf, kafka);
	librdkafka.rd_kafka_conf_set_dr_msg_cb(conf, on_report);
	librdkafka.rd_kafka_conf_set_error_cb(conf, on_error);
	librdkafka.rd_kafka_conf_set_log_cb(conf, on_log);

	int rc = kafka_new_producer(&kafka->producer, conf, kafka->config,
				    kafka->context->timeout_ms, err);
	if (rc != 0)
		return rc;
	kafka->all_down_ms = 0;
	kafka->is_broken = false;
	kafka->last_error.text[0] = '\0';
	kafka->events = librdkafka.rd_kafka_queue_get_main(kafka->producer);
	librdkafka.rd_kafka_queue_cb_event_enable(kafka->events, on_events, kafka);
	return 0;
}

static rd_kafka_headers_t *make_headers(const struct kafka_config *config)
{
	rd_kafka_headers_t *headers =
		config->header_count ? librdkafka.rd_kafka_headers_new(config->header_count) : NULL;

	for (size_t i = 0; i < config->header_count; i++)
		librdkafka.rd_kafka_header_add(headers, config->headers[i].key, -1,
					       config->headers[i].value, -1);
	return headers;
}

/* Puts the topic and a NUL in the record buffer, or judges the event. */
static bool add_topic(struct kafka *kafka, struct shipment *shipment, size_t index)
{
	const struct kafka_config *config = kafka->config;
	struct err err;
	int rc = name_rules_add(&kafka->record, &config->topics, &config->topic,
				&shipment->events[index], &shipment->arena, &err);

	if (rc == 0 && !kafka_is_topic_name(buf_str(&kafka->record)))
		rc = err_set(&err, -EINVAL, "\"%.260s\" is not a valid name",
			     buf_cstr(&kafka->record));
	buf_add_char(&kafka->record, '\0');
	if (rc != 0) {
		err_prefix(&err, rc, "topic");
		shipment_judge(shipment, index, VERDICT_REJECTED, str_from(err.text));
	}
	return rc == 0;
}

/* To librdkafka, 0 is the present. */
static int64_t timestamp_of(const struct kafka_config *config, const struct event *event)
{
	return config->timestamp == KAFKA_EVENT_TIME ? MAX(event->time_ns / NS_PER_MS, 0) : 0;
}

static void produce(struct kafka *kafka, struct record_id *record_id, struct json_encoder *encoder)
{
	const struct kafka_config *config = kafka->config;
	struct shipment *shipment = record_id->pending->shipment;
	const struct event *event = &shipment->events[record_id->index];
	struct buf *record = &kafka->record;
	struct err no_key;

	record->len = 0;
	if (!add_topic(kafka, shipment, record_id->index))
		return;
	size_t key_at = record->len;
	bool has_key = config->key.text.ptr &&
		       format_add(record, &config->key, event, &shipment->arena, &no_key) == 0;
	size_t value_at = record->len;
	if (!codec_add(&config->codec, encoder, record, shipment, record_id->index))
		return;

	rd_kafka_headers_t *headers = make_headers(config);
	rd_kafka_resp_err_t error = librdkafka.rd_kafka_producev(
		kafka->producer, RD_KAFKA_VTYPE_TOPIC, record->data, RD_KAFKA_VTYPE_KEY,
		has_key ? record->data + key_at : NULL, value_at - key_at, RD_KAFKA_VTYPE_VALUE,
		record->data + value_at, record->len - value_at, RD_KAFKA_VTYPE_TIMESTAMP,
		timestamp_of(config, event), RD_KAFKA_VTYPE_HEADERS, headers,
		RD_KAFKA_VTYPE_MSGFLAGS, RD_KAFKA_MSG_F_COPY, RD_KAFKA_VTYPE_OPAQUE, record_id,
		RD_KAFKA_VTYPE_END);
	if (error && headers)
		librdkafka.rd_kafka_headers_destroy(headers);
	if (error == RD_KAFKA_RESP_ERR_MSG_SIZE_TOO_LARGE) {
		shipment_judge(shipment, record_id->index, VERDICT_REJECTED,
			       STR("the record is larger than max_message_bytes"));
	} else if (error) {
		note_error(kafka, record_id, error, record->data);
	} else {
		record_id->pending->unanswered++;
		meter_count_sent(kafka->context->meter, record->len);
	}
}

/* Asking, even without waiting for the answer, makes librdkafka connect. */
static void ask_for_brokers(const struct kafka *kafka)
{
	const struct rd_kafka_metadata *metadata;

	if (librdkafka.rd_kafka_metadata(kafka->producer, 0, NULL, &metadata, 1) ==
	    RD_KAFKA_RESP_ERR_NO_ERROR)
		librdkafka.rd_kafka_metadata_destroy(metadata);
}

static void send_kafka(void *transport, struct shipment *shipment)
{
	struct kafka *kafka = transport;
	struct json_encoder encoder = {0};
	struct err err;

	if (!kafka->producer && make_producer(kafka, &err) != 0) {
		shipment_finish(shipment, VERDICT_TRY_LATER, err.text);
		return;
	}
	if (STAILQ_EMPTY(&kafka->pendings)) {
		kafka->progress_ms = uv_now(kafka->context->loop);
		uv_timer_start(&kafka->watch, on_watch, WATCH_INTERVAL_MS, WATCH_INTERVAL_MS);
	}

	struct pending *pending = ARENA_NEW(&shipment->arena, struct pending);
	struct record_id *record_ids =
		arena_array(&shipment->arena, shipment->count, sizeof(*record_ids));
	pending->shipment = shipment;
	STAILQ_INSERT_TAIL(&kafka->pendings, pending, entry);
	for (size_t i = 0;
	     i < shipment->count && verdict_of(kafka, pending->error) != VERDICT_TRY_LATER; i++) {
		record_ids[i] = (struct record_id){pending, i};
		produce(kafka, &record_ids[i], &encoder);
	}
	json_encoder_free(&encoder);
	if (shipment->count == 0)
		ask_for_brokers(kafka);
	finish_answered(kafka);
}

static int open_kafka(void **transport, const void *config, struct transport_context *context,
		      struct err *err)
{
	struct kafka *kafka = mem_alloc(sizeof(*kafka));
	int rc = uv_async_init(context->loop, &kafka->wake, on_wake);

	if (rc != 0) {
		free(kafka);
		return err_set(err, rc, "watch for events from librdkafka: %s", uv_strerror(rc));
	}
	uv_timer_init(context->loop, &kafka->watch);
	kafka->wake.data = kafka->watch.data = kafka;
	kafka->references = 2;
	kafka->config = config;
	kafka->context = context;
	STAILQ_INIT(&kafka->pendings);
	*transport = kafka;
	return 0;
}

static void on_handle_closed(uv_handle_t *handle)
{
	release(handle->data);
}

static void close_kafka(void *transport)
{
	struct kafka *kafka = transport;

	on_wake(&kafka->wake);
	abandon(kafka, "the output was closed");
	uv_close((uv_handle_t *)&kafka->wake, on_handle_closed);
	uv_close((uv_handle_t *)&kafka->watch, on_handle_closed);
}

const struct output_type kafka_output = {
	.name = "kafka",
	.summary = "Produces one record for each event to Kafka.",
	.settings = kafka_settings,
	.size = sizeof(struct kafka_config),
	.window = 1,
	.batch_events = 8192,
	.batch_bytes = 2 * MIB,
	.schemes = CHOICES("kafka", "kafka+tls"),
	.from_url = kafka_from_url,
	.check = kafka_check,
	.open = open_kafka,
	.send = send_kafka,
	.close = close_kafka,
};
