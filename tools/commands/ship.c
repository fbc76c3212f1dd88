/* `ship` writes a configuration from its arguments, and runs the same agent as `run`. */
#include "agent/config/loop_check.h"
#include "core/base/clock.h"
#include "core/base/units.h"
#include "core/base/utf8.h"
#include "core/config/suggest.h"
#include "inputs/filestream/patterns.h"
#include "outputs/registry.h"
#include "tools/cli/outcome.h"
#include "tools/cli/progress.h"

#include <inttypes.h>
#include <stdio.h>
#include <strings.h>
#include <sys/stat.h>
#include <unistd.h>
#include <xxhash.h>

#define STANDARD_OUTPUT "stdout://"

struct ship_flags {
	struct text_list to;
	bool follow;
	bool from_start;
	const char *spool;
	const char *max_size;
	uint64_t timeout_ms;
};

static const struct setting ship_flags[] = {
	SETTING("to", as_list, struct ship_flags, to, "-",
		"Where to send: a URL, or - for standard output. May be repeated."),
	SETTING("follow", as_bool, struct ship_flags, follow, NULL,
		"Keep reading as the files grow and rotate, until stopped."),
	SETTING("from-start", as_bool, struct ship_flags, from_start, NULL,
		"Read the files from their beginning, whatever earlier runs have sent."),
	SETTING("spool", as_text, struct ship_flags, spool, NULL,
		"The spool's folder; by default one for each set of destinations under "
		"$XDG_STATE_HOME/holdfast."),
	SETTING("max-size", as_text, struct ship_flags, max_size, NULL,
		"The most that the spool may take on disk, as spool.max_size."),
	SETTING("timeout", as_duration, struct ship_flags, timeout_ms, NULL,
		"Stop after this long, with exit status 75 if events are still waiting.", .min = 1),
	SETTINGS_END,
};

static void set(struct conf_node *map, const char *path, const char *text)
{
	conf_set(conf_reach(map, path), text);
}

static uint64_t hash_of(const char *url)
{
	return XXH3_64bits(url, strlen(url));
}

static int find_type_for(const char *url, const struct output_type **type, struct arena *arena,
			 struct err *err)
{
	const char *scheme_end = strstr(url, "://");

	if (!scheme_end)
		return err_set(err, -EINVAL,
			       "--to takes a URL, such as https://host/path, tcp://host:port or "
			       "file:///folder/name");
	struct suggestion suggestion = {
		.typed = arena_copy(arena, str_of(url, (size_t)(scheme_end - url))).ptr};
	for (size_t i = 0; (*type = output_type_at(i)); i++) {
		for (const char *const *scheme = (*type)->schemes; scheme && *scheme; scheme++) {
			if (strcasecmp(*scheme, suggestion.typed) == 0)
				return 0;
			suggest_consider(&suggestion, *scheme);
		}
	}
	return suggest_error(&suggestion, NULL, "URL scheme", err);
}

static int add_output(struct conf_node *root, const char *url, bool is_alone, struct err *err)
{
	struct conf_node *output = conf_append(conf_reach(root, "outputs"));
	const struct output_type *type = NULL;
	int rc = find_type_for(url, &type, root->arena, err);

	if (rc != 0 || !type)
		return rc;
	set(output, "type", type->name);
	/* A lone destination keeps its backlog when its URL is corrected. Several are told apart
	 * by URL, since their order may change. */
	set(output, "id",
	    is_alone ? "ship"
		     : arena_printf(root->arena, "%s-%08" PRIx32, type->name,
				    (uint32_t)hash_of(url)));
	return type->from_url ? type->from_url(output, url, err) : 0;
}

static int choose_spool(struct conf_node *root, uint64_t destinations, struct err *err)
{
	const char *state = getenv("XDG_STATE_HOME");
	const char *home = getenv("HOME");

	if (!state || state[0] != '/') {
		if (!home || !*home)
			return err_set(err, -EINVAL, "HOME is not set; name a folder with --spool");
		state = arena_printf(root->arena, "%s/.local/state", home);
	}
	set(root, "spool.path",
	    arena_printf(root->arena, "%s/holdfast/%016" PRIx64, state, destinations));
	return 0;
}

