/* The status document over HTTP: /status as it is, /metrics for Prometheus, /healthz, and at / the
 * page for people, whose files and further figures are under /page/. */
#pragma once

#include "agent/control/control.h"
#include "agent/status/history.h"
#include "core/net/listener.h"

struct monitoring;

struct monitoring_config {
	struct listener_config listener;
	struct text_list allowed_hosts;
	uint64_t stall_timeout_ms;
};

extern const struct setting monitoring_settings[];

/* After loading. `node` is the section, or NULL. */
int monitoring_check(struct monitoring_config *config, struct conf_node *node, struct err *err);

/* Gives NULL if no host is configured. The config, `ops` and the history must outlive the server.
 */
int monitoring_start(struct monitoring **monitoring, uv_loop_t *loop,
		     const struct monitoring_config *config, struct control_ops *ops,
		     struct history *history, struct err *err);

/* Frees the address at once. Accepts NULL. */
void monitoring_stop(struct monitoring *monitoring);
