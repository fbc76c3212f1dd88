#include "agent/convert/fluentd/detours.h"

#include "agent/convert/fluentd/reach.h"

enum { MOST_STEPS = 100000, MOST_TURNS = 16 };

struct search {
	struct detours *detours;
	const struct directive *goal;
};

/* Taken or not, as the tables are being read meanwhile. */
static const char *value_of(const struct directive *section, const char *name, const char *fallback)
{
	DIRECTIVE_EACH (setting, section)
		if (directive_is(setting, name))
			return setting->value;
	return fallback;
}

static const struct directive *find_table(const struct directive *root, const char *label)
{
	if (!label || strcmp(label, "@ROOT") == 0)
		return root;
	DIRECTIVE_EACH (section, root)
		if (directive_is(section, "<label>") && strcmp(section->value, label) == 0)
			return section;
	return NULL;
}

static bool search_table(const struct search *search, const char *label,
			 const struct conf_node *tags, unsigned turns);

static bool search_new_tags(const struct search *search, const struct directive *match,
			    const char *label, unsigned turns)
{
	DIRECTIVE_EACH (rule, match) {
		struct conf_node tag = {.kind = CONF_SCALAR, .text = value_of(rule, "tag", NULL)};
		const struct conf_node tags = {.kind = CONF_LIST, .first = &tag};

		if (tag.text && search_table(search, value_of(rule, "label", label), &tags, turns))
			return true;
	}
	return false;
}

static bool search_beyond(const struct search *search, const struct directive *route,
			  const char *label, const struct conf_node *tags, unsigned turns)
{
	const char *type = value_of(route, "@type", value_of(route, "type", ""));

	label = value_of(route, "@label", label);
	if (strcmp(type, "parser") == 0)
		return strcmp(label ? label : "", "@ERROR") != 0 &&
		       search_table(search, "@ERROR", tags, turns);
	if (strcmp(type, "relabel") == 0)
		return search_table(search, label, tags, turns);
	return strcmp(type, "rewrite_tag_filter") == 0 &&
	       search_new_tags(search, route, label, turns);
}

static bool search_table(const struct search *search, const char *label,
			 const struct conf_node *tags, unsigned turns)
{
	DIRECTIVE_EACH (route, find_table(search->detours->root, label)) {
		bool is_match = directive_is(route, "<match>");

		if (!is_match && !directive_is(route, "<filter>"))
			continue;
		if (turns > MOST_TURNS || search->detours->steps == MOST_STEPS)
			return true;
		search->detours->steps++;

		enum reach reach = reach_of(*route->value ? route->value : "**", tags);
		if (reach != REACH_NONE &&
		    (route == search->goal || search_beyond(search, route, label, tags, turns + 1)))
			return true;
		if (reach == REACH_ALL && is_match)
			break;
	}
	return false;
}

bool detours_lead_to(struct detours *detours, const char *label, const struct conf_node *tags,
		     const struct directive *route)
{
	return search_table(&(struct search){detours, route}, label, tags, 0);
}
