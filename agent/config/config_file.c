#include "agent/config/config_file.h"

#include "agent/config/filebeat/filebeat.h"
#include "agent/config/includes.h"
#include "agent/convert/dialect.h"
#include "core/base/file.h"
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

static int parse_main_file(struct conf_node **root, struct arena *arena, const char *path,
			   struct str text, struct buf *warnings, struct err *err)
{
	int rc = conf_parse_with_repeats(root, arena, path, text, warnings, err);
	bool is_map = rc == 0 && (*root)->kind == CONF_MAP;

	if (is_map && filebeat_detect(*root))
		return 0;
	const char *advice =
		is_map && conf_find(*root, "inputs") ? NULL : dialect_advice(dialect_detect(text));
	bool has_repeats = warnings->len > 0;

	warnings->len = 0;
	if (advice)
		return err_set(err, -EINVAL, "%s: %s", path, advice);
	/* Only Filebeat lets a key be given twice. */
	return has_repeats ? conf_parse(root, arena, path, text, err) : rc;
}

static int read_main_file(struct conf_node **root, struct arena *arena, const char *path,
			  struct buf *warnings, struct err *err)
{
	struct buf text = {0};
	int rc = file_read(path, CONF_MAX_TEXT, &text, err);

	if (rc == 0)
		rc = parse_main_file(root, arena, path, buf_str(&text), warnings, err);
	buf_free(&text);
	return rc;
}

static int read_tree(struct conf_node **root, struct arena *arena, const char *path,
		     struct buf *warnings, struct err *err)
{
	int rc = read_main_file(root, arena, path, warnings, err);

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
	int rc = read_main_file(root, arena, path, &warnings, err);
	bool is_expanded =
		rc == 0 && filebeat_detect(*root) && filebeat_translate(*root, &warnings, err) == 0;

	buf_free(&warnings);
	if (rc != 0)
		return rc;
	struct conf_node *spool = conf_find(*root, "spool");
	return spool && !is_expanded ? conf_expand(spool, *root, err) : 0;
}
