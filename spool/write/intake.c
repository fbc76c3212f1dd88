/* Taking in events, and the values that commit with them. */
#include "spool/state.h"

static uint64_t waiting_size(const struct staging *staged, uint8_t class_id)
{
	return staging_size(staged, class_id) - staged->classes[class_id].committing_size;
}

static bool takes_events(const struct spool *spool)
{
	return spool->space.state == SPACE_OK && spool->committer.phase != COMMITTER_FAILED;
}

/* What is staged counts against the quota as if it did not compress. */
bool spool_has_room(struct spool *spool, uint64_t class_indexes)
{
	struct staging *staged = &spool->staged;
	uint64_t total = 0;
	uint64_t waiting = 0;

	if (!takes_events(spool))
		return false;
	ARRAY_EACH (cls, &spool->view.ledger.classes) {
		total += staging_size(staged, cls->id);
		waiting += waiting_size(staged, cls->id);
	}
	/* Whoever has yet to learn its classes waits for the commit that any of them may need. */
	if (class_indexes == 0 && waiting >= staging_limit(&spool->staged)) {
		staging_due_within(staged, 0);
		return false;
	}
	for (size_t index = 0; index < ARRAY_SIZE(staged->class_ids); index++) {
		uint8_t id = staged->class_ids[index];
		uint64_t own = staging_size(staged, id);

		if (!(class_indexes >> index & 1) ||
		    (waiting_size(staged, id) < staging_limit(&spool->staged) &&
		     (id == CLASS_HOLDFAST ||
		      own < space_class_room(&spool->space, &spool->view.ledger.classes.items[id],
					     total - own))))
			continue;
		if (waiting)
			staging_due_within(staged, 0);
		return false;
	}
	return true;
}

bool spool_class_is_full(const struct spool *spool, unsigned class_id)
{
	return spool->space.state != SPACE_OK || spool->space.full_classes >> class_id & 1;
}

size_t spool_max_event_size(const struct spool *spool)
{
	return spool->space.max_event_size;
}

void spool_append(struct spool *spool, const struct batch *batch)
{
	uint64_t waiting = 0;

	if (batch->count == 0)
		return;
	staging_add_events(&spool->staged, batch->events, batch->count);
	ARRAY_EACH (cls, &spool->view.ledger.classes)
		waiting += spool->staged.classes[cls->id].size -
			   spool->staged.classes[cls->id].committing_size;
	/* Starting before the limit lets the inputs read on while the commit runs. */
	if (waiting >= staging_limit(&spool->staged) / 4 * 3)
		staging_due_within(&spool->staged, 0);
	signer_note_unsigned(&spool->signer, uv_now(spool->loop));
}

bool spool_expects_events(const struct spool *spool)
{
	return staging_has_events(&spool->staged) && takes_events(spool);
}

void spool_save_state(struct spool *spool, const char *owner, struct str key, struct str value)
{
	if (positions_save(&spool->view.positions, owner, key, value))
		staging_due_within(&spool->staged, spool->config.flush_interval_ms);
}

bool spool_takes_state(const struct spool *spool)
{
	return takes_events(spool);
}

struct str spool_state(const struct spool *spool, const char *owner, struct str key)
{
	return spool_view_state(&spool->view, owner, key);
}

void spool_each_state(struct spool *spool, const char *owner, spool_state_fn visit, void *context)
{
	positions_each(&spool->view.positions, owner, visit, context);
}

void spool_set_value(struct spool *spool, const char *key, struct str bytes)
{
	struct ledger *ledger = &spool->view.ledger;
	struct ledger_value *value = ledger_value(ledger, key);

	if (value ? bytes.ptr && str_equal(bytes, buf_str(&value->bytes)) : !bytes.ptr)
		return;
	staging_note_change(&spool->staged);
	if (!bytes.ptr) {
		ledger_remove_value(ledger, value);
		return;
	}
	if (!value) {
		value = array_add(&ledger->values);
		value->key = mem_strdup(key);
	}
	value->bytes.len = 0;
	buf_add_str(&value->bytes, bytes);
	value->change = spool->staged.changes;
}

struct str spool_value(const struct spool *spool, const char *key)
{
	return spool_view_value(&spool->view, key);
}

bool spool_value_is_saved(const struct spool *spool, const char *key)
{
	const struct ledger_value *value = ledger_value(&spool->view.ledger, key);

	return value ? value->change <= spool->staged.saved_changes : spool_ledger_is_saved(spool);
}

uint64_t spool_commit_soon(struct spool *spool)
{
	staging_due_within(&spool->staged, 0);
	return ++spool->staged.ticket;
}

bool spool_ledger_is_saved(const struct spool *spool)
{
	return spool->staged.changes == spool->staged.saved_changes;
}
