#include "agent/convert/fluentd/filters.h"

#include "agent/convert/draft.h"
#include "agent/convert/fluentd/placeholders.h"
#include "agent/convert/fluentd/plugin.h"
#include "agent/convert/names.h"
#include "core/config/yaml.h"

#define POD "@metadata.pod"

/* Adds a <regexp> or <exclude>, or the older "regexp1 key pattern", to a list of conditions. */
static void add_test(struct converter *converter, struct directive *rule, struct conf_node *list)
{
	const struct directive *at = rule;
	struct str pattern = str_from(rule->value);
	struct str key;

	if (rule->name[0] == '<') {
		key = str_from(plugin_require(converter, rule, "key")->value);
		at = plugin_require(converter, rule, "pattern");
		pattern = str_from(at->value);
		mapping_finish(converter, rule);
	} else {
		str_cut(&pattern, ' ', &key);
		pattern = str_from(arena_printf(converter->arena, "/%s/", pattern.ptr));
	}
	rule->is_taken = true;
	DRAFT_ADD(list, "{matches: {$1: $2}}",
		  names_field(converter, rule, arena_copy(converter->arena, key).ptr),
		  names_regex(converter, at, pattern.ptr, NULL));
}

/* An event is dropped unless all of the first kind hold and one of the second, and if all of the
 * third hold or one of the fourth. */
enum { REGEXP_AND, REGEXP_OR, EXCLUDE_AND, EXCLUDE_OR, GREP_KINDS };

static void add_tests(struct converter *converter, struct directive *section,
		      struct conf_node *regexps, struct conf_node *excludes)
{
	DIRECTIVE_EACH (rule, section) {
		if (rule->is_taken)
			continue;
		if (directive_is(rule, "<regexp>") || directive_is(rule, "regexp*"))
			add_test(converter, rule, regexps);
		else if (directive_is(rule, "<exclude>") || directive_is(rule, "exclude*"))
			add_test(converter, rule, excludes);
	}
}

static void convert_grep(const struct filter *filter)
{
	static const char *const paths[GREP_KINDS][2] = {
		{"not", "not.and"}, {"not", "not.or"}, {NULL, "and"}, {NULL, "or"}};
	struct converter *converter = filter->converter;
	struct conf_node *tests[GREP_KINDS];

	for (size_t i = 0; i < GREP_KINDS; i++)
		tests[i] = conf_new(converter->arena, CONF_LIST, filter->section->file);
	add_tests(converter, filter->section, tests[REGEXP_AND], tests[EXCLUDE_OR]);
	DIRECTIVE_EACH (group, filter->section) {
		bool is_or = directive_is(group, "<or>");

		if (!is_or && !directive_is(group, "<and>"))
			continue;
		add_tests(converter, group, tests[REGEXP_AND + is_or], tests[EXCLUDE_AND + is_or]);
		mapping_finish(converter, group);
		group->is_taken = true;
	}
	for (size_t i = 0; i < GREP_KINDS; i++) {
		if (tests[i]->count == 0)
			continue;
		bool is_list = tests[i]->count > 1;
		struct conf_node *when = conf_reach(conf_append(filter->steps), "drop_event.when");

		conf_copy(paths[i][is_list] ? conf_reach(when, paths[i][is_list]) : when,
			  is_list ? tests[i] : tests[i]->first);
	}
}

