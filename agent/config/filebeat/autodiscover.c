/* Autodiscover's providers, as `containers` inputs. Which files belong to a container, and how they
 * are framed, is that input's business. */
#include "agent/config/filebeat/inputs.h"

#include "pipeline/kubernetes/lookup.h"

#define VARIABLE "${data."
#define VARIABLE_MARK "\x01{" /* for it, while the others are expanded */
#define OWN_LOG "only a container's own log is found; read other files with an input"

static bool contains(const struct conf_node *node, const char *text)
{
	CONF_EACH (child, node)
		if (contains(child, text))
			return true;
	return node && node->text && strstr(node->text, text);
}

static void mark_variables(struct conf_node *node)
{
	CONF_EACH (child, node)
		mark_variables(child);
	for (const char *at; node->text && (at = strstr(node->text, VARIABLE));)
		conf_set(node,
			 arena_printf(node->arena, "%.*s" VARIABLE_MARK "%s",
				      (int)(at - node->text), node->text, at + strlen(VARIABLE)));
}

static struct str event_field(struct str variable)
{
	static const char *const renamed[][2] = {
		{"kubernetes.container.id", "container.id"},
		{"kubernetes.container.image", "container.image.name"},
		{"kubernetes.container.runtime", "container.runtime"},
		{"docker.container.image", "container.image.name"},
	};

	for (size_t i = 0; i < ARRAY_SIZE(renamed); i++)
		if (str_equal(variable, str_from(renamed[i][0])))
			return str_from(renamed[i][1]);
	str_take(&variable, STR("docker."));
	return variable;
}

/* ${data.a.b:text} becomes %{[a.b]:text}, where a processor takes that. */
static void make_formats(struct translation *translation, struct conf_node *node, bool takes_format)
{
	takes_format = takes_format ||
		       (node->key && STR_IS_ONE_OF(str_from(node->key), "add_fields", "add_tags"));
	CONF_EACH (child, node)
		make_formats(translation, child, takes_format);
	for (const char *at; node->text && (at = strstr(node->text, VARIABLE_MARK));) {
		const char *name = at + strlen(VARIABLE_MARK);
		size_t len = strcspn(name, ":}");

		if (takes_format)
			conf_set(node,
				 arena_printf(node->arena, "%.*s%%{[%.*s]%s",
					      (int)(at - node->text), node->text,
					      STR_ARG(event_field(str_of(name, len))), name + len));
		else
			translation_refuse(
				translation, node,
				"${data.*} serves only in paths, fields, tags and index");
	}
}

/* A recipe has no `fields` or `tags`. */
static void decorate_by_processors(struct translation *translation, struct conf_node *from,
				   struct conf_node *to)
{
	bool is_under_root = translation_take_bool(translation, from, "fields_under_root", false);

	if (conf_first(conf_find(from, "fields"))) {
		struct conf_node *add =
			conf_reach(native_append(to, "processors", from), "add_fields");

		native_default(add, "target", is_under_root ? "" : "fields");
		translation_move(translation, from, "fields", add, "fields");
		native_escape_formats(add);
	}
	if (contains(conf_find(from, "tags"), "")) {
		struct conf_node *add =
			conf_reach(native_append(to, "processors", from), "add_tags");

		translation_move(translation, from, "tags", add, "tags");
		native_escape_formats(add);
	}
}

/* Fields, tags and processors go to `input`, or if that is NULL to the recipe. */
static void translate_recipe(struct translation *translation, struct conf_node *from,
			     struct conf_node *recipe, struct conf_node *input)
{
	static const char *const implied[] = {
		"type", "id", "paths", "containers.ids", "containers.path", "containers.paths"};

	for (size_t i = 0; i < ARRAY_SIZE(implied); i++)
		conf_detach(conf_find(from, implied[i]));
	mark_variables(from);
	translation_move(translation, from, "enabled", recipe, "enabled");
	if (conf_text(from, "stream") || conf_text(from, "containers.stream"))
		translate_container_parser(translation, from, recipe);
	translate_parsers(translation, from, recipe);
	translate_log(translation, from, recipe);
	if (!input)
		decorate_by_processors(translation, from, recipe);
	translate_common(translation, from, input ? input : recipe, "container");
	translation_move_known(translation,
			       native_input_settings(translation, recipe, "filestream"), from,
			       recipe);
	make_formats(translation, recipe, false);
}

static void refuse_other_files(struct translation *translation, struct conf_node *from)
{
	const char *type = conf_text(from, "type");
	struct conf_node *paths = conf_find(from, "paths");

	if (type && !STR_IS_ONE_OF(str_from(type), "container", "docker", "filestream", "log"))
		translation_refuse(translation, conf_find(from, "type"), OWN_LOG);
	if (paths)
		setting_make_list(paths);
	CONF_EACH (path, paths)
		if (!contains(path, VARIABLE) || contains(path, "/volumes/") ||
		    contains(path, "/kubelet/"))
			translation_refuse(translation, path, OWN_LOG);
}

/* One reader serves all filesets, so beside the stream only one may have settings of its own. */
static void translate_module_recipe(struct translation *translation, struct conf_node *from,
				    struct conf_node *recipe)
{
	struct conf_node *input = NULL;
	size_t count = 0;

