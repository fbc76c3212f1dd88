/* Holdfast finds a pod by the path of its log, which a record no longer has. So the input looks the
 * pod up and puts its metadata aside, and the filter brings that in. */
#include "agent/convert/fluent_bit/parsers.h"

#define ASIDE "@metadata.kubernetes"
#define EXCLUDE(suffix) ".*\"fluentbit\\.io/exclude" suffix "\":\""

static const char *const names[][2] = {
	{"kubernetes.pod.name", ASIDE ".pod_name"},
	{"kubernetes.namespace", ASIDE ".namespace_name"},
	{"kubernetes.pod.uid", ASIDE ".pod_id"},
	{"kubernetes.labels", ASIDE ".labels"},
	{"kubernetes.annotations", ASIDE ".annotations"},
	{"kubernetes.node.name", ASIDE ".host"},
	{"kubernetes.pod.ip", ASIDE ".pod_ip"},
	{"kubernetes.container.name", ASIDE ".container_name"},
	{"container.id", ASIDE ".docker_id"},
	{"container.image.name", ASIDE ".container_image"},
};

static const struct mapping lookup_settings[] = {
	{"kube_url", map_text, "api_server"},
	{"kube_ca_file", map_text, "ca_file"},
	{"kube_token_file", map_text, "token_file"},
	{"k8s-logging.parser", map_if_off,
	 .text = "Holdfast does not follow the annotation fluentbit.io/parser; turn this off if no "
		 "pod has it"},
	{"namespace_labels", map_if_off,
	 .text = "Holdfast has them as kubernetes.namespace_labels; add that by hand"},
	{"namespace_annotations", map_if_off,
	 .text = "add kubernetes.namespace_annotations by hand"},
	{"owner_references", map_if_off,
	 .text = "Holdfast names an owner as in kubernetes.deployment.name"},
	{"use_journal", map_if_off, .text = "Holdfast finds a pod by the path of its log"},
	{"dummy_meta", map_if_off, .text = "Holdfast makes up no metadata"},
	{"use_kubelet", map_note, .text = "Holdfast watches the API server for this node's pods"},
	{"tls.verify", map_note, .text = "Holdfast verifies the API server"},
	{"tls.*", map_nothing},
	{"kubelet_*", map_nothing},
	{"kube_tag_prefix", map_nothing},
	{"kube_token_ttl", map_nothing},
	{"kube_meta_cache_ttl", map_nothing},
	{"cache_use_docker_id", map_nothing},
	{"buffer_size", map_nothing},
	{"dns_*", map_nothing},
	{"merge_log_trim", map_nothing},
	MAPPINGS_END,
};

static void look_up_in(struct plugin *input, const struct conf_node *lookup)
{
	struct conf_node *list = steps_of(input->node);

	conf_copy(conf_reach(conf_append(list), "add_kubernetes_metadata"), lookup);
	struct conf_node *rename = DRAFT_ADD(list, "{rename: {fail_on_error: false}}")->first;
	for (size_t i = 0; i < ARRAY_SIZE(names); i++)
		DRAFT_SET(rename, "{fields: [{from: $1, to: $2}]}", names[i][0], names[i][1]);
	DRAFT_ADD(list, "{drop_fields: {fields: [kubernetes, container], ignore_missing: true}}");
	input->has_pod_metadata = true;
}

static void look_up(struct reader *reader, const struct plugin *filter,
		    const struct conf_node *lookup)
{
	struct plugin *input;

	STAILQ_FOREACH (input, &reader->inputs, link) {
		if (!tags_overlap(filter->match.tags, input->match.tags))
			continue;
		if (strcmp(input->name, "tail") != 0 || input->has_pod_metadata)
			converter_fail(
				reader->converter, filter->section,
				"Holdfast looks a pod up once, by the path of its log, so not "
				"for the input at line %u",
				input->section->line);
		else
			look_up_in(input, lookup);
	}
}

/* Only a `log` that parses is taken away, if it is not to be kept. */
static void merge_log(struct reader *reader, struct plugin *filter)
{
	struct converter *converter = reader->converter;
	struct directive *section = filter->section;
	const struct directive *parser = directive_take(section, "merge_parser");
	const struct directive *key = directive_take(section, "merge_log_key");
	const struct parser_use use = {
		.field = "log",
		.keeps_field = mapping_truth(converter, directive_take(section, "keep_log"), true),
		.target = key ? names_member(converter, key, NULL, key->value) : NULL,
		.others = OTHERS_LOSE};

	if (!mapping_truth(converter, directive_take(section, "merge_log"), false))
		return;
	if (parser)
		parsers_apply(reader, filter->node, parser, use);
	else
		steps_parse(converter, filter->node, &(struct text_parser){.syntax = SYNTAX_JSON},
			    use);
}

/* An annotation's name may hold the container's and the stream's, so one text has all three. The
 * first annotation of these that the pod has decides, also if it says false. */
static void exclude_by_annotation(struct conf_node *list)
{
	DRAFT_ADD(list, "{add_fields: {target: '@metadata', fields.exclusion: $1}}",
		  "%{" ASIDE ".container_name:} %{stream:} %{" ASIDE ".annotations:}");
	DRAFT_ADD(list, "{drop_event.when.regexp: {'@metadata.exclusion': $1}}",
		  "^(\\S*) (\\S*) (?>" EXCLUDE("_\\2-\\1") "|" EXCLUDE("-\\1") "|" EXCLUDE(
			  "") "|" EXCLUDE("_\\2") ")(?i:true|on|yes)\"");
	steps_remove(list, "@metadata.exclusion");
}

void kubernetes_convert(struct reader *reader, struct plugin *filter)
{
	struct converter *converter = reader->converter;
	struct directive *section = filter->section;
	struct conf_node *lookup = conf_new(converter->arena, CONF_MAP, section->file);
	bool has_labels = mapping_truth(converter, directive_take(section, "labels"), true);
	bool has_annotations =
		mapping_truth(converter, directive_take(section, "annotations"), true);
	bool excludes =
		mapping_truth(converter, directive_take(section, "k8s-logging.exclude"), false);

	lookup->line = section->line;
	DRAFT_SET(
		lookup,
		"{in_cluster: true, wait_for_metadata: true, labels.dedot: false, nest_dots: false,"
		" add_resource_metadata: {namespace.enabled: false, node.enabled: false}}");
	if (has_annotations || excludes)
		DRAFT_SET(lookup, "{annotations.dedot: false, use_regex_include: true, "
				  "include_annotations: [.]}");
	mapping_apply(converter, lookup_settings, section, lookup);
	look_up(reader, filter, lookup);
	if (excludes)
		exclude_by_annotation(filter->node);
	if (!has_labels)
		steps_remove(filter->node, ASIDE ".labels");
	if (excludes && !has_annotations)
		steps_remove(filter->node, ASIDE ".annotations");
	merge_log(reader, filter);
	DRAFT_ADD(filter->node, "{move_fields: {from: '@metadata', fields: [kubernetes], to: '', "
				"ignore_missing: true}}");
	converter_note(
		converter, section,
		"records have no container_hash. Holdfast needs to list and watch pods, and the "
		"node's name in NODE_NAME");
}
