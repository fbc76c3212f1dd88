/* The asking end of the control socket. It blocks, and is for commands. */
#pragma once

#include "core/base/cjson.h"
#include "core/base/err.h"
#include "core/base/str.h"

/* The caller deletes the result. -ESRCH if no agent listens, and so nothing was asked. */
int control_ask_with(const char *folder, const cJSON *request, struct str attachment,
		     unsigned timeout_seconds, cJSON **result, struct err *err);

static inline int control_ask(const char *folder, const cJSON *request, unsigned timeout_seconds,
			      cJSON **result, struct err *err)
{
	return control_ask_with(folder, request, STR(""), timeout_seconds, result, err);
}
