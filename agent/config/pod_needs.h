/* What the rules that an input's events meet need to know of their pods. */
#pragma once

#include "agent/config/config.h"

/* Fills input->pods once the pipeline is built. Refuses a rule whose field would never be set. */
int pod_needs_load(struct config *config, struct configured_input *input, struct err *err);

/* Once all inputs are loaded: refuses a condition on such a field that no event can have yet. */
int pod_needs_check_order(const struct config *config, struct err *err);
