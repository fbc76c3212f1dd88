/* The part of a verification that judges what the spool itself admits to have lost or deleted. */
#pragma once

#include "spool/findings.h"
#include "spool/verify.h"

/* Adds to the faults. -ENOENT for an unknown retained_class. */
int losses_judge(struct spool_view *view, const struct findings *findings,
		 struct verification *result, struct err *err);
