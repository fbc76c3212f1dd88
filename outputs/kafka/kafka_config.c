#include "outputs/kafka/kafka_config.h"

#include "core/base/file.h"
#include "core/net/address.h"

#include <inttypes.h>
#include <stdatomic.h>
#include <stdio.h>
#include <sys/mman.h>
#include <unistd.h>

enum { DEFAULT_PORT = 9092, LONGEST_TOPIC = 249, TOPIC_CREATION_MS = 10 * 1000 };

/* librdkafka's own limits and defaults. */
enum {
	SHORTEST_REQUEST_MS = 10,
	LONGEST_REQUEST_MS = 300 * 1000,
	FIRST_RECONNECT_WAIT_MS = 100,
	LONGEST_RECONNECT_WAIT_MS = 10 * 1000,
};

static const char *const acks[] = {"-1", "1", NULL};
static const char *const compressions[] = {"none", "gzip", "snappy", "lz4", "zstd", NULL};
static const char *const mechanisms[] = {"PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512", NULL};

#define KAFKA(key, as, member, ...) SETTING(key, as, struct kafka_config, member, __VA_ARGS__)

const struct setting kafka_settings[] = {
	KAFKA("hosts", as_list, hosts, NULL,
	      "Brokers from which to learn of the cluster, each as host:port.", .required = true),
	KAFKA("topic", as_format, topic, NULL, "The topic, unless a rule in topics fits."),
	KAFKA("topics", as_section, topic_rules, NULL,
	      "Rules with topic, when, mappings and default. The first that fits names the topic."),
	KAFKA("key", as_format, key, NULL,
	      "The record's key. An event that lacks one of its fields is sent without a key."),
	KAFKA("partition", as_section, partition, NULL,
	      "One of hash, random and round_robin. The default, hash, chooses by the key, or at "
	      "random without one."),
	KAFKA("headers", as_section, header_list, NULL,
	      "Headers for every record, as a list of key and value."),
	KAFKA("timestamp", as_choice, timestamp, "send_time",
	      "The record's timestamp. Brokers expire records by it, so with event_time an old "
	      "backlog can be deleted on arrival.",
	      .choices = CHOICES("send_time", "event_time")),
	KAFKA("required_acks", as_choice, required_acks, "-1",
	      "-1 waits for all in-sync replicas, with an idempotent producer. 1 waits for the "
	      "leader alone, which can lose events when it fails.",
	      .choices = acks),
	KAFKA("compression", as_choice, compression, "gzip", "How batches are compressed.",
	      .choices = compressions),
	KAFKA("compression_level", as_count, compression_level, "4",
	      "From 1, the fastest, to 9; snappy has no levels.", .max = 9),
	KAFKA("max_message_bytes", as_size, max_message_bytes, "1000000",
	      "A larger record becomes a dead letter. Keep it within the brokers' own limit.",
	      .min = 1000, .max = 1000 * 1000 * 1000),
	KAFKA("client_id", as_text, client_id, "holdfast", "The name that brokers know it by."),
	KAFKA("username", as_text, username, NULL, "Turns SASL on."),
	KAFKA("password", as_text, password, NULL, "Goes with username.", .secret = true),
	KAFKA("sasl.mechanism", as_choice, mechanism, NULL,
	      "How the password is proved; PLAIN unless set. With Kafka 4, SCRAM needs librdkafka "
	      "2.6.1.",
	      .choices = mechanisms),
	SETTING_GROUP("", struct kafka_config, codec, codec_settings),
	SETTING_GROUP("ssl", struct kafka_config, tls, tls_client_settings),
	SETTINGS_END,
};

bool kafka_is_topic_name(struct str name)
{
	for (size_t i = 0; i < name.len; i++) {
		int byte = (unsigned char)name.ptr[i];

		if (!(byte >= 'a' && byte <= 'z') && !(byte >= 'A' && byte <= 'Z') &&
		    !(byte >= '0' && byte <= '9') && byte != '.' && byte != '_' && byte != '-')
			return false;
	}
	return name.len <= LONGEST_TOPIC && !str_starts_with(STR(".."), name);
}

