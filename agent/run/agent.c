/* The agent's life cycle.
 *
 *   CHANGING <-> RUNNING -> STOPPING_INPUTS -> STOPPING_OUTPUTS -> CLOSING_SPOOL -> CLOSED
 *
 * A start is a change from nothing. A reload first tries what is most likely to fail, before it
 * stops anything; one that fails later changes back. */
#include "agent/config/config_diff.h"
#include "agent/run/listen_names.h"
#include "agent/run/report.h"
#include "agent/run/running_clusters.h"
#include "agent/run/running_inputs.h"
#include "agent/run/running_outputs.h"
#include "agent/run/services.h"
#include "agent/run/supervisor.h"
#include "core/base/blocking_job.h"
#include "core/base/clock.h"
#include "core/base/descriptors.h"
#include "core/base/log.h"
#include "core/base/version.h"

#include <sys/stat.h>
#include <unistd.h>

static void configure_log(const struct agent *agent)
{
	if (agent->options->is_service)
		log_configure((enum log_level)agent->config->log_level,
			      (enum log_format)agent->config->log_format);
}

/* For the spool, the loop and the control socket, and for each input and each connection out. */
static int reserve_descriptors(const struct config *config, struct err *err)
{
	size_t count = 32 + 2 * config->input_count;

	for (size_t i = 0; i < config->output_count; i++)
		count += 4 * MAX(config->outputs[i].destination.hosts.count, 1);
	return descriptors_reserve(count, err);
}

static void refuse_reload(struct agent *agent, const struct err *err)
{
	agent->reload_error = *err;
	agent->reload_error_ns = clock_wall_ns();
	log_error("reload refused, so the old configuration goes on: %s", err->text);
}

/* A stop, or a newer configuration, ends the wait for names. */
static void drop_next(struct agent *agent)
{
	blocking_job_cancel(agent->lookup);
	agent->lookup = NULL;
	config_release(agent->next);
	agent->next = NULL;
}

static void read_next(struct agent *agent)
{
	struct config *next;
	struct err err;

	agent->wants_reload = false;
	drop_next(agent);
	services_note_reading(agent);
	int rc = config_read(&next, agent->config->path, &err);
	if (rc == 0 && !spool_may_stay_open(agent->config, next))
		rc = conf_error(
			conf_at(next->root, "spool"), &err,
			"these settings change only at a restart, but for classes, keys, retain, "
			"when_full and a larger max_size");
	if (rc == 0)
		rc = spool_check_classes(agent->spool, &next->spool, &err);
	if (rc == 0)
		rc = spool_check_keys(agent->spool, &next->spool, &err);
	if (rc == 0)
		rc = reserve_descriptors(next, &err);
	if (rc != 0) {
		refuse_reload(agent, &err);
		config_release(next);
		return;
	}
	listen_names_look_up(agent, next);
	agent->next = next;
}

static void begin_reload(struct agent *agent)
{
	struct config *next = agent->next;
	struct err err;

	agent->next = NULL;
	supervisor_notify("RELOADING=1");
	agent->fallback = agent->config;
	agent->config = next;
	agent->phase = PHASE_CHANGING;
	if (running_inputs_start_added(agent, &err) == 0 && services_configure(agent, &err) == 0)
		return;
	refuse_reload(agent, &err);
	agent->config = agent->fallback;
	agent->fallback = NULL;
	config_release(next);
}

/* Inputs start only once, so the old configuration is built anew from its text. */
static int change_back(struct agent *agent, struct err *err)
{
	struct config *old;

	refuse_reload(agent, err);
	int rc = config_from_tree(&old, agent->fallback->written, agent->fallback->path, err);
	if (rc == 0)
		listen_names_copy(old, agent->fallback);
	config_release(agent->fallback);
	agent->fallback = NULL;
	if (rc != 0)
		return rc;
	config_release(agent->config);
	agent->config = old;
	return 0;
}

static void finish_change(struct agent *agent)
{
	const struct config *config = agent->config;

	configure_log(agent);
	running_inputs_close_kept_files(agent);
	running_clusters_retire(agent, config);
	spool_raise_max_size(agent->spool, config->spool.max_size);
	if (agent->fallback) {
		/* Only now, since a new class or a longer period cannot be taken back. */
		spool_set_classes(agent->spool, &config->spool);
		spool_set_keys(agent->spool);
		running_outputs_wake(agent);
		agent->reload_error_ns = 0;
		log_info("reloaded %s", config->path);
	}
	if (!agent->has_started)
		log_info("Holdfast " HOLDFAST_VERSION " is running, with its spool in %s",
			 config->spool.path);
	supervisor_notify("READY=1");
	if (agent->options->guest)
		agent->options->guest->started(agent->options->guest);
	config_release(agent->fallback);
	agent->fallback = NULL;
	agent->has_started = true;
	agent->is_half_changed = false;
	agent->phase = PHASE_RUNNING;
	running_inputs_resume(agent);
}

