/* The filestream input's settings. */
#pragma once

#include "inputs/filestream/patterns.h"
#include "inputs/input.h"
#include "inputs/reader/reader.h"

enum { LARGEST_READ = INPUT_READ_BUFFER_SIZE };

enum ignore_inactive { IGNORE_NOTHING, IGNORE_SINCE_FIRST_START, IGNORE_SINCE_LAST_START };

struct tailer_config {
	struct text_list paths;
	struct regex_list include_files;
	struct regex_list exclude_files;
	bool recursive_glob;
	bool symlinks;
	bool notifications;
	bool follow_rotated;
	uint64_t check_interval_ms;
	uint64_t backoff_init_ms;
	uint64_t backoff_max_ms;
	uint64_t buffer_size;
	uint64_t harvester_limit;
	uint64_t ignore_older_ms;
	int ignore_inactive;
	bool tail_files;
	bool from_start;
	bool include_file_identity;
	uint64_t unterminated_timeout_ms;
	uint64_t close_inactive_ms;
	bool close_renamed;
	bool close_removed;
	bool close_on_eof;
	uint64_t close_after_ms;
	bool clean_removed;
	uint64_t clean_inactive_ms;
	struct reader_config reader;

	struct patterns patterns;
	uint64_t filters_hash; /* of all that says, beside the patterns, which files are read */
};

/* These two take an input's `self`, which starts with a struct tailer_config. */
extern const struct setting tailer_settings[];
int tailer_check(void *self, struct conf_node *node, struct err *err);

/* By exclude_files; by that and include_files; by those and the patterns. None touches the disk. */
bool tailer_excludes(const struct tailer_config *config, const char *path);
bool tailer_includes(const struct tailer_config *config, const char *path);
bool tailer_wants(const struct tailer_config *config, const char *path);
