#include "agent/run/running_outputs.h"

#include "ack/pauses.h"
#include "agent/config/config_diff.h"
#include "agent/run/running_inputs.h"
#include "core/base/clock.h"
#include "core/base/report.h"

struct running_output {
	TAILQ_ENTRY(running_output) in_list;
	struct agent *agent;
	struct config *config; /* keeps `output` alive across reloads */
	const struct configured_output *output;
	struct consumer *consumer;
	struct consumer_listener listener;
	enum { OUTPUT_RUNNING, OUTPUT_STOPPING, OUTPUT_STOPPED } state;
};

static struct running_output *running_of(struct consumer_listener *listener)
{
	return CONTAINER_OF(listener, struct running_output, listener);
}

static void on_progressed(struct consumer_listener *listener)
{
	struct agent *agent = running_of(listener)->agent;

	history_record(agent->history);
	if (agent->last_ticket)
		agent_request_review(agent);
}

static void collect_news(struct consumer_listener *listener, struct relay_news *news)
{
	running_inputs_collect_news(running_of(listener)->agent, news);
}

static void on_failed(struct consumer_listener *listener, const struct err *err)
{
	agent_fail(running_of(listener)->agent, -EIO, err);
}

static void on_stopped(struct consumer_listener *listener)
{
	running_of(listener)->state = OUTPUT_STOPPED;
	agent_request_review(running_of(listener)->agent);
}

static int start_output(struct agent *agent, const struct configured_output *output,
			struct err *err)
{
	struct running_output *running = mem_alloc(sizeof(*running));

	running->agent = agent;
	running->output = output;
	running->listener = (struct consumer_listener){.progressed = on_progressed,
						       .failed = on_failed,
						       .stopped = on_stopped,
						       .collect_news = collect_news};
	int rc = consumer_start(&running->consumer, &agent->loop, agent->spool, &agent->uplinks,
				&output->destination, &running->listener, err);
	if (rc != 0) {
		free(running);
		return err_prefix(err, rc, "output %s", output->component.id);
	}
	running->config = config_retain(agent->config);
	TAILQ_INSERT_TAIL(&agent->outputs, running, in_list);
	return 0;
}

static bool is_kept(const struct running_output *running, const struct config *config)
{
	for (size_t i = 0; config && i < config->output_count; i++)
		if (outputs_are_same(running->output, &config->outputs[i]))
			return true;
	return false;
}

/* The time that the inputs took to stop is part of shutdown_timeout, though never all of it. */
static uint64_t remaining_grace_ms(const struct agent *agent)
{
	uint64_t timeout_ms = agent->spool_is_broken ? 0 : agent->config->shutdown_timeout_ms;
	uint64_t used_ms = agent->stop_began_ms ? clock_monotonic_ms() - agent->stop_began_ms : 0;

	return timeout_ms - MIN(used_ms, timeout_ms / 4 * 3);
}

bool running_outputs_retire(struct agent *agent, const struct config *config)
{
	bool are_gone = true;
	struct running_output *next;

	for (struct running_output *running = TAILQ_FIRST(&agent->outputs); running;
	     running = next) {
		next = TAILQ_NEXT(running, in_list);
		if (running->state == OUTPUT_STOPPED) {
			TAILQ_REMOVE(&agent->outputs, running, in_list);
			config_release(running->config);
			free(running);
			continue;
		}
		if (running->state == OUTPUT_RUNNING && !is_kept(running, config)) {
			running->state = OUTPUT_STOPPING;
			consumer_stop(running->consumer, remaining_grace_ms(agent));
		}
		are_gone = are_gone && running->state == OUTPUT_RUNNING;
	}
	return are_gone;
}

static struct running_output *find(const struct agent *agent, const char *id)
{
	struct running_output *running;

	TAILQ_FOREACH (running, &agent->outputs, in_list)
		if (strcmp(running->output->component.id, id) == 0)
			break;
	return running;
}

int running_outputs_start(struct agent *agent, struct err *err)
{
	const struct config *config = agent->config;
	struct spool_output named[EVENT_MAX_OUTPUTS];
	int rc = 0;

	for (size_t i = 0; i < config->output_count; i++)
		named[i] = (struct spool_output){config->outputs[i].component.id,
						 config->outputs[i].destination.config.required};
	spool_set_outputs(agent->spool, named, config->output_count);
	if (agent->options->mode == AGENT_IMPORT)
		return 0;
	for (size_t i = 0; rc == 0 && i < config->output_count; i++) {
		uplinks_configure(&agent->uplinks, &config->outputs[i].destination.uplink);
		if (!find(agent, named[i].id))
			rc = start_output(agent, &config->outputs[i], err);
	}
	return rc;
}

static void tell_running(struct agent *agent, void (*tell)(struct consumer *consumer))
{
	struct running_output *running;

	TAILQ_FOREACH (running, &agent->outputs, in_list)
		if (running->state == OUTPUT_RUNNING)
			tell(running->consumer);
}

void running_outputs_wake(struct agent *agent)
{
	tell_running(agent, consumer_wake);
}

void running_outputs_hurry(struct agent *agent)
{
	tell_running(agent, consumer_hurry);
}

void running_outputs_flush(struct agent *agent, const char *id)
{
	const struct running_output *running = id ? find(agent, id) : NULL;

	if (!id)
		tell_running(agent, consumer_flush);
	else if (running && running->state == OUTPUT_RUNNING)
		consumer_flush(running->consumer);
}

bool running_outputs_are_done(const struct agent *agent)
{
	const struct running_output *running;

	TAILQ_FOREACH (running, &agent->outputs, in_list)
		if (running->state == OUTPUT_RUNNING && !consumer_is_done(running->consumer))
			return false;
	return true;
}

void running_outputs_report(const struct agent *agent, cJSON *status)
{
	cJSON *entry;

	cJSON_ArrayForEach (entry, report_get(status, "outputs")) {
		const struct running_output *running = find(agent, report_get_text(entry, "id"));

		if (!running || running->state != OUTPUT_RUNNING)
			continue;
		report_text(entry, "type", running->output->component.type);
		consumer_report(running->consumer, entry);
	}
	uplinks_report(&agent->uplinks, status);

	const struct spool_time now = spool_time(agent->spool);
	pauses_report(spool_value(agent->spool, PAUSES_KEY), &now, status);
}
