/* The names that a configuration listens on. They are looked up off the loop, before anything
 * starts or stops for the sake of that configuration. */
#pragma once

#include "agent/run/state.h"

/* Unless there are no names, agent->lookup is set until they are
 * known, and a review follows. The configuration must last as long. */
void listen_names_look_up(struct agent *agent, struct config *config);

/* Gives a configuration what was found for another that is made from the same text. */
void listen_names_copy(struct config *to, struct config *from);
