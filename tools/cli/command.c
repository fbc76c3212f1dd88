#include "tools/cli/command.h"

#include "agent/config/config.h"
#include "agent/config/config_file.h"

#include <unistd.h>

enum exit_status command_fail(enum exit_status status, const struct err *err)
{
	log_error("%s", err->text);
	return status;
}

bool has_action(const struct invocation *invocation, const char *word, size_t more)
{
	return invocation->operands.count == 1 + more &&
	       strcmp(invocation->operands.items[0], word) == 0;
}

static void release_document(void *document)
{
	cJSON_Delete(document);
}

cJSON *document_keep(struct arena *arena, cJSON *document)
{
	arena_defer(arena, release_document, document);
	return document;
}

const struct setting config_flags[] = {
	SETTING("config", as_text, struct config_choice, path, CONFIG_INSTALLED_PATH,
		"The configuration file."),
	SETTINGS_END,
};

const struct setting spool_flags[] = {
	SETTING("spool", as_text, struct spool_choice, spool, NULL, "The spool's folder."),
	SETTING("config", as_text, struct spool_choice, config, NULL,
		"A configuration that names the spool and its keys; without either "
		"flag, " CONFIG_INSTALLED_PATH "."),
	SETTINGS_END,
};

int command_choose_spool(const struct spool_choice *choice, struct arena *arena,
			 struct spool_config *config, struct err *err)
{
	struct conf_node *root = conf_new(arena, CONF_MAP, "--spool");
	const char *path = choice->config;

	if (!path && !choice->spool) {
		path = CONFIG_INSTALLED_PATH;
		if (access(path, F_OK) != 0)
			return err_set(err, -ENOENT,
				       "name a spool with --spool DIR or -c FILE; there is no %s",
				       path);
	}
	int rc = path ? config_file_read_quietly(&root, arena, path, err) : 0;
	if (rc != 0)
		return rc;

	struct conf_node *section = conf_reach(root, "spool");
	struct conf_node *folder = section ? conf_reach(section, "path") : NULL;
	if (!folder)
		return conf_error(conf_at(root, "spool"), err, "expected keys with values");
	if (choice->spool)
		conf_set(folder, choice->spool);
	/* A command goes by the classes that the spool has stored. */
	struct conf_node *classes = conf_find(section, "classes");
	if (classes)
		conf_detach(classes);
	*config = (struct spool_config){0};
	return settings_load(section, spool_settings, config, err);
}
