#include "agent/run/running_inputs.h"

#include "agent/config/config_diff.h"
#include "core/base/clock.h"
#include "core/base/log.h"
#include "core/base/report.h"
#include "core/event/identity.h"

#include <unistd.h>

/* An input that stops gets longer turns, to take in what would be lost. */
enum { STOPPING_TURN_MS = 150 };

struct feed {
	TAILQ_ENTRY(feed) link;
	struct agent *agent;
	struct intake intake;
	struct config *config; /* keeps `input` alive across reloads */
	const struct configured_input *input;
	struct config *routing; /* keeps `entry` alive */
	struct pipeline_entry *entry;
	char *state_owner;
	enum { FEED_READING, FEED_ENDED, FEED_STOPPING, FEED_CLOSED } state;
	bool is_ahead;	   /* of a reload that has yet to set the outputs which its routes name */
	uint64_t spent_ms; /* of its turn */
	uint64_t read;
	struct pipeline_counts counts;
};

static struct feed *feed_of(struct intake *intake)
{
	return CONTAINER_OF(intake, struct feed, intake);
}

/* The time since the latest call, or since the loop woke. */
static uint64_t lap_ms(struct agent *agent)
{
	uint64_t since_ms = MAX(agent->lap_began_ms, uv_now(&agent->loop));

	agent->lap_began_ms = MAX(since_ms, (uint64_t)(clock_coarse_ns() / NS_PER_MS));
	return agent->lap_began_ms - since_ms;
}

static bool has_room(struct intake *intake)
{
	struct agent *agent = feed_of(intake)->agent;

	/* An input asks before it reads, so the time until now was someone else's. */
	lap_ms(agent);
	return !intake->is_out_of_time && agent->phase <= PHASE_STOPPING_INPUTS &&
	       !agent->is_half_changed && !feed_of(intake)->is_ahead && !agent->spool_is_broken &&
	       spool_has_room(agent->spool);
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
		if (batch->events[i].fields)
			path_remove(&batch->arena, batch->events[i].fields,
				    PATH("@metadata", "_id"));
}

static void run_pipeline(struct feed *feed, struct batch *batch)
{
	struct agent *agent = feed->agent;

	feed->read += batch->count - batch->processed;
	agent->totals.read += batch->count - batch->processed;
	if (feed->input->trust_ids)
		trust_ids(batch);
	else if (!feed->input->type->sets_ids)
		distrust_ids(batch);
	pipeline_run(feed->entry, batch, spool_retains(agent->spool), &feed->counts);
}

static bool process(struct intake *intake, struct batch *batch)
{
	struct feed *feed = feed_of(intake);
	struct agent *agent = feed->agent;

	run_pipeline(feed, batch);
	feed->spent_ms += lap_ms(agent);
	if (feed->spent_ms < (feed->state == FEED_STOPPING ? STOPPING_TURN_MS : INPUT_TURN_MS))
		return true;
	intake->is_out_of_time = true;
	agent_review(agent);
	return false;
}

static void emit(struct intake *intake, struct batch *batch)
{
	struct feed *feed = feed_of(intake);

	run_pipeline(feed, batch);
	/* An input that is ahead emits only as it is stopped, when its reload has been refused. */
	if (!feed->agent->spool_is_broken && !feed->is_ahead)
		spool_append(feed->agent->spool, batch);
	batch_clear(batch);
}

static void save(struct intake *intake, struct str key, struct str position)
{
	struct feed *feed = feed_of(intake);

	if (!feed->agent->spool_is_broken)
		spool_save_state(feed->agent->spool, feed->state_owner, key, position);
}

static void restore(struct intake *intake, position_fn visit, void *context)
{
	struct feed *feed = feed_of(intake);

	spool_each_state(feed->agent->spool, feed->state_owner, visit, context);
}

static uint64_t commit_soon(struct intake *intake)
{
	struct agent *agent = feed_of(intake)->agent;

	return agent->spool_is_broken ? UINT64_MAX : spool_commit_soon(agent->spool);
}

static void report_gap(struct intake *intake, const char *path, uint64_t bytes)
{
	struct agent *agent = feed_of(intake)->agent;

	if (!agent->spool_is_broken)
		spool_add_unread_gap(agent->spool, intake->id, path, bytes);
}

static cJSON *status(struct intake *intake)
{
	struct agent *agent = feed_of(intake)->agent;

	return agent->report(agent);
}

