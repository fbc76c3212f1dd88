#include "tools/cli/registry.h"

#include "core/config/suggest.h"

#define EACH_COMMAND(X)    \
	X(ship)            \
	X(run)             \
	X(check)           \
	X(try)             \
	X(emit)            \
	X(status)          \
	X(pause)           \
	X(resume)          \
	X(flush)           \
	X(devices)         \
	X(fetch)           \
	X(cat)             \
	X(verify)          \
	X(repair)          \
	X(replay)          \
	X(purge)           \
	X(cursor)          \
	X(export)          \
	X(import)          \
	X(hold)            \
	X(retention)       \
	X(audit)           \
	X(keygen)          \
	X(setup)           \
	X(convert)         \
	X(import_registry) \
	X(help)

#define DECLARE(name) extern const struct command name##_command;
#define ADDRESS(name) &name##_command,

EACH_COMMAND(DECLARE)

const struct command *const commands[] = {EACH_COMMAND(ADDRESS) NULL};

int command_find(const struct command **command, const char *name, struct err *err)
{
	struct suggestion suggestion = {.typed = name};

	if (name[0] == '-')
		return err_set(err, -EINVAL,
			       "a command comes before its flags; see `holdfast help`");
	for (size_t i = 0; commands[i]; i++) {
		*command = commands[i];
		if (strcmp((*command)->name, name) == 0)
			return 0;
		suggest_consider(&suggestion, (*command)->name);
	}
	return suggest_error(&suggestion, NULL, "command", err);
}
