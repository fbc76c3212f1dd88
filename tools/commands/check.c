#include "ack/connect_check.h"
#include "agent/config.h"
#include "core/base/url.h"
#include "core/config/yaml.h"
#include "spool/keys.h"
#include "tools/cli/command.h"

#include <stdio.h>

struct check_flags {
	struct config_choice config;
	bool connect;
	bool print;
};

static const struct setting check_flags[] = {
	SETTING_GROUP("", struct check_flags, config, config_flags),
	SETTING("connect", as_bool, struct check_flags, connect, NULL,
		"Also reach each host of each output, sending no events; exit status 1 if one "
		"fails."),
	SETTING("print", as_bool, struct check_flags, print, NULL,
		"Print the settings in force, defaults included, with secrets masked."),
	SETTINGS_END,
};

/* With --print, standard output is YAML, and these lines are its comments. */
static void say(const struct check_flags *flags, struct buf *line)
{
	struct buf printable = {0};

	buf_add_printable(&printable, buf_str(line));
	printf("%s%s\n", flags->print ? "# " : "", buf_cstr(&printable));
	buf_free(&printable);
	buf_free(line);
}

struct attempt {
	const struct check_flags *flags;
	const char *output_id;
};

static void on_heard(void *context, const char *host, const char *failure)
{
	const struct attempt *attempt = context;
	struct buf line = {0};

	buf_printf(&line, "output %s: ", attempt->output_id);
	if (host) {
		url_add_masked(&line, str_from(host));
		buf_add_str(&line, STR(": "));
	}
	buf_add_str(&line, str_from(failure ? failure : "reached"));
	say(attempt->flags, &line);
}

/* Only a warning: whoever checks may not be allowed to read what the agent may. */
static void try_keys(const struct spool_config *spool, struct arena *arena)
{
	struct signing_key *key;
	struct keyring *ring;
	struct err err;

	if (spool->signing_key && signing_key_load(&key, arena, spool->signing_key, &err) != 0)
		log_warn("%s; the agent does not start without it", err.text);
	if (keyring_load(&ring, arena, spool->encryption_keys, &err) != 0)
		log_warn("%s; the agent does not start without it", err.text);
}

static enum exit_status check(const struct invocation *invocation)
{
	const struct check_flags *flags = invocation->flags;
	struct buf text = {0};
	struct config *config;
	struct err err;
	size_t failures = 0;

	if (config_read(&config, flags->config.path, &err) != 0)
		return command_fail(EXIT_USAGE, &err);
	try_keys(&config->spool, invocation->arena);
	if (flags->print) {
		conf_print(&text, config->root, false);
		fputs(buf_cstr(&text), stdout);
		text.len = 0;
	}
	buf_printf(&text, "%s is valid: %zu input%s, %zu output%s", config->path,
		   config->input_count, config->input_count == 1 ? "" : "s", config->output_count,
		   config->output_count == 1 ? "" : "s");
	say(flags, &text);
	for (size_t i = 0; flags->connect && i < config->output_count; i++) {
		const struct destination *destination = &config->outputs[i].destination;

		failures += connect_check_run(destination, CHECK_CONNECT, on_heard,
					      &(struct attempt){flags, destination->id});
	}
	config_release(config);
	return failures ? EXIT_FAILED : EXIT_DONE;
}

const struct command check_command = {
	.name = "check",
	.usage = "[-c FILE] [--connect] [--print]",
	.summary = "Check a configuration, without touching its spool.",
	.flags = check_flags,
	.size = sizeof(struct check_flags),
	.run = check,
};
