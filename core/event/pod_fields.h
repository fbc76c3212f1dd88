/* The fields that only the API server of Kubernetes can give, and the flag on an event that should
 * have had them. */
#pragma once

#include "core/event/event.h"

#define POD_UNKNOWN_FLAG "pod_unknown" /* in log.flags */

enum pod_field {
	POD_FIELD_OF_POD = 1 << 0,
	POD_FIELD_OF_NAMESPACE = 1 << 1,
	POD_FIELD_OF_NODE = 1 << 2,
	POD_FIELD_ANNOTATION = 1 << 3, /* of the pod */
	POD_FIELD_IMAGE = 1 << 4,      /* which Docker's folder gives too */
};

/* The enum pod_field of all that a text names, however it parts the names: a.b, %{[a][b]} or
 * record["a"]["b"]. */
unsigned pod_fields_named(struct str text);

/* Also true of labels and annotations elsewhere, to which they may have been moved. */
bool pod_fields_may_be_meant(struct str text);

/* By the flag, or by the origin if a processor has removed that. */
bool event_lacks_pod(const struct event *event);