static int check_hosts(struct conf_node *node, struct err *err)
{
	CONF_EACH (host, conf_find(node, "hosts")) {
		struct address address;

		if (address_from_text(&address, host->text, DEFAULT_PORT, err) != 0)
			return conf_error(host, err, "%s", err->text);
		if (address.is_unix)
			return conf_error(host, err, "Kafka has no Unix sockets");
	}
	return 0;
}

static int check_topics(struct kafka_config *config, struct conf_node *node, struct err *err)
{
	if (!config->topic.text.ptr && !config->topic_rules)
		return conf_error(node, err, "\"topic\" or \"topics\" is required");
	if (config->topic.text.ptr && format_is_constant(&config->topic) &&
	    !kafka_is_topic_name(config->topic.text))
		return conf_error(
			conf_at(node, "topic"), err,
			"a topic has up to 249 letters, digits, dots, dashes and underscores");
	return name_rules_build(&config->topics, config->topic_rules, "topic", err);
}

static int check_partition(struct kafka_config *config, struct err *err)
{
	static const char *const names[] = {[KAFKA_HASH] = "hash",
					    [KAFKA_RANDOM] = "random",
					    [KAFKA_ROUND_ROBIN] = "round_robin"};
	const struct conf_node *partition = config->partition;

	if (!partition)
		return 0;
	if (conf_find(partition, "hash.hash"))
		return conf_error(conf_at(partition, "hash.hash"), err,
				  "is not supported: name the fields in \"key\" instead");
	const char *name = partition->count == 1 ? partition->first->key : partition->text;
	for (size_t i = 0; name && i < ARRAY_SIZE(names); i++) {
		config->partitioner = (enum kafka_partitioner)i;
		if (strcmp(name, names[i]) == 0)
			return 0;
	}
	return conf_error(partition, err, "expected one of hash, random and round_robin");
}

static int check_headers(struct kafka_config *config, struct err *err)
{
	static const struct setting settings[] = {
		SETTING("key", as_text, struct kafka_header, key, NULL, "The header's name.",
			.required = true),
		SETTING("value", as_text, struct kafka_header, value, "", "Its value."),
		SETTINGS_END,
	};
	struct conf_node *list = config->header_list;

	if (!list)
		return 0;
	setting_make_list(list);
	config->headers = arena_array(list->arena, list->count, sizeof(struct kafka_header));
	CONF_EACH (item, list) {
		int rc = settings_load(item, settings, &config->headers[config->header_count++],
				       err);

		if (rc != 0)
			return rc;
	}
	return 0;
}

/* librdkafka makes its own TLS context. A check that it cannot make must not pass as made. */
static int check_tls(struct tls_config *tls, struct conf_node *node, struct err *err)
{
	int rc = tls_check_client(tls, node, err);

	if (rc != 0)
		return rc;
	const char *unsupported = tls->pins.count	     ? "ssl.ca_sha256"
				  : tls->trusted_fingerprint ? "ssl.ca_trusted_fingerprint"
				  : tls->verification == TLS_VERIFY_STRICT ? "ssl.verification_mode"
				  : tls->min_version == tls->max_version ? "ssl.supported_protocols"
									 : NULL;
	return unsupported ? conf_error(conf_at(node, unsupported), err,
					"the kafka output cannot enforce this")
			   : 0;
}

int kafka_check(void *self, struct conf_node *node, struct text_list *hosts, struct err *err)
{
	struct kafka_config *config = self;

	if (shared_library_load(&librdkafka.library, err) != 0)
		return conf_error(node, err, "%s", err->text);

	int rc = check_hosts(node, err);
	if (rc == 0 && !config->username != !config->password)
		rc = conf_error(node, err, "username and password must be given together");
	if (rc == 0)
		rc = check_topics(config, node, err);
	if (rc == 0)
		rc = check_partition(config, err);
	if (rc == 0)
		rc = check_headers(config, err);
	return rc != 0 ? rc : check_tls(&config->tls, node, err);
}

