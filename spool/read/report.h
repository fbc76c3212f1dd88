/* The spool's part of `status`. */
#pragma once

#include "spool/read/contents.h"

void hold_report(const struct hold *hold, cJSON *entry);
cJSON *gap_to_json(const struct ledger *ledger, const struct gap *gap);
void view_report(struct spool_view *view, uint64_t full_classes, cJSON *status);
