#include "agent/run/running_input.h"

#include "agent/run/running_clusters.h"
#include "core/base/clock.h"
#include "core/base/log.h"
#include "core/event/identity.h"

/* An input that stops gets longer turns, to take in what would be lost. */
enum { STOPPING_TURN_MS = 150 };

static struct running_input *running_of(struct intake *intake)
{
	return CONTAINER_OF(intake, struct running_input, intake);
}

/* The time since the latest call, or since the loop woke. */
static uint64_t lap_ms(struct agent *agent)
{
	uint64_t since_ms = MAX(agent->lap_began_ms, uv_now(&agent->loop));

	agent->lap_began_ms = MAX(since_ms, (uint64_t)(clock_coarse_ns() / NS_PER_MS));
	return agent->lap_began_ms - since_ms;
}

static bool has_room_for(struct intake *intake, uint64_t classes)
{
	struct agent *agent = running_of(intake)->agent;

	/* An input asks before it reads, so the time until now was someone else's. */
	lap_ms(agent);
	return !intake->is_out_of_time && agent->phase <= PHASE_STOPPING_INPUTS &&
	       !agent->is_half_changed && !running_of(intake)->is_early &&
	       !running_clusters_are_starting(running_of(intake)->pods) &&
	       !agent->spool_is_broken && spool_has_room(agent->spool, classes);
}

static bool has_room(struct intake *intake)
{
	return has_room_for(intake, running_of(intake)->classes);
}

static bool has_room_in(struct intake *intake, const char *class_name)
{
	return has_room_for(intake, pipeline_classes(running_of(intake)->entry, class_name));
}

static int source_wait(struct intake *intake, const char *path, struct err *why)
{
	return running_clusters_wait(running_of(intake)->pods, path, why);
}

/* The spool learns of a reload's classes last, once nothing else can refuse the reload. An input
 * that emits before then, unasked, may have routes that number the classes differently. */
static uint8_t class_in_spool(const struct running_input *running, unsigned class_index)
{
	const struct agent *agent = running->agent;
	const struct config *in_force = agent->fallback ? agent->fallback : agent->config;

	if (!agent->is_half_changed || class_index < FIRST_CONFIGURED_CLASS)
		return (uint8_t)class_index;
	return class_names_index(&in_force->routing.class_names,
				 running->routing->routing.class_names.items[class_index]);
}

static bool retains(const void *context, unsigned class_index)
{
	const struct running_input *running = context;

	return spool_retains(running->agent->spool, class_in_spool(running, class_index));
}

static void trust_ids(struct batch *batch)
{
	for (size_t i = batch->processed; i < batch->count; i++) {
		struct event *event = &batch->events[i];
		const struct value *id = event_sender_id(event);

		if (id)
			event_set(event, &batch->arena, PATH("@metadata", "_id"), *id);
	}
}

/* A sender must not choose which of its events, or another's, a receiver takes for repeats. */
static void distrust_ids(struct batch *batch)
{
	for (size_t i = batch->processed; i < batch->count; i++)
		if (value_get(batch->events[i].fields, STR("@metadata")))
			path_remove(&batch->arena, batch->events[i].fields,
				    PATH("@metadata", "_id"));
}

static void run_pipeline(struct running_input *running, struct batch *batch)
{
	struct agent *agent = running->agent;

	running->read += batch->count - batch->processed;
	agent->totals.read += batch->count - batch->processed;
	if (running->input->trust_ids)
		trust_ids(batch);
	else if (!running->input->type->sets_ids)
		distrust_ids(batch);
	pipeline_run(running->entry, batch, (struct retention_query){retains, running},
		     &running->counts);
}

static bool only_routes(struct intake *intake, struct str tag)
{
	return pipeline_only_routes(running_of(intake)->entry, tag);
}

static bool process(struct intake *intake, struct batch *batch)
{
	struct running_input *running = running_of(intake);
	struct agent *agent = running->agent;

	run_pipeline(running, batch);
	running->spent_ms += lap_ms(agent);
	if (running->spent_ms <
	    (running->state == INPUT_STOPPING ? STOPPING_TURN_MS : INPUT_TURN_MS))
		return true;
	intake->is_out_of_time = true;
	agent_request_review(agent);
	return false;
}

static void emit(struct intake *intake, struct batch *batch)
{
	struct running_input *running = running_of(intake);

	run_pipeline(running, batch);
	if (running->agent->is_half_changed)
		for (size_t i = 0; i < batch->count; i++)
			batch->events[i].class_index =
				class_in_spool(running, batch->events[i].class_index);
	/* An early input emits only as it is stopped, when its reload has been refused. */
	if (!running->agent->spool_is_broken && !running->is_early)
		spool_append(running->agent->spool, batch);
	batch_clear(batch);
}

static void save(struct intake *intake, struct str key, struct str position)
{
	struct running_input *running = running_of(intake);

	if (!running->agent->spool_is_broken && !running->is_early)
		spool_save_state(running->agent->spool, running->state_owner, key, position);
}

static struct str load(struct intake *intake, struct str key)
{
	struct running_input *running = running_of(intake);

	return spool_state(running->agent->spool, running->state_owner, key);
}

static void restore(struct intake *intake, position_fn visit, void *context)
{
	struct running_input *running = running_of(intake);

	spool_each_state(running->agent->spool, running->state_owner, visit, context);
}

static uint64_t commit_soon(struct intake *intake)
{
	struct agent *agent = running_of(intake)->agent;

	return agent->spool_is_broken ? UINT64_MAX : spool_commit_soon(agent->spool);
}

static void report_gap(struct intake *intake, const char *path, uint64_t bytes)
{
	struct agent *agent = running_of(intake)->agent;

	if (!agent->spool_is_broken)
		spool_add_unread_gap(agent->spool, intake->id, path, bytes);
}

static cJSON *status(struct intake *intake)
{
	struct agent *agent = running_of(intake)->agent;

	return agent->report(agent);
}

static void ended(struct intake *intake, const struct err *failure)
{
	struct running_input *running = running_of(intake);

	if (failure) {
		log_error("input %s: %s", intake->id, failure->text);
		running->agent->has_failed = true;
		running->failure = *failure;
		running->failed_ns = clock_wall_ns();
	}
	if (running->state == INPUT_READING)
		running->state = INPUT_ENDED;
	agent_request_review(running->agent);
}

static void closed(struct intake *intake)
{
	running_of(intake)->state = INPUT_CLOSED;
	agent_request_review(running_of(intake)->agent);
}

const struct intake_ops running_input_ops = {
	.has_room = has_room,
	.has_room_in = has_room_in,
	.only_routes = only_routes,
	.source_wait = source_wait,
	.process = process,
	.emit = emit,
	.save = save,
	.load = load,
	.restore = restore,
	.commit_soon = commit_soon,
	.report_gap = report_gap,
	.status = status,
	.ended = ended,
	.closed = closed,
};
