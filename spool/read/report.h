/* The spool's part of `status`. */
#pragma once

#include "spool/read/contents.h"

void hold_report(const struct hold *hold, cJSON *entry);
cJSON *gap_to_json(const struct gap *gap);
void view_report(struct spool_view *view, bool is_full, cJSON *status);