static void ended(struct intake *intake, const struct err *failure)
{
	struct feed *feed = feed_of(intake);

	if (failure) {
		log_error("input %s: %s", intake->id, failure->text);
		feed->agent->has_failed = true;
	}
	if (feed->state == FEED_READING)
		feed->state = FEED_ENDED;
	agent_review(feed->agent);
}

static void closed(struct intake *intake)
{
	feed_of(intake)->state = FEED_CLOSED;
	agent_review(feed_of(intake)->agent);
}

static const struct intake_ops intake_ops = {
	.has_room = has_room,
	.process = process,
	.emit = emit,
	.save = save,
	.restore = restore,
	.commit_soon = commit_soon,
	.report_gap = report_gap,
	.status = status,
	.ended = ended,
	.closed = closed,
};

static bool has_input_like(const struct config *config, const struct configured_input *input)
{
	for (size_t i = 0; config && i < config->input_count; i++)
		if (config->inputs[i].type == input->type &&
		    strcmp(config->inputs[i].component.id, input->component.id) == 0)
			return true;
	return false;
}

static int feed_start(struct agent *agent, const struct configured_input *input, bool is_ahead,
		      struct err *err)
{
	struct feed *feed = mem_alloc(sizeof(*feed));

	feed->is_ahead = is_ahead;
	feed->agent = agent;
	feed->config = config_retain(agent->config);
	feed->input = input;
	feed->routing = config_retain(agent->config);
	feed->entry = input->entry;
	feed->state_owner =
		arena_printf(&feed->config->arena, INPUT_STATE_OWNER, input->component.id);
	feed->intake = (struct intake){
		.ops = &intake_ops,
		.loop = &agent->loop,
		.id = input->component.id,
		.spool_path = feed->config->spool.path,
		.origin = input->origin,
		.max_event_size = spool_max_event_size(agent->spool),
		.only_routes = pipeline_only_routes(input->entry, input->origin.tag),
		.once = agent->options->mode == AGENT_ONCE,
	};
	TAILQ_INSERT_TAIL(&agent->feeds, feed, link);

	if (agent->has_started) {
		feed->intake.reload.files = &agent->kept_files;
		/* Without a fallback, a refused reload is being undone. */
		feed->intake.reload.is_replacement =
			!agent->fallback || has_input_like(agent->fallback, input);
	}
	int rc = input->type->start(input->self, &feed->intake, err);
	memset(&feed->intake.reload, 0, sizeof(feed->intake.reload));
	if (rc == 0)
		return 0;
	feed->state = FEED_STOPPING;
	input->type->stop(input->self);
	return err_prefix(err, rc, "input %s", input->component.id);
}

static bool is_kept(const struct feed *feed, const struct config *config)
{
	for (size_t i = 0; config && i < config->input_count; i++)
		if (inputs_are_same(feed->input, &config->inputs[i]))
			return true;
	return false;
}

bool feeds_retire(struct agent *agent, const struct config *config)
{
	bool are_gone = true;
	struct feed *next;

	for (struct feed *feed = TAILQ_FIRST(&agent->feeds); feed; feed = next) {
		next = TAILQ_NEXT(feed, link);
		if (feed->state == FEED_CLOSED) {
			TAILQ_REMOVE(&agent->feeds, feed, link);
			config_release(feed->config);
			config_release(feed->routing);
			free(feed);
			continue;
		}
		if (feed->state != FEED_STOPPING && !is_kept(feed, config)) {
			feed->state = FEED_STOPPING;
			feed->intake.is_out_of_time = false;
			feed->intake.reload.files = config ? &agent->kept_files : NULL;
			feed->intake.reload.is_replacement = has_input_like(config, feed->input);
			feed->input->type->stop(feed->input->self);
		}
		are_gone = are_gone && feed->state < FEED_STOPPING;
	}
	return are_gone;
}

static struct feed *find(const struct agent *agent, const char *id)
{
	struct feed *feed;

	TAILQ_FOREACH (feed, &agent->feeds, link)
		if (strcmp(feed->intake.id, id) == 0)
			break;
	return feed;
}

void feeds_reroute(struct agent *agent)
{
	for (size_t i = 0; i < agent->config->input_count; i++) {
		const struct configured_input *input = &agent->config->inputs[i];
		struct feed *feed = find(agent, input->component.id);

		if (!feed)
			continue;
		config_release(feed->routing);
		feed->routing = config_retain(agent->config);
		feed->entry = input->entry;
		feed->intake.only_routes = pipeline_only_routes(input->entry, input->origin.tag);
		feed->is_ahead = false;
	}
}

