/* The types that a program brings to one agent, or to the command. */
#pragma once

#include "library/component.h"

struct custom_types {
	struct arena arena;
	struct running_calls calls;
};

#define CUSTOM_TYPES_NONE ((struct custom_types){.calls = RUNNING_CALLS_NONE})

/* Checks them, and offers them to the configurations that this thread reads. The list may be NULL.
 */
int custom_types_install(struct custom_types *types, const struct holdfast_type *const *given,
			 struct err *err);

/* On any thread, once none of the program's functions runs. */
void custom_types_free(struct custom_types *types);

/* Takes them from this thread again. */
void custom_types_uninstall(void);
