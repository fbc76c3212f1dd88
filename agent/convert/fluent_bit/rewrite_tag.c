/* Fluent Bit sends an event with a new tag through all filters again, from the top. In Holdfast it
 * goes on from where it is, so the filters above that could match it are repeated for it below. */
#include "agent/convert/fluent_bit/plugins.h"
#include "agent/convert/fluent_bit/words.h"

#include <ctype.h>

enum { MOST_RULES = 64 };

struct new_tag {
	struct buf format;
	struct buf tags;
};

static void add_substitution(struct converter *converter, const struct directive *rule,
			     struct conf_node *list, struct str *rest, struct buf *format)
{
	int number;

	if (rest->len > 1 && isdigit((unsigned char)rest->ptr[1])) {
		buf_printf(format, "$${%c}", rest->ptr[1]);
		*rest = str_skip(*rest, 2);
	} else if (str_take(rest, STR("$TAG["))) {
		if (!str_take_digits(rest, 3, &number) || !str_take_char(rest, ']'))
			converter_fail(converter, rule, "expected a number in $TAG[]");
		buf_add_str(format, str_from(steps_tag_part(list, (unsigned)number)));
	} else if (str_take(rest, STR("$TAG"))) {
		buf_add_str(format, STR("%{@tag}"));
	} else {
		buf_add_str(format, str_from(names_reference(
					    converter->arena,
					    names_take_accessor(converter, rule, rest), "")));
	}
}

static void read_tag(struct converter *converter, const struct directive *rule, const char *text,
		     struct conf_node *list, struct new_tag *tag)
{
	for (struct str rest = str_from(names_resolve(converter, rule, text)); rest.len;) {
		if (rest.ptr[0] == '$') {
			add_substitution(converter, rule, list, &rest, &tag->format);
			buf_add_char(&tag->tags, '*');
			continue;
		}
		if (str_starts_with(rest, STR("%{")))
			buf_add_char(&tag->format, '\\');
		buf_add_char(&tag->format, rest.ptr[0]);
		buf_add_char(&tag->tags, rest.ptr[0]);
		rest = str_skip(rest, 1);
	}
}

/* The first rule that matches is the only one, so each is on condition that none above does. */
static const char *add_rule(struct converter *converter, struct directive *rule,
			    struct conf_node *list, struct conf_node *above)
{
	struct directive keep = *rule;
	struct new_tag tag = {0};
	const char *words[4];

	if (!words_split(converter, rule, words, 4,
			 "a key, a regex, the new tag, and true or false"))
		return "";
	const char *field = names_field(converter, rule, words[0]);
	const char *regex = names_regex(converter, rule, words[1], NULL);

	read_tag(converter, rule, words[2], list, &tag);
	keep.value = words[3];
	struct conf_node *step =
		DRAFT_ADD(list, "{rewrite_tag: {field: $1, pattern: $2, tag: $3, copy: =4}}", field,
			  regex, arena_take(converter->arena, &tag.format).ptr,
			  mapping_truth(converter, &keep, false) ? "true" : NULL);
	if (above->count)
		conf_copy(conf_reach(step->first, "when.not.or"), above);
	DRAFT_ADD(above, "{regexp: {$1: $2}}", field, regex);
	return arena_take(converter->arena, &tag.tags).ptr;
}

static bool may_match(const struct plugin *filter, const char *const *new_tags, size_t count)
{
	for (size_t i = 0; i < count; i++)
		if (tags_overlap(filter->match.tags, new_tags[i]))
			return true;
	return false;
}

/* Returns whether it repeated any. */
static bool repeat_filters(struct reader *reader, const struct plugin *filter, const char *mark,
			   const char *const *new_tags, size_t count)
{
	struct converter *converter = reader->converter;
	const struct plugin *above;
	bool has_repeated = false;

	STAILQ_FOREACH (above, &reader->filters, link) {
		if (!above->node->count || !may_match(above, new_tags, count))
			continue;
		if (strcmp(above->name, "rewrite_tag") == 0) {
			converter_fail(
				converter, filter->section,
				"a new tag could meet the rewrite_tag at line %u; narrow its Match",
				above->section->line);
		} else if (converter_has_room(converter)) {
			struct conf_node *list =
				draft_filter(converter, above->section, NULL, above->match.pattern);

			conf_copy(list, above->node);
			DRAFT_SET(list->parent, "{when.has_fields: [$1]}", mark);
			has_repeated = true;
		}
	}
	return has_repeated;
}

void rewrite_tag_convert(struct reader *reader, struct plugin *filter)
{
	struct converter *converter = reader->converter;
	struct conf_node *above = conf_new(converter->arena, CONF_LIST, "");
	const char *mark =
		arena_printf(converter->arena, "@metadata.old_tag_%u", ++reader->rewrite_count);
	const char *new_tags[MOST_RULES];
	size_t count = 0;

	for (struct directive *rule;
	     count < MOST_RULES && (rule = directive_take(filter->section, "rule"));)
		new_tags[count++] = add_rule(converter, rule, filter->node, above);
	if (directive_find(filter->section, "rule"))
		converter_fail(converter, filter->section, "has more than %d rules", MOST_RULES);
	if (repeat_filters(reader, filter, mark, new_tags, count))
		CONF_EACH (step, filter->node)
			if (conf_find(step, "rewrite_tag"))
				DRAFT_SET(step->first, "{previous_field: $1}", mark);
}
