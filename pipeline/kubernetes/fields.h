/* The fields that events get from the records of their pod, under Filebeat's names. */
#pragma once

#include "core/config/setting.h"
#include "pipeline/kubernetes/record.h"

/* Which labels and annotations of one kind of object are taken. */
struct label_settings {
	struct text_list include_labels;
	struct text_list exclude_labels;
	struct text_list include_annotations;
	bool includes_by_regex;
	bool excludes_by_regex;
	bool dedots_labels;
	bool dedots_annotations;

	/* The three lists, compiled. */
	struct regex_list included_labels;
	struct regex_list excluded_labels;
	struct regex_list included_annotations;
};

struct field_settings {
	struct label_settings labels[RESOURCE_COUNT];
	bool is_added[RESOURCE_COUNT];
	bool adds_deployment;
	bool adds_cronjob;
	bool nests_dots;
};

extern const struct setting field_settings[];
int field_settings_check(struct field_settings *settings, const struct conf_node *node,
			 struct err *err);

/* The remedy if no event can have a pod's label under this name, or NULL. */
const char *fields_refuse_label(const struct field_settings *all, struct str name);

/* What is not known is NULL. */
struct pod_facts {
	const struct value *records[RESOURCE_COUNT];
	const struct value *container; /* in the pod's record */
	uint64_t version;	       /* changes with any of them */
};

/* Sets kubernetes.* and container.* in an object. It needs the pod's record, and copies from it. */
void fields_add(struct arena *arena, struct value *fields, const struct field_settings *settings,
		const struct pod_facts *facts);

/* Adds what only a template's condition sees: every annotation and label, with dots and without.
 * It borrows from the records. */
void fields_add_for_templates(struct arena *arena, struct value *fields,
			      const struct pod_facts *facts);
