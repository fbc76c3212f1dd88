/* How the quota is spent: on segments, the reserve and the share of dead letters. */
#pragma once

#include "spool/read/contents.h"

uint64_t view_used(const struct spool_view *view); /* bytes, as the quota counts them */
uint64_t view_reserve_target(const struct spool_view *view);
uint64_t view_letter_share(const struct spool_view *view);

/* What the quota and the disk leave for new events, and what one more commit may need of it. */
uint64_t view_intake_room(const struct spool_view *view);
uint64_t view_intake_margin(const struct spool_view *view);

/* When retention will have filled the quota, at the rate so far; 0 for never, or if it
 * is too early to tell. */
int64_t view_full_at(const struct spool_view *view, int64_t now_ns);
