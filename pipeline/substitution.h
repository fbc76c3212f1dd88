/* Copies a text while parts of it, found by a regular expression, are replaced. */
#pragma once

#include "core/base/buf.h"
#include "core/base/regex.h"

/* Set the subject and zero the rest. */
struct substitution {
	struct str subject;
	size_t searched;
	size_t copied;
	bool has_changed;
};

/* Finds the next match. An empty one right behind another does not count. */
enum regex_result substitution_next(struct substitution *walk, struct regex *regex);

/* Adds what precedes a part of the subject and passes over the part, for the caller to add what
 * replaces it. False, doing nothing, if the part begins in what was passed already. */
bool substitution_skip(struct substitution *walk, struct buf *out, struct str part);

/* Whether `out` has grown to over twice the subject, and 64 KiB. The caller then stops. */
bool substitution_is_overgrown(const struct substitution *walk, const struct buf *out);

/* Adds the rest of the subject. */
void substitution_finish(const struct substitution *walk, struct buf *out);

/* Adds text in which $1, ${1}, $name and ${name} are groups of the latest match and $$ is $. */
void substitution_add_template(struct buf *out, const struct regex *regex, struct str template);

/* Fails if the text names a group that the regex lacks, or writes \1 for $1. */
int substitution_check_template(const struct regex *regex, struct str template, struct err *err);
