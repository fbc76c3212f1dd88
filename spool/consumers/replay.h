#pragma once

#include "spool/manage.h"

/* From a selection as JSON. */
int replay_compile(struct matcher **matcher, struct arena *arena, const char *text,
		   struct err *err);

/* spool_replay_add without the record, whose details the caller gets. */
int replay_add(struct spool *spool, const char *output_id, const struct selection *selection,
	       bool of_dead_letters, cJSON **details, struct err *err);

/* Ends the replays that have sent everything, and whose delivered letters are removed. */
void replays_finish(struct spool *spool);
