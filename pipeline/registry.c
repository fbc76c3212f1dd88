#include "pipeline/registry.h"

#include "core/config/suggest.h"

#define EACH_PROCESSOR(X)          \
	X(add_docker_metadata)     \
	X(add_fields)              \
	X(add_host_metadata)       \
	X(add_kubernetes_metadata) \
	X(add_locale)              \
	X(add_tags)                \
	X(append)                  \
	X(convert)                 \
	X(copy_fields)             \
	X(decode_auditd)           \
	X(decode_csv_fields)       \
	X(decode_json_fields)      \
	X(dissect)                 \
	X(drop_event)              \
	X(drop_fields)             \
	X(extract_array)           \
	X(fingerprint)             \
	X(grok)                    \
	X(include_fields)          \
	X(kv)                      \
	X(lowercase)               \
	X(move_fields)             \
	X(rate_limit)              \
	X(redact)                  \
	X(rename)                  \
	X(replace)                 \
	X(rewrite_tag)             \
	X(timestamp)               \
	X(truncate_fields)         \
	X(uppercase)               \
	X(urldecode)

#define DECLARE(name) extern const struct processor_type name##_processor;
#define ADDRESS(name) &name##_processor,

EACH_PROCESSOR(DECLARE)

const struct processor_type *const processor_types[] = {EACH_PROCESSOR(ADDRESS) NULL};
const size_t processor_type_count = ARRAY_SIZE(processor_types) - 1;

int processor_type_find(const struct processor_type **type, const struct conf_node *node,
			struct err *err)
{
	struct suggestion suggestion = {.typed = node->key};

	for (size_t i = 0; i < processor_type_count; i++) {
		*type = processor_types[i];
		if (strcmp((*type)->name, node->key) == 0)
			return 0;
		suggest_consider(&suggestion, (*type)->name);
	}
	return suggest_error(&suggestion, node, "processor", err);
}
