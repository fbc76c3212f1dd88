/* How one container is read: the operator's recipe, then its module, then its other hints. */
#pragma once

#include "inputs/containers/hints.h"
#include "pipeline/chain.h"

/* What the operator says of some containers: hints.default_config, or a template's config. */
struct recipe {
	bool is_enabled;
	struct conf_node *settings; /* a map, without `enabled` and `processors` */
	struct step *processors;    /* shared by all those containers */
	void *filestream;	    /* never started: it serves `try` */
};

/* `section` may be NULL. */
int recipe_load(struct recipe *recipe, struct arena *arena, struct conf_node *section,
		struct err *err);

struct plan {
	void *filestream; /* checked, and ready to start */
	struct step *module_processors[STREAM_COUNT];
	struct step *processors;      /* of its hints */
	struct step *last_processors; /* the recipe's */
	const char *ingest_pipeline;  /* or NULL */
	bool is_hinted;		      /* the container's author has a say in its events' fields */
};

/* The plan lives in the arena. */
int plan_build(struct plan *plan, struct arena *arena, const struct recipe *recipe,
	       const struct hints *given, const char *log_path, struct err *err);
