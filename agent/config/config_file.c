#include "agent/config/config_file.h"

#include "agent/config/filebeat/filebeat.h"
#include "agent/config/includes.h"
#include "core/base/log.h"
#include "core/config/expand.h"
#include "core/config/suggest.h"
#include "core/config/yaml.h"

static int append_section(struct conf_node *root, struct conf_node *section, struct err *err)
{
	static const char *const lists[] = {"inputs", "modules", "outputs"};
	struct suggestion suggestion = {.typed = section->key};

	for (size_t i = 0; i < ARRAY_SIZE(lists); i++)
		suggest_consider(&suggestion, lists[i]);
	if (strcmp(suggestion.nearest, section->key) != 0)
		return suggest_error(&suggestion, section, "section for an included file", err);
	if (section->kind == CONF_NULL)
		return 0;

	struct conf_node *list = conf_reach(root, section->key);
	if (list->kind != CONF_NULL)
		setting_make_list(list);
	setting_make_list(section);
	CONF_EACH (item, section)
		conf_copy(conf_append(list), item);
	return 0;
}

static int include_file(struct conf_node *root, const char *path, struct err *err)
{
	struct conf_node *included;
	int rc = conf_read(&included, root->arena, path, err);

	if (rc != 0 || included->kind == CONF_NULL)
		return rc;
	if (included->kind != CONF_MAP)
		return conf_error(included, err, "expected inputs, modules or outputs");
	rc = conf_expand(included, included, err);
	CONF_EACH (section, included)
		if (rc == 0)
			rc = append_section(root, section, err);
	return rc;
}

static int include_files(struct conf_node *root, const char *path, struct err *err)
{
	struct conf_node *patterns = conf_find(root, "include");
	int rc = 0;

	if (!patterns || patterns->kind == CONF_NULL)
		return 0;
	setting_make_list(patterns);
	CONF_EACH (pattern, patterns) {
		glob_t found = {0};

		if (rc == 0 && pattern->text)
			rc = includes_find(path, pattern->text, &found, err);
		for (size_t i = 0; rc == 0 && i < found.gl_pathc; i++)
			rc = include_file(root, found.gl_pathv[i], err);
		globfree(&found);
	}
	return rc;
}

static int read_tree(struct conf_node **root, struct arena *arena, const char *path,
		     struct buf *warnings, struct err *err)
{
	int rc = conf_read(root, arena, path, err);

	if (rc != 0)
		return rc;
	if (filebeat_detect(*root))
		return filebeat_translate(*root, warnings, err);
	rc = conf_expand(*root, *root, err);
	return rc != 0 ? rc : include_files(*root, path, err);
}

int config_file_read(struct conf_node **root, struct arena *arena, const char *path,
		     struct err *err)
{
	struct buf warnings = {0};
	int rc = read_tree(root, arena, path, &warnings, err);

	for (struct str rest = buf_str(&warnings), line; str_cut(&rest, '\n', &line);)
		log_warn("%.*s", STR_ARG(line));
	buf_free(&warnings);
	return rc;
}

int config_file_read_quietly(struct conf_node **root, struct arena *arena, const char *path,
			     struct err *err)
{
	struct buf warnings = {0};
	int rc = conf_read(root, arena, path, err);

	if (rc != 0)
		return rc;
	bool is_expanded = filebeat_detect(*root) && filebeat_translate(*root, &warnings, err) == 0;
	struct conf_node *spool = conf_find(*root, "spool");
	buf_free(&warnings);
	return spool && !is_expanded ? conf_expand(spool, *root, err) : 0;
}
