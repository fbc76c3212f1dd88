/* Tags, patterns and labels mean the same in Holdfast, so each <filter> and <match> becomes a route
 * in the same place. */
#include "agent/convert/fluentd/fluentd.h"

#include "agent/convert/draft.h"
#include "agent/convert/fluentd/detours.h"
#include "agent/convert/fluentd/filters.h"
#include "agent/convert/fluentd/outputs.h"
#include "agent/convert/fluentd/plugin.h"
#include "agent/convert/fluentd/retag.h"
#include "agent/convert/fluentd/syntax.h"

enum { MOST_SOURCES = 1000 };

struct reading {
	struct converter *converter;
	struct source *sources;
	struct detours *detours;
	bool has_error_label;
};

static const struct mapping system_settings[] = {
	{"log_level", map_choice, "logging.level",
	 "trace=debug debug info=- warn=warning error fatal=error"},
	{"*", map_nothing},
	MAPPINGS_END,
};

static bool is_same_label(const char *a, const char *b)
{
	return a && b ? strcmp(a, b) == 0 : a == b;
}

/* The sources whose events may come straight to a route, and those that may if detours count. */
static struct source *sources_at(const struct reading *reading, const char *label,
				 const struct directive *route, bool counts_detours)
{
	struct source *found = NULL;

	for (struct source *source = reading->sources; source; source = source->next) {
		source->reach = !source->is_matched && is_same_label(source->label, label)
					? reach_of(route->value, source->tags)
					: REACH_NONE;
		source->is_indirect =
			source->reach == REACH_NONE && counts_detours &&
			detours_lead_to(reading->detours, source->first_label, source->tags, route);
		if (source->reach == REACH_NONE && !source->is_indirect)
			continue;
		source->next_here = found;
		found = source;
	}
	return found;
}

static void convert_filter(const struct reading *reading, const char *label,
			   struct directive *section)
{
	struct converter *converter = reading->converter;
	const char *type = plugin_take_type(converter, section);
	const struct filter filter = {
		converter,
		section,
		label,
		draft_filter(converter, section, label, section->value),
		sources_at(reading, label, section, filter_is_part_of_input(type)),
		reading->has_error_label && !is_same_label(label, "@ERROR")};

	filter_convert(&filter, type);
	for (struct source *source = filter.sources; source; source = source->next_here)
		source->is_filtered |= filter.steps->count > 0;
}

/* Adds an output, or all those of a copy, to the match. */
static void add_stores(struct converter *converter, struct directive *section, const char *type,
		       struct conf_node *steps, struct conf_node *match)
{
	if (strcmp(type, "copy") != 0) {
		DRAFT_SET(match, "{to: [$1]}", output_convert(converter, section, type, steps));
		return;
	}
	DIRECTIVE_EACH (store, section) {
		if (!directive_is(store, "<store>"))
			continue;
		store->is_taken = true;
		type = plugin_take_type(converter, store);
		if (strcmp(store->value, "ignore_if_prev_success") == 0)
			converter_fail(
				converter, store,
				"Holdfast sends to every output, or fails over between hosts");
		else if (strcmp(type, "prometheus") == 0)
			converter_note(converter, store, "is left out, as it only counts events");
		else if (STR_IS_ONE_OF(str_from(type), "relabel", "rewrite_tag_filter"))
			converter_fail(converter, store,
				       "in Holdfast a copy can only go to outputs");
		else if (strcmp(type, "null") != 0)
			add_stores(converter, store, type, steps, match);
	}
	plugin_take_id(section, NULL);
	directive_take(section, "copy_mode");
	directive_take(section, "deep_copy");
	mapping_finish(converter, section);
}

