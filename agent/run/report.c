#include "agent/run/report.h"

#include "agent/run/running_clusters.h"
#include "agent/run/running_inputs.h"
#include "agent/run/running_outputs.h"
#include "agent/status/diagnosis.h"
#include "core/base/clock.h"
#include "core/base/log.h"
#include "core/base/report.h"
#include "core/base/version.h"

#include <sys/resource.h>
#include <unistd.h>

enum { RUSAGE_BLOCK_SIZE = 512 };

cJSON *agent_report(struct agent *agent)
{
	cJSON *status = cJSON_CreateObject();
	cJSON *self = cJSON_AddObjectToObject(status, "agent");
	struct rusage usage;

	report_text(self, "name", agent->config->name);
	report_text(self, "version", HOLDFAST_VERSION);
	report_count(self, "pid", (uint64_t)getpid());
	report_time(self, "started_at", agent->started_ns);
	report_count(self, "uptime_seconds", (clock_monotonic_ms() - agent->started_ms) / 1000);
	cJSON_AddNumberToObject(self, "longest_turn_seconds", (double)agent->longest_turn_ns / 1e9);
	report_count(self, "log_lines_dropped", log_dropped_lines());
	report_text(self, "reload_error", agent->reload_error_ns ? agent->reload_error.text : NULL);
	report_time(self, "reload_error_at", agent->reload_error_ns);
	if (getrusage(RUSAGE_SELF, &usage) == 0)
		report_count(self, "disk_written_bytes",
			     (uint64_t)usage.ru_oublock * RUSAGE_BLOCK_SIZE);
	spool_report(agent->spool, status);
	running_outputs_report(agent, status);
	running_inputs_report(agent, cJSON_AddArrayToObject(status, "inputs"));
	running_clusters_report(agent, status);
	report_mask_secrets(status);
	diagnosis_add(status, agent->config->monitoring.stall_timeout_ms);
	return status;
}

void agent_measure(struct agent *agent)
{
	struct agent_totals *totals = &agent->totals;
	cJSON *status = cJSON_CreateObject();

	spool_report(agent->spool, status);
	totals->delivered = 0 - agent->at_start.delivered;
	totals->dead = 0 - agent->at_start.dead;
	totals->gaps = spool_new_gaps(agent->spool);
	totals->waiting = 0;
	totals->has_replay = false;
	REPORT_EACH (output, status, "outputs") {
		totals->delivered += report_get_count(output, "delivered");
		totals->dead += report_get_count(output, "dead");
		totals->waiting += report_get_count(output, "waiting");
		totals->has_replay |= report_get_first(output, "replays") != NULL;
	}
	cJSON_Delete(status);
	running_inputs_measure(agent, totals);
}