int feeds_start(struct agent *agent, struct err *err)
{
	enum agent_mode mode = agent->options->mode;
	int rc = 0;

	for (size_t i = 0; rc == 0 && mode != AGENT_DRAIN && i < agent->config->input_count; i++) {
		const struct configured_input *input = &agent->config->inputs[i];

		if (mode == AGENT_ONCE && !input->type->has_end)
			log_info("input %s has no end to read to; --once leaves it out",
				 input->component.id);
		else if (!find(agent, input->component.id))
			rc = feed_start(agent, input, false, err);
	}
	return rc;
}

int feeds_start_added(struct agent *agent, struct err *err)
{
	const struct config *config = agent->config;
	const struct feed *feed;
	int rc = 0;

	TAILQ_FOREACH (feed, &agent->feeds, link)
		if (!feed->input->type->keeps_files && !is_kept(feed, config))
			return 0;
	for (size_t i = 0;
	     rc == 0 && agent->options->mode == AGENT_FOLLOW && i < config->input_count; i++)
		if (!config->inputs[i].type->keeps_files &&
		    !find(agent, config->inputs[i].component.id))
			rc = feed_start(agent, &config->inputs[i], true, err);
	return rc;
}

/* An input that still exists reports the loss itself, from the file's position. */
void feeds_close_kept_files(struct agent *agent)
{
	for (struct kept_file *file; (file = TAILQ_FIRST(&agent->kept_files));) {
		if (file->lost_bytes && !find(agent, file->input_id) && !agent->spool_is_broken &&
		    !agent->wants_stop)
			spool_add_unread_gap(agent->spool, file->input_id, file->path,
					     file->lost_bytes);
		close(kept_files_take(&agent->kept_files, file));
	}
}

void feeds_renew_turns(struct agent *agent)
{
	struct feed *feed;

	TAILQ_FOREACH (feed, &agent->feeds, link) {
		if (!feed->intake.is_out_of_time)
			continue;
		feed->intake.is_out_of_time = false;
		feed->spent_ms = 0;
		if (feed->state == FEED_READING && has_room(&feed->intake))
			feed->input->type->resume(feed->input->self);
	}
}

void feeds_resume(struct agent *agent)
{
	struct feed *feed;

	TAILQ_FOREACH (feed, &agent->feeds, link)
		if (feed->state == FEED_READING && has_room(&feed->intake))
			feed->input->type->resume(feed->input->self);
	/* Whoever was first may have taken all the room, so the first place goes round. */
	feed = TAILQ_FIRST(&agent->feeds);
	if (feed) {
		TAILQ_REMOVE(&agent->feeds, feed, link);
		TAILQ_INSERT_TAIL(&agent->feeds, feed, link);
	}
}

void feeds_committed(struct agent *agent, uint64_t ticket)
{
	struct feed *feed;

	TAILQ_FOREACH (feed, &agent->feeds, link)
		if (feed->state != FEED_CLOSED && feed->input->type->committed)
			feed->input->type->committed(feed->input->self, ticket);
}

bool feeds_have_ended(const struct agent *agent)
{
	const struct feed *feed;

	TAILQ_FOREACH (feed, &agent->feeds, link)
		if (feed->state != FEED_ENDED)
			return false;
	return true;
}

void feeds_report(const struct agent *agent, cJSON *inputs)
{
	for (size_t i = 0; i < agent->config->input_count; i++) {
		const struct feed *feed = find(agent, agent->config->inputs[i].component.id);

		if (!feed || feed->state >= FEED_STOPPING)
			continue;
		cJSON *entry = report_item(inputs);
		report_text(entry, "id", feed->intake.id);
		report_text(entry, "type", feed->input->type->name);
		report_count(entry, "read", feed->read);
		report_count(entry, "filtered", feed->counts.filtered);
		report_count(entry, "stored", feed->read - feed->counts.filtered);
		report_count(entry, "unmatched", feed->counts.unmatched);
		report_count(entry, "failed", feed->counts.failed);
		if (feed->input->type->report)
			feed->input->type->report(feed->input->self, entry);
	}
}

void feeds_measure(const struct agent *agent, struct agent_totals *totals)
{
	const struct feed *feed;

	totals->bytes_read = totals->bytes_unread = 0;
	TAILQ_FOREACH (feed, &agent->feeds, link) {
		totals->bytes_read += feed->intake.bytes_read;
		totals->bytes_unread += feed->intake.bytes_unread;
	}
}