static void convert_parser(const struct filter *filter)
{
	struct converter *converter = filter->converter;
	struct directive *section = filter->section;
	const struct directive *key = plugin_require(converter, section, "key_name");
	const struct directive *target = directive_take(section, "hash_value_field");
	const char *prefix = directive_take_value(section, "inject_key_prefix", "");
	bool keeps_others = plugin_take_truth(converter, section, "reserve_data", false);
	bool removes_key = plugin_take_truth(converter, section, "remove_key_name_field", false);
	bool keeps_time = plugin_take_truth(converter, section, "reserve_time", false);
	bool reports =
		plugin_take_truth(converter, section, "emit_invalid_record_to_error", true) &&
		filter->has_error_label;
	struct fluentd_parser parser;

	directive_take(section, "replace_invalid_sequence");
	directive_take(section, "suppress_parse_error_log");
	if (!parser_take(converter, section, &parser))
		return;
	if (parser.line_field || (target && *prefix)) {
		converter_fail(converter, section,
			       "Holdfast has no counterpart of the parser none in a filter, or of "
			       "inject_key_prefix with hash_value_field");
		return;
	}
	struct parser_use use = {
		.field = names_field(converter, key, key->value),
		.keeps_field = keeps_others && !removes_key,
		.target = target ? names_member(converter, target, NULL, target->value) : NULL,
		.others = keeps_others ? OTHERS_LOSE : OTHERS_DROPPED,
		.keeps_event_time = keeps_time,
	};
	struct conf_node *branch = parser_add_steps(converter, filter->steps, &parser, use, prefix);

	if (!keeps_others && reports) {
		DRAFT_SET(branch,
			  "{else: [{add_fields: {target: '@metadata', fields.unparsed: true}}]}");
		DRAFT_SET(draft_match(converter, section, filter->label, section->value),
			  "{when.has_fields: ['@metadata.unparsed'], label: '@ERROR'}");
	} else if (!keeps_others) {
		DRAFT_SET(branch, "{else: [{drop_event: {}}]}");
		converter_note(converter, section, PARSER_DROPS);
	} else if (reports) {
		converter_note(converter, section,
			       "an event that does not parse goes on, but @ERROR gets no copy");
	}
}

static void set_json(struct converter *converter, const struct directive *member, const char *field,
		     struct conf_node *steps)
{
	struct conf_node *value;
	struct err err;

	/* YAML would nest the keys with dots, and no format would be escaped. */
	if (strstr(member->value, "${") || strstr(member->value, "%{") ||
	    conf_parse(&value, converter->arena, member->file, str_from(member->value), &err) !=
		    0) {
		converter_fail(converter, member,
			       "Holdfast can set only JSON without placeholders");
		return;
	}
	steps_remove(steps, field);
	conf_copy(conf_reach(conf_find(DRAFT_ADD(steps, "{add_fields: {target: '', fields: {}}}"),
				       "add_fields.fields"),
			     field),
		  value);
}

static void set_member(struct placeholders *placeholders, const struct directive *member,
		       const char *field, bool keeps_types)
{
	struct conf_node *steps = placeholders->steps;

	if (member->value[0] == '{' || member->value[0] == '[') {
		set_json(placeholders->converter, member, field, steps);
		return;
	}
	const char *format = placeholders_translate(placeholders, member);
	if (!placeholders->field || !keeps_types) {
		bool can_share = steps->last && conf_find(steps->last, "add_fields") &&
				 !conf_find(steps->last, "add_fields.overwrite_keys");

		DRAFT_SET(can_share ? steps->last : conf_append(steps),
			  "{add_fields: {target: '', fields: {$1: $2}}}", field, format);
		return;
	}
	if (strcmp(placeholders->field, field) != 0) {
		DRAFT_ADD(steps,
			  "{copy_fields: {fields: [{from: $1, to: $2}], ignore_missing: true}}",
			  placeholders->field, "@metadata.copy");
		steps_remove(steps, field);
		steps_rename(steps, "@metadata.copy", field);
	}
	DRAFT_ADD(steps, "{add_fields: {target: '', fields: {$1: null}, overwrite_keys: false}}",
		  field);
}

/* Fluentd works every value out from the record as it came, where processors go one after another.
 * So a member is set only after those that read it. */
static void set_members(const struct filter *filter, struct conf_node *kept)
{
	struct converter *converter = filter->converter;
	bool has_ruby = plugin_take_truth(converter, filter->section, "enable_ruby", false);
	bool keeps_types = plugin_take_truth(converter, filter->section, "auto_typecast", true);
	struct directive *record = directive_take(filter->section, "<record>");
	struct map written = {0};
	struct placeholders placeholders = {
		converter, filter->steps, has_ruby ? IN_RUBY_RECORD : IN_RECORD, .stale = &written};

	for (int reads = true; reads >= false; reads--) {
		DIRECTIVE_EACH (member, record) {
			if (member->is_taken || member->name[0] == '<' ||
			    (strstr(member->value, "record") != NULL) != reads)
				continue;
			const char *field = names_member(
				converter, member, NULL,
				draft_literal(converter->arena, str_from(member->name)));

			set_member(&placeholders, member, field, keeps_types);
			DRAFT_ADD(kept, "$1", field);
			map_put(&written, str_from(member->name), member);
			member->is_taken = true;
		}
	}
	map_free(&written, NULL);
	mapping_finish(converter, record);
}

