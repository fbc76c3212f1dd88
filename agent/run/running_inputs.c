#include "agent/run/running_inputs.h"

#include "agent/config/config_diff.h"
#include "agent/run/running_clusters.h"
#include "agent/run/running_input.h"
#include "core/base/log.h"
#include "core/base/report.h"

#include <unistd.h>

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
		.ops = &running_input_ops,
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
		if (running->state == INPUT_READING && intake_has_room(&running->intake))
			running->input->type->resume(running->input->self);
	}
}

void running_inputs_resume(struct agent *agent)
{
	struct running_input *running;

	TAILQ_FOREACH (running, &agent->inputs, in_list)
		if (running->state == INPUT_READING && intake_has_room(&running->intake))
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

	intake_source_wait(intake, path, &ignored);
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
