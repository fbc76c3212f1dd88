/* The uploader's steps that add to the chain in hand. */
#pragma once

#include "outputs/s3/step.h"

void store_next_object(struct uploader *uploader); /* and its manifest */

/* Gives the pending object its manifest, if it is in the bucket and is not a stranger's. */
void store_pending_manifest(struct uploader *uploader);
