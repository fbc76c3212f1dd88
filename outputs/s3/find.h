/* The uploader's steps that read what the bucket has of the chain in hand. */
#pragma once

#include "outputs/s3/step.h"

void find_manifests(struct uploader *uploader); /* lists those after the end that is known */
void find_chain_end(struct uploader *uploader); /* reads the newest */

/* False, and no step is started, once no object is left that may hold one of the events. */
bool find_stored_events(struct uploader *uploader);
