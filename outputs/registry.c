#include "outputs/registry.h"

#include "core/config/suggest.h"

#if WITH_KAFKA
#define IF_KAFKA(entry) entry
#else
#define IF_KAFKA(entry)
#endif

#define EACH_OUTPUT(X)     \
	X(http)            \
	X(tcp)             \
	X(file)            \
	X(console)         \
	X(elasticsearch)   \
	X(holdfast)        \
	X(logstash)        \
	X(forward)         \
	IF_KAFKA(X(kafka)) \
	X(loki)            \
	X(otlp)            \
	X(syslog)          \
	X(relp)            \
	X(s3)

#define DECLARE(name) extern const struct output_type name##_output;
#define ADDRESS(name) &name##_output,

EACH_OUTPUT(DECLARE)

const struct output_type *const output_types[] = {EACH_OUTPUT(ADDRESS)};
const size_t output_type_count = ARRAY_SIZE(output_types);

int output_type_find(const struct output_type **type, const struct conf_node *name, struct err *err)
{
	struct suggestion suggestion = {.typed = name->text};

	for (size_t i = 0; i < output_type_count; i++) {
		*type = output_types[i];
		if (strcmp((*type)->name, name->text) == 0)
			return 0;
		suggest_consider(&suggestion, (*type)->name);
	}
	if (strcmp(name->text, "kafka") == 0)
		return conf_error(name, err, "%s was left out of this build", name->text);
	return suggest_error(&suggestion, name, "output type", err);
}
