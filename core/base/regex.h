/* PCRE2 with JIT and a limit on work. Patterns match characters, and take a byte that is not UTF-8
 * for U+FFFD. As in Go and Ruby, \w, \d and \s are ASCII. A regex holds its latest match, so it
 * serves one thread. */
#pragma once

#include "core/base/arena.h"
#include "core/base/err.h"

struct regex;

enum regex_result {
	/* A million backtracking steps, 1 MiB of stack or, on a subject over 2 KiB, 250 ms of CPU
	 * time and a further 100 ms for each MB. */
	REGEX_GAVE_UP = -1,
	REGEX_NO_MATCH,
	REGEX_MATCH,
};

/* The regex lives as long as the arena. */
int regex_compile(struct regex **regex, struct arena *arena, struct str pattern, struct err *err);

/* Looks for a match that starts at or after byte `from`, where a character must start. Unless that
 * is 0, the search goes on from the latest, and the subject must not have changed. */
enum regex_result regex_search(struct regex *regex, struct str subject, size_t from);

/* A group of the latest match, as a part of its subject; 0 is the whole match.
 * STR_NONE if the group took no part. */
struct str regex_group(const struct regex *regex, size_t group);

size_t regex_group_count(const struct regex *regex);		       /* without group 0 */
const char *regex_group_name(const struct regex *regex, size_t group); /* or NULL */

struct regex_list {
	struct regex **items;
	size_t count;
};

/* REGEX_MATCH if any matches, else REGEX_GAVE_UP if any gave up. */
enum regex_result regex_list_search(const struct regex_list *list, struct str subject);
