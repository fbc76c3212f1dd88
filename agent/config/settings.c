/* The settings of the top level, and those that every input and every output takes. */
#include "agent/config/config.h"

static const struct setting decoration_settings[] = {
	SETTING("fields", as_object, struct decoration, fields, NULL,
		"Fields to add to every event, under `fields`."),
	SETTING("fields_under_root", as_bool, struct decoration, fields_under_root, "false",
		"Put those fields at the top level instead."),
	SETTING("tags", as_list, struct decoration, tags, NULL,
		"Words to add to every event's `tags`."),
	SETTINGS_END,
};

const struct setting config_settings[] = {
	SETTING("name", as_text, struct config, name, NULL,
		"The `host.name` of events that bring no `host`; by default the machine's name."),
	SETTING_GROUP("", struct config, decoration, decoration_settings),
	SETTING("include", as_list, struct config, include, NULL,
		"Globs of further files that hold `inputs`, `modules` or `outputs`, relative to "
		"this file's folder."),
	SETTING_GROUP("spool", struct config, spool, spool_settings),
	SETTING("spool.classes", as_section, struct config, class_section, NULL,
		"Classes of events by name, each with its own priority, room and retention; at "
		"most "
		"16."),
	SETTING("inputs", as_section, struct config, input_list, NULL, "The list of inputs."),
	SETTING("modules", as_section, struct config, modules, NULL,
		"Ready-made inputs to enable: each a name, or `module: NAME` with settings for its "
		"filesets."),
	SETTING("modules_path", as_text, struct config, modules_path, NULL,
		"A folder of your own module definitions, each in a file NAME.yml."),
	SETTING("processors", as_section, struct config, routing.processors, NULL,
		"Processors for every event, after its input's own."),
	SETTING("routes", as_section, struct config, routing.routes, NULL,
		"Filters and matches by tag. Without routes, every event goes to every output."),
	SETTING("labels", as_section, struct config, routing.labels, NULL,
		"Further tables of routes, by name."),
	SETTING("uplinks", as_section, struct config, uplink_section, NULL,
		"Limits that outputs share, by name; see `holdfast help uplinks`."),
	SETTING("outputs", as_section, struct config, output_list, NULL,
		"The list of outputs; at most 64."),
	SETTING_GROUP("monitoring", struct config, monitoring, monitoring_settings),
	SETTING("logging.level", as_choice, struct config, log_level, "info",
		"How much the agent says on standard error.",
		.choices = CHOICES("error", "warning", "info", "debug")),
	SETTING("logging.format", as_choice, struct config, log_format, "text",
		"The form of each line of the agent's log.", .choices = CHOICES("text", "json")),
	SETTING("reload.enabled", as_bool, struct config, reloads_on_change, "false",
		"Reload when this file or an included one changes, as well as on SIGHUP."),
	SETTING("reload.period", as_duration, struct config, reload_period_ms, "2s",
		"How often to look for such a change.", .min = 10),
	SETTING("shutdown_timeout", as_duration, struct config, shutdown_timeout_ms, "5s",
		"How long a stop or a reload waits for acknowledgements of what is in flight."),
	SETTINGS_END,
};

static const struct setting component_settings[] = {
	SETTING("type", as_text, struct component, type, NULL, "Which type it is.",
		.required = true),
	SETTING("id", as_text, struct component, id, NULL,
		"The name under which the spool keeps its progress; by default the type."),
	SETTING("enabled", as_bool, struct component, enabled, "true",
		"Set to false to leave it out."),
	SETTINGS_END,
};

const struct setting common_input_settings[] = {
	SETTING_GROUP("", struct configured_input, component, component_settings),
	SETTING("tag", as_text, struct configured_input, tag, NULL,
		"What routes match its events by; by default the id."),
	SETTING("class", as_text, struct configured_input, class_name, NULL,
		"The class of its events, one of spool.classes, unless a route gives another."),
	SETTING("label", as_section, struct configured_input, label, NULL,
		"The table of routes that its events enter, in place of `routes`."),
	SETTING("processors", as_section, struct configured_input, processors, NULL,
		"Processors for its events alone."),
	SETTING_GROUP("", struct configured_input, decoration, decoration_settings),
	SETTING("index", as_text, struct configured_input, index, NULL,
		"The Elasticsearch index of its events, in place of the output's."),
	SETTING("pipeline", as_text, struct configured_input, ingest_pipeline, NULL,
		"The Elasticsearch ingest pipeline of its events, in place of the output's."),
	SETTING("trust_ids", as_bool, struct configured_input, trust_ids, "false",
		"Let receivers drop repeats by the id that an event arrives with: the first of "
		"`@metadata._id`, `holdfast_id` and `event.id`. Set it only if the source never "
		"reuses an id."),
	SETTING("verbatim", as_bool, struct configured_input, is_verbatim, "false",
		"Keep records as Fluentd and Fluent Bit do: add no host.name, keep empty lines, "
		"and "
		"let members have any name and type. A record's @timestamp is then `_@timestamp`."),
	SETTINGS_END,
};

const struct setting common_output_settings[] = {
	SETTING_GROUP("", struct configured_output, component, component_settings),
	SETTING_GROUP("", struct configured_output, destination.config, consumer_settings),
	SETTINGS_END,
};
