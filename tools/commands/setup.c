#include "ack/connect_check.h"
#include "agent/config/config.h"
#include "core/base/url.h"
#include "tools/cli/command.h"

#include <stdio.h>

static void on_heard(void *context, const char *host, const char *failure)
{
	const struct destination *destination = context;
	struct buf place = {0};

	url_add_masked(&place, str_from(host ? host : destination->type->name));
	if (failure)
		log_error("output %s: %s: %s", destination->id, buf_cstr(&place), failure);
	else
		printf("output %s: %s is set up\n", destination->id, buf_cstr(&place));
	buf_free(&place);
}

static enum exit_status set_up(const struct invocation *invocation)
{
	const struct config_choice *flags = invocation->flags;
	struct config *config;
	struct err err;
	bool found = false;
	size_t failures = 0;

	if (config_read(&config, flags->path, &err) != 0)
		return command_fail(EXIT_USAGE, &err);
	for (size_t i = 0; i < config->output_count; i++) {
		struct destination *destination = &config->outputs[i].destination;

		if (!destination->type->setup)
			continue;
		found = true;
		failures += connect_check_run(destination, CHECK_SETUP, on_heard, destination);
	}
	if (!found)
		puts("No output needs setting up.");
	config_release(config);
	return failures ? EXIT_FAILED : EXIT_DONE;
}

const struct command setup_command = {
	.name = "setup",
	.usage = "[-c FILE]",
	.summary = "Install each elasticsearch output's index template and ingest pipeline.",
	.flags = config_flags,
	.size = sizeof(struct config_choice),
	.run = set_up,
};
