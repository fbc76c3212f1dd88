#include "agent/run/services.h"
#include "tools/cli/outcome.h"
#include "tools/cli/phrases.h"

struct run_flags {
	struct config_choice config;
	bool once;
	bool drain;
	uint64_t timeout_ms;
};

static const struct setting run_flags[] = {
	SETTING_GROUP("", struct run_flags, config, config_flags),
	SETTING("once", as_bool, struct run_flags, once, NULL,
		"Read every file to its end, deliver, and exit."),
	SETTING("drain", as_bool, struct run_flags, drain, NULL,
		"Read nothing; deliver what the spool holds, and exit."),
	SETTING("timeout", as_duration, struct run_flags, timeout_ms, NULL,
		"Stop after this long, with exit status 75 if events are still waiting.", .min = 1),
	SETTINGS_END,
};

static enum exit_status run(const struct invocation *invocation)
{
	const struct run_flags *flags = invocation->flags;
	struct agent_options options = {.timeout_ms = flags->timeout_ms, .is_service = true};
	struct agent_totals totals;
	struct config *config;
	struct err err;

	services_defer_hangup(true);
	if (flags->once && flags->drain)
		return usage_error("--once reads and --drain does not; give one of them");
	if (flags->once || flags->drain)
		options.mode = flags->once ? AGENT_ONCE : AGENT_DRAIN;
	if (config_read(&config, flags->config.path, &err) != 0)
		return command_fail(EXIT_USAGE, &err);

	bool succeeded = agent_run(config, &options, &totals);
	enum exit_status status = outcome_of(succeeded, options.mode, &totals);

	config_release(config);
	if (status == EXIT_WAITING)
		log_info("%s event%s in the spool%s", units_count(totals.waiting).text,
			 totals.waiting == 1 ? " waits" : "s wait",
			 totals.has_replay ? ", and a replay is unfinished" : "");
	if (options.mode != AGENT_FOLLOW && (totals.dead || totals.gaps)) {
		if (totals.dead)
			log_error("this run made %s; `holdfast cat --dead` gives the reasons",
				  counted(totals.dead, "dead letter").text);
		if (totals.gaps)
			log_error("this run made a record of lost events; `holdfast status` lists "
				  "the gaps");
		return status == EXIT_DONE ? EXIT_FAILED : status;
	}
	/* For a service that was told to stop, a backlog is no failure. */
	return succeeded && options.mode == AGENT_FOLLOW && !flags->timeout_ms ? EXIT_DONE : status;
}

const struct command run_command = {
	.name = "run",
	.usage = "[-c FILE] [--once | --drain] [--timeout DURATION]",
	.summary = "Run the agent. SIGHUP reloads its configuration, and SIGTERM stops it.",
	.flags = run_flags,
	.size = sizeof(struct run_flags),
	.run = run,
};