int kafka_from_url(struct conf_node *node, const char *url, struct err *err)
{
	struct str topic = str_from(strstr(url, "://") + 3);
	struct str hosts;

	if (!str_cut(&topic, '/', &hosts) || topic.len == 0 || strchr(url, '@'))
		return err_set(err, -EINVAL,
			       "expected a URL such as kafka://host:9092,host:9092/topic");
	for (struct str host; hosts.len > 0;) {
		str_cut(&hosts, ',', &host);
		conf_set(conf_append(conf_reach(node, "hosts")), arena_copy(node->arena, host).ptr);
	}
	conf_set(conf_reach(node, "topic"), topic.ptr);
	if (str_starts_with(str_from(url), STR("kafka+tls:")))
		conf_set(conf_reach(node, "ssl.enabled"), "true");
	return 0;
}

/* The first failure sticks. */
struct properties {
	rd_kafka_conf_t *conf;
	struct err *err;
	int rc;
	int certificate_fd; /* or -1 */
};

static void set(struct properties *properties, const char *name, const char *value)
{
	char reason[256];

	if (properties->rc == 0 && value &&
	    librdkafka.rd_kafka_conf_set(properties->conf, name, value, reason, sizeof(reason)) !=
		    RD_KAFKA_CONF_OK)
		properties->rc = err_set(properties->err, -EINVAL, "librdkafka: %s", reason);
}

static void set_number(struct properties *properties, const char *name, uint64_t number)
{
	char text[24];

	snprintf(text, sizeof(text), "%" PRIu64, number);
	set(properties, name, text);
}

/* librdkafka before 2.8 sends intermediates only from a file, so text is given as one in memory. */
static void set_certificate(struct properties *properties, const char *certificate)
{
	char path[32];

	if (properties->rc == 0 && tls_is_pem_text(certificate)) {
		int fd = properties->certificate_fd = memfd_create("certificate", MFD_CLOEXEC);
		int rc = fd < 0 ? -errno : file_write_all(fd, str_from(certificate));

		if (rc != 0)
			properties->rc =
				err_set(properties->err, rc, "ssl.certificate: %s", strerror(-rc));
		snprintf(path, sizeof(path), "/proc/self/fd/%d", fd);
		certificate = path;
	}
	set(properties, "ssl.certificate.location", certificate);
}

static void set_tls(struct properties *properties, const struct tls_config *tls)
{
	struct buf authorities = {0};

	for (size_t i = 0; properties->rc == 0 && i < tls->authorities.count; i++) {
		properties->rc =
			tls_read_pem(&authorities, tls->authorities.items[i], properties->err);
		buf_add_char(&authorities, '\n');
	}
	set(properties, "ssl.ca.pem", authorities.len ? buf_cstr(&authorities) : NULL);
	buf_free(&authorities);
	if (tls->certificate) {
		set_certificate(properties, tls->certificate);
		set(properties, tls_is_pem_text(tls->key) ? "ssl.key.pem" : "ssl.key.location",
		    tls->key);
	}
	/* Without one, OpenSSL would ask for it on the terminal. */
	set(properties, "ssl.key.password", tls->key_passphrase ? tls->key_passphrase : "");
	set(properties, "ssl.cipher.suites", tls->cipher_list);
	set(properties, "ssl.curves.list", tls->curve_list);
	set(properties, "enable.ssl.certificate.verification",
	    tls->verification == TLS_VERIFY_NONE ? "false" : "true");
	set(properties, "ssl.endpoint.identification.algorithm",
	    tls->verification == TLS_VERIFY_FULL ? "https" : "none");
}

static void set_connection(struct properties *properties, const struct kafka_config *config)
{
	static const char *const protocols[2][2] = {{"plaintext", "ssl"},
						    {"sasl_plaintext", "sasl_ssl"}};
	struct buf hosts = {0};

	for (size_t i = 0; i < config->hosts.count; i++)
		buf_printf(&hosts, "%s%s", i ? "," : "", config->hosts.items[i]);
	set(properties, "bootstrap.servers", buf_cstr(&hosts));
	buf_free(&hosts);
	set(properties, "client.id", config->client_id);
	set(properties, "socket.keepalive.enable", "true");
	set(properties, "socket.nagle.disable", "true");
	set(properties, "security.protocol", protocols[!!config->username][config->tls.enabled]);
	if (config->username) {
		set(properties, "sasl.mechanism", mechanisms[config->mechanism]);
		set(properties, "sasl.username", config->username);
		set(properties, "sasl.password", config->password);
	}
	if (config->tls.enabled)
		set_tls(properties, &config->tls);
}