static int add_outputs(struct conf_node *root, const struct ship_flags *flags, struct err *err)
{
	uint64_t destinations = 0;

	for (size_t i = 0; i < flags->to.count; i++) {
		const char *url =
			strcmp(flags->to.items[i], "-") == 0 ? STANDARD_OUTPUT : flags->to.items[i];
		int rc = add_output(root, url, flags->to.count == 1, err);

		if (rc != 0)
			return rc;
		destinations += hash_of(url);
	}
	if (flags->max_size)
		set(root, "spool.max_size", flags->max_size);
	if (!flags->spool)
		return choose_spool(root, destinations, err);
	set(root, "spool.path", flags->spool);
	return 0;
}

/* The name of a file that exists is taken as it is, anything else as a glob. */
static int add_path(struct conf_node *paths, const char *operand, struct err *err)
{
	struct buf pattern = {0};
	struct stat info;
	bool exists = stat(operand, &info) == 0;

	if (exists && S_ISDIR(info.st_mode))
		return err_set(err, -EISDIR, "%s is a folder; for its files, give '%s/*'", operand,
			       operand);
	if (exists && !S_ISREG(info.st_mode))
		return err_set(err, -EINVAL, "%s is not a regular file; pipe it to standard input",
			       operand);
	if (operand[0] != '/') {
		char *folder = getcwd(NULL, 0);

		if (!folder)
			return err_errno(err, "find the current folder");
		pattern_add_literal(&pattern, folder);
		if (strcmp(folder, "/") != 0)
			buf_add_char(&pattern, '/');
		free(folder);
	}
	while (strncmp(operand, "./", 2) == 0)
		operand += 2;
	if (exists)
		pattern_add_literal(&pattern, operand);
	else
		buf_add_str(&pattern, str_from(operand));
	conf_set(conf_append(paths), buf_cstr(&pattern));
	buf_free(&pattern);
	return 0;
}

static struct conf_node *add_input(struct conf_node *root, const char *type, const char *id)
{
	struct conf_node *input = conf_append(conf_reach(root, "inputs"));

	set(input, "type", type);
	set(input, "id", id);
	return input;
}

static int add_inputs(struct conf_node *root, const struct ship_flags *flags,
		      const struct text_list *operands, struct err *err)
{
	struct conf_node *files = NULL;
	bool reads_stdin = operands->count == 0;

	for (size_t i = 0; i < operands->count; i++) {
		if (strcmp(operands->items[i], "-") == 0) {
			reads_stdin = true;
			continue;
		}
		if (!files)
			files = add_input(root, "filestream", "files");
		int rc = add_path(conf_reach(files, "paths"), operands->items[i], err);
		if (rc != 0)
			return rc;
	}
	if (files && flags->from_start)
		set(files, "from_start", "true");
	if (reads_stdin)
		add_input(root, "stdin", "stdin");
	return 0;
}

struct search {
	struct glob_visitor visitor;
	bool has_found;
};

static void on_match(struct glob_visitor *visitor, const char *path, bool is_named)
{
	CONTAINER_OF(visitor, struct search, visitor)->has_found |= access(path, F_OK) == 0;
}

static bool matches_something(const char *operand)
{
	struct search search = {{.match = on_match},
				strcmp(operand, "-") == 0 || access(operand, F_OK) == 0};
	struct patterns patterns = {0};
	struct arena arena = {0};
	struct err ignored; /* the configuration has refused bad patterns */

	if (!search.has_found && patterns_add(&patterns, &arena, operand, true, &ignored) == 0)
		for (size_t i = 0; i < patterns.count; i++)
			glob_walk(&patterns.globs[i], &search.visitor);
	arena_free(&arena);
	return search.has_found;
}

/* A missing file does not end the command at once: what it once held may still be waiting. */
static bool warn_of_missing(const struct text_list *operands, bool follows)
{
	bool is_any_missing = false;

	for (size_t i = 0; i < operands->count; i++) {
		if (matches_something(operands->items[i]))
			continue;
		log_warn("%s: no such file%s", operands->items[i],
			 follows ? " yet; watching for it" : "");
		is_any_missing = true;
	}
	return is_any_missing && !follows;
}

