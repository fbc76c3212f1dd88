/* Each makes a program's type one of the agent's, by filling in its member of the union. */
#pragma once

#include "library/component.h"

void custom_input_describe(struct custom_type *type);
void custom_processor_describe(struct custom_type *type);
void custom_output_describe(struct custom_type *type);

/* After instance_fail has ended this thread's loop: tells its inputs to return. */
void custom_inputs_abandon(void);
