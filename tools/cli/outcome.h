/* What `ship` and `run` make of a finished agent. */
#pragma once

#include "agent/run/agent.h"
#include "tools/cli/command.h"

/* EXIT_WAITING if events or a replay wait, or if it should have read to the end and did not. */
static inline enum exit_status outcome_of(bool succeeded, enum agent_mode mode,
					  const struct agent_totals *totals)
{
	if (!succeeded)
		return EXIT_FAILED;
	bool was_cut_short = mode == AGENT_ONCE && !totals->has_read_all;
	return totals->waiting > 0 || totals->has_replay || was_cut_short ? EXIT_WAITING
									  : EXIT_DONE;
}