static void convert_match(const struct reading *reading, const struct directive *table,
			  const char *label, struct directive *section)
{
	struct converter *converter = reading->converter;
	const char *type = plugin_take_type(converter, section);
	const char *next_label = strcmp(type, "relabel") == 0
					 ? plugin_require(converter, section, "@label")->value
					 : NULL;

	for (struct source *source = sources_at(reading, label, section, false); source;
	     source = source->next_here) {
		if (source->reach != REACH_ALL)
			source->is_filtered |= strcmp(type, "null") != 0;
		else if (next_label)
			source->label = next_label;
		else
			source->is_matched = true;
	}
	if (strcmp(type, "rewrite_tag_filter") == 0) {
		plugin_take_id(section, NULL);
		retag_convert(converter, table, label, section);
		return;
	}
	struct conf_node *steps = draft_filter(converter, section, label, section->value);
	if (strcmp(type, "null") == 0) {
		DRAFT_ADD(steps, "{drop_event: {}}");
		return;
	}
	struct conf_node *match = draft_match(converter, section, label, section->value);
	if (next_label)
		DRAFT_SET(match, "{label: $1}", next_label);
	else
		add_stores(converter, section, type, steps, DRAFT_SET(match, "{to: []}"));
}

static bool has_match(const struct converter *converter, const char *label)
{
	CONF_EACH (route, label ? conf_find(conf_find(converter->native, "labels"), label)
				: conf_find(converter->native, "routes"))
		if (conf_find(route, "match"))
			return true;
	return false;
}

static void convert_table(const struct reading *reading, struct directive *table, const char *label)
{
	struct converter *converter = reading->converter;

	DIRECTIVE_EACH (route, table) {
		bool is_filter = directive_is(route, "<filter>");

		if (!is_filter && !directive_is(route, "<match>"))
			continue;
		route->is_taken = true;
		route->value = *route->value ? route->value : "**";
		if (is_filter)
			convert_filter(reading, label, route);
		else
			convert_match(reading, table, label, route);
	}
	/* A table needs a match, and without any routes every event would go to every output. */
	if (!has_match(converter, label))
		DRAFT_SET(draft_match(converter, table, label, "**"), "{to: []}");
}

static void convert_label(const struct reading *reading, struct directive *section)
{
	if (strcmp(section->value, "@FLUENT_LOG") == 0) {
		converter_note(reading->converter, section,
			       "has no effect: Holdfast's own log goes to standard error");
		return;
	}
	convert_table(reading, section, section->value);
	mapping_finish(reading->converter, section);
}

/* One process does the work of all. The sections go where their <worker> was. */
static void merge_workers(struct converter *converter, struct directive *root)
{
	DIRECTIVE_EACH (worker, root) {
		if (!directive_is(worker, "<worker>"))
			continue;
		converter_note(converter, worker, "has no effect: its routes take all events");
		worker->is_taken = true;
		if (worker->first) {
			worker->last->next = worker->next;
			worker->next = worker->first;
		}
	}
}

static void open_sources(struct reading *reading, struct directive *root)
{
	struct source **end = &reading->sources;
	size_t count = 0;

	DIRECTIVE_EACH (section, root) {
		if (directive_is(section, "<label>") && strcmp(section->value, "@ERROR") == 0)
			reading->has_error_label = true;
		if (!directive_is(section, "<source>"))
			continue;
		section->is_taken = true;
		if (++count > MOST_SOURCES)
			converter_fail(reading->converter, NULL, "there are more than %d sources",
				       MOST_SOURCES);
		else if ((*end = source_open(reading->converter, section)))
			end = &(*end)->next;
	}
}

void fluentd_convert(struct converter *converter, const char *path, struct str text)
{
	struct directive *root = fluentd_parse(converter, path, text);
	struct reading reading = {.converter = converter,
				  .detours = &(struct detours){.root = root}};

	if (!root)
		return;
	root->file = path;
	merge_workers(converter, root);
	open_sources(&reading, root);
	convert_table(&reading, root, NULL);
	DIRECTIVE_EACH (section, root) {
		if (directive_is(section, "<label>"))
			convert_label(&reading, section);
		else if (directive_is(section, "<system>"))
			mapping_apply(converter, system_settings, section, converter->native);
		else
			continue;
		section->is_taken = true;
	}
	for (struct source *source = reading.sources; source; source = source->next)
		source_finish(converter, source);
	mapping_finish(converter, root);
}
