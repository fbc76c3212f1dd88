/* The kafka output's settings, and what librdkafka is told of them. */
#pragma once

#include "core/net/tls.h"
#include "outputs/codec.h"
#include "outputs/kafka/kafka_library.h"
#include "outputs/name_rules.h"

struct kafka_header {
	const char *key;
	const char *value;
};

enum kafka_partitioner { KAFKA_HASH, KAFKA_RANDOM, KAFKA_ROUND_ROBIN };
enum kafka_timestamp { KAFKA_SEND_TIME, KAFKA_EVENT_TIME };

struct kafka_config {
	struct text_list hosts;
	struct format topic;
	struct conf_node *topic_rules;
	struct format key;
	struct conf_node *partition;
	struct conf_node *header_list;
	int timestamp; /* enum kafka_timestamp */
	int required_acks;
	int compression;
	uint64_t compression_level;
	uint64_t max_message_bytes;
	const char *client_id;
	const char *username;
	const char *password;
	int mechanism;
	struct codec codec;
	struct tls_config tls;

	/* Worked out by the check. */
	struct name_rules topics;
	enum kafka_partitioner partitioner;
	struct kafka_header *headers;
	size_t header_count;
};

extern const struct setting kafka_settings[];

int kafka_check(void *self, struct conf_node *node, struct text_list *hosts, struct err *err);
int kafka_from_url(struct conf_node *node, const char *url, struct err *err);

bool kafka_is_topic_name(struct str name);

/* Takes `conf`, which has the callbacks, and adds the settings. Each new producer reads the TLS
 * files anew. */
int kafka_new_producer(rd_kafka_t **producer, rd_kafka_conf_t *conf,
		       const struct kafka_config *config, uint64_t timeout_ms, struct err *err);
