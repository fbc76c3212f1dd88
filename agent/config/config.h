/* A whole configuration, checked and ready to run. Loading one reads files and changes nothing. */
#pragma once

#include "ack/consumer.h"
#include "agent/status/monitoring.h"
#include "core/event/kinds.h"
#include "inputs/input.h"
#include "pipeline/pipeline.h"

#define CONFIG_INSTALLED_PATH SYSCONFDIR "/holdfast/holdfast.yml"

/* The format that makes an input's id the owner of its positions in the spool. */
#define INPUT_STATE_PREFIX "input/"
#define INPUT_STATE_OWNER INPUT_STATE_PREFIX "%s"

/* What is added to every event, by the configuration as a whole or by one input. */
struct decoration {
	struct value fields;
	bool fields_under_root;
	struct text_list tags;
};

/* What inputs and outputs are both configured with. */
struct component {
	const char *type;
	const char *id;
	bool enabled;
	struct conf_node *node;
};

/* What an input's events are given by Kubernetes, and what they must have before they are judged.
 */
struct pod_needs {
	struct pod_lookup **lookups;
	size_t lookup_count;
	unsigned fields; /* enum pod_field */
};

struct configured_input {
	struct component component;
	const char *tag;
	const char *class_name;
	struct conf_node *label;
	struct conf_node *processors;
	struct decoration decoration;
	const char *index;
	const char *ingest_pipeline;
	bool trust_ids;
	bool is_verbatim;

	const struct input_type *type;
	void *self; /* can be started once */
	struct origin origin;
	struct pipeline_entry *entry;
	struct pod_needs pods;
};

struct configured_output {
	struct component component;
	struct destination destination;
};

struct config {
	struct arena arena;
	unsigned references;
	const char *path;	   /* NULL if it was not read from a file */
	struct conf_node *written; /* as it was given, with variables and includes resolved */
	struct conf_node *root;	   /* the settings in force */

	const char *name;
	struct decoration decoration;
	struct text_list include;
	struct spool_config spool;
	struct conf_node *class_section;
	struct pipeline_config routing;
	struct conf_node *input_list;
	struct conf_node *output_list;
	struct conf_node *uplink_section;
	struct conf_node *modules; /* these two are only for help: modules_expand takes them */
	const char *modules_path;
	struct monitoring_config monitoring;
	int log_level;
	int log_format;
	bool reloads_on_change;
	uint64_t reload_period_ms;
	uint64_t shutdown_timeout_ms;

	/* Only those that are enabled. */
	struct configured_input *inputs;
	size_t input_count;
	size_t running_count; /* one more if the emit input, which every agent has, was not named */
	struct configured_output *outputs;
	size_t output_count;
};

extern const struct setting config_settings[];	      /* the top level */
extern const struct setting common_input_settings[];  /* of struct configured_input */
extern const struct setting common_output_settings[]; /* of struct configured_output */

/* Each gives a configuration with one reference. The tree is copied; `path` may be NULL. */
int config_read(struct config **config, const char *path, struct err *err);
int config_from_tree(struct config **config, const struct conf_node *tree, const char *path,
		     struct err *err);

struct config *config_retain(struct config *config);
void config_release(struct config *config); /* accepts NULL */

/* The error gives the nearest id. */
int config_find_input(struct config *config, const char *id, struct configured_input **input,
		      struct err *err);