/* Outputs go first: they may take a while, and listeners should be away only for a moment. */
static void change(struct agent *agent)
{
	struct err err;

	if (!running_outputs_retire(agent, agent->config) ||
	    !running_inputs_retire(agent, agent->config))
		return;
	agent->is_half_changed = true;
	int rc = running_outputs_start(agent, &err);
	running_inputs_reroute(agent);
	if (rc == 0)
		rc = running_inputs_start(agent, &err);
	if (rc == 0)
		rc = services_configure(agent, &err);
	if (rc == 0)
		finish_change(agent);
	else if (!agent->fallback || change_back(agent, &err) != 0)
		agent_fail(agent, rc, &err);
	agent_request_review(agent);
}

static uint64_t count_stored(const struct spool *spool)
{
	uint64_t count = 0;

	for (unsigned id = 0; id < spool_class_count(spool); id++)
		count += spool_end(spool, id);
	return count;
}

static bool has_read_all(struct agent *agent)
{
	if (agent->wants_finish)
		return running_inputs_retire(agent, NULL);
	return (agent->options->mode == AGENT_ONCE || agent->options->mode == AGENT_DRAIN) &&
	       running_inputs_have_ended(agent);
}

static bool work_is_done(struct agent *agent)
{
	if (!has_read_all(agent))
		return false;
	if (!agent->last_ticket)
		agent->last_ticket = spool_commit_soon(agent->spool);
	if (agent->committed_ticket < agent->last_ticket)
		return false;
	if (!agent->totals.has_read_all)
		running_outputs_hurry(agent);
	agent->totals.has_read_all = true;
	if (!running_outputs_are_done(agent))
		return false;
	if (agent->idle_at_seq == count_stored(agent->spool))
		return true;
	/* Delivery may have met damage, which the spool tells of in an event: commit once more. */
	agent->idle_at_seq = count_stored(agent->spool);
	agent->last_ticket = spool_commit_soon(agent->spool);
	return false;
}

static void stop(struct agent *agent)
{
	if (agent->phase <= PHASE_RUNNING) {
		supervisor_notify("STOPPING=1");
		drop_next(agent);
		if (agent->options->mode == AGENT_ONCE && agent->totals.has_read_all)
			running_clusters_clean_up(agent);
		agent->phase = PHASE_STOPPING_INPUTS;
		agent->stop_began_ms = clock_monotonic_ms();
	}
	if (agent->phase == PHASE_STOPPING_INPUTS && running_inputs_retire(agent, NULL)) {
		running_inputs_close_kept_files(agent);
		running_clusters_retire(agent, NULL);
		if (!agent->spool_is_broken)
			spool_commit_soon(agent->spool);
		running_outputs_hurry(agent);
		agent->phase = PHASE_STOPPING_OUTPUTS;
	}
	if (agent->phase == PHASE_STOPPING_OUTPUTS && running_outputs_retire(agent, NULL)) {
		if (!agent->spool_is_broken)
			agent_measure(agent);
		services_stop(agent);
		agent->phase = PHASE_CLOSING_SPOOL;
		spool_close(agent->spool);
	}
}

static void review(uv_idle_t *idle)
{
	struct agent *agent = idle->loop->data;

	uv_idle_stop(idle);
	running_inputs_renew_turns(agent);
	if (!agent->wants_stop && agent->phase == PHASE_RUNNING) {
		if (work_is_done(agent))
			agent->wants_stop = true;
		else if (agent->wants_reload)
			read_next(agent);
		if (agent->next && !agent->lookup)
			begin_reload(agent);
	}
	if (agent->wants_stop)
		stop(agent);
	else if (agent->phase == PHASE_CHANGING && !agent->lookup)
		change(agent);
}

static struct agent *agent_of(struct spool_listener *listener)
{
	return CONTAINER_OF(listener, struct agent, spool_listener);
}

static void on_committed(struct spool_listener *listener, uint64_t ticket)
{
	struct agent *agent = agent_of(listener);

	agent->committed_ticket = ticket;
	running_inputs_committed(agent, ticket);
	services_committed(agent, ticket);
	running_outputs_wake(agent);
	running_inputs_resume(agent);
	if (agent->last_ticket)
		agent_request_review(agent);
}

static void on_spool_failed(struct spool_listener *listener, const struct err *err)
{
	agent_of(listener)->spool_is_broken = true;
	agent_fail(agent_of(listener), -EIO, err);
}

