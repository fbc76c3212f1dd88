#include "agent/convert/fluentd/reach.h"

#include "core/event/tag_pattern.h"

/* Only a ** matches this, so a pattern that takes it takes any text in its place. */
#define ANY_TEXT "\1.\1"

/* Whether one of the alternatives may match a tag that starts so. */
static bool may_start_with(const char *pattern, struct str start)
{
	for (const char *at = pattern; *(at += strspn(at, " \t")); at += strcspn(at, " \t")) {
		struct str fixed = str_of(at, strcspn(at, "*{/\\$ \t"));

		fixed.len -= str_ends_with(fixed, STR(".")); /* a.** matches a */
		if (str_starts_with(fixed, start) || str_starts_with(start, fixed))
			return true;
	}
	return false;
}

static enum reach reach_of_tag(const char *text, const struct tag_pattern *pattern, const char *tag,
			       struct arena *scratch)
{
	struct str start = str_of(tag, strcspn(tag, "*?[{$"));
	const char *end = tag + start.len;

	if (!*end && !strstr(text, "${"))
		return tag_pattern_match(pattern, start) == REGEX_MATCH ? REACH_ALL : REACH_NONE;
	for (const char *at = end; (at = strpbrk(at, "*?]}"));)
		end = ++at;
	const char *sample = arena_printf(scratch, "%.*s" ANY_TEXT "%s", STR_ARG(start), end);

	if (!strchr(text, '/') && tag_pattern_match(pattern, str_from(sample)) == REGEX_MATCH)
		return REACH_ALL;
	return may_start_with(text, start) ? REACH_SOME : REACH_NONE;
}

enum reach reach_of(const char *pattern, const struct conf_node *tags)
{
	struct arena scratch = {0};
	struct tag_pattern compiled;
	struct err ignored; /* loading the result reports it */

	if (tag_pattern_compile(&compiled, &scratch, str_from(pattern), &ignored) != 0)
		compiled = (struct tag_pattern){0};
	enum reach reach =
		reach_of_tag(pattern, &compiled, tags->first ? tags->first->text : "*", &scratch);

	CONF_EACH (tag, tags)
		if (reach_of_tag(pattern, &compiled, tag->text, &scratch) != reach)
			reach = REACH_SOME;
	arena_free(&scratch);
	return reach;
}