static void add_fields_of(struct converter *converter, const struct directive *setting,
			  struct conf_node *list)
{
	struct value keys = plugin_array(converter, setting);

	for (uint32_t i = 0; i < keys.count; i++)
		DRAFT_ADD(list, "$1",
			  names_field(converter, setting, keys.members[i].value.text.ptr));
}

static void convert_record_transformer(const struct filter *filter)
{
	struct converter *converter = filter->converter;
	struct directive *section = filter->section;
	struct conf_node *kept = conf_new(converter->arena, CONF_LIST, section->file);
	const struct directive *time_key = directive_take(section, "renew_time_key");
	const struct directive *removed = directive_take(section, "remove_keys");

	set_members(filter, kept);
	add_fields_of(converter, directive_take(section, "keep_keys"), kept);
	if (plugin_take_truth(converter, section, "renew_record", false))
		conf_copy(conf_reach(conf_append(filter->steps), "include_fields.fields"), kept);
	if (time_key)
		DRAFT_ADD(filter->steps,
			  "{timestamp: {field: $1, layouts: [UNIX], ignore_missing: true}}",
			  names_member(converter, time_key, NULL, time_key->value));
	if (removed)
		add_fields_of(
			converter, removed,
			conf_find(DRAFT_ADD(filter->steps,
					    "{drop_fields: {fields: [], ignore_missing: true}}"),
				  "drop_fields.fields"));
}

/* Whether the filter, which only a file's input can carry out, has any such input. */
static bool has_files(const struct filter *filter, const char *what)
{
	bool has_file = false;
	bool has_other = false;

	for (const struct source *source = filter->sources; source; source = source->next_here)
		*(source->is_file ? &has_file : &has_other) = true;
	if (!has_file)
		converter_fail(filter->converter, filter->section,
			       "Holdfast %s only as it reads a file, and no tail leads here", what);
	else if (has_other)
		converter_note(filter->converter, filter->section,
			       "Holdfast %s only for the events of files", what);
	return has_file;
}

static void map_line_pattern(struct converter *converter, const struct mapping *mapping,
			     const struct directive *setting, struct conf_node *to)
{
	if (conf_find(to, "pattern"))
		converter_fail(converter, setting,
			       "Holdfast joins by the start or the end, not both");
	DRAFT_SET(to, "{pattern: $1, negate: true, match: $2}",
		  names_regex(converter, setting, setting->value, NULL), mapping->text);
}

static void map_line_count(struct converter *converter, const struct mapping *mapping,
			   const struct directive *setting, struct conf_node *to)
{
	DRAFT_SET(to, "{type: count, count_lines: =1}", setting->value);
}

static const struct mapping concat[] = {
	{"multiline_start_regexp", map_line_pattern, .text = "after"},
	{"multiline_end_regexp", map_line_pattern, .text = "before"},
	{"n_lines", map_line_count},
	{"separator", map_choice, "skip_newline", "\n=- =true"},
	{"flush_interval", map_seconds, "timeout", .fallback = "60"},
	{"timeout_label", map_note, .text = "an event that times out goes the way of the others"},
	{"stream_identity_key", map_note, .text = "each file's lines are joined apart"},
	{"use_first_timestamp", map_nothing},
	MAPPINGS_END,
};

