/* OpenTelemetry's logs service in protobuf. */
#pragma once

#include "core/base/buf.h"
#include "core/event/event.h"
#include "core/event/kinds.h"

/* Adds an ExportLogsServiceRequest. `message` is a record's body, and the other fields are its
 * attributes under dotted names. The resource has the members of the object `resource`, and the
 * event's host.name unless that is one of them. If `body` names fields, a record has no attributes,
 * and its body is the first of those that exists, or else all the fields. */
void otlp_add_request(struct buf *out, const struct event *events, size_t count,
		      const struct value *resource, const struct path_list *body);

struct otlp_reply {
	uint64_t rejected;
	struct str message; /* part of the bytes; with none rejected, a warning */
};

/* An ExportLogsServiceResponse. False if the bytes are not one. */
bool otlp_read_reply(struct otlp_reply *reply, struct str bytes);

/* The message of the google.rpc.Status that comes with a failure; STR_NONE if there is none. */
struct str otlp_read_status(struct str bytes);
