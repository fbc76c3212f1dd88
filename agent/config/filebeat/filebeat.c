/* The top level of the file, and the external files that it names. */
#include "agent/config/filebeat/filebeat.h"

#include "agent/config/filebeat/translation.h"
#include "agent/config/includes.h"
#include "core/base/random.h"
#include "core/config/yaml.h"
#include "pipeline/modules/catalog.h"

#include <libgen.h>
#include <sys/utsname.h>
#include <xxhash.h>

#define ASSUMED_VERSION "9.1.0"
#define ON_STDERR "the agent logs to standard error"
#define SPOOLED "every event goes through the spool"
#define OWN_MONITORING "see `holdfast status` and holdfast.monitoring"

typedef void (*item_fn)(struct translation *translation, struct conf_node *item);

static const struct key_rule top_rules[] = {
	{"name", KEY_RENAMED, "name"},
	{"fields", KEY_RENAMED, "fields"},
	{"fields_under_root", KEY_RENAMED, "fields_under_root"},
	{"tags", KEY_RENAMED, "tags"},
	{"filebeat.shutdown_timeout", KEY_RENAMED, "shutdown_timeout"},
	{"queue.disk.max_size", KEY_RENAMED, "spool.max_size"},
	{"queue.mem", KEY_IGNORED, SPOOLED},
	{"queue.spool", KEY_IGNORED, SPOOLED},
	{"filebeat.registry", KEY_IGNORED, "positions are kept in the spool"},
	{"logging.to_files", KEY_IGNORED, ON_STDERR},
	{"logging.to_syslog", KEY_IGNORED, ON_STDERR},
	{"logging.files", KEY_IGNORED, ON_STDERR},
	{"monitoring", KEY_IGNORED, OWN_MONITORING},
	{"xpack.monitoring", KEY_IGNORED, OWN_MONITORING},
	{"http", KEY_IGNORED, OWN_MONITORING},
	{"filebeat.config_dir", KEY_REFUSED, "name the files in filebeat.config.inputs.path"},
	{"filebeat.autodiscover.appenders", KEY_REFUSED,
	 "put the settings in hints.default_config"},
	KEY_RULES_END,
};

bool filebeat_detect(const struct conf_node *root)
{
	const struct conf_node *output = conf_find(root, "output");

	/* A native file with `output` for `outputs` has a list there, or `inputs` beside it. */
	return conf_find(root, "filebeat") ||
	       (output && output->kind == CONF_MAP && !conf_find(root, "inputs"));
}

/* `hosts.0: a` is how Filebeat writes an item of a list. */
static void number_keys_to_lists(struct conf_node *node)
{
	uint64_t index = 0;
	uint64_t number;

	CONF_EACH (child, node) {
		number_keys_to_lists(child);
		if (child->key && str_to_u64(str_from(child->key), &number) && number == index)
			index++;
	}
	if (index == 0 || index != node->count)
		return;
	node->kind = CONF_LIST;
	CONF_EACH (child, node)
		child->key = NULL;
}

/* Filebeat gets its folders from flags; here they start at the file's own. */
static const struct conf_node *make_scope(const struct conf_node *root)
{
	struct conf_node *scope = conf_new(root->arena, CONF_NULL, root->file);
	char *file = realpath(root->file, NULL);

	conf_copy(scope, root);
	native_default(scope, "path.home", file ? dirname(file) : ".");
	native_default(scope, "path.config", "${path.home}");
	native_default(scope, "path.data", "${path.home}/data");
	native_default(scope, "path.logs", "${path.home}/logs");
	free(file);
	return scope;
}

static void translate_items(struct translation *translation, struct conf_node *list, item_fn each)
{
	CONF_EACH (item, list)
		each(translation, item);
}

static void translate_file(struct translation *translation, const char *path, item_fn each)
{
	struct conf_node *list;
	struct err cause;
	int rc = conf_read(&list, translation->native->arena, path, &cause);

	if (rc == 0 && list->kind != CONF_LIST && list->kind != CONF_NULL)
		rc = conf_error(list, &cause, "expected a list, each item starting with \"-\"");
	translation_note(translation, rc, &cause);
	if (rc != 0)
		return;
	number_keys_to_lists(list);
	translate_items(translation, list, each);
}

