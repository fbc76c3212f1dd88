#include "pipeline/modules/catalog.h"

#include "core/base/embed.h"
#include "core/config/setting.h"
#include "core/config/suggest.h"
#include "core/config/yaml.h"
#include "pipeline/modules/modules.h"

#include <ctype.h>
#include <glob.h>
#include <unistd.h>

EMBED_TEXT(apache_module, "pipeline/modules/apache.yml");
EMBED_TEXT(auditd_module, "pipeline/modules/auditd.yml");
EMBED_TEXT(mysql_module, "pipeline/modules/mysql.yml");
EMBED_TEXT(nginx_module, "pipeline/modules/nginx.yml");
EMBED_TEXT(system_module, "pipeline/modules/system.yml");

static const struct {
	const char *name;
	const char *source;
} built_in[] = {
	{"apache", apache_module}, {"auditd", auditd_module}, {"mysql", mysql_module},
	{"nginx", nginx_module},   {"system", system_module},
};

struct definition {
	const char *summary;
	struct conf_node *filesets;
};

static const struct setting definition_settings[] = {
	SETTING("summary", as_text, struct definition, summary, NULL, "What the module reads."),
	SETTING("filesets", as_section, struct definition, filesets, NULL,
		"Names, each with an input.", .required = true),
	SETTINGS_END,
};

static const char *built_in_source(const char *name)
{
	for (size_t i = 0; i < ARRAY_SIZE(built_in); i++)
		if (strcmp(built_in[i].name, name) == 0)
			return built_in[i].source;
	return NULL;
}

static bool is_plain_name(const char *name)
{
	for (; *name; name++)
		if (!isalnum((unsigned char)*name) && *name != '_' && *name != '-')
			return false;
	return true;
}

static int unknown_module(const char *folder, const struct conf_node *name, struct err *err)
{
	struct suggestion suggestion = {.typed = name->text};
	glob_t found;

	for (size_t i = 0; i < ARRAY_SIZE(built_in); i++)
		suggest_consider(&suggestion, built_in[i].name);
	if (folder && glob(arena_printf(name->arena, "%s/*.yml", folder), 0, NULL, &found) == 0) {
		for (size_t i = 0; i < found.gl_pathc; i++) {
			*strrchr(found.gl_pathv[i], '.') = '\0';
			suggest_consider(&suggestion, basename(found.gl_pathv[i]));
		}
		globfree(&found);
	}
	return suggest_error(&suggestion, name, "module", err);
}

static int read_definition(struct conf_node **root, const char *folder,
			   const struct conf_node *name, struct err *err)
{
	struct arena *arena = name->arena;
	const char *source = built_in_source(name->text);

	if (folder && is_plain_name(name->text)) {
		const char *path = arena_printf(arena, "%s/%s.yml", folder, name->text);

		if (access(path, F_OK) == 0 || errno != ENOENT)
			return conf_read(root, arena, path, err);
	}
	if (!source)
		return unknown_module(folder, name, err);
	return conf_parse(root, arena, arena_printf(arena, "module %s", name->text),
			  str_from(source), err);
}

int catalog_find(struct conf_node **filesets, const char *folder, const struct conf_node *name,
		 struct err *err)
{
	struct conf_node *root = NULL;
	struct definition definition = {0};
	int rc = read_definition(&root, folder, name, err);

	if (rc == 0)
		rc = settings_load(root, definition_settings, &definition, err);
	if (rc != 0)
		return rc;
	*filesets = definition.filesets;
	if (definition.filesets->kind != CONF_MAP)
		return conf_error(definition.filesets, err, "expected names, each with an input");
	return 0;
}

bool fileset_is_optional(const struct conf_node *definition)
{
	bool is_optional = false;
	struct err ignored; /* reported when the fileset is loaded */

	conf_read_bool(conf_find(definition, "optional"), &is_optional, &ignored);
	return is_optional;
}

void modules_add_list(struct buf *out)
{
	for (size_t i = 0; i < ARRAY_SIZE(built_in); i++) {
		struct str rest = str_skip(str_from(built_in[i].source), strlen("summary: "));
		struct str summary;

		str_cut(&rest, '\n', &summary);
		buf_printf(out, "  %-24s%.*s\n", built_in[i].name, STR_ARG(summary));
	}
}

bool module_add_source(struct buf *out, const char *name)
{
	const char *source = built_in_source(name);

	if (source)
		buf_add_str(out, str_from(source));
	return source != NULL;
}
