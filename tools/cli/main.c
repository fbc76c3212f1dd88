#include "core/base/blocking_job.h"
#include "core/base/log.h"
#include "core/base/version.h"
#include "library/types.h"
#include "tools/cli/allocator.h"
#include "tools/cli/arguments.h"
#include "tools/cli/registry.h"

#include <fcntl.h>
#include <locale.h>
#include <signal.h>
#include <stdio.h>
#include <unistd.h>

/* Were one of the three closed, a spool file could take its number and be written to as a log.
 * Each is opened the wrong way round, so that using it still fails. */
static bool occupy_standard_descriptors(void)
{
	for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++)
		if (fcntl(fd, F_GETFD) < 0 &&
		    open("/dev/null", fd == STDIN_FILENO ? O_WRONLY : O_RDONLY) != fd)
			return false;
	return true;
}

static enum exit_status dispatch(const char *name, char **arguments, struct arena *arena)
{
	struct invocation invocation = {.commands = commands, .arena = arena};
	const struct command *command;
	struct err err;

	if (command_find(&command, name, &err) != 0)
		return command_fail(EXIT_USAGE, &err);
	int rc = command_parse(command, arguments, &invocation, &err);
	if (rc < 0)
		return command_fail(EXIT_USAGE, &err);
	if (rc > 0)
		return dispatch("help", (char *[]){arena_printf(arena, "%s", name), NULL}, arena);
	return command->run(&invocation);
}

static int install_types(struct custom_types *types, const struct holdfast_options *given,
			 struct err *err)
{
	struct holdfast_options options;
	int rc = call_read_options(&options, given, err);

	return rc != 0 ? rc : custom_types_install(types, options.types, err);
}

int holdfast_main(int argc, char **argv, const struct holdfast_options *options)
{
	struct custom_types types = CUSTOM_TYPES_NONE;
	struct arena arena = {0};
	enum exit_status status = EXIT_DONE;
	struct err err;

	if (!occupy_standard_descriptors())
		return EXIT_FAILED;
	/* Both become errors of the write that caused them. */
	signal(SIGPIPE, SIG_IGN);
	signal(SIGXFSZ, SIG_IGN);
	setlocale(LC_ALL, "C");
	allocator_take_over();

	if (install_types(&types, options, &err) != 0) {
		status = command_fail(EXIT_FAILED, &err);
	} else if (argc < 2) {
		dispatch("help", &argv[argc], &arena);
		status = EXIT_USAGE;
	} else if (strcmp(argv[1], "--version") == 0) {
		puts("holdfast " HOLDFAST_VERSION);
	} else {
		bool asks_help = strcmp(argv[1], "--help") == 0 || strcmp(argv[1], "-h") == 0;

		status = dispatch(asks_help ? "help" : argv[1], &argv[2], &arena);
	}
	arena_free(&arena);

	/* NFS reports a failed write at a close. A copy is closed, as a write may still hang. */
	if ((fflush(stdout) != 0 || ferror(stdout) || close(dup(STDOUT_FILENO)) != 0) &&
	    status == EXIT_DONE) {
		if (errno != EPIPE)
			log_error("write to standard output: %s", strerror(errno));
		status = EXIT_FAILED;
	}
	log_flush();
	if (blocking_job_any_abandoned())
		_exit((int)status);
	custom_types_uninstall();
	custom_types_free(&types);
	return (int)status;
}
