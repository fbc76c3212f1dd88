#include "core/base/report.h"
#include "spool/findings.h"
#include "tools/cli/inspect.h"
#include "tools/cli/phrases.h"
#include "tools/cli/print.h"
#include "tools/cli/request.h"
#include "tools/cli/spool_check.h"

#include <stdio.h>

struct flags {
	struct spool_choice where;
	struct proof_choice proof;
	struct text_list lost_keys;
};

static const struct setting flags[] = {
	SETTING_GROUP("", struct flags, where, spool_flags),
	SETTING_GROUP("", struct flags, proof, proof_flags),
	SETTING("give-up-key", as_list, struct flags, lost_keys, NULL,
		"The id of an encryption key that is lost for good. The events, dead letters and "
		"source positions that it encrypted are given up, as gaps. Repeat it for several."),
	SETTINGS_END,
};

/* The given heads that the spool does not have are to be given up. */
static enum exit_status add_restore(struct request *request, const struct flags *given)
{
	struct spool_check check = {0};
	const struct verification *result = &check.verification;
	enum exit_status status =
		spool_check_run(&check, &given->proof, &given->where, request->arena);
	size_t judged = result->heads_matched + result->heads_in_missing + result->heads_restored +
			result->heads_unmatched;

	if (status == EXIT_DONE && judged < result->head_count) {
		log_error("some heads in %s are not signed by a given key; see `holdfast verify`",
			  given->proof.head);
		status = EXIT_FAILED;
	} else if (status == EXIT_DONE && result->heads_unmatched) {
		cJSON *restore = cJSON_AddObjectToObject(request->body, "restore");

		report_count(restore, "heads", result->heads_unmatched);
		report_time(restore, "first_head", result->unmatched_times.first_ns);
		report_time(restore, "last_head", result->unmatched_times.last_ns);
	}
	spool_check_free(&check);
	return status;
}

static enum exit_status read_findings(const struct spool_choice *where, struct arena *arena,
				      struct findings *findings)
{
	struct spool_view *view;
	struct err err;
	enum exit_status status = inspect_open_keyless(where, arena, &view);

	if (status == EXIT_DONE && findings_read(findings, view, &err) != 0)
		return command_fail(EXIT_FAILED, &err);
	return status;
}

/* Nobody should put their name to a fault without seeing it. */
static void print_outcome(const struct request *request, const struct findings *before,
			  const struct findings *after, bool has_given_up)
{
	const cJSON *restore = report_get(request->body, "restore");
	uint64_t faults = report_get_count(request->result, "faults");

	for (size_t i = before->acknowledged; i < after->acknowledged; i++) {
		struct buf text = {0};

		buf_add_str(&text, STR("Acknowledged, from "));
		finding_describe(after->faults.items[i], &text);
		line_print(buf_cstr(&text));
		buf_free(&text);
	}
	if (before->takeovers.count)
		printf("Acknowledged: the agent took the spool over from another key or "
		       "release.\n");
	if (restore)
		printf("Acknowledged: the spool does not have the history of %s, signed from %s to "
		       "%s.\n",
		       counted(report_get_count(restore, "heads"), "head").text,
		       phrase_time(restore, "first_head").text,
		       phrase_time(restore, "last_head").text);
	if (faults)
		printf("Dealt with %s. `holdfast status` lists any events that were lost, as "
		       "gaps.\n",
		       counted(faults, "fault").text);
	else if (!restore && after->acknowledged <= before->acknowledged)
		printf("Nothing %sneeded repair.\n", has_given_up ? "else " : "");
}

static enum exit_status give_up_keys(const struct flags *given, struct arena *arena)
{
	struct request request = request_new(arena, "give_up_key");

	request.lost_keys = given->lost_keys;
	enum exit_status status = request_send(&request, &given->where);
	if (status == EXIT_DONE)
		printf("Gave up %s. The agent can start again, and `holdfast status` lists the "
		       "gaps.\n",
		       counted(report_get_count(request.result, "events"), "event").text);
	return status;
}

static enum exit_status run(const struct invocation *invocation)
{
	const struct flags *given = invocation->flags;
	struct request request = request_new(invocation->arena, "repair");
	struct findings before = {0};
	struct findings after = {0};

	if (given->proof.public_keys.count && !given->proof.head)
		return usage_error("--public-key is for the heads in --head: give that too");
	enum exit_status status = read_findings(&given->where, invocation->arena, &before);
	if (status == EXIT_DONE && given->lost_keys.count)
		status = give_up_keys(given, invocation->arena);
	if (status == EXIT_DONE && given->proof.head)
		status = add_restore(&request, given);
	if (status == EXIT_DONE)
		status = request_send(&request, &given->where);
	if (status == EXIT_DONE)
		status = read_findings(&given->where, invocation->arena, &after);
	if (status == EXIT_DONE)
		print_outcome(&request, &before, &after, given->lost_keys.count > 0);
	findings_free(&before);
	findings_free(&after);
	return status;
}

const struct command repair_command = {
	.name = "repair",
	.usage = "[--head FILE] [--give-up-key ID]",
	.summary = "Read the whole spool, keep what is intact, and acknowledge what is lost.",
	.flags = flags,
	.size = sizeof(struct flags),
	.run = run,
};
