#include "spool/write/space.h"

#include "core/base/clock.h"
#include "core/base/units.h"
#include "spool/read/letters.h"
#include "spool/read/quota.h"

enum { RETRY_MS = 500, FORECAST_INTERVAL_MS = 60 * 1000, ROOM_AGAIN_AFTER_MS = 10 * 1000 };

#define LARGEST_EVENT (64 * MIB)

void space_init(struct space *space, struct spool_view *view)
{
	*space = (struct space){.view = view};
	view_measure_capacity(view);
	space->max_event_size = (size_t)MIN(view->capacity / 8, LARGEST_EVENT);
}

void space_measure_room(struct space *space, const struct lmdb_writer *open_segment)
{
	view_measure_capacity(space->view);
	space->intake_margin = view_intake_margin(space->view);
	space->intake_room = view_intake_room(space->view);
	if (open_segment)
		space->intake_room +=
			lmdb_writer_allocated(open_segment) - lmdb_writer_used(open_segment);
	space->full_classes = view_full_classes(
		space->view, sub_or_zero(space->intake_room, space->intake_margin));
}

struct allocator space_for_upkeep(const struct space *space)
{
	const struct spool_view *view = space->view;
	uint64_t used = view_used(view);

	/* A spool that is above its quota gets under it only by moving cursors. */
	return (struct allocator){
		.folder = &view->folder,
		.budget = used > view->ledger.max_size ? INT64_MAX : view->ledger.max_size - used,
		.reserve = folder_file_size(&view->folder, RESERVE_NAME),
		.may_use_reserve = true};
}

struct allocator space_for_events(const struct space *space, uint64_t staged_letters_size)
{
	const struct spool_view *view = space->view;
	uint64_t kept_free =
		sub_or_zero(view_letter_share(view), letters_size(view) + staged_letters_size);

	return (struct allocator){
		.folder = &view->folder,
		.budget = sub_or_zero(view->ledger.max_size, view_used(view) + kept_free) +
			  space->excess,
		.reserve = folder_file_size(&view->folder, RESERVE_NAME)};
}

void space_note_nothing_waits(struct space *space)
{
	space->state = SPACE_OK;
	space->wanted = space->excess = 0;
}

/* Events are never committed apart from their position. If one callback staged more than the quota
 * may ever have free, they wait for half of it and then exceed it, or they would wait for ever. */
static void note_wanted(struct space *space, uint64_t size)
{
	space->wanted = MIN(size, space->view->capacity / 2);
	space->excess = size - space->wanted;
}

void space_note_commit(struct space *space, const struct commit *commit, uint64_t now_ms)
{
	bool had_events = commit->has_events;

	if (commit->rc != 0) {
		space->state = had_events ? SPACE_EVENTS_WAIT : SPACE_ALL_WAIT;
		space->retry_at_ms = now_ms + RETRY_MS;
		if (!error_is_no_room(commit->rc))
			note_wanted(space, 0);
		else if (had_events)
			note_wanted(space, commit->allocator.wanted);
	} else if (commit->has_intake) {
		space_note_nothing_waits(space);
	} else if (space->state == SPACE_ALL_WAIT) {
		space->state = SPACE_EVENTS_WAIT;
	}
	if (commit->removed_count)
		space->retry_at_ms = 0;
}

static bool blocks_when_full(const struct ledger *ledger, const struct spool_class *cls)
{
	return !class_drops_oldest(cls) || cls->config.retain_ms || ledger_holds(ledger, cls);
}

/* The highest class whose intake waits, or NULL. */
static const struct spool_class *blocked_class(const struct space *space)
{
	const struct spool_class *found = NULL;

	ARRAY_EACH (cls, &space->view->ledger.classes)
		if (space->state == SPACE_OK && space->full_classes >> cls->id & 1 &&
		    blocks_when_full(&space->view->ledger, cls) &&
		    (!found || cls->config.priority < found->config.priority))
			found = cls;
	return found;
}

static void log_limit(struct space *space, const struct spool_class *cls)
{
	const struct spool_view *view = space->view;
	uint64_t limit = view_class_limit(view, cls);

	log_fault(&space->full_fault, "spool is full at max_size %s; intake%s waits until %s",
		  units_size(view_class_left(view, cls) == 0 ? limit : view->ledger.max_size).text,
		  of_class(cls->name).text,
		  cls->config.retain_ms || ledger_holds(&view->ledger, cls)
			  ? "events expire or max_size is raised"
			  : "the outputs catch up");
}

static bool has_ample_room(const struct space *space)
{
	ARRAY_EACH (cls, &space->view->ledger.classes)
		if (cls->is_configured && !class_is_built_in(cls) &&
		    (cls->id == CLASS_DEFAULT || blocks_when_full(&space->view->ledger, cls)) &&
		    space_class_room(space, cls, 0) <= 2 * space_segment_target(space, cls))
			return false;
	return true;
}

void space_log(struct space *space, const struct commit *failed, uint64_t now_ms)
{
	const struct spool_view *view = space->view;
	const struct spool_class *blocked = blocked_class(space);
	bool is_full = blocked || space->state != SPACE_OK;

	if (is_full)
		space->last_full_ms = now_ms;
	if (is_full != (space->full_since_ns != 0))
		space->full_since_ns = is_full ? clock_wall_ns() : 0;
	if (failed && !error_is_no_room(failed->rc))
		log_fault(&space->full_fault, "spool: %s; intake waits", failed->err.text);
	else if (failed)
		log_fault(&space->full_fault,
			  "spool is full: %s; intake waits while delivery goes on",
			  failed->err.text);
	else if (blocked && view->capacity < view->ledger.max_size &&
		 view_class_left(view, blocked) > 0 &&
		 folder_free_bytes(&view->folder) <= space->intake_room + view_reserve_target(view))
		log_fault(&space->full_fault,
			  "spool is full: the disk of %s has no space left; intake%s waits while "
			  "delivery goes on",
			  view->folder.path, of_class(blocked->name).text);
	else if (blocked)
		log_limit(space, blocked);
	else if (now_ms - space->last_full_ms >= ROOM_AGAIN_AFTER_MS && has_ample_room(space) &&
		 log_fault_clear(&space->full_fault))
		log_info("spool has room again");
}

/* It looks at every segment, so not often. */
void space_log_forecast(struct space *space, uint64_t now_ms)
{
	if (now_ms < space->forecast_at_ms)
		return;
	space->forecast_at_ms = now_ms + FORECAST_INTERVAL_MS;
	if (!ledger_retains(&space->view->ledger) || !view_full_at(space->view, clock_wall_ns()))
		log_fault_clear(&space->forecast_fault);
	else
		log_fault(&space->forecast_fault,
			  "spool: at this rate, retained events will reach max_size and intake "
			  "will pause; `holdfast status` has the date");
}
