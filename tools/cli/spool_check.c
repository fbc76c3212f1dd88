#include "tools/cli/spool_check.h"

#include "core/base/file.h"
#include "core/base/report.h"
#include "spool/keys.h"
#include "tools/cli/inspect.h"

#include <ctype.h>
#include <unistd.h>

#define LARGEST_HEAD_FILE (256 * MIB)

const struct setting proof_flags[] = {
	SETTING("public-key", as_list, struct proof_choice, public_keys, NULL,
		"Require signatures from this key, instead of the configuration's. Repeat it for "
		"each key that has signed."),
	SETTING("head", as_text, struct proof_choice, head, NULL,
		"A file with signed heads that were kept elsewhere, to hold the chain against: "
		"holdfast.head events, the output of `status --json`, or bare heads."),
	SETTINGS_END,
};

/* An auditor may have the configuration and the public key, but not the private one. */
static int load_configured_key(struct public_key *key, const char *path, struct arena *arena,
			       struct err *err)
{
	struct signing_key *private;

	if (access(path, R_OK) != 0) {
		int rc = public_key_load(key, arena_printf(arena, "%s.pub", path), err);

		return rc == 0 ? 0
			       : err_prefix(err, rc,
					    "spool.signing_key cannot be read; give --public-key");
	}
	int rc = signing_key_load(&private, arena, path, err);
	if (rc == 0)
		*key = *signing_key_public(private);
	return rc;
}

int proof_load_keys(struct verification *verification, const struct proof_choice *proof,
		    const struct spool_choice *where, struct arena *arena, struct err *err)
{
	size_t count = proof->public_keys.count;
	struct public_key *keys = arena_array(arena, count + 1, sizeof(*keys));
	struct spool_config config = {0};
	int rc = count == 0 && where ? command_choose_spool(where, arena, &config, err) : 0;

	for (size_t i = 0; rc == 0 && i < count; i++)
		rc = public_key_load(&keys[i], proof->public_keys.items[i], err);
	if (rc == 0 && config.signing_key)
		rc = load_configured_key(&keys[count++], config.signing_key, arena, err);
	verification->keys = keys;
	verification->key_count = count;
	return rc;
}

/* False for something that was a head once: passing it over would pass it. */
static bool collect_heads(struct spool_check *check, const cJSON *json)
{
	const cJSON *member;
	struct head head;

	if (head_from_json(&head, json)) {
		*array_add(&check->heads) = head;
		return true;
	}
	cJSON_ArrayForEach (member, json)
		if (!collect_heads(check, member))
			return false;
	return !report_get(json, "holes") || !report_get(json, "signature");
}

/* Any number of JSON documents, one after another. */
static int parse_heads(struct spool_check *check, const char *path, const char *text,
		       struct err *err)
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
		bool is_sound = collect_heads(check, json);
		cJSON_Delete(json);
		if (!is_sound)
			return err_set(err, -EINVAL,
				       "%s: a head lacks a member, or has a changed one, in the "
				       "document at byte %td",
				       path, start - text);
	}
	return check->heads.count ? 0 : err_set(err, -EINVAL, "%s holds no signed head", path);
}

static int read_heads(struct spool_check *check, const char *path, struct err *err)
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

int spool_check_load(struct spool_check *check, const struct proof_choice *proof,
		     const struct spool_choice *where, struct arena *arena, struct err *err)
{
	int rc = proof_load_keys(&check->verification, proof, where, arena, err);

	return rc == 0 && proof->head ? read_heads(check, proof->head, err) : rc;
}

static void show_progress(struct verification *verification, uint64_t done, uint64_t total)
{
	progress_show(&CONTAINER_OF(verification, struct spool_check, verification)->progress, done,
		      total, "verifying");
}

enum exit_status spool_check_run(struct spool_check *check, const struct proof_choice *proof,
				 const struct spool_choice *where, struct arena *arena)
{
	struct err err;

	if (spool_check_load(check, proof, where, arena, &err) != 0)
		return command_fail(EXIT_USAGE, &err);
	enum exit_status status = inspect_open_keyless(where, arena, &check->view);
	if (status != EXIT_DONE)
		return status;
	check->verification.progress = show_progress;
	int rc = spool_verify(check->view, &check->verification, &err);
	progress_clear(&check->progress);
	return rc == 0 ? EXIT_DONE : command_fail(EXIT_FAILED, &err);
}

void spool_check_free(struct spool_check *check)
{
	damage_free(&check->verification.damage);
	ARRAY_EACH (head, &check->heads)
		head_free(head);
	free(check->heads.items);
}
