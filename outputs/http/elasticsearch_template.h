/* The index template for the fields that Holdfast and its modules emit, and the ingest pipeline
 * that adds those for which the server has the databases. */
#pragma once

#include "core/event/format.h"

struct template_config {
	bool on_connect;
	bool overwrite;
	bool data_stream;
	bool has_pipeline; /* the check clears it if `settings` name another */
	const char *name;
	struct text_list patterns;
	uint64_t priority;
	struct value settings;

	/* Worked out by the check. */
	const char *path;
	struct str document;
	struct str document_with_pipeline; /* an index that names a missing one takes no events */
	struct str pipeline;
};

#define TEMPLATE_PIPELINE "holdfast"

/* For SETTING_GROUP("template", ...). */
extern const struct setting template_settings[];

/* `node` is the output's, and `index` its setting of that name. Leaves `path` NULL if the template
 * is not needed on connect and no pattern can be told from the index. */
int template_check(struct template_config *config, struct conf_node *node, struct str index,
		   struct err *err);

#define TEMPLATE_NEEDS_PATTERN \
	"template.pattern is needed, because the name of the index does not start with fixed text"
