#include "agent/run/running_inputs.h"

#include "agent/config/config_diff.h"
#include "agent/run/running_clusters.h"
#include "core/base/clock.h"
#include "core/base/log.h"
#include "core/base/report.h"
#include "core/event/identity.h"

#include <unistd.h>

/* An input that stops gets longer turns, to take in what would be lost. */
enum { STOPPING_TURN_MS = 150 };

struct running_input {
	TAILQ_ENTRY(running_input) in_list;
	struct agent *agent;
	struct intake intake;
	struct config *config; /* keeps `input` alive across reloads */
	const struct configured_input *input;
	struct config *routing; /* keeps `entry` alive */
	struct pipeline_entry *entry;
	const struct pod_needs *pods; /* of `routing` too */
	uint64_t classes;	      /* those in which it needs room to read at all */
	char *state_owner;
	enum { INPUT_READING, INPUT_ENDED, INPUT_STOPPING, INPUT_CLOSED } state;
	bool is_early;	   /* a reload started it before setting its outputs, so it gets no room */
	uint64_t spent_ms; /* of its turn */
	uint64_t read;
	struct pipeline_counts counts;
	struct err failure; /* that ended it */
	int64_t failed_ns;  /* 0 if there was none */
};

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
		if (batch->events[i].fields)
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

