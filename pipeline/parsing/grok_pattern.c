#include "pipeline/parsing/grok_pattern.h"

#include "core/base/embed.h"
#include "core/base/utf8.h"
#include "core/config/suggest.h"

#include <ctype.h>

enum { MAX_DEPTH = 32, MAX_PARTS = 20000, LONGEST_GROUP_NAME = 32 };
#define MAX_EXPANDED (256 * KIB)

EMBED_TEXT(grok_builtin_patterns, "pipeline/parsing/grok_patterns.txt");

static const struct {
	const char *name;
	enum grok_type type;
} types[] = {
	{"string", GROK_STRING},   {"int", GROK_INT},
	{"integer", GROK_INT},	   {"long", GROK_INT},
	{"float", GROK_FLOAT},	   {"double", GROK_FLOAT},
	{"boolean", GROK_BOOLEAN}, {"lowercase", GROK_LOWERCASE},
	{"hex", GROK_HEX},	   {"nanoseconds", GROK_NANOSECONDS},
	{"percent", GROK_PERCENT}, {"list", GROK_LIST},
	{"sum", GROK_SUM},
};

static void release_library(void *library)
{
	map_free(&((struct grok_library *)library)->definitions, NULL);
}

struct grok_library *grok_library_new(struct arena *arena)
{
	struct grok_library *library = ARENA_NEW(arena, struct grok_library);
	struct err ignored; /* a test reads the same text */

	library->arena = arena;
	arena_defer(arena, release_library, library);
	grok_library_read(library, str_from(grok_builtin_patterns), &ignored);
	return library;
}

void grok_library_define(struct grok_library *library, struct str name, struct str pattern)
{
	map_put(&library->definitions, name,
		arena_printf(library->arena, "%.*s", STR_ARG(pattern)));
}

static size_t name_length(struct str text)
{
	size_t len = 0;

	while (len < text.len && (isalnum((unsigned char)text.ptr[len]) || text.ptr[len] == '_'))
		len++;
	return len;
}

int grok_library_read(struct grok_library *library, struct str text, struct err *err)
{
	text = utf8_without_bom(text);
	for (size_t number = 1; text.len; number++) {
		struct str line;

		str_cut(&text, '\n', &line);
		line = str_trim(line);
		if (line.len == 0 || line.ptr[0] == '#')
			continue;
		size_t len = name_length(line);
		if (len == 0 || len == line.len || !isblank((unsigned char)line.ptr[len]))
			return err_set(err, -EINVAL,
				       "line %zu: expected a name, a space and a pattern", number);
		grok_library_define(library, str_head(line, len), str_trim(str_skip(line, len)));
	}
	return 0;
}

struct expansion {
	struct arena *arena;
	const struct grok_library *library;
	struct buf regex;
	struct map captures; /* from the name of a group to its struct grok_capture */
	size_t parts;
	struct err *err;
};

static int find_type(struct str name, enum grok_type *type, struct expansion *expansion)
{
	struct suggestion suggestion = {.typed = arena_copy(expansion->arena, name).ptr};

	for (size_t i = 0; i < ARRAY_SIZE(types); i++) {
		if (str_equal(name, str_from(types[i].name))) {
			*type = types[i].type;
			return 0;
		}
		suggest_consider(&suggestion, types[i].name);
	}
	return suggest_error(&suggestion, NULL, "type", expansion->err);
}

/* Opens a group for "field" or "field:type". A name that PCRE2 accepts is kept, so that \k<name>
 * finds it; any other is replaced. */
static int open_capture(struct expansion *expansion, struct str target)
{
	struct grok_capture *capture = ARENA_NEW(expansion->arena, struct grok_capture);
	struct str field;
	bool has_type = str_cut(&target, ':', &field);
	int rc = has_type ? find_type(target, &capture->type, expansion) : 0;

	field = arena_copy(expansion->arena, field);
	if (rc == 0 && field.len == 0)
		rc = err_set(expansion->err, -EINVAL, "a capture has no field name");
	if (rc == 0)
		rc = path_parse(&capture->field, expansion->arena, field, expansion->err);
	if (rc != 0)
		return rc;

	bool is_usable = !has_type && name_length(field) == field.len &&
			 field.len <= LONGEST_GROUP_NAME && isalpha((unsigned char)field.ptr[0]);
	const char *group =
		is_usable ? field.ptr
			  : arena_printf(expansion->arena, "_%zu", expansion->captures.count);
	map_put(&expansion->captures, str_from(group), capture);
	buf_printf(&expansion->regex, "(?<%s>", group);
	return 0;
}

