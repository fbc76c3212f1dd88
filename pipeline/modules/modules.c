/* From a module's definition and what the user wrote for it to ordinary inputs. Nodes keep the
 * place where they were written, so a later error points at the right one of the two. */
#include "pipeline/modules/modules.h"

#include "core/config/expand.h"
#include "core/config/setting.h"
#include "core/config/suggest.h"
#include "pipeline/modules/catalog.h"

#include <sys/stat.h>

/* As a module defines it. */
struct fileset {
	struct conf_node *var;
	struct conf_node *input;
	const char *stream;
	bool is_optional; /* see fileset_is_optional */
};

static const struct setting fileset_settings[] = {
	SETTING("var", as_section, struct fileset, var, NULL,
		"The variables that users may set, with their defaults."),
	SETTING("input", as_section, struct fileset, input, NULL,
		"An input, in which ${var.NAME} stands for a variable.", .required = true),
	SETTING("stream", as_text, struct fileset, stream, NULL,
		"Where a container writes this log: stdout or stderr."),
	SETTING("optional", as_bool, struct fileset, is_optional, NULL,
		"Read this fileset only where the module's entry names it."),
	SETTINGS_END,
};

/* As the user asks for it. */
struct choice {
	bool enabled;
	struct conf_node *var;
	struct conf_node *input;
};

static const struct setting choice_settings[] = {
	SETTING("enabled", as_bool, struct choice, enabled, "true", "Read this fileset."),
	SETTING("var", as_section, struct choice, var, NULL, "Values for the fileset's variables."),
	SETTING("input", as_section, struct choice, input, NULL,
		"Settings that replace the input's. Processors run after the module's."),
	SETTINGS_END,
};

static int unknown_key(const struct conf_node *known, const char *typed, const struct conf_node *at,
		       const char *what, struct err *err)
{
	struct suggestion suggestion = {.typed = typed};

	CONF_EACH (child, known)
		if (child->key)
			suggest_consider(&suggestion, child->key);
	return suggest_error(&suggestion, at, what, err);
}

static int set_variable(void *variables, const char *name, struct conf_node *value, struct err *err)
{
	struct conf_node *variable = conf_find(variables, name);

	if (!variable)
		return unknown_key(variables, name, value, "variable", err);
	if (value->kind != CONF_NULL)
		conf_copy(variable, value);
	return 0;
}

static void append_copies(struct conf_node *list, struct conf_node *items)
{
	if (!items || items->kind == CONF_NULL)
		return;
	setting_make_list(items);
	CONF_EACH (item, items)
		conf_copy(conf_append(list), item);
}

static int override(void *input, const char *name, struct conf_node *value, struct err *err)
{
	struct conf_node *setting = conf_reach(input, name);

	if (!setting)
		return conf_error(value, err, "the module's input has no such setting");
	if (strcmp(name, "processors") == 0)
		append_copies(setting, value);
	else
		conf_copy(setting, value);
	return 0;
}

static void set_text(struct conf_node *map, const char *path, const char *text)
{
	conf_set(conf_reach(map, path), text)->is_quoted = true;
}

/* Puts a processor that names the module and fileset before the others. */
static void add_identity(struct conf_node *input, const char *module, const char *fileset)
{
	struct conf_node *own = conf_detach(conf_find(input, "processors"));
	struct conf_node *processors = conf_reach(input, "processors");
	struct conf_node *adding = conf_reach(conf_append(processors), "add_fields");
	set_text(adding, "target", "");
	set_text(adding, "fields.event.module", module);
	set_text(adding, "fields.event.dataset",
		 arena_printf(input->arena, "%s.%s", module, fileset));
	set_text(adding, "fields.fileset.name", fileset);
	set_text(adding, "fields.service.type", module);
	append_copies(processors, own);
}

/* A mistake in a value that is just ${var.NAME} was made where the variable was set. */
static void inherit_places(struct conf_node *node, const struct conf_node *definition)
{
	struct str text = str_from(node->text ? node->text : "");

	CONF_EACH (child, node)
		inherit_places(child, definition);
	if (!str_starts_with(text, STR("${var.")) || !str_ends_with(text, STR("}")))
		return;
	const struct conf_node *variable = conf_find(
		definition, arena_copy(node->arena, str_of(text.ptr + 2, text.len - 3)).ptr);
	if (variable) {
		node->file = variable->file;
		node->line = variable->line;
	}
}

static int make_input(struct conf_node **input, const char *module, struct conf_node *definition,
		      const struct choice *choice, struct err *err)
{
	struct fileset fileset = {0};
	int rc = settings_load(definition, fileset_settings, &fileset, err);

	if (rc == 0)
		rc = conf_each_leaf(choice->var, set_variable, fileset.var, err);
	if (rc != 0)
		return rc;
	inherit_places(fileset.input, definition);
	rc = conf_expand(fileset.input, definition, err);
	if (rc != 0)
		return rc;
	*input = fileset.input;
	if (fileset.input->kind != CONF_MAP)
		return conf_error(fileset.input, err, "expected keys with values");
	add_identity(fileset.input, module, definition->key);
	return conf_each_leaf(choice->input, override, fileset.input, err);
}

