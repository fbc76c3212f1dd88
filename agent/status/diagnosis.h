/* Whether everything is arriving and, if not, why, since when and what to do. It is worked out from
 * the rest of the status document, and `status`, /healthz and the page only repeat it. */
#pragma once

#include "core/base/cjson.h"

#include <stdint.h>

/* Adds "diagnosis". */
void diagnosis_add(cJSON *status, uint64_t stall_timeout_ms);

/* Takes the length of the leap. */
#define UNCONFIRMED_LEAP                                                                         \
	"The clock moved %s ahead while the agent was not running, which does not count toward " \
	"expiry."
#define CONFIRM_LEAP "If the clock is right, run `holdfast retention --confirm-clock`."
