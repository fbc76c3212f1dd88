/* The changes that an operator can ask of a spool. A request is a JSON object whose "command"
 * names one. The same code serves the agent's control socket and a command that has opened the
 * spool itself. */
#pragma once

#include "spool/spool.h"

/* Stages the change and its audit record, and describes it in `result`. It is durable with the
 * next commit. A failure changes nothing. -EINPROGRESS if it has started a job. */
int change_apply(struct spool *spool, const cJSON *request, const char *user, cJSON *result,
		 struct err *err);

/* After -EINPROGRESS, call this at each commit until it returns something else. */
int change_poll(struct spool *spool, const cJSON *request, cJSON *result, struct err *err);
