#include "agent/convert/fluent_bit/plugins.h"
#include "agent/convert/fluent_bit/words.h"

static const struct mapping settings[] = {
	{"brokers", map_list, "hosts"},
	{"rdkafka.bootstrap.servers", map_list, "hosts"},
	{"format", map_choice, .text = "json"},
	{"timestamp_key", map_text, "record.time_field", .fallback = "@timestamp"},
	{"timestamp_format", map_choice, "record.time_format",
	 "double=UNIX_FLOAT iso8601=%{+yyyy-MM-dd'T'HH:mm:ss.SSSSSS}Z "
	 "iso8601_ns=%{+yyyy-MM-dd'T'HH:mm:ss.SSSSSSSSS}Z",
	 .fallback = "double"},
	{"client_id", map_text, "client_id"},
	{"rdkafka.client.id", map_text, "client_id"},
	{"rdkafka.compression.*", map_choice, "compression", "none gzip snappy lz4 zstd",
	 .fallback = "none"},
	{"rdkafka.message.max.bytes", map_number, "max_message_bytes"},
	{"rdkafka.sasl.username", map_text, "username"},
	{"rdkafka.sasl.password", map_text, "password"},
	{"rdkafka.sasl.mechanism*", map_choice, "sasl.mechanism",
	 "PLAIN SCRAM-SHA-256 SCRAM-SHA-512"},
	{"rdkafka.ssl.ca.location", map_list, "ssl.certificate_authorities", "\n"},
	{"rdkafka.ssl.certificate.location", map_text, "ssl.certificate"},
	{"rdkafka.ssl.key.location", map_text, "ssl.key"},
	{"rdkafka.ssl.key.password", map_text, "ssl.key_passphrase"},
	{"rdkafka.ssl.endpoint.identification.algorithm", map_choice, "ssl.verification_mode",
	 "https=- none=certificate"},
	{"rdkafka.enable.ssl.certificate.verification", map_switch, "ssl.verification_mode",
	 "- none"},
	{"rdkafka.security.protocol", map_choice, "ssl.enabled",
	 "plaintext=false sasl_plaintext=false ssl=true sasl_ssl=true", .fallback = "plaintext"},
	{"rdkafka.request.required.acks", map_choice, "required_acks", "1 0=1 -1=- all=-"},
	{"rdkafka.acks", map_choice, "required_acks", "1 0=1 -1=- all=-"},
	{"rdkafka.log*", map_nothing},
	{"rdkafka.debug", map_nothing},
	{"rdkafka.queue.*", map_nothing},
	{"rdkafka.batch.*", map_nothing},
	{"rdkafka.linger.ms", map_nothing},
	{"rdkafka.socket.*", map_nothing},
	{"rdkafka.retr*", map_nothing},
	{"rdkafka.message.send.max.retries", map_nothing},
	{"rdkafka.message.timeout.ms", map_nothing},
	{"rdkafka.request.timeout.ms", map_nothing},
	{"rdkafka.metadata.*", map_nothing},
	{"rdkafka.enable.idempotence", map_nothing},
	{"queue_full_retries", map_nothing},
	MAPPINGS_END,
};

/* The first topic is the default. A record's Topic_Key chooses among the others, or any topic. */
static void convert_topics(struct converter *converter, struct plugin *output)
{
	struct arena *arena = converter->arena;
	struct str rest = str_from(directive_take_value(output->section, "topics", "fluent-bit"));
	const struct directive *key = directive_take(output->section, "topic_key");
	const char *field = key ? names_member(converter, key, NULL, key->value) : NULL;
	bool is_dynamic =
		mapping_truth(converter, directive_take(output->section, "dynamic_topic"), false);
	const char *topic = words_take_item(converter, &rest);

	DRAFT_SET(output->node, "{topic: $1}",
		  field && is_dynamic ? names_reference(arena, field, topic) : topic);
	while (field && !is_dynamic && (topic = words_take_item(converter, &rest)))
		DRAFT_SET(output->node, "{topics: [{topic: $1, when.equals: {$2: $1}}]}", topic,
			  field);
}

void kafka_convert(struct reader *reader, struct plugin *output)
{
	struct converter *converter = reader->converter;
	const char *key = directive_take_value(output->section, "message_key", NULL);
	const struct directive *field = directive_take(output->section, "message_key_field");

	convert_topics(converter, output);
	if (field)
		key = names_reference(converter->arena,
				      names_member(converter, field, NULL, field->value), key);
	DRAFT_SET(output->node, "{key: $1}", key);
	if (key)
		converter_note(converter, output->section,
			       "a key may go to another partition than it does now");
	mapping_apply(converter, settings, output->section, output->node);
}