/* filebeat.config.inputs or filebeat.config.modules. */
static void translate_external(struct translation *translation, struct conf_node *section,
			       item_fn each)
{
	struct conf_node *native = translation->native;
	bool is_enabled = translation_take_bool(translation, section, "enabled", true);
	const char *pattern =
		is_enabled ? translation_take_text(translation, section, "path", NULL) : NULL;
	glob_t found = {0};
	struct err cause;

	if (pattern)
		translation_note(translation, includes_find(native->file, pattern, &found, &cause),
				 &cause);
	for (size_t i = 0; i < found.gl_pathc; i++)
		translate_file(translation, found.gl_pathv[i], each);
	globfree(&found);

	/* The files are read already; under `include` they are watched. */
	if (pattern && translation_take_bool(translation, section, "reload.enabled", false)) {
		conf_set(conf_append(conf_reach(native, "include")), pattern);
		native_default(native, "reload.enabled", "true");
		translation_move(translation, section, "reload.period", native, "reload.period");
	}
	conf_detach(section);
}

static void translate_sources(struct translation *translation, struct conf_node *root)
{
	static const struct {
		const char *list;
		const char *external;
		item_fn each;
	} sources[] = {
		{"filebeat.inputs", "filebeat.config.inputs", translate_input},
		{"filebeat.prospectors", "filebeat.config.prospectors", translate_input},
		{"filebeat.modules", "filebeat.config.modules", translate_module},
	};

	for (size_t i = 0; i < ARRAY_SIZE(sources); i++) {
		translate_items(translation,
				translation_take_list(translation, root, sources[i].list),
				sources[i].each);
		translate_external(translation, conf_find(root, sources[i].external),
				   sources[i].each);
	}
	translate_items(translation,
			translation_take_list(translation, root, "filebeat.autodiscover.providers"),
			translate_provider);
}

/* A fileset with settings under `input` has got its input.type with those. */
static void add_type_to_modules(struct conf_node *native)
{
	CONF_EACH (module, conf_find(native, "modules")) {
		const struct conf_node *name = conf_find(module, "module");
		struct conf_node *filesets = NULL;
		struct err left_to_native_check;

		if (name && name->text &&
		    catalog_find(&filesets, NULL, name, &left_to_native_check) == 0)
			CONF_EACH (fileset, filesets)
				if (!fileset_is_optional(fileset))
					conf_reach(module, fileset->key);
		CONF_EACH (fileset, module)
			if (fileset->kind != CONF_SCALAR && fileset->kind != CONF_LIST &&
			    !conf_find(fileset, "input"))
				native_default(native_add_fields(conf_reach(fileset, "input")),
					       "input.type", "log");
	}
}

static const char *make_uuid(struct arena *arena, XXH128_hash_t bits)
{
	return arena_printf(arena, "%08x-%04x-4%03x-8%03x-%012llx", (unsigned)(bits.high64 >> 32),
			    (unsigned)(bits.high64 >> 16 & 0xffff), (unsigned)(bits.high64 & 0xfff),
			    (unsigned)(bits.low64 >> 52),
			    (unsigned long long)(bits.low64 & 0xffffffffffff));
}

