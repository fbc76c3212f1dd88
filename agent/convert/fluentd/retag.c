#include "agent/convert/fluentd/retag.h"

#include "agent/convert/draft.h"
#include "agent/convert/fluentd/placeholders.h"
#include "agent/convert/fluentd/plugin.h"
#include "agent/convert/names.h"

#include <ctype.h>

enum { MOST_RULES = 200 };

/* Whether a tag that the rule makes could fit, by the text before any wildcard and placeholder. */
static bool may_match(const char *pattern, const char *tag)
{
	struct str known = str_of(tag, strcspn(tag, "$"));

	for (struct str rest = str_trim(str_from(pattern)), word; rest.len; rest = str_trim(rest)) {
		str_cut(&rest, ' ', &word);
		struct str fixed = str_head(word, strcspn(word.ptr, " *{/\\$"));
		bool has_wildcard = fixed.len < word.len;

		if (str_equal(known, fixed) || (has_wildcard && str_starts_with(known, fixed)) ||
		    ((has_wildcard || tag[known.len]) && str_starts_with(fixed, known)))
			return true;
	}
	return false;
}

static void refuse_return(struct converter *converter, const struct directive *table,
			  const struct directive *match, const struct directive *tag)
{
	for (const struct directive *route = table->first; route != match->next;
	     route = route->next) {
		if ((directive_is(route, "<match>") || directive_is(route, "<filter>")) &&
		    may_match(route->value, tag->value)) {
			converter_fail(
				converter, tag,
				"the new tag may fit the %s at %s:%u, and Holdfast does not go "
				"back up; move that below, or give this a @label",
				route->name, route->file, route->line);
			return;
		}
	}
}

static bool uses_groups(const char *tag)
{
	for (; (tag = strchr(tag, '$')); tag++)
		if (isdigit((unsigned char)tag[1]))
			return true;
	return false;
}

/* Fluentd's $1 ends at its digits, where Holdfast's takes letters too. */
static const char *brace_groups(struct arena *arena, const char *format)
{
	struct buf braced = {0};

	for (struct str rest = str_from(format), text; rest.len;) {
		bool has_dollar = str_cut(&rest, '$', &text);
		struct str digits = str_take_while(&rest, isdigit);

		buf_add_str(&braced, text);
		if (has_dollar)
			buf_printf(&braced, digits.len ? "$${%.*s}" : "$%.*s", STR_ARG(digits));
	}
	return arena_take(arena, &braced).ptr;
}

/* A rule passes over an empty or missing value, unless it is inverted. */
static void set_condition(struct conf_node *node, const char *field, const char *regex,
			  bool is_inverted)
{
	DRAFT_SET(node,
		  is_inverted ? "{when.not.matches: {$1: $2}}"
			      : "{when.and: [{matches: {$1: '(?s).'}}, {matches: {$1: $2}}]}",
		  field, regex);
}

static void convert_rule(struct converter *converter, const struct directive *table,
			 const char *label, struct directive *match, struct directive *rule,
			 const char *next_label)
{
	struct arena *arena = converter->arena;
	const struct directive *key = plugin_require(converter, rule, "key");
	const struct directive *pattern = plugin_require(converter, rule, "pattern");
	const struct directive *tag = plugin_require(converter, rule, "tag");
	bool is_inverted = plugin_take_truth(converter, rule, "invert", false);
	const char *field = names_field(converter, key, key->value);
	const char *regex = names_regex(converter, pattern, pattern->value, NULL);
	struct conf_node *steps;

	next_label = directive_take_value(rule, "label", next_label);
	if (next_label) {
		/* The new tag need not fit the pattern, so the step has a table of its own. */
		struct conf_node *route = draft_match(converter, rule, label, match->value);
		const char *own = arena_printf(arena, "@RETAG_%zu",
					       conf_reach(converter->native, "labels")->count);

		set_condition(DRAFT_SET(route, "{label: $1}", own), field, regex, is_inverted);
		steps = draft_filter(converter, rule, own, "**");
		DRAFT_SET(draft_match(converter, rule, own, "**"), "{label: $1}", next_label);
	} else {
		refuse_return(converter, table, match, tag);
		steps = draft_filter(converter, rule, label, match->value);
		set_condition(steps->parent, field, regex, is_inverted);
	}
	const char *format = placeholders_translate(
		&(struct placeholders){converter, steps, .place = IN_TAG}, tag);
	if (uses_groups(format)) {
		DRAFT_ADD(steps, "{add_fields: {target: '@metadata', fields.text: $1}}",
			  names_reference(arena, field, ""));
		DRAFT_ADD(steps, "{rewrite_tag: {field: '@metadata.text', pattern: $1, tag: $2}}",
			  regex, brace_groups(arena, format));
	} else {
		DRAFT_ADD(steps, "{rewrite_tag.tag: $1}", format);
	}
	mapping_finish(converter, rule);
}

void retag_convert(struct converter *converter, const struct directive *table, const char *label,
		   struct directive *match)
{
	const char *next_label = directive_take_value(match, "@label", NULL);
	struct directive *rule;

	for (size_t i = 0; i < MOST_RULES && (rule = directive_take(match, "<rule>")); i++)
		convert_rule(converter, table, label, match, rule, next_label);
	directive_take(match, "emit_mode");
	/* What no rule has taken. */
	DRAFT_ADD(draft_filter(converter, match, label, match->value), "{drop_event: {}}");
	mapping_finish(converter, match);
}
