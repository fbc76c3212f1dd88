#include "inputs/filestream/settings.h"

#include "inputs/filestream/content.h"

#define OPTION(key, as, member, ...) SETTING(key, as, struct tailer_config, member, __VA_ARGS__)

const struct setting tailer_settings[] = {
	OPTION("paths", as_list, paths, NULL,
	       "The files to read, as patterns with *, ?, [...] and {a,b}; ** stands for up to "
	       "8 levels of folders.",
	       .required = true),
	OPTION("prospector.scanner.include_files", as_regexes, include_files, NULL,
	       "Read only the files whose whole path matches one of these."),
	OPTION("prospector.scanner.exclude_files", as_regexes, exclude_files, NULL,
	       "Never read a file whose whole path matches one of these."),
	OPTION("prospector.scanner.recursive_glob", as_bool, recursive_glob, "true",
	       "Let ** stand for several levels."),
	OPTION("prospector.scanner.symlinks", as_bool, symlinks, "true",
	       "Follow symbolic links to files. A file is read once, however many names match."),
	OPTION("prospector.scanner.notifications", as_bool, notifications, "true",
	       "Have the kernel report changes, so that they are seen between scans."),
	OPTION("prospector.scanner.check_interval", as_duration, check_interval_ms, "1s",
	       "Scan for new and changed files this often. With thousands of files the interval "
	       "grows, to 10s at most, so that scanning takes 0.5% of a core.",
	       .min = 1),
	OPTION("follow_rotated", as_bool, follow_rotated, "true",
	       "Finish a file under its rotated name (app.log.1, app.log-20260102.gz), even if "
	       "paths does not match that name."),
	OPTION("backoff.init", as_duration, backoff_init_ms, "1s",
	       "Poll an open file this long after reaching its end.", .min = 1),
	OPTION("backoff.max", as_duration, backoff_max_ms, "10s",
	       "The wait between polls of a quiet open file doubles up to this.", .min = 1),
	OPTION("buffer_size", as_size, buffer_size, "128KiB",
	       "Read this much of a file in one turn.", .min = 1, .max = LARGEST_READ),
	OPTION("harvester_limit", as_count, harvester_limit, "0",
	       "Keep at most this many files open; the others are opened for each turn. 0 leaves "
	       "only the limit of all inputs together: half of the process's descriptors."),
	OPTION("ignore_older", as_duration, ignore_older_ms, "0",
	       "Start a new file at its end if it has not been modified for this long; 0 is off."),
	OPTION("ignore_inactive", as_choice, ignore_inactive, "none",
	       "Start a new file at its end if it has not been modified since the input first, or "
	       "last, started.",
	       .choices = CHOICES("none", "since_first_start", "since_last_start")),
	OPTION("tail_files", as_bool, tail_files, "false",
	       "Start at their ends the files that are there when a path is first used."),
	OPTION("from_start", as_bool, from_start, "false",
	       "At every start-up, forget the positions in the matched files and read them anew."),
	OPTION("include_file_identity", as_bool, include_file_identity, "false",
	       "Add log.file.device_id and log.file.inode to each event, as text."),
	OPTION("unterminated_timeout", as_duration, unterminated_timeout_ms, NULL,
	       "Send a last line that lacks its terminator once the file has been quiet for this "
	       "long; 0 waits for rotation. The default is close.on_state_change.inactive."),
	OPTION("close.on_state_change.inactive", as_duration, close_inactive_ms, "5m",
	       "Close a file that has been quiet for this long. It is opened again if it changes.",
	       .min = 1),
	OPTION("close.on_state_change.renamed", as_bool, close_renamed, "false",
	       "Close a file that has been renamed as soon as it has been read to its end."),
	OPTION("close.on_state_change.removed", as_bool, close_removed, "true",
	       "Close a deleted file once it has been read to its end and is quiet for 3s."),
	OPTION("close.reader.on_eof", as_bool, close_on_eof, "false",
	       "Close a file whenever its end is reached."),
	OPTION("close.reader.after_interval", as_duration, close_after_ms, "0",
	       "Close a file this long after opening it, even if it is deleted and its unread part "
	       "is lost; 0 is off."),
	OPTION("clean_removed", as_bool, clean_removed, "true",
	       "Forget the position in a file that is gone."),
	OPTION("clean_inactive", as_duration, clean_inactive_ms, "0",
	       "Forget the position in a file that has not been modified for this long; if it then "
	       "changes, it is read from its start. Must exceed ignore_older; 0 is off."),
	SETTING_GROUP("", struct tailer_config, reader, reader_settings),
	SETTINGS_END,
};

static uint64_t hash_filters(const struct tailer_config *config, const struct conf_node *node)
{
	static const char *const filters[] = {"prospector.scanner.include_files",
					      "prospector.scanner.exclude_files"};
	struct buf text = {0};

	buf_printf(&text, "%d%d%d", config->follow_rotated, config->symlinks,
		   config->recursive_glob);
	for (size_t i = 0; i < ARRAY_SIZE(filters); i++)
		CONF_EACH (item, conf_find(node, filters[i]))
			buf_printf(&text, "\n%zu %s", i, item->text);

	uint64_t hash = content_hash(buf_str(&text));
	buf_free(&text);
	return hash;
}

int tailer_check(void *self, struct conf_node *node, struct err *err)
{
	struct tailer_config *config = self;

	CONF_EACH (path, conf_find(node, "paths"))
		if (patterns_add(&config->patterns, node->arena, path->text, config->recursive_glob,
				 err) != 0)
			return conf_error(path, err, "%s", err->text);
	config->filters_hash = hash_filters(config, node);
	if (config->clean_inactive_ms &&
	    (!config->ignore_older_ms ||
	     config->clean_inactive_ms <= config->ignore_older_ms + config->check_interval_ms))
		return conf_error(conf_at(node, "clean_inactive"), err,
				  "needs ignore_older, and must exceed it by more than "
				  "prospector.scanner.check_interval");
	if (!conf_text(node, "unterminated_timeout"))
		config->unterminated_timeout_ms = config->close_inactive_ms;
	return reader_config_check(&config->reader, node, err);
}

bool tailer_excludes(const struct tailer_config *config, const char *path)
{
	return config->exclude_files.count &&
	       regex_list_search(&config->exclude_files, str_from(path)) == REGEX_MATCH;
}

bool tailer_includes(const struct tailer_config *config, const char *path)
{
	return !tailer_excludes(config, path) &&
	       (!config->include_files.count ||
		regex_list_search(&config->include_files, str_from(path)) != REGEX_NO_MATCH);
}

bool tailer_wants(const struct tailer_config *config, const char *path)
{
	for (size_t i = 0; i < config->patterns.count; i++)
		if (glob_matches(&config->patterns.globs[i], path))
			return tailer_includes(config, path);
	return false;
}
