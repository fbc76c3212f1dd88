/* Whether a container is read, and how: by the first template that fits, or else by the defaults
 * and its hints. */
#pragma once

#include "core/query/condition.h"
#include "inputs/containers/plan.h"
#include "pipeline/kubernetes/lookup.h"

struct template
{
	const struct condition *condition; /* or NULL */
	struct conf_node *section;
	struct recipe recipe;
};

struct chooser {
	struct regex_list include;
	struct regex_list exclude;
	bool uses_hints;
	struct conf_node *default_section;
	struct conf_node *template_list;
	struct pod_lookup lookup;

	/* Worked out by the check. */
	struct recipe defaults;
	struct template *templates;
	size_t template_count;
};

extern const struct setting chooser_settings[];
int chooser_check(struct chooser *chooser, struct conf_node *node, struct err *err);

/* By what its folder says, so that the API server need not be asked. */
bool chooser_excludes(const struct chooser *chooser, const struct container_description *container);

/* A zeroed one is ready for choice_update. */
struct choice {
	struct arena arena;
	struct value fields;	     /* for its events */
	const struct recipe *recipe; /* NULL if it is not read */
	bool has_hints;
	struct container_description hinted; /* its name in hints, and all that may be one */
	uint64_t hints_hash;
	uint64_t pod_version;
	bool is_outdated; /* set it when the container's description changes */
};

enum choice_change { CHOICE_SAME, CHOICE_NEW_FIELDS, CHOICE_NEW_PLAN };

/* Chooses by what is known of the container's pod now. A change ends the life of the old fields. */
enum choice_change choice_update(struct choice *choice, const struct chooser *chooser,
				 const struct container_description *container);

/* For a choice with a recipe. The plan lives in the arena, and needs nothing of the choice. */
int choice_plan(const struct choice *choice, struct plan *plan, struct arena *arena,
		const char *log_path, const char *label, struct err *err);
