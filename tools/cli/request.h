/* How a command changes a spool: it asks the agent that holds it, or, if there is none, opens the
 * spool itself and runs the agent's own handler. */
#pragma once

#include "core/base/cjson.h"
#include "tools/cli/command.h"

/* Both the request and its result live in the arena. */
struct request {
	struct arena *arena;
	cJSON *body;
	cJSON *result;
	struct text_list lost_keys; /* see spool_config */
	bool reached_agent;
};

struct request request_new(struct arena *arena, const char *command);

/* EXIT_DONE once the change is on disk. Otherwise it has printed why. */
enum exit_status request_send(struct request *request, const struct spool_choice *where);

/* For root, before it opens a spool: files that it made there would lock the agent out. */
int become_spool_owner(const char *folder, struct err *err);
