#pragma once

#include "agent/control/control.h"
#include "core/base/buf.h"
#include "core/base/cjson.h"

/* Adds the figures of a status document in Prometheus' text format. */
void metrics_add(struct buf *out, const cJSON *status);
void metrics_add_devices(struct buf *out, const cJSON *status, struct control_ops *ops);
