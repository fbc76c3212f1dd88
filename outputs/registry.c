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

static const struct output_type *const built_in[] = {EACH_OUTPUT(ADDRESS)};
static _Thread_local const struct output_type *const *added;

void output_types_extend(const struct output_type *const *types)
{
	added = types;
}

const struct output_type *output_type_at(size_t index)
{
	if (index < ARRAY_SIZE(built_in))
		return built_in[index];
	return added ? added[index - ARRAY_SIZE(built_in)] : NULL;
}

int output_type_find(const struct output_type **type, const struct conf_node *name, struct err *err)
{
	struct suggestion suggestion = {.typed = name->text};

	*type = NULL;
	for (size_t i = 0; output_type_at(i); i++) {
		if (strcmp(output_type_at(i)->name, name->text) == 0)
			*type = output_type_at(i);
		suggest_consider(&suggestion, output_type_at(i)->name);
	}
	if (*type)
		return 0;
	if (strcmp(name->text, "kafka") == 0)
		return conf_error(name, err, "%s was left out of this build", name->text);
	return suggest_error(&suggestion, name, "output type", err);
}
