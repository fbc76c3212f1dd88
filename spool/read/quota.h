/* How the quota is spent: on the classes' segments, the reserve file and the share of dead letters.
 */
#pragma once

#include "spool/read/contents.h"

uint64_t view_used(const struct spool_view *view); /* bytes, as the quota counts them */
void view_measure_capacity(struct spool_view *view);
uint64_t view_reserve_target(const struct spool_view *view);
uint64_t view_letter_share(const struct spool_view *view);

/* What the quota and the disk leave for new events, and what one more commit may need of it. */
uint64_t view_intake_room(const struct spool_view *view);
uint64_t view_intake_margin(const struct spool_view *view);

/* The most that the class's segments may take. */
uint64_t view_class_limit(const struct spool_view *view, const struct spool_class *cls);

/* What its own limit still lets it take in. */
uint64_t view_class_left(const struct spool_view *view, const struct spool_class *cls);

/* How much of the spool `other` keeps for itself, so that `cls` may neither fill nor empty it. */
uint64_t view_class_reserve(const struct spool_view *view, const struct spool_class *other,
			    const struct spool_class *cls);

/* What the class may still take of `room`, the spool's beyond its margin. With 0 it is full. */
uint64_t view_class_room(const struct spool_view *view, const struct spool_class *cls,
			 uint64_t room);

/* A bit for each configured class that is full, by its id. */
uint64_t view_full_classes(const struct spool_view *view, uint64_t room);

/* When retention will first have filled a class, at the rate so far; 0 for never, or if it
 * is too early to tell. */
int64_t view_full_at(const struct spool_view *view, int64_t now_ns);

/* Likewise for the backlog of the required outputs, were they to deliver no more. */
int64_t view_backlog_full_at(const struct spool_view *view, int64_t now_ns);