static void join_lines(const struct filter *filter, struct source *source, const char *key,
		       const struct conf_node *multiline)
{
	struct converter *converter = filter->converter;
	struct fluentd_parser *parser = &source->parser;
	const char *field = names_member(converter, filter->section, NULL, key);
	bool is_json = !parser->line_field && parser->text.syntax == SYNTAX_JSON;

	if (source->is_filtered || conf_find(source->input, "multiline") ||
	    (!is_json && (!parser->line_field || strcmp(parser->line_field, field) != 0))) {
		converter_fail(converter, filter->section,
			       "Holdfast joins lines as it reads them, so this must be the first "
			       "filter after a tail with the parser none or json");
		return;
	}
	if (is_json) {
		DRAFT_SET(source->input, "{parsers: [{ndjson: {target: $1, message_key: $2}}]}",
			  STEPS_PARSED, field);
		parser->text.syntax = SYNTAX_DECODED;
	}
	conf_copy(conf_reach(source->input, "multiline"), multiline);
}

static void convert_concat(const struct filter *filter)
{
	struct converter *converter = filter->converter;
	const char *key = plugin_require(converter, filter->section, "key")->value;
	struct conf_node *multiline = conf_new(converter->arena, CONF_MAP, filter->section->file);

	multiline->line = filter->section->line;
	mapping_apply(converter, concat, filter->section, multiline);
	if (!has_files(filter, "joins lines"))
		return;
	for (struct source *source = filter->sources; source; source = source->next_here) {
		if (source->is_file && source->is_indirect)
			converter_fail(
				converter, filter->section,
				"Holdfast joins lines as it reads them, but those of the "
				"<source> at %s:%u come here only by way of a label or a new "
				"tag; put this filter before that",
				source->input->file, source->input->line);
		else if (source->is_file && source->reach != REACH_ALL)
			converter_fail(converter, filter->section,
				       "Holdfast joins the lines of all a tail's files, and this "
				       "may take only some of those at %s:%u; give them a <source> "
				       "and tag of their own",
				       source->input->file, source->input->line);
		else if (!source->is_file && source->reach == REACH_ALL)
			converter_fail(converter, filter->section,
				       "Holdfast joins only a file's lines, not those of the "
				       "<source> at %s:%u",
				       source->input->file, source->input->line);
		else if (source->is_file && source->has_parser)
			join_lines(filter, source, key, multiline);
	}
}

static void map_annotations(struct converter *converter, const struct mapping *mapping,
			    const struct directive *setting, struct conf_node *to)
{
	struct value patterns = plugin_array(converter, setting);

	for (uint32_t i = 0; i < patterns.count; i++)
		DRAFT_SET(to, "{use_regex_include: true, include_annotations: [$1]}",
			  names_regex(converter, setting, patterns.members[i].value.text.ptr,
				      &(struct ruby_regex_use){.is_one_line = true}));
}

static void map_dedot(struct converter *converter, const struct mapping *mapping,
		      const struct directive *setting, struct conf_node *to)
{
	DRAFT_SET(to,
		  "{labels.dedot: =1, annotations.dedot: =1, "
		  "add_resource_metadata.namespace.labels.dedot: =1}",
		  mapping_truth(converter, setting, false) ? "true" : "false");
}

static const struct mapping kubernetes[] = {
	{"kubernetes_url", map_text, "api_server"},
	{"ca_file", map_text, "ca_file"},
	{"bearer_token_file", map_text, "token_file"},
	{"annotation_match", map_annotations},
	{"verify_ssl", map_note, .text = "the API server's certificate is always verified"},
	{"de_dot", map_dedot, .fallback = "false"},
	{"skip_master_url", map_nothing},
	{"cache_*", map_nothing},
	{"watch*", map_nothing},
	{"open_timeout", map_nothing},
	{"read_timeout", map_nothing},
	{"stats_interval", map_nothing},
	{"ssl_partial_chain", map_nothing},
	MAPPINGS_END,
};

