#include "agent/run/services.h"

#include "agent/config/includes.h"
#include "agent/control/control.h"
#include "agent/control/control_address.h"
#include "agent/run/report.h"
#include "agent/run/running_inputs.h"
#include "agent/run/running_outputs.h"
#include "agent/run/supervisor.h"
#include "core/base/report.h"
#include "core/net/socket.h"

#include <inttypes.h>
#include <stdio.h>
#include <unistd.h>

enum { PROGRESS_INTERVAL_MS = 200 };

static const int caught_signals[] = {SIGTERM, SIGINT, SIGHUP};

enum timer { TIMER_TIMEOUT, TIMER_PROGRESS, TIMER_WATCHDOG, TIMER_CONFIG_WATCH, TIMER_COUNT };

struct services {
	struct agent *agent;
	uv_signal_t signals[ARRAY_SIZE(caught_signals)];
	size_t signal_count;
	uv_poll_t *close_request; /* a guest has this in place of signals */
	uv_timer_t timers[TIMER_COUNT];
	struct control *control;
	int advertised_fd;
	struct control_ops control_ops;
	struct monitoring *monitoring;
	struct config *monitored; /* keeps the server's settings alive */
	uint64_t loaded_stamp;	  /* of the configuration's files */
	uint64_t seen_stamp;
};

static void on_signal(uv_signal_t *handle, int number)
{
	struct agent *agent = handle->loop->data;

	if (number == SIGHUP && agent->config->path && agent->options->mode == AGENT_FOLLOW)
		agent->wants_reload = true;
	else
		agent->wants_stop = true;
	agent_request_review(agent);
}

static void on_timeout(uv_timer_t *timer)
{
	struct agent *agent = timer->loop->data;

	agent->wants_stop = true;
	agent_request_review(agent);
}

static void on_progress(uv_timer_t *timer)
{
	struct agent *agent = timer->loop->data;

	agent_measure(agent);
	agent->options->progress(agent->options->context, &agent->totals);
}

static void on_watchdog(uv_timer_t *timer)
{
	supervisor_notify("WATCHDOG=1");
}

/* A change counts once it has stood for a period: the file may be half written. */
static void on_config_watch(uv_timer_t *timer)
{
	struct agent *agent = timer->loop->data;
	struct services *services = agent->services;
	uint64_t stamp = includes_stamp(agent->config->path, &agent->config->include);

	if (stamp == services->seen_stamp && stamp != services->loaded_stamp) {
		services->loaded_stamp = stamp;
		agent->wants_reload = true;
		agent_request_review(agent);
	}
	services->seen_stamp = stamp;
}

static cJSON *on_status(struct control_ops *ops)
{
	return agent_report(CONTAINER_OF(ops, struct services, control_ops)->agent);
}

static cJSON *on_flush(struct control_ops *ops, const char *output_id, uint64_t ticket)
{
	struct agent *agent = CONTAINER_OF(ops, struct services, control_ops)->agent;
	bool is_committed = ticket && ticket <= agent->committed_ticket;

	/* At first too, as a full spool commits only once some of it is delivered. */
	if (!ticket || is_committed)
		running_outputs_flush(agent, output_id);
	cJSON *status = agent_report(agent);
	report_count(status, "ticket", ticket ? ticket : spool_commit_soon(agent->spool));
	cJSON_AddBoolToObject(status, "committed", is_committed);
	return status;
}

static int on_import(struct control_ops *ops, const struct input_import *import, struct err *err)
{
	struct agent *agent = CONTAINER_OF(ops, struct services, control_ops)->agent;
	uint64_t ticket = report_get_count(import->request, "ticket");
	char run[64];

	snprintf(run, sizeof(run), "%d-%" PRId64, (int)getpid(), agent->started_ns);
	report_text(import->result, "run", run);
	cJSON_AddBoolToObject(import->result, "committed",
			      ticket && ticket <= agent->committed_ticket);
	if (agent->phase != PHASE_RUNNING || agent->spool_is_broken)
		return 0;
	if (report_get_flag(import->request, "commit"))
		report_count(import->result, "ticket", spool_commit_soon(agent->spool));
	return running_inputs_import(agent, import, err);
}

static void on_spool_changed(struct control_ops *ops)
{
	struct agent *agent = CONTAINER_OF(ops, struct services, control_ops)->agent;

	running_outputs_wake(agent);
	running_inputs_changed(agent);
	agent_request_review(agent);
}

static void each_device(struct control_ops *ops, device_fn visit, void *context)
{
	running_inputs_each_device(CONTAINER_OF(ops, struct services, control_ops)->agent, visit,
				   context);
}

/* An interval of 0 stops the timer. */
static void set_timer(struct services *services, enum timer timer, uv_timer_cb callback,
		      uint64_t interval_ms)
{
	if (interval_ms)
		uv_timer_start(&services->timers[timer], callback, interval_ms, interval_ms);
	else
		uv_timer_stop(&services->timers[timer]);
}

void services_defer_hangup(bool defers)
{
	sigset_t hangup;

	sigemptyset(&hangup);
	sigaddset(&hangup, SIGHUP);
	pthread_sigmask(defers ? SIG_BLOCK : SIG_UNBLOCK, &hangup, NULL);
}

