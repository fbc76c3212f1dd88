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
	X(program)               \
	X(emit)                  \
	X(heartbeat)

#define DECLARE(name) extern const struct input_type name##_input;
#define ADDRESS(name) &name##_input,

EACH_INPUT(DECLARE)

static const struct input_type *const built_in[] = {EACH_INPUT(ADDRESS)};
static _Thread_local const struct input_type *const *added;

void input_types_extend(const struct input_type *const *types)
{
	added = types;
}

const struct input_type *input_type_at(size_t index)
{
	if (index < ARRAY_SIZE(built_in))
		return built_in[index];
	return added ? added[index - ARRAY_SIZE(built_in)] : NULL;
}

int input_type_find(const struct input_type **type, const struct conf_node *name, struct err *err)
{
	struct suggestion suggestion = {.typed = name->text};

	*type = NULL;
	for (size_t i = 0; input_type_at(i); i++) {
		if (strcmp(input_type_at(i)->name, name->text) == 0)
			*type = input_type_at(i);
		suggest_consider(&suggestion, input_type_at(i)->name);
	}
	if (*type)
		return 0;
	if (strcmp(name->text, "journald") == 0 || strcmp(name->text, "redis") == 0)
		return conf_error(name, err, "%s was left out of this build", name->text);
	return suggest_error(&suggestion, name, "input type", err);
}
