#include "agent/convert/mapping.h"

#include "agent/convert/draft.h"

#include <strings.h>

/* Sets the mapping's key, and places it where the setting was written. */
static void set(const struct mapping *mapping, const struct directive *setting,
		struct conf_node *to, const char *yaml, const char *value)
{
	struct conf_node *node = conf_find(DRAFT_SET(to, yaml, mapping->key, value), mapping->key);

	node->file = setting->file;
	node->line = setting->line;
}

static void set_word(const struct mapping *mapping, const struct directive *setting,
		     struct conf_node *to, struct str word)
{
	if (mapping->key && !str_equal(word, STR("-")))
		set(mapping, setting, to, "{$1: =2}", arena_copy(to->arena, word).ptr);
}

void map_text(struct converter *converter, const struct mapping *mapping,
	      const struct directive *setting, struct conf_node *to)
{
	set(mapping, setting, to, "{$1: $2}", setting->value);
}

void map_format(struct converter *converter, const struct mapping *mapping,
		const struct directive *setting, struct conf_node *to)
{
	set(mapping, setting, to, "{$1: $2}", draft_literal_format(to->arena, setting->value));
}

void map_number(struct converter *converter, const struct mapping *mapping,
		const struct directive *setting, struct conf_node *to)
{
	set(mapping, setting, to, "{$1: =2}", setting->value);
}

void map_list(struct converter *converter, const struct mapping *mapping,
	      const struct directive *setting, struct conf_node *to)
{
	const char *separators = mapping->text ? mapping->text : ",";

	for (const char *rest = setting->value; *rest && converter_count(converter);
	     rest += strspn(rest, separators)) {
		struct str item = str_of(rest, strcspn(rest, separators));

		if (str_trim(item).len)
			set(mapping, setting, to, "{$1: [$2]}",
			    arena_copy(to->arena, str_trim(item)).ptr);
		rest += item.len;
	}
}

bool mapping_truth(struct converter *converter, const struct directive *setting, bool fallback)
{
	static const char *const words[] = {"off", "on", "false", "true", "no", "yes"};
	size_t failures = converter->failure_count;

	if (!setting)
		return fallback;
	const char *value = converter_resolve(converter, setting);
	if (!*setting->value)
		return true;
	for (size_t i = 0; i < ARRAY_SIZE(words); i++)
		if (strcasecmp(value, words[i]) == 0)
			return i % 2;
	if (converter->failure_count == failures)
		converter_fail(converter, setting, "expected on, off, true or false");
	return fallback;
}

void map_switch(struct converter *converter, const struct mapping *mapping,
		const struct directive *setting, struct conf_node *to)
{
	struct str off = str_from(mapping->text ? mapping->text : "true false");
	struct str on;

	str_cut(&off, ' ', &on);
	set_word(mapping, setting, to, mapping_truth(converter, setting, false) ? on : off);
}

void map_choice(struct converter *converter, const struct mapping *mapping,
		const struct directive *setting, struct conf_node *to)
{
	const char *value = converter_resolve(converter, setting);

	for (struct str rest = str_from(mapping->text), native, theirs; rest.len;) {
		str_cut(&rest, ' ', &native);
		if (!str_cut(&native, '=', &theirs))
			native = theirs;
		if (strlen(value) == theirs.len &&
		    strncasecmp(value, theirs.ptr, theirs.len) == 0) {
			set_word(mapping, setting, to, native);
			return;
		}
	}
	converter_fail(converter, setting, "Holdfast has no counterpart of \"%.60s\"", value);
}

void map_nothing(struct converter *converter, const struct mapping *mapping,
		 const struct directive *setting, struct conf_node *to)
{
}

void map_note(struct converter *converter, const struct mapping *mapping,
	      const struct directive *setting, struct conf_node *to)
{
	converter_note(converter, setting, "has no effect: %s", mapping->text);
}

void map_failure(struct converter *converter, const struct mapping *mapping,
		 const struct directive *setting, struct conf_node *to)
{
	converter_fail(converter, setting, "%s", mapping->text);
}

void map_if_off(struct converter *converter, const struct mapping *mapping,
		const struct directive *setting, struct conf_node *to)
{
	if (mapping_truth(converter, setting, false))
		map_failure(converter, mapping, setting, to);
}

static void apply_one(struct converter *converter, const struct mapping *mapping,
		      struct directive *section, struct conf_node *to)
{
	bool is_given = false;

	DIRECTIVE_EACH (setting, section) {
		if (setting->is_taken || !directive_is(setting, mapping->name))
			continue;
		is_given = setting->is_taken = true;
		mapping->apply(converter, mapping, setting, to);
	}
	if (!is_given && mapping->fallback)
		mapping->apply(converter, mapping,
			       &(struct directive){.name = mapping->name,
						   .value = mapping->fallback,
						   .file = section ? section->file : to->file,
						   .line = section ? section->line : to->line},
			       to);
}

void mapping_apply(struct converter *converter, const struct mapping *table,
		   struct directive *section, struct conf_node *to)
{
	for (const struct mapping *mapping = table; mapping->name; mapping++) {
		if (mapping->group)
			mapping_apply(converter, mapping->group, section, to);
		else
			apply_one(converter, mapping, section, to);
	}
}

void mapping_finish(struct converter *converter, struct directive *section)
{
	DIRECTIVE_EACH (setting, section) {
		if (!setting->is_taken)
			converter_fail(
				converter, setting,
				"has no counterpart; remove it if events do not depend on it");
		setting->is_taken = true;
	}
}
