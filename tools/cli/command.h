/* A subcommand: a file in tools/commands/ that defines one of these, and a line in registry.c.
 * Its flags are a settings table, so they are parsed, checked and explained like any setting:
 * "from-seq" is --from-seq VALUE, an as_bool takes no value, and an as_list may be repeated. */
#pragma once

#include "core/base/cjson.h"
#include "core/base/log.h"
#include "core/config/setting.h"

enum exit_status {
	EXIT_DONE = 0,
	EXIT_FAILED = 1,
	EXIT_USAGE = 2, /* bad usage or configuration */
	EXIT_NO_AGENT = 69,
	EXIT_WAITING = 75, /* events are still waiting */
};

struct invocation {
	const struct command *const *commands; /* all of them, then NULL; for `help` */
	void *flags;			       /* the command's struct, filled from its table */
	struct text_list operands;	       /* the arguments that are not flags */
	struct arena *arena;		       /* released when the command returns */
};

struct command {
	const char *name;
	const char *usage;   /* what follows the name */
	const char *summary; /* one sentence */
	const struct setting *flags;
	size_t size;
	size_t max_operands;
	enum exit_status (*run)(const struct invocation *invocation);
};

/* Prints the error and returns the status. */
enum exit_status command_fail(enum exit_status status, const struct err *err);

/* Prints the message and returns EXIT_USAGE. */
#define usage_error(...) (log_error(__VA_ARGS__), EXIT_USAGE)

/* Whether the operands are this word and so many more, as in `cursor drop OUTPUT`. */
bool has_action(const struct invocation *invocation, const char *word, size_t more);

/* Ties a document, which may be NULL, to the arena, and returns it. */
cJSON *document_keep(struct arena *arena, cJSON *document);

/* Which configuration: SETTING_GROUP("", struct flags, config, config_flags). */
struct config_choice {
	const char *path;
};

extern const struct setting config_flags[];

/* Which spool: SETTING_GROUP("", struct flags, where, spool_flags). */
struct spool_choice {
	const char *spool;
	const char *config;
};

extern const struct setting spool_flags[];

struct spool_config;

/* The `spool` section of the configuration that was named, or else of the installed one, with
 * --spool as its path if given. A failure is EXIT_USAGE. */
int command_choose_spool(const struct spool_choice *choice, struct arena *arena,
			 struct spool_config *config, struct err *err);