static void show_progress(void *progress, const struct agent_totals *totals)
{
	uint64_t passed = totals->delivered + totals->dead;
	uint64_t bytes = totals->bytes_read + totals->bytes_unread;
	/* The share that was read, times the share of that which has gone out. */
	double done = (bytes ? (double)totals->bytes_read / (double)bytes : 1) * (double)passed /
		      (double)MAX(passed + totals->waiting, 1);
	char label[100];

	snprintf(label, sizeof(label), "%s delivered, %s waiting",
		 units_count(totals->delivered).text, units_count(totals->waiting).text);
	progress_show(progress, (uint64_t)(done * 1000), bytes || totals->has_read_all ? 1000 : 0,
		      label);
}

static void summarize(const struct agent_totals *totals, uint64_t elapsed_ms, const char *spool)
{
	struct buf line = {0};

	buf_printf(&line, "%s read, %s delivered, %s waiting", units_count(totals->read).text,
		   units_count(totals->delivered).text, units_count(totals->waiting).text);
	if (totals->dead)
		buf_printf(&line, ", %s refused (see holdfast cat --dead)",
			   units_count(totals->dead).text);
	if (totals->gaps)
		buf_printf(&line, ", some lost (see holdfast status)");
	buf_printf(&line, " in %s; spool ", units_duration(elapsed_ms).text);
	utf8_add_printable(&line, str_from(spool));
	fprintf(stderr, "%s\n", buf_cstr(&line));
	buf_free(&line);
}

static bool prints(const struct config *config)
{
	for (size_t i = 0; i < config->output_count; i++)
		if (strcmp(config->outputs[i].component.type, "console") == 0)
			return true;
	return false;
}

/* As in `ship '*.log' >all.log`. */
static bool reads_what_it_prints(const struct config *config)
{
	char *path = prints(config) ? realpath("/proc/self/fd/1", NULL) : NULL;
	bool is_read = path && loop_check_find_reader(config, path);

	free(path);
	return is_read;
}

static enum exit_status ship(const struct invocation *invocation)
{
	const struct ship_flags *flags = invocation->flags;
	struct conf_node *root = conf_new(invocation->arena, CONF_MAP, "ship");
	uint64_t started_ms = clock_monotonic_ms();
	struct progress progress = {0};
	struct agent_totals totals;
	struct config *config;
	struct err err;

	if (add_inputs(root, flags, &invocation->operands, &err) != 0 ||
	    add_outputs(root, flags, &err) != 0 || config_from_tree(&config, root, NULL, &err) != 0)
		return command_fail(EXIT_USAGE, &err);
	if (reads_what_it_prints(config)) {
		config_release(config);
		return usage_error("standard output is one of the files to ship; write elsewhere");
	}

	bool has_bar = isatty(STDERR_FILENO) && !(prints(config) && isatty(STDOUT_FILENO));
	struct agent_options options = {
		.mode = flags->follow && invocation->operands.count > 0 ? AGENT_FOLLOW : AGENT_ONCE,
		.timeout_ms = flags->timeout_ms,
		.progress = has_bar ? show_progress : NULL,
		.context = &progress,
	};
	bool is_any_missing = warn_of_missing(&invocation->operands, flags->follow);
	bool succeeded = agent_run(config, &options, &totals);
	progress_clear(&progress);
	if (succeeded || totals.read || totals.delivered)
		summarize(&totals, clock_monotonic_ms() - started_ms, config->spool.path);
	config_release(config);
	return outcome_of(succeeded && !is_any_missing && !totals.dead && !totals.gaps,
			  options.mode, &totals);
}

const struct command ship_command = {
	.name = "ship",
	.usage = "[PATH...] [--to URL]... [--follow]",
	.summary = "Ship files, globs or standard input through a spool, with no configuration. "
		   "Run again, it resumes.",
	.flags = ship_flags,
	.size = sizeof(struct ship_flags),
	.max_operands = SIZE_MAX,
	.run = ship,
};
