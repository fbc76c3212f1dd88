/* One conversion: the files that it reads, what it has found, and the configuration that it makes.
 * A reader goes on after a failure, so that one run names them all.
 *
 * Limits: 1,000 files, included 16 deep, with 4 MiB and 20,000 directives in all. */
#pragma once

#include "agent/convert/directive.h"
#include "core/base/map.h"
#include "core/config/setting.h"

struct finding {
	const char *text; /* starts with the file and line */
	bool is_failure;
	struct finding *next;
};

struct converter {
	struct arena *arena;	  /* holds everything */
	const char *path;	  /* of the main file */
	struct conf_node *native; /* see draft.h */
	struct finding *findings;
	struct finding *last_finding;
	size_t failure_count;

	struct map said; /* the findings, by their text */
	struct map ids;	 /* how many inputs, or outputs, have asked for each id */
	size_t file_count;
	size_t byte_count;
	size_t directive_count;
	const struct open_file *open_file;
};

struct converter *converter_new(struct arena *arena, const char *path);

/* A note tells of a difference that costs no event. A failure tells of something without which
 * events would be lost, exposed or changed. Both start with the place and name of `at`, which may
 * be NULL for the file as a whole. Neither may quote a value that could be a secret. */
void converter_note(struct converter *converter, const struct directive *at, const char *format,
		    ...) PRINTF_LIKE(3);
void converter_fail(struct converter *converter, const struct directive *at, const char *format,
		    ...) PRINTF_LIKE(3);

/* Gets a file's text, which lives in the arena, without a byte order mark. */
typedef void (*converter_parse_fn)(void *context, const char *path, struct str text);

/* Reads one file. */
void converter_read(struct converter *converter, const struct directive *at, const char *path,
		    converter_parse_fn parse, void *context);

/* Reads each file that a pattern matches, in the order of their names. */
void converter_include(struct converter *converter, const struct directive *at, const char *pattern,
		       converter_parse_fn parse, void *context);

/* Where the file that `at` names is, or NULL if there is none. A relative path starts at the folder
 * of at->file, or else at that of the main file. A configuration is often converted away from its
 * machine, so a file that is not at its place is taken from beside the main file, with a note. */
const char *converter_locate(struct converter *converter, const struct directive *at,
			     const char *path);

/* Counts an item of a list as a directive. False, with a failure, past the limit. */
bool converter_count(struct converter *converter);

/* directive_add within the limit, for what a parser reads. NULL past it, or if the text is not
 * UTF-8; that is a failure, and the parser should stop. */
struct directive *converter_add(struct converter *converter, struct directive *section,
				struct directive model);

/* False, with a failure, once the conversion has taken 64 MiB. For a reader that repeats what it
 * has made, or makes much of little. */
bool converter_has_room(struct converter *converter);

/* The value as plain text, for what must be understood now and cannot wait for the agent's start.
 * Variables come from the present environment, with a note; one that is unset is a failure. */
const char *converter_resolve(struct converter *converter, const struct directive *directive);
