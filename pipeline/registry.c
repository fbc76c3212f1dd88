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
	X(lua)                     \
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

static const struct processor_type *const built_in[] = {EACH_PROCESSOR(ADDRESS)};
static _Thread_local const struct processor_type *const *added;

void processor_types_extend(const struct processor_type *const *types)
{
	added = types;
}

const struct processor_type *processor_type_at(size_t index)
{
	if (index < ARRAY_SIZE(built_in))
		return built_in[index];
	return added ? added[index - ARRAY_SIZE(built_in)] : NULL;
}

int processor_type_find(const struct processor_type **type, const struct conf_node *node,
			struct err *err)
{
	struct suggestion suggestion = {.typed = node->key};

	*type = NULL;
	for (size_t i = 0; processor_type_at(i); i++) {
		if (strcmp(processor_type_at(i)->name, node->key) == 0)
			*type = processor_type_at(i);
		suggest_consider(&suggestion, processor_type_at(i)->name);
	}
	if (*type)
		return 0;
	return suggest_error(&suggestion, node, "processor", err);
}