static bool has_id(const struct conf_node *inputs, const char *id)
{
	CONF_EACH (input, inputs) {
		const char *taken = conf_text(input, "id");

		if (taken && strcmp(taken, id) == 0)
			return true;
	}
	return false;
}

/* A module may be listed more than once, for other paths. */
static void name_input(struct conf_node *input, const struct conf_node *inputs, const char *dataset)
{
	const char *id = dataset;

	for (unsigned number = 2; has_id(inputs, id); number++)
		id = arena_printf(input->arena, "%s-%u", dataset, number);
	if (!conf_find(input, "id"))
		set_text(input, "id", id);
	if (!conf_find(input, "tag"))
		set_text(input, "tag", dataset);
}

static int read_choice(struct choice *choice, struct conf_node *written, struct err *err)
{
	*choice = (struct choice){.enabled = true};
	return written ? settings_load(written, choice_settings, choice, err) : 0;
}

static int add_fileset(struct conf_node *inputs, const char *module, struct conf_node *definition,
		       const struct conf_node *entry, struct err *err)
{
	struct conf_node *written = conf_find(entry, definition->key);
	const struct conf_node *class = conf_find(entry, "class");
	struct conf_node *input;
	struct choice choice;
	int rc = read_choice(&choice, written, err);

	if (rc != 0 || !choice.enabled || (!written && fileset_is_optional(definition)))
		return rc;
	rc = make_input(&input, module, definition, &choice, err);
	if (rc != 0)
		return rc;
	if (class && !conf_find(choice.input, "class"))
		conf_copy(conf_reach(input, "class"), class);
	name_input(input, inputs, arena_printf(inputs->arena, "%s.%s", module, definition->key));
	conf_copy(conf_append(inputs), input);
	return 0;
}

/* Filebeat's files name more filesets than there are here; one that is off does no harm. */
static int check_fileset_names(struct conf_node *entry, const struct conf_node *filesets,
			       struct err *err)
{
	CONF_EACH (written, entry) {
		struct choice choice;

		if (strcmp(written->key, "module") == 0 || strcmp(written->key, "enabled") == 0 ||
		    strcmp(written->key, "class") == 0 || conf_find(filesets, written->key))
			continue;
		if (read_choice(&choice, written, err) != 0 || choice.enabled)
			return unknown_key(filesets, written->key, written, "fileset", err);
	}
	return 0;
}

static int add_module(struct conf_node *inputs, struct conf_node *entry, const char *folder,
		      struct err *err)
{
	struct conf_node *name = entry->kind == CONF_MAP ? conf_find(entry, "module") : entry;
	struct conf_node *filesets;
	bool is_enabled = true;

	if (!name || name->kind != CONF_SCALAR)
		return conf_error(entry, err, "expected the name of a module, or `module: NAME`");
	int rc = conf_read_bool(conf_find(entry, "enabled"), &is_enabled, err);
	if (rc != 0 || !is_enabled)
		return rc;

	rc = catalog_find(&filesets, folder, name, err);
	if (rc == 0)
		rc = check_fileset_names(entry, filesets, err);
	if (rc != 0)
		return rc;
	CONF_EACH (definition, filesets) {
		rc = add_fileset(inputs, name->text, definition, entry, err);
		if (rc != 0)
			return rc;
	}
	return 0;
}

static int add_modules(struct conf_node *root, struct conf_node *modules,
		       const struct conf_node *folder, struct err *err)
{
	const char *path = folder ? folder->text : NULL;
	struct stat status;

	if (folder && folder->kind != CONF_NULL &&
	    (!path || stat(path, &status) != 0 || !S_ISDIR(status.st_mode)))
		return conf_error(folder, err, "expected the path of a folder that exists");
	if (!modules || modules->kind == CONF_NULL)
		return 0;

	struct conf_node *inputs = conf_reach(root, "inputs");
	if (inputs->kind != CONF_NULL)
		setting_make_list(inputs);
	setting_make_list(modules);
	CONF_EACH (entry, modules) {
		int rc = add_module(inputs, entry, path, err);

		if (rc != 0)
			return rc;
	}
	return 0;
}

int modules_expand(struct conf_node *root, struct err *err)
{
	struct conf_node *modules = conf_find(root, "modules");
	struct conf_node *folder = conf_find(root, "modules_path");
	int rc = add_modules(root, modules, folder, err);

	conf_detach(modules);
	conf_detach(folder);
	return rc;
}

static struct conf_node *fileset_for_stream(struct conf_node *filesets, const char *stream)
{
	CONF_EACH (definition, filesets) {
		const char *meant = conf_text(definition, "stream");

		if (meant && strcmp(meant, stream) == 0)
			return definition;
	}
	return filesets->first;
}

int module_input_for_stream(struct conf_node **input, const struct conf_node *module,
			    const struct conf_node *fileset, const char *stream, struct err *err)
{
	struct conf_node *filesets;
	int rc = catalog_find(&filesets, NULL, module, err);

	if (rc != 0)
		return rc;
	struct conf_node *definition =
		fileset ? conf_find(filesets, fileset->text) : fileset_for_stream(filesets, stream);
	if (fileset && (!definition || definition->parent != filesets))
		return unknown_key(filesets, fileset->text, fileset, "fileset", err);
	return make_input(input, module->text, definition, &(struct choice){0}, err);
}
