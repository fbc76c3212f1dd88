/* The `co.elastic.logs/` labels or annotations of a container, as settings. They are text from
 * whoever built or started it: they shape that container's own events, and cannot name a file,
 * expand a variable or change a tag. Limits: 16 KiB in all, and 16 parts in a name. */
#pragma once

#include "core/config/node.h"
#include "pipeline/container_fields.h"

#define HINT_PREFIX "co.elastic.logs"

enum stream { STREAM_STDOUT, STREAM_STDERR, STREAM_COUNT };

/* What is absent is NULL. */
struct hints {
	bool enabled;		/* only checked here; see hints_enable */
	struct conf_node *json; /* the settings of an ndjson parser */
	struct conf_node *multiline;
	struct conf_node *include_lines;
	struct conf_node *exclude_lines;
	struct conf_node *processors;
	struct conf_node *pipeline;
	struct conf_node *module;
	struct conf_node *fileset[STREAM_COUNT];
};

/* The nodes live in the arena. */
int hints_read(struct hints *hints, struct arena *arena,
	       const struct container_description *container, struct err *err);

/* Checks pipeline, module and the filesets. */
int hints_expect_names(const struct hints *hints, struct err *err);

/* Whether to read the container. A mistake in its other hints does not change the answer. */
bool hints_enable(struct arena *arena, const struct container_description *container,
		  bool by_default);

/* Whether a hint, valid or not, names a processor that may be there to hide something. */
bool hints_may_mask(struct arena *arena, const struct container_description *container);
