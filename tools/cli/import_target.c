#include "tools/cli/import_target.h"

#include "agent/control/control_address.h"
#include "agent/control/control_client.h"
#include "agent/run/agent.h"
#include "core/base/clock.h"
#include "core/base/report.h"
#include "tools/cli/request.h"

#include <signal.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

enum { ANSWER_WITHIN_SECONDS = 600, LONGEST_POLL_MS = 100 };

static bool run_stand_in(const struct import_target *target, struct config *config, pid_t parent)
{
	struct agent_totals totals;
	struct err err;

	if (become_spool_owner(target->spool_path, &err) != 0) {
		log_error("%s", err.text);
		return false;
	}
	/* Only now, since a change of user clears it. */
	if (prctl(PR_SET_PDEATHSIG, SIGTERM) != 0 || getppid() != parent)
		return false;
	log_configure(LOG_LEVEL_WARNING, LOG_FORMAT_COMMAND);
	return agent_run(config, &(struct agent_options){.mode = AGENT_IMPORT}, &totals);
}

static int start_stand_in(struct import_target *target, struct err *err)
{
	pid_t parent = getpid();
	struct config *config;
	int rc = config_read(&config, target->config_path, err);

	if (rc != 0)
		return rc;
	pid_t child = fork();
	if (child == 0)
		_exit(run_stand_in(target, config, parent) ? EXIT_DONE : EXIT_FAILED);
	if (child < 0)
		rc = err_errno(err, "start a process");
	else
		target->child = child;
	config_release(config);
	return rc;
}

static int ask(struct import_target *target, const cJSON *request, struct str piece, cJSON **result,
	       struct err *err)
{
	int rc = control_ask_with(target->spool_path, request, piece, ANSWER_WITHIN_SECONDS, result,
				  err);
	const char *run = rc == 0 ? report_get_text(*result, "run") : NULL;

	if (target->run && (rc == -ESRCH || (run && strcmp(run, target->run) != 0)))
		return err_set(err, -ECONNRESET, "the agent has stopped");
	return rc;
}

/* Asks until the result has this member, and it is neither 0 nor false. */
static int ask_until(struct import_target *target, cJSON *request, struct str piece,
		     const char *member, cJSON **result, struct err *err)
{
	uint64_t began_ms = clock_monotonic_ms();

	if (!report_get(request, "command")) {
		report_text(request, "command", "import_events");
		report_text(request, "input", target->input_id);
	}
	for (unsigned poll_ms = 1;; poll_ms = MIN(2 * poll_ms, LONGEST_POLL_MS)) {
		cJSON_Delete(*result);
		*result = NULL;

		int rc = ask(target, request, piece, result, err);
		if (rc != 0 || report_get_count(*result, member) ||
		    report_get_flag(*result, member))
			return rc;
		if (target->run && clock_monotonic_ms() - began_ms > target->patience_ms)
			return err_set(err, -ENOSPC, "the spool has no room; %s",
				       target->child
					       ? "start the agent, so that it delivers, or raise "
						 "spool.max_size"
					       : "`holdfast status` tells why");
		uv_sleep(poll_ms);
	}
}

static int await_stand_in(struct import_target *target, struct err *err)
{
	uv_sleep(LONGEST_POLL_MS / 10);
	if (waitpid(target->child, NULL, WNOHANG) == 0)
		return 0;
	target->child = 0;
	return err_set(err, -ECHILD, "the spool could not be opened");
}

int import_target_open(struct import_target *target, struct err *err)
{
	cJSON *request = cJSON_CreateObject();
	cJSON *result = NULL;
	int rc;

	while ((rc = ask_until(target, request, STR(""), "piece_limit", &result, err)) == -ESRCH &&
	       (rc = target->child ? await_stand_in(target, err) : start_stand_in(target, err)) ==
		       0)
		continue;
	if (rc == 0) {
		target->piece_limit = (size_t)MIN(report_get_count(result, "piece_limit"),
						  CONTROL_LONGEST_ATTACHMENT);
		target->run = mem_strdup(report_get_text(result, "run"));
	}
	cJSON_Delete(request);
	cJSON_Delete(result);
	return rc;
}

int import_target_offer(struct import_target *target, cJSON *request, struct str piece,
			cJSON **result, struct err *err)
{
	*result = NULL;
	return ask_until(target, request, piece, "taken", result, err);
}

int import_target_commit(struct import_target *target, struct err *err)
{
	cJSON *request = cJSON_CreateObject();
	cJSON *result = NULL;

	cJSON_AddTrueToObject(request, "commit");
	int rc = ask_until(target, request, STR(""), "ticket", &result, err);
	if (rc == 0) {
		cJSON_DeleteItemFromObjectCaseSensitive(request, "commit");
		report_count(request, "ticket", report_get_count(result, "ticket"));
		rc = ask_until(target, request, STR(""), "committed", &result, err);
	}
	cJSON_Delete(request);
	cJSON_Delete(result);
	return rc;
}

int import_target_record(struct import_target *target, cJSON *details, struct err *err)
{
	cJSON *request = cJSON_CreateObject();
	cJSON *result = NULL;

	report_text(request, "command", "import");
	cJSON_AddItemToObject(request, "details", details);
	int rc = ask(target, request, STR(""), &result, err);
	cJSON_Delete(request);
	cJSON_Delete(result);
	return rc;
}

bool import_target_close(struct import_target *target)
{
	int status = 0;

	free(target->run);
	if (!target->child)
		return true;
	kill(target->child, SIGTERM);
	return TEMP_FAILURE_RETRY(waitpid(target->child, &status, 0)) > 0 && status == 0;
}
