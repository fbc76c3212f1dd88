#include "spool/upkeep/key_rotation.h"

#include "core/base/report.h"
#include "spool/keys.h"
#include "spool/state.h"
#include "spool/upkeep/damage.h"
#include "spool/upkeep/lost_keys.h"
#include "spool/upkeep/takeover.h"

static void key_set_free(struct key_set *set)
{
	arena_free(&set->arena);
	buf_free(&set->paths);
	*set = (struct key_set){0};
}

static void key_set_move(struct key_set *to, struct key_set *from)
{
	key_set_free(to);
	*to = *from;
	*from = (struct key_set){0};
}

static int key_set_load(struct key_set *set, const struct spool_config *config, struct err *err)
{
	key_set_free(set);
	buf_printf(&set->paths, "%s\n", config->signing_key ? config->signing_key : "");
	ARRAY_EACH (path, &config->encryption_keys)
		buf_printf(&set->paths, "%s\n", *path);

	int rc = keyring_load(&set->keyring, &set->arena, config->encryption_keys, err);
	if (rc == 0 && config->signing_key)
		rc = signing_key_load(&set->signing, &set->arena, config->signing_key, err);
	set->is_loaded = rc == 0;
	return rc;
}

static struct key_id encrypting_key(const struct key_set *set)
{
	return set->keyring ? keyring_current(set->keyring) : (struct key_id){0};
}

static void hand_out(struct spool *spool)
{
	spool->view.block_context.keyring = spool->keys.in_use.keyring;
	spool->committer.writer.block_context.keyring = spool->keys.in_use.keyring;
	spool->signer.key = spool->keys.in_use.signing;
}

int keys_load(struct spool *spool, const struct spool_config *config, struct err *err)
{
	int rc = key_set_load(&spool->keys.in_use, config, err);

	hand_out(spool);
	return rc;
}

bool keys_record(struct spool *spool)
{
	struct ledger *ledger = &spool->view.ledger;
	struct key_id encryption = encrypting_key(&spool->keys.in_use);
	struct key_id signing = {0};

	if (spool->signer.key)
		signing = public_key_id(signing_key_public(spool->signer.key));
	if (key_equal(&encryption, &ledger->encryption_key) &&
	    key_equal(&signing, &ledger->signing_key))
		return false;
	ledger->encryption_key = encryption;
	ledger->signing_key = signing;

	cJSON *details = cJSON_CreateObject();
	report_text(details, "encryption_key",
		    key_is_set(&encryption) ? key_id_name(&encryption).text : NULL);
	report_text(details, "signing_key",
		    key_is_set(&signing) ? key_id_name(&signing).text : NULL);
	spool_record(spool, "keys", NULL, details);
	return true;
}

void keys_rotate(struct spool *spool)
{
	if (!spool->keys.next.is_loaded)
		return;
	if (!spool->signer.key && spool->keys.next.signing) {
		struct damage damage = {0};

		takeover_check_new_signing(spool, &damage);
		damage_record(spool, &damage, NULL);
		damage_free(&damage);
	}
	key_set_move(&spool->keys.in_use, &spool->keys.next);
	hand_out(spool);
	if (!keys_record(spool))
		return;
	if (!spool->signer.key)
		spool->signer.due_ms = 0;
	spool->committer.writer.letters.file.id = 0;
	ARRAY_EACH (cls, &spool->view.ledger.classes)
		staging_request_roll(&spool->staged, cls->id);
}

/* What is written until the change takes effect needs its key too. */
static int check_complete(const struct spool *spool, const struct keyring *keyring, struct err *err)
{
	key_list missing = {0};
	int rc = 0;

	key_list_add_missing(&missing, keyring, encrypting_key(&spool->keys.in_use));
	key_list_add_missing(&missing, keyring, encrypting_key(&spool->keys.next));
	lost_keys_find(&spool->view, keyring, &missing);
	if (missing.count)
		rc = err_set(err, -ENOKEY,
			     "the spool holds data encrypted with key %s: keep it in "
			     "spool.encryption_keys, after the new one",
			     key_id_name(&missing.items[0]).text);
	free(missing.items);
	return rc;
}

int spool_check_keys(struct spool *spool, const struct spool_config *config, struct err *err)
{
	struct spool_keys *keys = &spool->keys;
	int rc = key_set_load(&keys->checked, config, err);

	/* Keys may be provided for the start alone. */
	if ((rc == -ENOENT || rc == -EACCES) &&
	    str_equal(buf_str(&keys->checked.paths), buf_str(&keys->in_use.paths))) {
		log_warn("spool: %s; the keys stay as they are", err->text);
		return 0;
	}
	if (rc == 0)
		rc = check_complete(spool, keys->checked.keyring, err);
	if (rc != 0)
		key_set_free(&keys->checked);
	return rc;
}

void spool_set_keys(struct spool *spool)
{
	key_set_move(&spool->keys.next, &spool->keys.checked);
	if (spool->committer.phase == COMMITTER_IDLE)
		keys_rotate(spool);
}

void keys_free(struct spool_keys *keys)
{
	key_set_free(&keys->in_use);
	key_set_free(&keys->next);
	key_set_free(&keys->checked);
}
