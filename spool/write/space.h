/* Whether the spool has room, what a commit may allocate, and what the log says about it. */
#pragma once

#include "core/base/log.h"
#include "spool/read/quota.h"
#include "spool/write/commit.h"

enum space_state {
	SPACE_OK,
	SPACE_EVENTS_WAIT, /* a commit failed; the ledger is committed without the staged events */
	SPACE_ALL_WAIT,	   /* even the ledger alone did not commit */
};

struct space {
	struct spool_view *view;
	enum space_state state;
	uint64_t intake_room;
	uint64_t intake_margin; /* with less room than this, intake pauses */
	uint64_t full_classes;	/* a bit for each, by its id */
	size_t max_event_size;
	uint64_t wanted; /* by the events that wait; 0 if they failed for another reason */
	uint64_t excess; /* what they may take beyond the quota */
	uint64_t retry_at_ms;
	/* Until then, a full class waits for its outputs; 0 while it is not full. */
	uint64_t drop_at_ms[MAX_CLASSES];
	uint64_t last_full_ms;
	int64_t full_since_ns; /* 0 while intake has room */
	uint64_t forecast_at_ms;
	struct log_fault full_fault;
	struct log_fault forecast_fault;
};

static inline uint64_t space_segment_target(const struct space *space,
					    const struct spool_class *cls)
{
	return MIN(MIN(space->view->capacity, view_class_limit(space->view, cls)) / 8, 8 * MIB);
}

/* For any class. */
static inline bool space_is_full(const struct space *space)
{
	return space->state != SPACE_OK || space->full_classes;
}

/* What the class may take once `staged` bytes are taken of the spool. */
static inline uint64_t space_class_room(const struct space *space, const struct spool_class *cls,
					uint64_t staged)
{
	return view_class_room(space->view, cls,
			       sub_or_zero(space->intake_room, space->intake_margin + staged));
}

void space_init(struct space *space, struct spool_view *view);

/* `open_segment`, which may be NULL, has allocated more than it uses. */
void space_measure_room(struct space *space, const struct lmdb_writer *open_segment);

/* New events may take neither the dead letters' share nor the reserve; other writes may. */
struct allocator space_for_events(const struct space *space, uint64_t staged_letters_size);
struct allocator space_for_upkeep(const struct space *space);

void space_note_commit(struct space *space, const struct commit *commit, uint64_t now_ms);
void space_note_nothing_waits(struct space *space);

/* Tells when the spool fills, and when it has had room again for a while: behind a slow output it
 * fills and frees many times a second. `failed` is a commit that did not fit, or NULL. */
void space_log(struct space *space, const struct commit *failed, uint64_t now_ms);
void space_log_forecast(struct space *space, uint64_t now_ms);
