/* What a device was asked for by `fetch`, and what came of it: a JSON array, oldest first, of the
 * objects that `fetch --list --json` prints. It is one of the input's positions. The command adds
 * to it whether the input runs or not, so the input keeps no copy. */
#pragma once

#include "core/wire/relay.h"
#include "inputs/input.h"

/* The caller frees it. */
struct buf fetch_list_key(struct str device);

/* The position may be STR_NONE. The caller deletes the list, or has it encoded. */
cJSON *fetch_list_decode(struct str position);

/* Deletes the list. The caller frees the position. */
struct buf fetch_list_encode(cJSON *list);

/* Takes the selection, and gives the new item. */
int fetch_list_add(cJSON *list, cJSON *selection, const char *user, const cJSON **fetch,
		   struct err *err);

/* Stops asking for it. A device that has begun goes on. */
int fetch_list_cancel(cJSON *list, uint64_t id, struct err *err);

/* For the input. The first adds a frame for each that is not finished. */
void fetch_list_ask(struct intake *intake, struct str device, struct buf *out);
void fetch_list_note(struct intake *intake, struct str device, const struct relay_fetch *answer);
