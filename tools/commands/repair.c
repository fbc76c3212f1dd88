#include "core/base/report.h"
#include "tools/cli/phrases.h"
#include "tools/cli/request.h"

#include <stdio.h>

static enum exit_status run(const struct invocation *invocation)
{
	struct request request = request_new(invocation->arena, "repair");
	enum exit_status status = request_send(&request, invocation->flags);

	if (status != EXIT_DONE)
		return status;
	uint64_t faults = report_get_count(request.result, "faults");
	if (faults)
		printf("Dealt with %s. `holdfast status` lists any events that were lost, as "
		       "gaps.\n",
		       counted(faults, "fault").text);
	else
		printf("Nothing needed repair.\n");
	return EXIT_DONE;
}

const struct command repair_command = {
	.name = "repair",
	.usage = "",
	.summary = "Read the whole spool, keep what is intact, and record what is not as gaps.",
	.flags = spool_flags,
	.size = sizeof(struct spool_choice),
	.run = run,
};