static void on_spool_closed(struct spool_listener *listener)
{
	struct agent *agent = agent_of(listener);

	agent->phase = PHASE_CLOSED;
	services_close(agent);
	uv_close((uv_handle_t *)&agent->review, NULL);
	uv_close((uv_handle_t *)&agent->turn_timer, NULL);
}

static void time_turn(uv_prepare_t *turn_timer)
{
	struct agent *agent = turn_timer->loop->data;
	uint64_t busy_ns = uv_hrtime() - uv_metrics_idle_time(&agent->loop);

	if (agent->busy_ns && busy_ns > agent->busy_ns + agent->longest_turn_ns)
		agent->longest_turn_ns = busy_ns - agent->busy_ns;
	agent->busy_ns = busy_ns;
}

static void fail_to_start(struct agent *agent, int code, const struct err *err)
{
	agent->phase = PHASE_CLOSED;
	agent_fail(agent, code, err);
}

static void run(struct agent *agent)
{
	struct err err;
	int rc = spool_open(&agent->spool, &agent->loop, &agent->config->spool,
			    &agent->spool_listener, &err);

	if (rc != 0) {
		fail_to_start(agent, rc, &err);
	} else {
		uv_idle_init(&agent->loop, &agent->review);
		uv_loop_configure(&agent->loop, UV_METRICS_IDLE_TIME);
		uv_prepare_init(&agent->loop, &agent->turn_timer);
		uv_prepare_start(&agent->turn_timer, time_turn);
		agent_measure(agent);
		agent->at_start = agent->totals;
		rc = services_start(agent, &err);
		if (rc != 0)
			agent_fail(agent, rc, &err);
		listen_names_look_up(agent, agent->config);
		agent_request_review(agent);
	}
	uv_run(&agent->loop, UV_RUN_DEFAULT);
	if (agent->has_started && !agent->has_failed)
		log_info("stopped");
}

/* The limit comes first, because libuv aborts if it gets no descriptors. */
static int start_loop(struct agent *agent, struct err *err)
{
	int rc = reserve_descriptors(agent->config, err);

	if (rc != 0)
		return rc;
	if (!agent->options->guest && log_start_queue() != 0)
		return blocking_job_failure(err);
	rc = uv_loop_init(&agent->loop);
	return rc == 0 ? 0 : err_set(err, rc, "start the event loop: %s", uv_strerror(rc));
}

bool agent_run(struct config *config, const struct agent_options *options,
	       struct agent_totals *totals)
{
	/* Not on the stack: after instance_fail, jobs that end still wake the loop. */
	struct agent *agent = mem_alloc(sizeof(*agent));
	struct err err;

	*agent = (struct agent){
		.options = options,
		.config = config_retain(config),
		.read_buffer = mem_resize(NULL, INPUT_READ_BUFFER_SIZE, 1),
		.on_review = review,
		.report = agent_report,
		.resume_inputs = running_inputs_resume,
		.ask_for_sources = running_inputs_ask_for_sources,
		.spool_listener = {.committed = on_committed,
				   .failed = on_spool_failed,
				   .closed = on_spool_closed},
		.inputs = TAILQ_HEAD_INITIALIZER(agent->inputs),
		.outputs = TAILQ_HEAD_INITIALIZER(agent->outputs),
		.clusters = TAILQ_HEAD_INITIALIZER(agent->clusters),
		.kept_files = TAILQ_HEAD_INITIALIZER(agent->kept_files),
		.started_ns = clock_wall_ns(),
		.started_ms = clock_monotonic_ms(),
	};
	configure_log(agent);
	int rc = start_loop(agent, &err);
	if (rc == 0) {
		agent->loop.data = agent;
		if (options->guest)
			options->guest->agent = agent;
		run(agent);
		uv_loop_close(&agent->loop);
	} else {
		fail_to_start(agent, rc, &err);
	}
	if (options->guest)
		options->guest->agent = NULL;
	else
		log_flush();

	bool succeeded = !agent->has_failed;
	*totals = agent->totals;
	config_release(agent->config);
	config_release(agent->fallback);
	free(agent->services);
	free(agent->read_buffer);
	free(agent);
	return succeeded;
}

/* Only of a descriptor that is being watched is it certain that it is still the agent's. */
static void close_socket(uv_handle_t *handle, void *unused)
{
	struct stat info;
	int fd;

	if (uv_is_active(handle) && uv_fileno(handle, &fd) == 0 && fd != STDIN_FILENO &&
	    fstat(fd, &info) == 0 && S_ISSOCK(info.st_mode))
		close(fd);
}

void agent_abandon(struct agent *agent)
{
	uv_walk(&agent->loop, close_socket, NULL);
	if (agent->services)
		services_withdraw(agent);
	if (agent->spool)
		spool_abandon(agent->spool);
}
