/* An open spool, as the holder of its lock has it. Each part is changed only by the file of its
 * name, and by the commit that takes it over. All of it belongs to the loop thread, except
 * committer.writer, committer.commit and merge while a commit runs. */
#pragma once

#include "spool/consumers/purge.h"
#include "spool/manage.h"
#include "spool/scheduler.h"
#include "spool/upkeep/holds.h"
#include "spool/upkeep/key_rotation.h"
#include "spool/upkeep/retention.h"
#include "spool/write/committer.h"
#include "spool/write/job.h"
#include "spool/write/signer.h"
#include "spool/write/space.h"
#include "spool/write/staging.h"

struct spool {
	struct spool_config config;
	struct spool_listener *listener;
	uv_loop_t *loop;
	struct spool_view view; /* what is on disk */
	struct staging staged;	/* what is not yet */
	struct committer committer;
	struct space space;
	struct spool_keys keys;
	struct signer signer;
	struct hold_search holds;
	struct purge purge;
	struct merge merge;
	struct job job;
	struct scheduler scheduler;
};
