/* The _bulk API of Elasticsearch and OpenSearch: what is sent, and what came of each item. */
#pragma once

#include "core/event/event.h"

/* Keeps replies short. `status` must stay, or good items vanish and the rest no longer line up. */
#define BULK_QUERY "filter_path=error,items.*.status,items.*.error,items.*.failure_store"

/* Adds a `create` action, which the line of its document must follow. `pipeline` may be empty. */
void bulk_add_create(struct buf *out, const struct event *event, struct str index,
		     struct str pipeline);

enum bulk_result {
	BULK_STORED, /* now, or by an earlier attempt */
	BULK_BUSY,   /* the same document can succeed later */
	BULK_FAILED, /* the fault may be the cluster's, or the document's as with a pipeline's 500
		      */
	BULK_DOCUMENTS_FAULT,
	BULK_UNCLEAR, /* the index's name is refused, for this event or perhaps for all */
};

struct bulk_item {
	enum bulk_result result;
	const char *reason; /* NULL if stored */
};

/* Reads a reply to `count` actions into as many items, with reasons in the arena. */
int bulk_read_reply(struct bulk_item *items, size_t count, struct str reply, struct arena *arena,
		    struct err *err);
