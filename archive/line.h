/* An event as one line of an export or of a bucket's object: what `cat` prints, and as its last
 * member whatever else it takes to bring the event back.
 *
 *	"@metadata": {"class", "tag", "id": its writer id and number in this spool
 *	              "skipped", "unrouted": as in struct event, unless 0 or false
 *	              "source":         {"device", "class", "output", "id", "skipped"}, if relayed
 *	              "original":       the event's own @metadata, if it has one
 *	              "message_base64": the message, if it is not UTF-8}
 *
 * Limit: 256 MiB for a line. */
#pragma once

#include "core/query/selection.h"
#include "spool/spool.h"

/* The events must come from a spool. */
void lines_add(struct buf *out, const struct event *events, size_t count);

/* Turns lines back into events. Set the first four members and zero the rest. */
struct line_reader {
	struct matcher *matcher; /* NULL selects all */
	bool is_format_1;	 /* whose lines have no @metadata */
	/* Selected events of one class, which last until it returns. */
	int (*visit)(void *context, const struct spool_page *page);
	void *context;

	struct buf unread;
	struct spool_page page;
	uint64_t lines;
};

/* Takes the next bytes, which may end anywhere. -EBADMSG for a line that is no event, -E2BIG if the
 * matcher cannot decide on one, or a visit's result other than 0. */
int line_reader_feed(struct line_reader *reader, struct str bytes, struct err *err);

/* -EBADMSG if the bytes ended within a line. */
int line_reader_end(const struct line_reader *reader, struct err *err);
void line_reader_free(struct line_reader *reader);
