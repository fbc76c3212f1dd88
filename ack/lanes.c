#include "ack/lanes.h"

void lanes_init(struct lanes *lanes)
{
	TAILQ_INIT(&lanes->in_order);
	lanes->class_count = 0;
}

void lanes_free(struct lanes *lanes)
{
	for (struct lane *lane = TAILQ_FIRST(&lanes->in_order), *next; lane; lane = next) {
		next = TAILQ_NEXT(lane, in_order);
		lane_free(lane);
		free(lane);
	}
}

static void insert(struct lanes *lanes, struct lane *lane)
{
	LANES_EACH (other, lanes) {
		if (other->priority > lane->priority) {
			TAILQ_INSERT_BEFORE(other, lane, in_order);
			return;
		}
	}
	TAILQ_INSERT_TAIL(&lanes->in_order, lane, in_order);
}

void lanes_put_behind_equals(struct lanes *lanes, struct lane *lane)
{
	TAILQ_REMOVE(&lanes->in_order, lane, in_order);
	insert(lanes, lane);
}

static void add_lane(struct lanes *lanes, struct lane_context *context, unsigned class_id,
		     bool is_replay)
{
	struct lane *lane = mem_alloc(sizeof(*lane));

	lane_init(lane, context, class_id, is_replay);
	insert(lanes, lane);
}

static struct lane *first_misplaced(const struct lanes *lanes)
{
	LANES_EACH (lane, lanes)
		if (lane->priority != lane_class(lane)->priority)
			return lane;
	return NULL;
}

void lanes_update(struct lanes *lanes, struct lane_context *context, const struct pauses *pauses)
{
	uint64_t highest = NO_PRIORITY;

	for (; lanes->class_count < spool_class_count(context->spool); lanes->class_count++) {
		if (!spool_class_is_sent(lanes->class_count))
			continue;
		add_lane(lanes, context, lanes->class_count, false);
		add_lane(lanes, context, lanes->class_count, true);
	}
	for (struct lane *lane; (lane = first_misplaced(lanes));) {
		lane->priority = lane_class(lane)->priority;
		lanes_put_behind_equals(lanes, lane);
	}
	/* The agent's own events are not urgent enough to slow the others down for. */
	LANES_EACH (lane, lanes) {
		if (lane->class_id != CLASS_HOLDFAST)
			highest = MIN(highest, lane->priority);
		lane->is_outranked = lane->priority > highest;
		lane->is_paused = pauses_cover(pauses, context->output_id, lane_class(lane)->name);
	}
}

void lanes_gather_together(struct lanes *lanes, uint64_t now_ms)
{
	uint64_t until_ms = NEVER;

	LANES_EACH (lane, lanes)
		if (lane->gather_until_ms > now_ms)
			until_ms = MIN(until_ms, lane->gather_until_ms);
	LANES_EACH (lane, lanes)
		lane->gather_until_ms = MIN(lane->gather_until_ms, until_ms);
}

bool lanes_are_paused(const struct lanes *lanes)
{
	LANES_EACH (lane, lanes)
		if (!lane->is_paused)
			return false;
	return true;
}