static int catch_signals(struct services *services, struct err *err)
{
	for (size_t i = 0; i < ARRAY_SIZE(caught_signals); i++) {
		struct sigaction inherited;

		/* nohup asks that a hang-up stop nothing. */
		if (caught_signals[i] == SIGHUP && !services->agent->config->path &&
		    sigaction(SIGHUP, NULL, &inherited) == 0 && inherited.sa_handler == SIG_IGN)
			continue;
		uv_signal_t *handle = &services->signals[services->signal_count];
		int rc = uv_signal_init(&services->agent->loop, handle);
		if (rc == 0) {
			services->signal_count++;
			rc = uv_signal_start(handle, on_signal, caught_signals[i]);
		}
		if (rc != 0)
			return err_set(err, rc, "catch signals: %s", uv_strerror(rc));
	}
	services_defer_hangup(false);
	return 0;
}

static void on_close_request(uv_poll_t *watch, int status, int events)
{
	struct agent *agent = watch->loop->data;
	uint64_t deliver_ms = agent->options->guest->deliver_ms;

	uv_poll_stop(watch);
	set_timer(agent->services, TIMER_TIMEOUT, on_timeout, deliver_ms);
	agent->wants_finish = true;
	agent->wants_stop = agent->wants_stop || deliver_ms == 0;
	agent_request_review(agent);
}

static int await_close_request(struct services *services, struct err *err)
{
	struct agent *agent = services->agent;

	services->close_request = watch_new(&agent->loop, agent->options->guest->close_fd, NULL);
	if (!services->close_request)
		return err_set(err, -EIO, "the event loop cannot watch a descriptor");
	uv_poll_start(services->close_request, UV_READABLE, on_close_request);
	return 0;
}

int services_start(struct agent *agent, struct err *err)
{
	struct services *services = agent->services = mem_alloc(sizeof(*services));

	services->agent = agent;
	services->advertised_fd = -1;
	services->control_ops =
		(struct control_ops){on_status, on_flush, on_spool_changed, each_device, on_import};
	uv_update_time(&agent->loop);
	for (size_t i = 0; i < TIMER_COUNT; i++)
		uv_timer_init(&agent->loop, &services->timers[i]);
	set_timer(services, TIMER_TIMEOUT, on_timeout, agent->options->timeout_ms);
	set_timer(services, TIMER_PROGRESS, on_progress,
		  agent->options->progress ? PROGRESS_INTERVAL_MS : 0);
	set_timer(services, TIMER_WATCHDOG, on_watchdog, supervisor_watchdog_interval_ms());

	int rc = agent->options->guest ? await_close_request(services, err)
				       : catch_signals(services, err);
	if (rc == 0)
		rc = control_start(&services->control, &agent->loop, agent->spool,
				   agent->config->spool.path, &services->control_ops, err);
	if (rc != 0)
		return rc;
	services->advertised_fd = control_advertise(agent->config->spool.path, err);
	return MIN(services->advertised_fd, 0);
}

static void stop_monitoring(struct services *services)
{
	monitoring_stop(services->monitoring);
	services->monitoring = NULL;
	config_release(services->monitored);
	services->monitored = NULL;
}

void services_note_reading(struct agent *agent)
{
	agent->services->loaded_stamp =
		includes_stamp(agent->config->path, &agent->config->include);
}

int services_configure(struct agent *agent, struct err *err)
{
	struct services *services = agent->services;
	const struct config *config = agent->config;
	bool watches =
		config->reloads_on_change && config->path && agent->options->mode == AGENT_FOLLOW;

	/* A reload takes its stamp before it reads: the files may have changed again since. */
	if (watches && !uv_is_active((uv_handle_t *)&services->timers[TIMER_CONFIG_WATCH]))
		services_note_reading(agent);
	set_timer(services, TIMER_CONFIG_WATCH, on_config_watch,
		  watches ? config->reload_period_ms : 0);

	stop_monitoring(services);
	if (agent->options->mode == AGENT_IMPORT)
		return 0;
	if (config->monitoring.listener.host && !agent->history)
		agent->history = history_new(agent->spool);
	if (agent->history)
		history_set_outputs(agent->history, config->routing.output_ids);
	services->monitored = config_retain(agent->config);
	return monitoring_start(&services->monitoring, &agent->loop, &config->monitoring,
				&services->control_ops, agent->history, err);
}

void services_committed(struct agent *agent, uint64_t ticket)
{
	history_record(agent->history);
	control_committed(agent->services->control, ticket);
}

void services_withdraw(struct agent *agent)
{
	if (agent->services->advertised_fd >= 0)
		close(agent->services->advertised_fd);
	agent->services->advertised_fd = -1;
}

void services_stop(struct agent *agent)
{
	struct services *services = agent->services;

	stop_monitoring(services);
	services_withdraw(agent);
	history_free(agent->history);
	agent->history = NULL;
	control_stop(services->control);
	services->control = NULL;
	uv_timer_stop(&services->timers[TIMER_PROGRESS]);
	uv_timer_stop(&services->timers[TIMER_CONFIG_WATCH]);
}

void services_close(struct agent *agent)
{
	struct services *services = agent->services;

	handle_free(services->close_request);
	for (size_t i = 0; i < services->signal_count; i++)
		uv_close((uv_handle_t *)&services->signals[i], NULL);
	for (size_t i = 0; i < TIMER_COUNT; i++)
		uv_close((uv_handle_t *)&services->timers[i], NULL);
}
