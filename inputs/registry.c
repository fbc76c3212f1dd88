#include "inputs/registry.h"

#include "core/config/suggest.h"

#if WITH_JOURNALD
#define IF_JOURNALD(entry) entry
#else
#define IF_JOURNALD(entry)
#endif

#if WITH_REDIS
#define IF_REDIS(entry) entry
#else
#define IF_REDIS(entry)
#endif

#define EACH_INPUT(X)            \
	X(filestream)            \
	X(stdin)                 \
	X(containers)            \
	IF_JOURNALD(X(journald)) \
	X(syslog)                \
	X(tcp)                   \
	X(udp)                   \
	X(relp)                  \
	X(holdfast)              \
	X(beats)                 \
	X(forward)               \
	X(http)                  \
	IF_REDIS(X(redis))       \
	X(heartbeat)

#define DECLARE(name) extern const struct input_type name##_input;
#define ADDRESS(name) &name##_input,

EACH_INPUT(DECLARE)

const struct input_type *const input_types[] = {EACH_INPUT(ADDRESS)};
const size_t input_type_count = ARRAY_SIZE(input_types);

int input_type_find(const struct input_type **type, const struct conf_node *name, struct err *err)
{
	struct suggestion suggestion = {.typed = name->text};

	for (size_t i = 0; i < input_type_count; i++) {
		*type = input_types[i];
		if (strcmp((*type)->name, name->text) == 0)
			return 0;
		suggest_consider(&suggestion, (*type)->name);
	}
	if (strcmp(name->text, "journald") == 0 || strcmp(name->text, "redis") == 0)
		return conf_error(name, err, "%s was left out of this build", name->text);
	return suggest_error(&suggestion, name, "input type", err);
}
