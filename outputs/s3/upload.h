/* Stores one shipment at a time in a bucket, so that each event is in exactly one object.
 *
 * An object is noted in the spool, then uploaded, then named by a manifest. No upload replaces
 * anything. After a kill, a lost reply or a restore, the bucket is asked before anything is added:
 * an object that lacks its manifest gets one, and events that an object holds are left out. */
#pragma once

#include "outputs/output.h"
#include "outputs/s3/settings.h"

struct uploader;

/* `done` ends each shipment, and must finish it. It may start the next. */
typedef void (*upload_done_fn)(void *owner, enum verdict verdict, const char *reason);

int uploader_open(struct uploader **opened, const struct s3_output *config,
		  struct transport_context *context, upload_done_fn done, void *owner,
		  struct err *err);

/* With no events, it only tries the keys and whether the bucket can lock. */
void uploader_start(struct uploader *uploader, struct shipment *shipment);

/* Ends the shipment, now or once no thread reads its events, and then calls `closed`. */
void uploader_close(struct uploader *uploader, void (*closed)(void *owner));