/* What Filebeat adds between an input's processors and the global ones. */
static void add_filebeat_fields(struct translation *translation, const struct conf_node *root)
{
	/* The same after a reload, so that nothing seems changed. */
	static _Thread_local XXH128_hash_t this_run;
	struct conf_node *fields = native_add_fields(translation->native);
	const char *name = conf_text(translation->native, "name");
	struct utsname machine = {0};

	if (!this_run.low64)
		random_fill(&this_run, sizeof(this_run));
	if (!name)
		name = uname(&machine) == 0 ? machine.nodename : "";
	const char *const pairs[][2] = {
		{"host.name", name},
		{"ecs.version", "8.0.0"},
		{"agent.type", "filebeat"},
		{"agent.version", translation->version},
		{"agent.name", name},
		{"agent.id", make_uuid(fields->arena, XXH3_128bits(name, strlen(name)))},
		{"agent.ephemeral_id", make_uuid(fields->arena, this_run)},
		{"@metadata.type", "_doc"},
		{"@metadata.version", translation->version},
	};
	for (size_t i = 0; i < ARRAY_SIZE(pairs); i++)
		conf_set(conf_reach(fields, pairs[i][0]), pairs[i][1])->is_quoted = true;
	/* For Logstash it is the output's `index`, which that output fills in. */
	if (!conf_find(root, "output.logstash.index"))
		native_default(fields, "@metadata.beat", "filebeat");
}

static void translate_logging(struct translation *translation, struct conf_node *root)
{
	struct conf_node *native = translation->native;
	struct conf_node *level =
		translation_move(translation, root, "logging.level", native, "logging.level");

	if (level && level->text && strcmp(level->text, "critical") == 0)
		conf_set(level, "error");
	if (translation_take_bool(translation, root, "logging.json", false))
		native_default(native, "logging.format", "json");
}

/* The spool gets a folder of its own, so that Filebeat's files stay as they are. */
static void place_spool(struct translation *translation, struct conf_node *root)
{
	const char *folder = translation_take_text(translation, root, "path.data", NULL);

	folder = translation_take_text(translation, root, "queue.disk.path", folder);
	if (folder)
		native_default(translation->native, "spool.path",
			       arena_printf(root->arena, "%s/holdfast", folder));
	translation_take(translation, root, "path.home");
	translation_take(translation, root, "path.config");
}

/* Native settings from the `holdfast` section: lists are added to, and other values replaced. */
static void overlay(struct conf_node *to, const struct conf_node *from)
{
	if (from->kind == CONF_NULL)
		return;
	if (from->kind != to->kind || from->kind == CONF_SCALAR)
		conf_copy(to, from);
	else
		CONF_EACH (child, from)
			overlay(child->key ? conf_reach(to, child->key) : conf_append(to), child);
}

static void add_own_section(struct conf_node *native, const struct conf_node *own)
{
	struct conf_node *inputs = conf_find(own, "inputs");

	if (inputs && inputs->kind == CONF_LIST) {
		CONF_EACH (input, inputs) {
			struct conf_node *to = native_append(native, "inputs", input);
			const char *type = conf_text(input, "type");

			if (type)
				native_default(native_add_fields(to), "input.type", type);
			overlay(to, input);
		}
		conf_detach(inputs);
	}
	overlay(native, own);
}

int filebeat_translate(struct conf_node *root, struct buf *warnings, struct err *err)
{
	number_keys_to_lists(root);

	struct translation translation = {.native = conf_new(root->arena, CONF_MAP, root->file),
					  .scope = make_scope(root),
					  .warnings = warnings,
					  .err = err};
	const char *version =
		translation_take_text(&translation, root, "holdfast.filebeat_version", NULL);
	conf_detach(conf_find(root, "holdfast.filebeat_version"));
	translation.is_version_given = version != NULL;
	translation.version = version ? version : ASSUMED_VERSION;

	translation_apply(&translation, top_rules, root, translation.native);
	native_escape_formats(translation.native);
	translate_logging(&translation, root);
	place_spool(&translation, root);
	translate_sources(&translation, root);
	add_type_to_modules(translation.native);
	add_filebeat_fields(&translation, root);
	translate_processors(&translation, root, "processors", translation.native);
	translate_outputs(&translation, root);
	CONF_EACH (child, conf_find(root, "setup"))
		translation_ignore(&translation, child,
				   "templates, policies and dashboards stay as Filebeat left them");

	const struct conf_node *own = translation_take(&translation, root, "holdfast");
	if (own)
		add_own_section(translation.native, own);
	translation_finish(&translation, root);
	conf_copy(root, translation.native);
	return translation.rc;
}
