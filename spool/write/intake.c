/* What inputs call: taking in events and their positions. */
#include "spool/state.h"

/* Of events that wait for a commit to start. As much again may be in the one that runs. */
static uint64_t staging_limit(const struct spool *spool)
{
	return MIN(space_segment_target(&spool->space), 4 * BLOCK_TARGET);
}

static bool takes_events(const struct spool *spool)
{
	return spool->space.state == SPACE_OK && spool->committer.phase != COMMITTER_FAILED;
}

/* What is staged counts against the quota as if it did not compress. */
bool spool_has_room(struct spool *spool)
{
	const struct staged_events *events = &spool->staged.events;
	uint64_t size = events->size + columns_size(&events->columns);

	if (!takes_events(spool))
		return false;
	if (size - events->committing_size < staging_limit(spool) &&
	    size + spool->space.intake_margin <= spool->space.intake_room)
		return true;
	if (size > events->committing_size)
		staging_due_within(&spool->staged, 0);
	return false;
}

size_t spool_max_event_size(const struct spool *spool)
{
	return spool->space.max_event_size;
}

void spool_append(struct spool *spool, const struct batch *batch)
{
	const struct staged_events *events = &spool->staged.events;

	if (batch->count == 0)
		return;
	staging_add_events(&spool->staged, batch->events, batch->count);
	/* Starting before the limit lets the inputs read on while the commit runs. */
	if (events->size - events->committing_size >= staging_limit(spool) / 4 * 3)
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

void spool_each_state(struct spool *spool, const char *owner, spool_state_fn visit, void *context)
{
	positions_each(&spool->view.positions, owner, visit, context);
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