/* Each of the plugin's fields, where Holdfast has it, and the settings that leave it out. */
static const char *const pod_fields[][4] = {
	{"docker.container_id", "container.id"},
	{"kubernetes.container_name", "kubernetes.container.name"},
	{"kubernetes.namespace_name", "kubernetes.namespace"},
	{"kubernetes.pod_name", "kubernetes.pod.name"},
	{"kubernetes.container_image", "container.image.name", "skip_container_metadata"},
	{"kubernetes.pod_id", "kubernetes.pod.uid"},
	{"kubernetes.pod_ip", "kubernetes.pod.ip"},
	{"kubernetes.host", "kubernetes.node.name"},
	{"kubernetes.labels", "kubernetes.labels", "skip_labels", "skip_pod_labels"},
	{"kubernetes.annotations", "kubernetes.annotations"},
	{"kubernetes.namespace_id", "kubernetes.namespace_uid", "skip_namespace_metadata"},
	{"kubernetes.namespace_labels", "kubernetes.namespace_labels", "skip_labels",
	 "skip_namespace_labels"},
};

static bool is_skipped(const struct filter *filter, const char *name)
{
	bool skips = false;

	DIRECTIVE_EACH (setting, name ? filter->section : NULL) {
		if (directive_is(setting, name)) {
			skips = mapping_truth(filter->converter, setting, false);
			setting->is_taken = true;
		}
	}
	return skips;
}

/* The metadata goes by the file's path, which a record no longer has. So the input finds it, and it
 * waits out of sight until the event comes to the filter. */
static void convert_kubernetes(const struct filter *filter)
{
	struct converter *converter = filter->converter;
	struct conf_node *steps = conf_new(converter->arena, CONF_LIST, filter->section->file);

	steps->line = filter->section->line;
	mapping_apply(
		converter, kubernetes, filter->section,
		DRAFT_ADD(steps,
			  "{add_kubernetes_metadata: {in_cluster: true, wait_for_metadata: true,"
			  "  add_resource_metadata.node.enabled: false, nest_dots: false}}")
			->first);
	struct conf_node *rename = DRAFT_ADD(steps, "{rename.fail_on_error: false}")->first;
	for (size_t i = 0; i < ARRAY_SIZE(pod_fields); i++) {
		bool skips = is_skipped(filter, pod_fields[i][2]) ||
			     (strcmp(pod_fields[i][0], "kubernetes.annotations") == 0 &&
			      !conf_find(steps->first->first, "include_annotations"));

		if (!is_skipped(filter, pod_fields[i][3]) && !skips)
			DRAFT_SET(rename, "{fields: [{from: $1, to: $2}]}", pod_fields[i][1],
				  arena_printf(converter->arena, POD ".%s", pod_fields[i][0]));
	}
	DRAFT_ADD(steps, "{drop_fields: {fields: [kubernetes, container], ignore_missing: true}}");
	if (!has_files(filter, "finds the pod"))
		return;
	converter_note(converter, filter->section,
		       "events lack master_url, container_image_id and namespace_annotations. "
		       "Holdfast needs to list and watch pods, and the node's name in NODE_NAME");
	for (struct source *source = filter->sources; source; source = source->next_here) {
		CONF_EACH (step, source->is_file && !source->finds_pod ? steps : NULL)
			conf_copy(conf_append(steps_of(source->input)), step);
		source->finds_pod = true;
	}
	DRAFT_ADD(filter->steps, "{move_fields: {from: $1, to: '', ignore_missing: true}}", POD);
}

static const struct {
	const char *name;
	void (*convert)(const struct filter *filter);
} types[] = {
	{"grep", convert_grep},
	{"parser", convert_parser},
	{"record_transformer", convert_record_transformer},
	{"concat", convert_concat},
	{"kubernetes_metadata", convert_kubernetes},
};

bool filter_is_part_of_input(const char *type)
{
	return STR_IS_ONE_OF(str_from(type), "concat", "kubernetes_metadata");
}

void filter_convert(const struct filter *filter, const char *type)
{
	plugin_take_id(filter->section, NULL);
	for (size_t i = 0; i < ARRAY_SIZE(types); i++) {
		if (strcmp(type, types[i].name) == 0) {
			types[i].convert(filter);
			mapping_finish(filter->converter, filter->section);
			return;
		}
	}
	if (STR_IS_ONE_OF(str_from(type), "stdout", "prometheus"))
		converter_note(
			filter->converter, filter->section,
			"is left out, as it only watches events; see `holdfast cat --follow` "
			"and monitoring.host");
	else
		plugin_refuse(filter->converter, filter->section, type);
}