	translation_move(translation, from, "module", recipe, "module");
	CONF_EACH (fileset, from) {
		if (fileset->kind != CONF_MAP ||
		    !translation_take_bool(translation, fileset, "enabled", true))
			continue;
		const char *stream = translation_take_text(
			translation, fileset, "input.stream",
			translation_take_text(translation, fileset, "input.containers.stream",
					      "all"));

		if (strcmp(stream, "stderr") != 0)
			native_default(recipe, "fileset.stdout", fileset->key);
		if (strcmp(stream, "stdout") != 0)
			conf_set(conf_reach(recipe, "fileset.stderr"), fileset->key);
		if (count++ > 0) {
			translation_refuse(
				translation, conf_find(fileset, "input.processors"),
				"put them under the first fileset, with a `when` on stream");
			conf_detach(conf_find(fileset, "input.type"));
			conf_detach(conf_find(fileset, "input.paths"));
			conf_detach(conf_find(fileset, "input.containers"));
		} else {
			input = conf_find(fileset, "input");
		}
	}
	if (input && input->kind == CONF_MAP) {
		refuse_other_files(translation, input);
		translate_recipe(translation, input, recipe, NULL);
	}
}

static void translate_template(struct translation *translation, struct conf_node *from,
			       struct conf_node *input)
{
	struct conf_node *to = native_append(input, "templates", from);
	struct conf_node *recipe = conf_reach(to, "config");
	struct conf_node *configs = translation_take_list(translation, from, "config");
	struct conf_node *config = conf_first(configs);

	translation_move(translation, from, "condition", to, "condition");
	if (!config || config->kind != CONF_MAP) {
		translation_refuse(translation, config, "expected an input, with type and paths");
		native_default(recipe, "enabled", "false");
		return;
	}
	translation_refuse(translation, config->next,
			   "a container is read once; join the inputs, with a `when` on stream");
	if (conf_find(config, "module")) {
		translate_module_recipe(translation, config, recipe);
	} else {
		refuse_other_files(translation, config);
		translate_recipe(translation, config, recipe, NULL);
	}
	translation_finish(translation, config);
}

static void translate_cluster(struct translation *translation, struct conf_node *from,
			      struct conf_node *to)
{
	struct conf_node *kubernetes = conf_reach(to, "kubernetes");
	const char *resource = conf_text(from, "resource");
	const char *kubeconfig = getenv("KUBECONFIG");

	if (resource && strcmp(resource, "pod") != 0)
		translation_refuse(translation, conf_find(from, "resource"), "only pods have logs");
	translation_take(translation, from, "resource");
	translation_move(translation, from, "host", kubernetes, "node");
	translation_move_known(translation, pod_lookup_settings, from, kubernetes);
	if (!conf_text(kubernetes, "kube_config") && !(kubeconfig && *kubeconfig))
		conf_set(conf_reach(kubernetes, "in_cluster"), "true");
}

/* The first of a runtime keeps the plain id, and with it its positions. */
static const char *provider_id(const struct translation *translation, const struct conf_node *to,
			       const char *runtime)
{
	const char *stem = arena_printf(to->arena, "autodiscover-%s", runtime);
	unsigned uses = 1;

	CONF_EACH (other, conf_find(translation->native, "inputs"))
		uses += contains(conf_find(other, "id"), stem);
	return uses == 1 ? stem : arena_printf(to->arena, "%s-%u", stem, uses);
}

void translate_provider(struct translation *translation, struct conf_node *from)
{
	static const struct key_rule rules[] = {
		{"appenders", KEY_REFUSED, "put the settings in hints.default_config"},
		{"hints.key", KEY_REFUSED, "hints are named co.elastic.logs"},
		KEY_RULES_END,
	};
	struct conf_node *to = native_append(translation->native, "inputs", from);
	const char *runtime = translation_take_text(translation, from, "type", "");
	struct conf_node *defaults = conf_reach(from, "hints.default_config");
	struct conf_node *templates = translation_take_list(translation, from, "templates");
	bool uses_hints =
		defaults && translation_take_bool(translation, from, "hints.enabled", false);

	native_default(to, "type", "containers");
	native_default(to, "id", provider_id(translation, to, runtime));
	native_default(to, "runtime", runtime);
	translation_apply(translation, rules, from, to);
	if (!uses_hints && !conf_first(templates)) {
		conf_detach(to);
		translation_warn(translation, from,
				 "has no effect without hints.enabled or templates");
		return;
	}
	if (conf_text(from, "prefix") && strcmp(conf_text(from, "prefix"), "co.elastic") != 0)
		translation_refuse(translation, conf_find(from, "prefix"),
				   "hints are named co.elastic.logs");
	if (strcmp(runtime, "kubernetes") == 0)
		translate_cluster(translation, from, to);
	CONF_EACH (template, templates)
		translate_template(translation, template, to);

	struct conf_node *recipe = conf_reach(to, "hints.default_config");
	if (uses_hints) {
		bool is_for_all = !conf_first(templates) &&
				  !contains(conf_find(defaults, "fields"), VARIABLE) &&
				  !contains(conf_find(defaults, "tags"), VARIABLE) &&
				  !contains(conf_find(defaults, "index"), VARIABLE) &&
				  !contains(conf_find(defaults, "processors"), VARIABLE);

		native_default(to, "hints.enabled", "true");
		translate_recipe(translation, defaults, recipe, is_for_all ? to : NULL);
	} else {
		native_default(recipe, "enabled", "false");
	}
	translation_finish(translation, from);
}
