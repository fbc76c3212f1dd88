#pragma once

#include "spool/spool.h"

/* Ends the replays that have sent everything, and whose delivered letters are removed. */
void replays_finish(struct spool *spool);
