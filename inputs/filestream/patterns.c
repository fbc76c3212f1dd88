#include "inputs/filestream/patterns.h"

#include <limits.h>

void pattern_add_literal(struct buf *pattern, const char *path)
{
	for (; *path; path++)
		buf_printf(pattern, "%s%c", strchr("*?[\\{%,|~$!( ", *path) ? "\\" : "", *path);
}

/* The next character that is neither escaped nor in a [class], or the end. */
static const char *next_plain(const char *at)
{
	for (;;) {
		const char *class_end = *at == '[' && at[1] ? strchr(at + 2, ']') : NULL;

		if (*at == '\\' && at[1])
			at += 2;
		else if (class_end)
			at = class_end + 1;
		else
			return at;
	}
}

/* The comma or brace that ends the alternative which starts here; NULL if there is none. */
static const char *alternative_end(const char *at)
{
	unsigned depth = 0;

	for (at = next_plain(at); *at; at = next_plain(at + 1)) {
		if (depth == 0 && (*at == ',' || *at == '}'))
			return at;
		depth += *at == '{';
		depth -= *at == '}';
	}
	return NULL;
}

/* The one that closes this brace; NULL if there is none. */
static const char *closing_brace(const char *brace)
{
	do
		brace = alternative_end(brace + 1);
	while (brace && *brace == ',');
	return brace;
}

/* The first {a,b}. As in a shell, braces that hold no comma are text. */
static const char *find_braces(const char *pattern, const char **close)
{
	for (const char *at = next_plain(pattern); *at; at = next_plain(at + 1)) {
		*close = *at == '{' ? closing_brace(at) : NULL;
		if (*close && *close != alternative_end(at + 1))
			return at;
	}
	return NULL;
}

static bool is_range(const char *brace)
{
	const char *close = alternative_end(brace + 1);

	return close && str_find(str_of(brace, (size_t)(close - brace)), STR(".."));
}

/* What is wrong with the syntax at this place, or NULL. */
static const char *foreign_syntax(const char *pattern, const char *at)
{
	if (at == pattern && *at == '~')
		return "~ does not stand for a home folder; write the whole path";
	if (at == pattern && *at == '$')
		return "write a variable as ${NAME}";
	if (at == pattern && *at == '!')
		return "! does not exclude; use prospector.scanner.exclude_files";
	if (at == pattern + 1 && at[0] == ':' && at[1] == '\\')
		return "this is a Windows path; write it as it is on this machine";
	/* Not the letters that could be hexadecimal, as in the name of a saved URL. */
	if (*at == '%' && at[1] && strchr("YymHj{", at[1]))
		return "dates and fields such as %Y are not filled in; write * in their place";
	if (*at == ',' && strspn(at + 1 + strspn(at + 1, " "), "/*"))
		return "a comma does not separate paths; write a list: [/one, /other]";
	if (*at == ' ' && at[1] == '/')
		return "a space does not separate paths; write a list: [/one, /other]";
	if (*at == '|')
		return "(a|b) is not a pattern here; write {a,b}";
	if (*at == '(' && at > pattern && strchr("!@+", at[-1]))
		return "a shell's !(a), @(a) and +(a) are not patterns here; use {a,b} or "
		       "prospector.scanner.exclude_files";
	if (str_starts_with(str_from(at), STR(".*\\.")))
		return "a path is a glob, not a regular expression; write * in place of .*";
	if (*at == '.' && at > pattern && str_starts_with(str_from(at - 1), STR("/.../")))
		return "... does not stand for folders; write **";
	if (*at == '{' && !closing_brace(at))
		return "a brace is not closed; write {a,b}";
	if (*at == '{' && is_range(at))
		return "ranges such as {1..3} are not expanded; write [1-3] or {1,2,3}";
	return NULL;
}

struct expansion {
	struct patterns *patterns;
	struct arena *arena;
	bool is_recursive;
	size_t count;
	struct err *err;
};

static int add_glob(struct expansion *expansion, const char *pattern)
{
	struct patterns *patterns = expansion->patterns;

	for (const char *at = next_plain(pattern); *at; at = next_plain(at + 1)) {
		const char *problem = foreign_syntax(pattern, at);

		if (problem)
			return err_set(expansion->err, -EINVAL,
				       "%s, or put a backslash before a %c that is part of a name",
				       problem, *at);
	}
	if (++expansion->count > MOST_ALTERNATIVES)
		return err_set(expansion->err, -EINVAL, "its braces stand for over %d paths",
			       MOST_ALTERNATIVES);
	if (patterns->count == patterns->capacity) {
		struct glob *old = patterns->globs;

		patterns->capacity = patterns->capacity * 2 + 1;
		patterns->globs = arena_array(expansion->arena, patterns->capacity, sizeof(*old));
		if (old)
			memcpy(patterns->globs, old, patterns->count * sizeof(*old));
	}
	return glob_compile(&patterns->globs[patterns->count++], expansion->arena, pattern,
			    expansion->is_recursive, expansion->err);
}

static int expand(struct expansion *expansion, const char *pattern)
{
	const char *close = NULL;
	const char *open = find_braces(pattern, &close);
	struct buf one = {0};
	int rc = 0;

	if (!open)
		return add_glob(expansion, pattern);
	for (const char *start = open + 1; rc == 0 && start <= close;) {
		const char *end = alternative_end(start);

		one.len = 0;
		buf_add(&one, pattern, (size_t)(open - pattern));
		buf_add(&one, start, (size_t)(end - start));
		buf_add_str(&one, str_from(close + 1));
		rc = expand(expansion, buf_cstr(&one));
		start = end + 1;
	}
	buf_free(&one);
	return rc;
}

int patterns_add(struct patterns *patterns, struct arena *arena, const char *pattern,
		 bool is_recursive, struct err *err)
{
	if (strlen(pattern) >= PATH_MAX)
		return err_set(err, -EINVAL, "a path must be shorter than %d bytes", PATH_MAX);
	return expand(&(struct expansion){patterns, arena, is_recursive, .err = err}, pattern);
}