/* Partitioners run on any thread.
 *
 * Filebeat's: FNV-1a without its top bit. librdkafka's own fnv1a takes the absolute value, which
 * moves about half of the keys. */
static int32_t hash_partition(const rd_kafka_topic_t *topic, const void *key, size_t key_len,
			      int32_t partitions, void *topic_opaque, void *message_opaque)
{
	uint32_t hash = UINT32_C(2166136261);

	if (!key)
		return librdkafka.rd_kafka_msg_partitioner_random(topic, key, key_len, partitions,
								  topic_opaque, message_opaque);
	for (size_t i = 0; i < key_len; i++)
		hash = (hash ^ ((const unsigned char *)key)[i]) * UINT32_C(16777619);
	return (int32_t)(hash & INT32_MAX) % partitions;
}

static int32_t next_partition(const rd_kafka_topic_t *topic, const void *key, size_t key_len,
			      int32_t partitions, void *topic_opaque, void *message_opaque)
{
	static _Thread_local unsigned turn;

	return (int32_t)(turn++ % (unsigned)partitions);
}

static void set_partitioner(struct properties *properties, enum kafka_partitioner partitioner)
{
	set(properties, "partitioner", "random"); /* which also makes the default for topics */
	if (partitioner == KAFKA_ROUND_ROBIN)
		set(properties, "sticky.partitioning.linger.ms", "0");
	if (properties->rc == 0 && partitioner != KAFKA_RANDOM)
		librdkafka.rd_kafka_topic_conf_set_partitioner_cb(
			librdkafka.rd_kafka_conf_get_default_topic_conf(properties->conf),
			partitioner == KAFKA_HASH ? hash_partition : next_partition);
}

/* Only the producer that sent a request can repeat it without duplicates. So it must give up on a
 * silent connection, and make another, before the transport's deadline ends the producer itself. */
static void set_timers(struct properties *properties, uint64_t timeout_ms)
{
	uint64_t reconnect_ms = MIN(timeout_ms / 10, LONGEST_RECONNECT_WAIT_MS);

	set(properties, "message.timeout.ms", "0");
	set_number(properties, "socket.timeout.ms",
		   MIN(MAX(timeout_ms / 3 * 2, SHORTEST_REQUEST_MS), LONGEST_REQUEST_MS));
	set_number(properties, "reconnect.backoff.ms", MIN(reconnect_ms, FIRST_RECONNECT_WAIT_MS));
	set_number(properties, "reconnect.backoff.max.ms", reconnect_ms);
	set_number(properties, "topic.metadata.propagation.max.ms",
		   MIN(timeout_ms / 3, TOPIC_CREATION_MS));
}

int kafka_new_producer(rd_kafka_t **producer, rd_kafka_conf_t *conf,
		       const struct kafka_config *config, uint64_t timeout_ms, struct err *err)
{
	struct properties properties = {.conf = conf, .err = err, .certificate_fd = -1};

	set_connection(&properties, config);
	set(&properties, "acks", acks[config->required_acks]);
	if (config->required_acks == 0)
		set(&properties, "enable.idempotence", "true");
	else
		set(&properties, "max.in.flight", "1");
	set(&properties, "compression.codec", compressions[config->compression]);
	set_number(&properties, "compression.level", config->compression_level);
	set_number(&properties, "message.max.bytes", config->max_message_bytes);
	/* The consumer loop bounds what is queued. */
	set(&properties, "queue.buffering.max.messages", "10000000");
	set(&properties, "linger.ms", "2");
	set_timers(&properties, timeout_ms);
	set_partitioner(&properties, config->partitioner);
	*producer = properties.rc == 0 ? librdkafka.rd_kafka_new(RD_KAFKA_PRODUCER, conf, err->text,
								 sizeof(err->text))
				       : NULL;
	if (properties.certificate_fd >= 0)
		close(properties.certificate_fd);
	if (*producer)
		return 0;
	librdkafka.rd_kafka_conf_destroy(conf);
	return -EINVAL;
}