static int unknown_name(const struct expansion *expansion, struct str name)
{
	const struct map *known = &expansion->library->definitions;
	struct suggestion suggestion = {.typed = arena_copy(expansion->arena, name).ptr};

	for (struct map_entry *entry = NULL; (entry = map_next(known, entry));)
		suggest_consider(&suggestion, arena_copy(expansion->arena, entry->key).ptr);
	return suggest_error(&suggestion, NULL, "pattern", expansion->err);
}

static int expand(struct expansion *expansion, struct str text, unsigned depth);

/* `rest` follows the "%{". */
static int expand_part(struct expansion *expansion, struct str *rest, unsigned depth)
{
	struct str body;
	struct str name;

	if (!str_cut(rest, '}', &body))
		return err_set(expansion->err, -EINVAL, "%%{ is not closed");
	bool has_field = str_cut(&body, ':', &name);
	const char *definition = map_get(&expansion->library->definitions, name);
	if (!definition)
		return unknown_name(expansion, name);
	if (depth == MAX_DEPTH)
		return err_set(expansion->err, -EINVAL,
			       "%.*s refers to itself, or patterns nest more than %d deep",
			       STR_ARG(name), MAX_DEPTH);
	if (++expansion->parts > MAX_PARTS || expansion->regex.len > MAX_EXPANDED)
		return err_set(expansion->err, -EINVAL, "the pattern expands to more than 256 KiB");

	int rc = has_field ? open_capture(expansion, body) : 0;
	if (!has_field)
		buf_add_str(&expansion->regex, STR("(?:"));
	if (rc == 0)
		rc = expand(expansion, str_from(definition), depth + 1);
	buf_add_char(&expansion->regex, ')');
	return rc;
}

static int expand_group(struct expansion *expansion, struct str *rest, char end)
{
	struct str target;

	if (!str_cut(rest, end, &target))
		return err_set(expansion->err, -EINVAL, "the name of a group is not closed");
	return open_capture(expansion, target);
}

/* How much of text to copy as it is: enough that what it holds is not taken for a capture. */
static size_t plain_length(struct str text)
{
	if (str_starts_with(text, STR("(?<=")) || str_starts_with(text, STR("(?<!")))
		return 4;
	return text.len > 1 && text.ptr[0] == '\\' ? 2 : 1;
}

/* As opposed to a percent sign with a count, as in %{2}. */
static bool starts_part(struct str text)
{
	return text.len > 2 && str_starts_with(text, STR("%{")) &&
	       !isdigit((unsigned char)text.ptr[2]);
}

static int expand(struct expansion *expansion, struct str text, unsigned depth)
{
	int rc = 0;

	while (rc == 0 && text.len) {
		size_t plain = plain_length(text);

		if (starts_part(text)) {
			text = str_skip(text, 2);
			rc = expand_part(expansion, &text, depth);
		} else if (plain == 1 &&
			   (str_take(&text, STR("(?<")) || str_take(&text, STR("(?P<")))) {
			rc = expand_group(expansion, &text, '>');
		} else if (str_take(&text, STR("(?'"))) {
			rc = expand_group(expansion, &text, '\'');
		} else {
			buf_add_str(&expansion->regex, str_head(text, plain));
			text = str_skip(text, plain);
		}
	}
	return rc;
}

static void list_captures(struct grok_pattern *pattern, const struct expansion *expansion)
{
	size_t groups = regex_group_count(pattern->regex);

	pattern->captures = arena_array(expansion->arena, groups, sizeof(struct grok_capture));
	for (size_t group = 1; group <= groups; group++) {
		const char *name = regex_group_name(pattern->regex, group);
		const struct grok_capture *capture =
			name ? map_get(&expansion->captures, str_from(name)) : NULL;

		if (capture)
			pattern->captures[pattern->count++] =
				(struct grok_capture){group, capture->field, capture->type};
	}
}

int grok_compile(struct grok_pattern *pattern, struct arena *arena,
		 const struct grok_library *library, struct str text, struct err *err)
{
	struct expansion expansion = {.arena = arena, .library = library, .err = err};

	*pattern = (struct grok_pattern){0};
	/* These count only at the very start. Every pattern is (*UTF) anyway. */
	str_take(&text, STR("(*UTF)"));
	if (str_take(&text, STR("(*UCP)")))
		buf_add_str(&expansion.regex, STR("(*UCP)"));
	buf_add_str(&expansion.regex, STR("(?s)"));
	int rc = expand(&expansion, text, 0);
	if (rc == 0 && regex_compile(&pattern->regex, arena, buf_str(&expansion.regex), err) != 0)
		rc = err_prefix(err, -EINVAL, "once its names are expanded");
	if (rc == 0)
		list_captures(pattern, &expansion);
	buf_free(&expansion.regex);
	map_free(&expansion.captures, NULL);
	return rc;
}
