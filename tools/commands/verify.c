#include "spool/verify.h"

#include "core/base/file.h"
#include "core/base/units.h"
#include "tools/cli/inspect.h"
#include "tools/cli/phrases.h"
#include "tools/cli/progress.h"
#include "tools/cli/verify_archive.h"

#include <ctype.h>
#include <inttypes.h>
#include <stdio.h>

#define LARGEST_HEAD_FILE (256 * MIB)

struct flags {
	struct spool_choice where;
	struct text_list public_keys;
	const char *head;
};

static const struct setting flags[] = {
	SETTING_GROUP("", struct flags, where, spool_flags),
	SETTING("public-key", as_list, struct flags, public_keys, NULL,
		"Require signatures from this key. Repeat it for each key that has signed."),
	SETTING("head", as_text, struct flags, head, NULL,
		"A file with signed heads that were kept elsewhere, which the chain must contain: "
		"holdfast.head events, the output of `status --json`, or bare heads."),
	SETTINGS_END,
};

struct check {
	struct verification verification;
	struct progress progress;
	ARRAY(struct head) heads;
};

static void collect_heads(struct check *check, const cJSON *json)
{
	const cJSON *member;
	struct head head;

	if (head_from_json(&head, json))
		*array_add(&check->heads) = head;
	else
		cJSON_ArrayForEach (member, json)
			collect_heads(check, member);
}

/* Any number of JSON documents, one after another. */
static int parse_heads(struct check *check, const char *path, const char *text, struct err *err)
{
	const char *end = text + strlen(text);

	for (const char *rest = text; rest < end;) {
		const char *start = rest;

		if (isspace((unsigned char)*rest)) {
			rest++;
			continue;
		}
		cJSON *json = cJSON_ParseWithLengthOpts(start, (size_t)(end - start), &rest, false);
		if (!json)
			return err_set(err, -EINVAL, "%s is not JSON, from byte %td on", path,
				       start - text);
		collect_heads(check, json);
		cJSON_Delete(json);
	}
	return check->heads.count ? 0 : err_set(err, -EINVAL, "%s holds no signed head", path);
}

static int read_heads(struct check *check, const char *path, struct err *err)
{
	struct buf text = {0};
	int rc = file_read(path, LARGEST_HEAD_FILE, &text, err);

	if (rc == 0)
		rc = parse_heads(check, path, buf_cstr(&text), err);
	buf_free(&text);
	check->verification.heads = check->heads.items;
	check->verification.head_count = check->heads.count;
	return rc;
}

static void show_progress(struct verification *verification, uint64_t done, uint64_t total)
{
	progress_show(&CONTAINER_OF(verification, struct check, verification)->progress, done,
		      total, "verifying");
}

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
	ARRAY_EACH (cls, &view->ledger.classes)
		ARRAY_EACH (missing, &cls->missing_seqs)
			printf("Recorded as %s: events %" PRIu64 " to %" PRIu64 "%s.\n",
			       missing->is_lost ? "lost to damage" : "deleted", missing->first,
			       missing->end - 1, of_class(cls->name).text);
}

static enum exit_status check_spool(struct check *check, const struct invocation *invocation)
{
	const struct flags *given = invocation->flags;
	const struct damage *damage = &check->verification.damage;
	struct spool_view *view;
	struct err err;

	if (given->head && read_heads(check, given->head, &err) != 0)
		return command_fail(EXIT_USAGE, &err);
	/* An auditor may have the configuration, but not the keys that it names. */
	enum exit_status status = inspect_open_keyless(&given->where, invocation->arena, &view);
	if (status != EXIT_DONE)
		return status;
	int rc = spool_verify(view, &check->verification, &err);
	progress_clear(&check->progress);
	if (rc != 0)
		return command_fail(EXIT_FAILED, &err);
	if (damage->faults.count == 0) {
		print_soundness(view, &check->verification);
		return EXIT_DONE;
	}
	ARRAY_EACH (fault, &damage->faults)
		printf("%s\n", *fault);
	printf("FAILED: %s. If this is damage, `holdfast repair` records what is lost and keeps "
	       "the rest.\n",
	       counted(damage->faults.count, "fault").text);
	return EXIT_FAILED;
}

static enum exit_status run(const struct invocation *invocation)
{
	const struct flags *given = invocation->flags;
	size_t key_count = given->public_keys.count;
	struct public_key *keys = arena_array(invocation->arena, key_count, sizeof(*keys));
	struct err err;

	for (size_t i = 0; i < key_count; i++)
		if (public_key_load(&keys[i], given->public_keys.items[i], &err) != 0)
			return command_fail(EXIT_USAGE, &err);
	if (invocation->operands.count && (given->head || given->where.spool))
		return usage_error("--head and --spool are for a spool, not for an archive");
	if (invocation->operands.count)
		return archive_verify(invocation->operands.items[0], keys, key_count);

	struct check check = {.verification = {keys, key_count, .progress = show_progress}};
	enum exit_status status = check_spool(&check, invocation);
	damage_free(&check.verification.damage);
	ARRAY_EACH (head, &check.heads)
		head_free(head);
	free(check.heads.items);
	return status;
}

const struct command verify_command = {
	.name = "verify",
	.usage = "[--public-key FILE]... [--head FILE] [ARCHIVE]",
	.summary = "Check a spool, or an exported archive, and name whatever is wrong.",
	.flags = flags,
	.size = sizeof(struct flags),
	.max_operands = 1,
	.run = run,
};
