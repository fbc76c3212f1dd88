/* Loaded by the check of a kafka output. */
#pragma once

#include "core/base/shared_library.h"

#include <librdkafka/rdkafka.h>

#define LIBRDKAFKA_FUNCTIONS(X)                   \
	X(rd_kafka_clusterid)                     \
	X(rd_kafka_conf_destroy)                  \
	X(rd_kafka_conf_get_default_topic_conf)   \
	X(rd_kafka_conf_new)                      \
	X(rd_kafka_conf_set)                      \
	X(rd_kafka_conf_set_dr_msg_cb)            \
	X(rd_kafka_conf_set_error_cb)             \
	X(rd_kafka_conf_set_log_cb)               \
	X(rd_kafka_conf_set_opaque)               \
	X(rd_kafka_destroy)                       \
	X(rd_kafka_err2str)                       \
	X(rd_kafka_header_add)                    \
	X(rd_kafka_headers_destroy)               \
	X(rd_kafka_headers_new)                   \
	X(rd_kafka_mem_free)                      \
	X(rd_kafka_metadata)                      \
	X(rd_kafka_metadata_destroy)              \
	X(rd_kafka_msg_partitioner_random)        \
	X(rd_kafka_new)                           \
	X(rd_kafka_poll)                          \
	X(rd_kafka_producev)                      \
	X(rd_kafka_purge)                         \
	X(rd_kafka_queue_cb_event_enable)         \
	X(rd_kafka_queue_destroy)                 \
	X(rd_kafka_queue_get_main)                \
	X(rd_kafka_topic_conf_set_partitioner_cb) \
	X(rd_kafka_topic_name)

SHARED_LIBRARY_DECLARE(librdkafka, LIBRDKAFKA_FUNCTIONS);
