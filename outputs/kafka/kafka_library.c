#include "outputs/kafka/kafka_library.h"

SHARED_LIBRARY_DEFINE(librdkafka, LIBRDKAFKA_FUNCTIONS, "librdkafka.so.1", "librdkafka1");
