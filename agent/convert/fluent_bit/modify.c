/* The filter `modify`: if all its conditions hold, its rules apply in their order. */
#include "agent/convert/fluent_bit/plugins.h"
#include "agent/convert/fluent_bit/words.h"

#include <strings.h>

/* What a word of a rule or condition is. */
enum operand { NOTHING, KEY, ACCESSOR, TEXT, FORMAT, REGEX, KEY_PREFIX, KEY_REGEX };

struct form {
	const char *name;
	enum operand first, second;
	const char *yaml; /* a list, with the operands as $1 and $2 */
};

#define SET(more) "[{add_fields: {target: '', fields: {$1: $2}" more "}}]"
#define MOVE(processor) "{" processor ": {fields: [{from: $1, to: $2}], fail_on_error: false}}"
#define MAKE_ROOM "{drop_fields: {fields: [$2], ignore_missing: true, when.has_fields: [$1]}}, "
#define DROP_MATCHING "[{drop_fields: {fields: [$1], recursive: false}}]"

static const struct form rules[] = {
	{"set", KEY, FORMAT, SET("")},
	{"add", KEY, FORMAT, SET(", overwrite_keys: false")},
	{"add_if_not_present", KEY, FORMAT, SET(", overwrite_keys: false")},
	{"remove", KEY, NOTHING, "[{drop_fields: {fields: [$1], ignore_missing: true}}]"},
	{"remove_wildcard", KEY_PREFIX, NOTHING, DROP_MATCHING},
	{"remove_regex", KEY_REGEX, NOTHING, DROP_MATCHING},
	{"rename", KEY, KEY, "[" MOVE("rename") "]"},
	{"hard_rename", KEY, KEY, "[" MAKE_ROOM MOVE("rename") "]"},
	{"copy", KEY, KEY, "[" MOVE("copy_fields") "]"},
	{"hard_copy", KEY, KEY, "[" MAKE_ROOM MOVE("copy_fields") "]"},
	{"move_to_start", TEXT, NOTHING, "[]"},
	{"move_to_end", TEXT, NOTHING, "[]"},
	{0},
};

static const struct form conditions[] = {
	{"key_exists", ACCESSOR, NOTHING, "[{has_fields: [$1]}]"},
	{"key_does_not_exist", ACCESSOR, NOTHING, "[{not.has_fields: [$1]}]"},
	{"key_value_equals", ACCESSOR, TEXT, "[{equals: {$1: $2}}]"},
	{"key_value_does_not_equal", ACCESSOR, TEXT, "[{has_fields: [$1], not.equals: {$1: $2}}]"},
	{"key_value_matches", ACCESSOR, REGEX, "[{regexp: {$1: $2}}]"},
	{"key_value_does_not_match", ACCESSOR, REGEX, "[{has_fields: [$1], not.regexp: {$1: $2}}]"},
	{0},
};

static const struct form *find_form(const struct form *forms, const char *name)
{
	while (forms->name && strcasecmp(forms->name, name) != 0)
		forms++;
	return forms->name ? forms : NULL;
}

static const char *translate(struct converter *converter, const struct directive *at,
			     enum operand operand, const char *word)
{
	struct arena *arena = converter->arena;
	struct buf regex = {0};

	switch (operand) {
	case KEY:
		return names_member(converter, at, NULL, word);
	case ACCESSOR:
		return names_field(converter, at, word);
	case FORMAT:
		return draft_literal_format(arena, word);
	case REGEX:
		return names_regex(converter, at, word, NULL);
	case KEY_REGEX:
		return arena_printf(arena, "/%s/", names_regex(converter, at, word, NULL));
	case KEY_PREFIX:
		names_add_quoted(&regex, str_from(names_resolve(converter, at, word)));
		return arena_printf(arena, "/^%s/", arena_take(arena, &regex).ptr);
	case NOTHING:
	case TEXT:
		break;
	}
	return word;
}

static void add_form(struct converter *converter, const struct directive *at,
		     const struct form *form, struct str rest, struct conf_node *list)
{
	const char *first = words_take(converter->arena, &rest, "\"'");
	const char *second = words_take(converter->arena, &rest, "\"'");

	if (!first || !second != (form->second == NOTHING) || str_trim(rest).len) {
		converter_fail(converter, at, "%s takes %s; put quotes around text with spaces",
			       form->name, form->second == NOTHING ? "one word" : "two words");
		return;
	}
	first = translate(converter, at, form->first, first);
	second = translate(converter, at, form->second, second);
	if (form->second != KEY || strcmp(first, second) != 0)
		DRAFT_SET(list, form->yaml, first, second);
}

void modify_convert(struct reader *reader, struct plugin *filter)
{
	struct converter *converter = reader->converter;
	struct conf_node *list = filter->node;
	struct conf_node *tests = NULL;

	if (directive_find(filter->section, "condition")) {
		const struct conf_node *branch = DRAFT_ADD(list, "{if.and: [], then: []}");

		tests = conf_find(branch, "if.and");
		list = conf_find(branch, "then");
	}
	DIRECTIVE_EACH (setting, filter->section) {
		bool is_condition = tests && directive_is(setting, "condition");
		struct str rest = str_from(setting->value);
		const char *name =
			is_condition ? words_take(converter->arena, &rest, "") : setting->name;
		const struct form *form =
			name ? find_form(is_condition ? conditions : rules, name) : NULL;

		if (form)
			add_form(converter, setting, form, rest, is_condition ? tests : list);
		setting->is_taken |= form != NULL;
	}
}
