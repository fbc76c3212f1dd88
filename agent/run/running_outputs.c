#include "agent/run/running_outputs.h"

#include "agent/config/config_diff.h"
#include "core/base/clock.h"
#include "core/base/report.h"

struct outlet {
	TAILQ_ENTRY(outlet) link;
	struct agent *agent;
	struct config *config; /* keeps `output` alive across reloads */
	const struct configured_output *output;
	struct consumer *consumer;
	struct consumer_listener listener;
	enum { OUTLET_RUNNING, OUTLET_STOPPING, OUTLET_STOPPED } state;
};

static struct outlet *outlet_of(struct consumer_listener *listener)
{
	return CONTAINER_OF(listener, struct outlet, listener);
}

static void on_progressed(struct consumer_listener *listener)
{
	struct agent *agent = outlet_of(listener)->agent;

	if (agent->last_ticket)
		agent_review(agent);
}

static void on_failed(struct consumer_listener *listener, const struct err *err)
{
	agent_fail(outlet_of(listener)->agent, err);
}

static void on_stopped(struct consumer_listener *listener)
{
	outlet_of(listener)->state = OUTLET_STOPPED;
	agent_review(outlet_of(listener)->agent);
}

static int outlet_start(struct agent *agent, const struct configured_output *output,
			struct err *err)
{
	struct outlet *outlet = mem_alloc(sizeof(*outlet));

	outlet->agent = agent;
	outlet->output = output;
	outlet->listener = (struct consumer_listener){
		.progressed = on_progressed, .failed = on_failed, .stopped = on_stopped};
	int rc = consumer_start(&outlet->consumer, &agent->loop, agent->spool, &output->destination,
				&outlet->listener, err);
	if (rc != 0) {
		free(outlet);
		return err_prefix(err, rc, "output %s", output->component.id);
	}
	outlet->config = config_retain(agent->config);
	TAILQ_INSERT_TAIL(&agent->outlets, outlet, link);
	return 0;
}

static bool is_kept(const struct outlet *outlet, const struct config *config)
{
	for (size_t i = 0; config && i < config->output_count; i++)
		if (outputs_are_same(outlet->output, &config->outputs[i]))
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

bool outlets_retire(struct agent *agent, const struct config *config)
{
	bool are_gone = true;
	struct outlet *next;

	for (struct outlet *outlet = TAILQ_FIRST(&agent->outlets); outlet; outlet = next) {
		next = TAILQ_NEXT(outlet, link);
		if (outlet->state == OUTLET_STOPPED) {
			TAILQ_REMOVE(&agent->outlets, outlet, link);
			config_release(outlet->config);
			free(outlet);
			continue;
		}
		if (outlet->state == OUTLET_RUNNING && !is_kept(outlet, config)) {
			outlet->state = OUTLET_STOPPING;
			consumer_stop(outlet->consumer, remaining_grace_ms(agent));
		}
		are_gone = are_gone && outlet->state == OUTLET_RUNNING;
	}
	return are_gone;
}

static struct outlet *find(const struct agent *agent, const char *id)
{
	struct outlet *outlet;

	TAILQ_FOREACH (outlet, &agent->outlets, link)
		if (strcmp(outlet->output->component.id, id) == 0)
			break;
	return outlet;
}

int outlets_start(struct agent *agent, struct err *err)
{
	const struct config *config = agent->config;
	struct spool_output named[EVENT_MAX_OUTPUTS];
	int rc = 0;

	for (size_t i = 0; i < config->output_count; i++)
		named[i] = (struct spool_output){config->outputs[i].component.id,
						 config->outputs[i].destination.config.required};
	spool_set_outputs(agent->spool, named, config->output_count);
	for (size_t i = 0; rc == 0 && i < config->output_count; i++)
		if (!find(agent, named[i].id))
			rc = outlet_start(agent, &config->outputs[i], err);
	return rc;
}

static void tell_running(struct agent *agent, void (*tell)(struct consumer *consumer))
{
	struct outlet *outlet;

	TAILQ_FOREACH (outlet, &agent->outlets, link)
		if (outlet->state == OUTLET_RUNNING)
			tell(outlet->consumer);
}

void outlets_wake(struct agent *agent)
{
	tell_running(agent, consumer_wake);
}

void outlets_hurry(struct agent *agent)
{
	tell_running(agent, consumer_hurry);
}

bool outlets_are_idle(const struct agent *agent)
{
	const struct outlet *outlet;

	TAILQ_FOREACH (outlet, &agent->outlets, link)
		if (outlet->state == OUTLET_RUNNING && !consumer_is_idle(outlet->consumer))
			return false;
	return true;
}

void outlets_report(const struct agent *agent, cJSON *outputs)
{
	cJSON *entry;

	cJSON_ArrayForEach (entry, outputs) {
		const struct outlet *outlet = find(agent, report_get_text(entry, "id"));

		if (!outlet || outlet->state != OUTLET_RUNNING)
			continue;
		report_text(entry, "type", outlet->output->component.type);
		consumer_report(outlet->consumer, entry);
	}
}
