#include "spool/upkeep/takeover.h"

#include "core/base/report.h"
#include "core/base/units.h"
#include "spool/format/mac.h"
#include "spool/read/integrity.h"
#include "spool/state.h"

static bool is_own_commit(const struct spool_view *view, const struct signing_key *key)
{
	const struct ledger *ledger = &view->ledger;
	struct class_end ends[MAX_CLASSES];

	ARRAY_EACH (cls, &ledger->classes) {
		ends[cls->id] = cls->end;
		ARRAY_EACH (block, &cls->tail) {
			struct hash mac = mac_of_events(key, *block);

			/* One that is still sealed is being given up. */
			if (!((*block)->header.flags & BLOCK_SEALED) &&
			    !hash_equal(&mac, &(*block)->header.previous))
				return false;
		}
	}
	struct hash mac = mac_of_state(key, &view->current_hash, ends, ledger->classes.count);
	return hash_equal(&mac, &view->state_mac);
}

static uint64_t count_unsigned(const struct ledger *ledger, const struct head *head)
{
	uint64_t count = 0;

	ARRAY_EACH (cls, &ledger->classes)
		count += sub_or_zero(cls->end.seq, MAX(head_of_class(head, cls->name).end_seq, 1));
	return count;
}

/* The codes of another key cannot be checked, and format 1 had none. There the last head must
 * vouch for the spool, and `verify` for that head. Format 1 may have crashed before signing. */
static bool head_may_vouch(struct spool *spool)
{
	const struct signer *signer = &spool->signer;
	struct key_id own = public_key_id(signing_key_public(signer->key));
	struct spool_view *view = &spool->view;

	if (key_equal(&signer->head.key, &own))
		return view->format == 1 && signer->head.format == 1 &&
		       head_covers_ledger(&signer->head, &view->ledger);
	return signer->head.format && !signer_is_behind(signer, view) &&
	       count_unsigned(&view->ledger, &signer->head) == 0;
}

void takeover_check_new_signing(struct spool *spool, struct damage *damage)
{
	uint64_t count = count_unsigned(&spool->view.ledger, &spool->signer.head);

	if (count)
		damage_add(damage,
			   "the spool held %s events that no signature covers: signing is new, or "
			   "the signatures were removed",
			   units_count(count).text);
}

void takeover_check(struct spool *spool)
{
	const struct signer *signer = &spool->signer;
	struct spool_view *view = &spool->view;
	uint64_t unsigned_events = count_unsigned(&view->ledger, &signer->head);

	if (!signer->key || (!signer->head.format && unsigned_events == 0) ||
	    is_own_commit(view, signer->key))
		return;
	if (head_may_vouch(spool)) {
		cJSON *details = cJSON_CreateObject();

		report_count(details, "unsigned_events", unsigned_events);
		cJSON_AddItemToObject(details, "head", cJSON_Parse(view->ledger.head));
		spool_record(spool, "takeover", NULL, details);
	} else if (signer->head.format) {
		damage_add(&view->damage,
			   "the last commit is not one that was made with this signing key: the "
			   "spool was damaged or changed while the agent was stopped");
	} else {
		takeover_check_new_signing(spool, &view->damage);
	}
}
