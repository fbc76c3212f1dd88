#include "tools/cli/phrases.h"
#include "tools/cli/print.h"
#include "tools/cli/spool_check.h"
#include "tools/cli/verify_archive.h"

#include <inttypes.h>
#include <stdio.h>

struct flags {
	struct spool_choice where;
	struct proof_choice proof;
	bool strict;
	uint64_t min_retention_ms;
	const char *class_name;
};

static const struct setting flags[] = {
	SETTING_GROUP("", struct flags, where, spool_flags),
	SETTING_GROUP("", struct flags, proof, proof_flags),
	SETTING("strict", as_bool, struct flags, strict, NULL,
		"Fail also for losses and restores that were acknowledged with `repair`, and for "
		"the gaps that an archive or a bucket has on record."),
	SETTING("min-retention", as_duration, struct flags, min_retention_ms, NULL,
		"Fail if any event was deleted sooner than this after it was stored."),
	SETTING("class", as_text, struct flags, class_name, NULL,
		"Apply --min-retention to this class only."),
	SETTINGS_END,
};

static void print_soundness(const struct spool_view *view, const struct verification *result)
{
	printf("OK: %s in %s", counted(result->events, "event").text,
	       counted(result->segments, "segment").text);
	if (result->key_count)
		printf(", %s", counted(result->signatures, "valid signature").text);
	if (result->heads_matched)
		printf(", %s matched", counted(result->heads_matched, "head").text);
	printf(".\n");
	if (result->key_count && result->unsigned_events)
		printf("Not signed yet: the last %s.\n",
		       counted(result->unsigned_events, "event").text);
	if (!result->key_count && result->signatures)
		printf("The signatures were not checked: give --public-key.\n");
	if (result->heads_in_missing)
		printf("Not compared: %s of a part that the spool no longer has.\n",
		       counted(result->heads_in_missing, "head").text);
	if (result->heads_restored)
		printf("Not compared: %s of a history that was given up with `repair --head`.\n",
		       counted(result->heads_restored, "head").text);
	if (result->acknowledged)
		printf("Acknowledged with `repair`: %s of damage; see `holdfast audit`.\n",
		       counted(result->acknowledged, "record").text);
	ARRAY_EACH (cls, &view->ledger.classes)
		ARRAY_EACH (missing, &cls->missing_seqs)
			printf("Recorded as %s: events %" PRIu64 " to %" PRIu64 "%s.\n",
			       missing->is_lost ? "lost" : "deleted", missing->first,
			       missing->end - 1, of_class(cls->name).text);
}

static void print_faults(const struct verification *result)
{
	ARRAY_EACH (fault, &result->damage.faults)
		line_print(*fault);
	printf("FAILED: %s.\n", counted(result->damage.faults.count, "fault").text);
	if (result->lacks_key)
		printf("If you trust a key that is named above, give --public-key for each key "
		       "that "
		       "has signed.\n");
	if (result->needs_repair)
		printf("If this is damage, `holdfast repair` records what is lost, keeps the rest, "
		       "and acknowledges it in your name.\n");
	if (result->may_be_restored)
		printf("If a backup was restored, `holdfast repair --head FILE` puts that on "
		       "record "
		       "in your name.\n");
}

static enum exit_status check_spool(const struct flags *given, struct arena *arena)
{
	struct spool_check check = {.verification = {.is_strict = given->strict,
						     .min_retention_ms = given->min_retention_ms,
						     .retained_class = given->class_name}};
	enum exit_status status = spool_check_run(&check, &given->proof, &given->where, arena);

	if (status == EXIT_DONE && check.verification.damage.faults.count) {
		print_faults(&check.verification);
		status = EXIT_FAILED;
	} else if (status == EXIT_DONE) {
		print_soundness(check.view, &check.verification);
	}
	spool_check_free(&check);
	return status;
}

static enum exit_status run(const struct invocation *invocation)
{
	const struct flags *given = invocation->flags;
	struct verification trusted = {0};
	struct err err;

	if (given->class_name && !given->min_retention_ms)
		return usage_error("--class says where --min-retention applies: give that too");
	if (invocation->operands.count == 0)
		return check_spool(given, invocation->arena);
	if (given->proof.head || given->where.spool || given->min_retention_ms)
		return usage_error(
			"--head, --spool and --min-retention are for a spool, not for an "
			"archive");
	if (proof_load_keys(&trusted, &given->proof, given->where.config ? &given->where : NULL,
			    invocation->arena, &err) != 0)
		return command_fail(EXIT_USAGE, &err);
	return archive_verify(invocation->operands.items[0], trusted.keys, trusted.key_count,
			      given->strict);
}

const struct command verify_command = {
	.name = "verify",
	.usage = "[--public-key FILE]... [--head FILE] [--strict] [--min-retention PERIOD] "
		 "[ARCHIVE|s3://BUCKET/PREFIX]",
	.summary = "Check a spool, an exported archive or a bucket, and name whatever is wrong.",
	.flags = flags,
	.size = sizeof(struct flags),
	.max_operands = 1,
	.run = run,
};
