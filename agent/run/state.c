#include "agent/run/state.h"

#include "core/base/log.h"

void agent_request_review(struct agent *agent)
{
	if (agent->phase < PHASE_CLOSING_SPOOL)
		uv_idle_start(&agent->review, agent->on_review);
}

void agent_fail(struct agent *agent, int code, const struct err *err)
{
	log_error("%s", err->text);
	if (agent->options->guest)
		agent->options->guest->failed(agent->options->guest, code, err);
	agent->has_failed = agent->wants_stop = true;
	agent_request_review(agent);
}
