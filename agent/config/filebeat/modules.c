/* The entries of filebeat.modules and modules.d. */
#include "agent/config/filebeat/translation.h"

#include "pipeline/modules/catalog.h"

static void translate_fileset(struct translation *translation, struct conf_node *from,
			      struct conf_node *to)
{
	struct conf_node *input = conf_find(from, "input");

	if (!translation_take_bool(translation, from, "enabled", true)) {
		native_default(to, "enabled", "false");
		return;
	}
	if (translation_take_bool(translation, from, "var.use_journald", false))
		translation_refuse(translation,
				   conf_set(conf_reach(from, "var.use_journald"), "true"),
				   "modules read files; add an input of the type journald");
	translation_move(translation, from, "var.paths", to, "var.paths");
	translation_move(translation, from, "var.timezone", to, "var.timezone");
	if (input && input->kind == CONF_MAP)
		translate_module_input(translation, input, conf_reach(to, "input"));
	translation_finish(translation, from);
}

/* Whether the module's entry names filesets, and turns off every one. */
static bool names_only_disabled(const struct conf_node *module)
{
	bool names_any = false;

	CONF_EACH (fileset, module) {
		const char *enabled = conf_text(fileset, "enabled");

		if (fileset->kind != CONF_MAP)
			continue;
		if (!enabled || strcmp(enabled, "false") != 0)
			return false;
		names_any = true;
	}
	return names_any;
}

/* Filebeat 7 reads the filesets that a module's entry leaves out, and later releases do not. */
static void apply_unnamed_filesets(struct translation *translation, struct conf_node *from,
				   struct conf_node *to, const struct conf_node *filesets)
{
	CONF_EACH (fileset, filesets) {
		if (conf_find(from, fileset->key) || fileset_is_optional(fileset))
			continue;
		if (!translation->is_version_given)
			translation_warn(
				translation, from,
				arena_printf(from->arena,
					     "%s is not named, and is read as Filebeat 7 would; "
					     "set holdfast.filebeat_version to follow a later one",
					     fileset->key));
		else if (strtol(translation->version, NULL, 10) >= 8)
			native_default(conf_reach(to, fileset->key), "enabled", "false");
	}
}

void translate_module(struct translation *translation, struct conf_node *from)
{
	if (from->kind == CONF_NULL || !translation_take_bool(translation, from, "enabled", true))
		return;
	struct conf_node *to = native_append(translation->native, "modules", from);
	const struct conf_node *name = translation_move(translation, from, "module", to, "module");
	struct conf_node *filesets;
	struct err left_to_native_check;

	if (!name || !name->text) {
		translation_refuse(translation, from, "an item starts with `module: NAME`");
		return;
	}
	if (catalog_find(&filesets, NULL, name, &left_to_native_check) == 0) {
		apply_unnamed_filesets(translation, from, to, filesets);
	} else if (names_only_disabled(from)) {
		translation_warn(translation, from, "has no effect: it turns on no fileset");
		conf_detach(to);
		return;
	}
	CONF_EACH (fileset, from) {
		if (fileset->kind == CONF_MAP)
			translate_fileset(translation, fileset, conf_reach(to, fileset->key));
		else
			translation_ignore(translation, fileset, NULL);
	}
}