static const struct intake_ops intake_ops = {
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

static bool has_input_like(const struct config *config, const struct configured_input *input)
{
	for (size_t i = 0; config && i < config->running_count; i++)
		if (config->inputs[i].type == input->type &&
		    strcmp(config->inputs[i].component.id, input->component.id) == 0)
			return true;
	return false;
}

/* `input` is of agent->config. */
static void set_routes(struct running_input *running, const struct configured_input *input)
{
	config_release(running->routing);
	running->routing = config_retain(running->agent->config);
	running->entry = input->entry;
	running->counts.unmatched_dropped = 0; /* the new routes may have mended it */
	running->pods = &input->pods;
	running_clusters_attach(running->agent, running->pods);
	running->intake.class_names = &running->routing->routing.class_names;
	running->classes = input->type->names_classes ? 0 : pipeline_classes(input->entry, NULL);
	running->intake.only_routes = pipeline_only_routes(input->entry, input->origin.tag);
}

static int start_input(struct agent *agent, const struct configured_input *input, bool is_early,
		       struct err *err)
{
	struct running_input *running = mem_alloc(sizeof(*running));

	running->is_early = is_early;
	running->agent = agent;
	running->config = config_retain(agent->config);
	running->input = input;
	running->state_owner =
		arena_printf(&running->config->arena, INPUT_STATE_OWNER, input->component.id);
	running->intake = (struct intake){
		.ops = &intake_ops,
		.loop = &agent->loop,
		.published = agent->options->guest ? agent->options->guest->published : NULL,
		.read_buffer = agent->read_buffer,
		.id = input->component.id,
		.spool_path = running->config->spool.path,
		.origin = input->origin,
		.max_event_size = spool_max_event_size(agent->spool),
		.once = agent->options->mode == AGENT_ONCE,
		.only_imports = agent->options->mode == AGENT_IMPORT,
	};
	set_routes(running, input);
	TAILQ_INSERT_TAIL(&agent->inputs, running, in_list);

	if (agent->has_started) {
		running->intake.reload.files = &agent->kept_files;
		/* Without a fallback, a refused reload is being undone. */
		running->intake.reload.is_replacement =
			!agent->fallback || has_input_like(agent->fallback, input);
	}
	int rc = input->type->start(input->self, &running->intake, err);
	memset(&running->intake.reload, 0, sizeof(running->intake.reload));
	if (rc == 0)
		return 0;
	running->state = INPUT_STOPPING;
	input->type->stop(input->self);
	return err_prefix(err, rc, "input %s", input->component.id);
}

static bool is_kept(const struct running_input *running, const struct config *config)
{
	for (size_t i = 0; config && i < config->running_count; i++)
		if (inputs_are_same(running->input, &config->inputs[i]))
			return true;
	return false;
}

bool running_inputs_retire(struct agent *agent, const struct config *config)
{
	bool are_gone = true;
	struct running_input *next;

	for (struct running_input *running = TAILQ_FIRST(&agent->inputs); running; running = next) {
		next = TAILQ_NEXT(running, in_list);
		if (running->state == INPUT_CLOSED) {
			TAILQ_REMOVE(&agent->inputs, running, in_list);
			config_release(running->config);
			config_release(running->routing);
			free(running);
			continue;
		}
		if (running->state != INPUT_STOPPING && !is_kept(running, config)) {
			running->state = INPUT_STOPPING;
			running->intake.is_out_of_time = false;
			running->intake.reload.files = config ? &agent->kept_files : NULL;
			running->intake.reload.is_replacement =
				has_input_like(config, running->input);
			running->input->type->stop(running->input->self);
		}
		are_gone = are_gone && running->state < INPUT_STOPPING;
	}
	return are_gone;
}

static struct running_input *find(const struct agent *agent, const char *id)
{
	struct running_input *running;

	TAILQ_FOREACH (running, &agent->inputs, in_list)
		if (strcmp(running->intake.id, id) == 0)
			break;
	return running;
}

void running_inputs_reroute(struct agent *agent)
{
	for (size_t i = 0; i < agent->config->running_count; i++) {
		const struct configured_input *input = &agent->config->inputs[i];
		struct running_input *running = find(agent, input->component.id);

		if (!running)
			continue;
		set_routes(running, input);
		running->is_early = false;
	}
}

int running_inputs_start(struct agent *agent, struct err *err)
{
	enum agent_mode mode = agent->options->mode;
	int rc = 0;

	for (size_t i = 0; rc == 0 && mode != AGENT_DRAIN && i < agent->config->running_count;
	     i++) {
		const struct configured_input *input = &agent->config->inputs[i];

		if (mode != AGENT_FOLLOW && i >= agent->config->input_count)
			break;
		if (mode == AGENT_ONCE && !input->type->has_end)
			log_info("input %s has no end to read to; --once leaves it out",
				 input->component.id);
		else if ((mode != AGENT_IMPORT || input->type->import) &&
			 !find(agent, input->component.id))
			rc = start_input(agent, input, false, err);
	}
	return rc;
}

int running_inputs_start_added(struct agent *agent, struct err *err)
{
	const struct config *config = agent->config;
	const struct running_input *running;
	int rc = 0;

	TAILQ_FOREACH (running, &agent->inputs, in_list)
		if (!running->input->type->keeps_files && !is_kept(running, config))
			return 0;
	for (size_t i = 0;
	     rc == 0 && agent->options->mode == AGENT_FOLLOW && i < config->running_count; i++)
		if (!config->inputs[i].type->keeps_files &&
		    !find(agent, config->inputs[i].component.id))
			rc = start_input(agent, &config->inputs[i], true, err);
	return rc;
}

/* An input that still exists reports the loss itself, from the file's position. */
void running_inputs_close_kept_files(struct agent *agent)
{
	for (struct kept_file *file; (file = TAILQ_FIRST(&agent->kept_files));) {
		if (file->lost_bytes && !find(agent, file->input_id) && !agent->spool_is_broken &&
		    !agent->wants_stop)
			spool_add_unread_gap(agent->spool, file->input_id, file->path,
					     file->lost_bytes);
		close(kept_files_take(&agent->kept_files, file));
	}
}

void running_inputs_renew_turns(struct agent *agent)
{
	struct running_input *running;

	TAILQ_FOREACH (running, &agent->inputs, in_list) {
		if (!running->intake.is_out_of_time)
			continue;
		running->intake.is_out_of_time = false;
		running->spent_ms = 0;
		if (running->state == INPUT_READING && has_room(&running->intake))
			running->input->type->resume(running->input->self);
	}
}

void running_inputs_resume(struct agent *agent)
{
	struct running_input *running;

	TAILQ_FOREACH (running, &agent->inputs, in_list)
		if (running->state == INPUT_READING && has_room(&running->intake))
			running->input->type->resume(running->input->self);
	/* Whoever was first may have taken all the room, so they take turns at being first. */
	running = TAILQ_FIRST(&agent->inputs);
	if (running) {
		TAILQ_REMOVE(&agent->inputs, running, in_list);
		TAILQ_INSERT_TAIL(&agent->inputs, running, in_list);
	}
}

void running_inputs_committed(struct agent *agent, uint64_t ticket)
{
	struct running_input *running;

	TAILQ_FOREACH (running, &agent->inputs, in_list)
		if (running->state != INPUT_CLOSED && running->input->type->committed)
			running->input->type->committed(running->input->self, ticket);
}

void running_inputs_changed(struct agent *agent)
{
	struct running_input *running;

	TAILQ_FOREACH (running, &agent->inputs, in_list)
		if (running->state == INPUT_READING && running->input->type->changed)
			running->input->type->changed(running->input->self);
}

static void ask_for_source(void *intake, const char *path)
{
	struct err ignored;

	source_wait(intake, path, &ignored);
}

void running_inputs_ask_for_sources(struct agent *agent)
{
	struct running_input *running;

	TAILQ_FOREACH (running, &agent->inputs, in_list)
		if (running->state != INPUT_CLOSED && running->pods->lookup_count &&
		    running->input->type->each_source)
			running->input->type->each_source(running->input->self, ask_for_source,
							  &running->intake);
}

bool running_inputs_have_ended(const struct agent *agent)
{
	const struct running_input *running;

	TAILQ_FOREACH (running, &agent->inputs, in_list)
		if (running->state != INPUT_ENDED)
			return false;
	return true;
}

/* Those that its events can end up in. */
static void report_classes(const struct running_input *running, cJSON *entry)
{
	const struct text_list *names = &running->routing->routing.class_names;
	cJSON *list = cJSON_AddArrayToObject(entry, "classes");
	uint64_t classes = running->classes;

	for (size_t i = 0; running->input->type->names_classes && i < names->count; i++)
		classes |= pipeline_classes(running->entry, names->items[i]);
	for (size_t i = 0; i < names->count; i++)
		if (classes >> i & 1)
			cJSON_AddItemToArray(list, cJSON_CreateString(names->items[i]));
}

void running_inputs_report(const struct agent *agent, cJSON *inputs)
{
	for (size_t i = 0; i < agent->config->running_count; i++) {
		const struct running_input *running =
			find(agent, agent->config->inputs[i].component.id);

		if (!running || running->state >= INPUT_STOPPING ||
		    (i >= agent->config->input_count && !running->read))
			continue;
		cJSON *entry = report_item(inputs);
		report_text(entry, "id", running->intake.id);
		report_text(entry, "type", running->input->type->name);
		report_count(entry, "read", running->read);
		report_count(entry, "filtered", running->counts.filtered);
		report_count(entry, "stored",
			     running->read + running->counts.added - running->counts.filtered);
		report_count(entry, "unmatched", running->counts.unmatched);
		report_count(entry, "unmatched_dropped", running->counts.unmatched_dropped);
		report_count(entry, "failed", running->counts.failed);
		if (running->failed_ns)
			report_failing(entry, running->failure.text, running->failed_ns);
		report_classes(running, entry);
		if (running->input->type->report)
			running->input->type->report(running->input->self, entry);
	}
}

void running_inputs_each_device(const struct agent *agent, device_fn visit, void *context)
{
	const struct running_input *running;

	TAILQ_FOREACH (running, &agent->inputs, in_list)
		if (running->state < INPUT_STOPPING && running->input->type->each_device)
			running->input->type->each_device(running->input->self, visit, context);
}

void running_inputs_collect_news(const struct agent *agent, struct relay_news *news)
{
	const struct running_input *running;

	TAILQ_FOREACH (running, &agent->inputs, in_list)
		if (running->state < INPUT_STOPPING && running->input->type->collect_news)
			running->input->type->collect_news(running->input->self, news);
}

int running_inputs_import(struct agent *agent, const struct input_import *import, struct err *err)
{
	const char *id = report_get_text(import->request, "input");
	const struct configured_input *found = NULL;
	const struct running_input *running;

	TAILQ_FOREACH (running, &agent->inputs, in_list) {
		if (!running->input->type->import || (id && strcmp(running->intake.id, id) != 0))
			continue;
		if (found)
			return err_set(
				err, -EINVAL,
				"several inputs have the type holdfast; choose with --input");
		found = running->input;
	}
	if (found)
		return found->type->import(found->self, import, err);
	if (id)
		return err_set(err, -ENOENT, "there is no input \"%.100s\" of type holdfast", id);
	return err_set(err, -ENOENT,
		       "events are imported through an input of type holdfast, and there is none");
}

void running_inputs_measure(const struct agent *agent, struct agent_totals *totals)
{
	const struct running_input *running;

	totals->bytes_read = totals->bytes_unread = 0;
	TAILQ_FOREACH (running, &agent->inputs, in_list) {
		totals->bytes_read += running->intake.bytes_read;
		totals->bytes_unread += running->intake.bytes_unread;
	}
}
