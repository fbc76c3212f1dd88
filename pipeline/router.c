#include "pipeline/router.h"

#include "core/base/map.h"
#include "core/config/suggest.h"
#include "core/event/tag_pattern.h"

#define ROOT_LABEL "@ROOT"
#define ERROR_LABEL "@ERROR"

/* Senders choose tags, so the cache is bounded in both. A longer tag is matched each time. */
enum { CACHED_TAGS = 1024, LONGEST_CACHED_TAG = 512 };

struct rule {
	struct tag_pattern pattern;
	const struct condition *when;
	const struct conf_node *node;
	bool is_filter;
	struct step *processors; /* of a filter */
	uint64_t outputs;	 /* of a match, unless it has a label */
	bool continues;
	struct table *label;
	bool sets_class;
	uint8_t class_index;
};

/* All the rules whose patterns match one tag. Those past the first match are needed when a
 * condition turns that one down, and when a filter further on gives an event this tag. */
struct route {
	struct str tag;
	bool gave_up; /* some pattern could not be decided */
	size_t count;
	const struct rule *rules[];
};

struct table {
	const char *name;
	struct conf_node *list;
	struct rule *rules;
	size_t count;
	enum { UNSEEN, BEING_WALKED, FREE_OF_LOOPS } walk;
	struct class_reach reach[2]; /* within router_reach: for its tag, and for any */

	struct map routes;
	struct route *by_age[CACHED_TAGS]; /* a ring; the oldest makes way */
	size_t oldest;
	struct route *uncached;
	struct route *latest;
};

struct router {
	struct table *tables; /* the first is @ROOT */
	size_t count;
	struct table *error; /* or NULL */
	const struct pipeline_config *config;
};

struct rule_settings {
	struct tag_pattern pattern;
	const struct condition *when;
	struct conf_node *processors;
	struct text_list to;
	bool continues;
	const char *label;
	const char *class_name;
};

const struct setting route_settings[] = {
	SETTING("filter", as_tag_pattern, struct rule_settings, pattern, NULL,
		"Run `processors` on the events whose tag matches this pattern, and go on."),
	SETTING("processors", as_section, struct rule_settings, processors, NULL,
		"The processors of a filter."),
	SETTING("match", as_tag_pattern, struct rule_settings, pattern, NULL,
		"Take the events whose tag matches this pattern; no later route sees them."),
	SETTING("to", as_list, struct rule_settings, to, NULL,
		"The ids of the outputs that a match sends to. An empty list only stores."),
	SETTING("continue", as_bool, struct rule_settings, continues, NULL,
		"Let the routes below a match with `to` see its events too, and add their "
		"outputs."),
	SETTING("label", as_text, struct rule_settings, label, NULL,
		"The table of routes that a match hands its events to, in place of `to`."),
	SETTING("class", as_text, struct rule_settings, class_name, NULL,
		"The class of the events that a match takes, in place of their input's."),
	SETTING("when", as_condition, struct rule_settings, when, NULL,
		"Apply the route only to the events for which this condition holds."),
	SETTINGS_END,
};

static int find_label(struct router *router, const struct conf_node *label, struct table **table,
		      struct err *err)
{
	struct suggestion suggestion = {.typed = label->text};

	if (label->kind != CONF_SCALAR)
		return conf_error(label, err, "expected the name of a label, in quotes");
	for (size_t i = 0; i < router->count; i++) {
		*table = &router->tables[i];
		if (strcmp((*table)->name, label->text) == 0)
			return 0;
		suggest_consider(&suggestion, (*table)->name);
	}
	return suggest_error(&suggestion, label, "label", err);
}

int router_find_entry(struct router *router, const struct conf_node *label, struct table **table,
		      struct err *err)
{
	*table = router->tables;
	return label && label->kind != CONF_NULL ? find_label(router, label, table, err) : 0;
}

void router_each_pod_lookup(const struct router *router, pod_lookup_fn visit, void *context)
{
	for (const struct table *table = router->tables; table < router->tables + router->count;
	     table++)
		for (size_t i = 0; i < table->count; i++)
			chain_each_pod_lookup(table->rules[i].processors, visit, context);
}

static int add_output(const struct router *router, struct rule *rule, const struct conf_node *id,
		      struct err *err)
{
	struct suggestion suggestion = {.typed = id->text};
	const struct text_list *ids = &router->config->output_ids;

	for (size_t i = 0; i < ids->count; i++) {
		if (strcmp(ids->items[i], id->text) == 0) {
			rule->outputs |= UINT64_C(1) << i;
			return 0;
		}
		suggest_consider(&suggestion, ids->items[i]);
	}
	return suggest_error(&suggestion, id, "output", err);
}

static int check_shape(const struct conf_node *node, struct err *err)
{
	static const char *const keys[] = {"filter", "processors", "match", "to",
					   "label",  "class",	   "when"};
	bool is_filter = conf_find(node, "filter");
	int destinations = (conf_find(node, "to") != NULL) + (conf_find(node, "label") != NULL);

	for (size_t i = 0; i < ARRAY_SIZE(keys); i++) {
		int rc = chain_refuse_empty(node, keys[i], err);

		if (rc != 0)
			return rc;
	}
	if (is_filter == (conf_find(node, "match") != NULL))
		return conf_error(node, err, "a route has either `filter` or `match`");
	if (is_filter && (destinations || !conf_find(node, "processors")))
		return conf_error(node, err, "a filter has `processors`, and no `to` or `label`");
	if (is_filter && conf_find(node, "class"))
		return conf_error(conf_at(node, "class"), err, "goes in a `match`, not a filter");
	if (conf_find(node, "continue") && !conf_find(node, "to"))
		return conf_error(conf_at(node, "continue"), err, "goes in a match with `to`");
	if (!is_filter && (destinations != 1 || conf_find(node, "processors")))
		return conf_error(
			node, err,
			"a match has either `to` or `label`; `processors` go in a filter");
	return 0;
}

static int build_rule(struct router *router, struct rule *rule, struct conf_node *node,
		      struct err *err)
{
	struct rule_settings settings = {0};
	int rc = settings_load(node, route_settings, &settings, err);

	if (rc == 0)
		rc = check_shape(node, err);
	if (rc != 0)
		return rc;
	*rule = (struct rule){.pattern = settings.pattern,
			      .when = settings.when,
			      .node = node,
			      .continues = settings.continues,
			      .is_filter = settings.processors != NULL,
			      .sets_class = settings.class_name != NULL};
	if (rule->sets_class)
		rc = class_names_find(&router->config->class_names, settings.class_name,
				      conf_at(node, "class"), &rule->class_index, err);
	if (rc != 0)
		return rc;
	if (settings.label)
		return find_label(router, conf_find(node, "label"), &rule->label, err);
	CONF_EACH (id, conf_find(node, "to")) {
		rc = add_output(router, rule, id, err);
		if (rc != 0)
			return rc;
	}
	return chain_build(&rule->processors, settings.processors, err);
}

/* Without `routes`, every event goes to every output. */
static int build_default_table(struct table *table, struct arena *arena, size_t output_count,
			       struct err *err)
{
	table->rules = ARENA_NEW(arena, struct rule);
	table->count = 1;
	for (size_t i = 0; i < output_count; i++)
		table->rules->outputs |= UINT64_C(1) << i;
	return tag_pattern_compile(&table->rules->pattern, arena, STR("**"), err);
}

static int build_table(struct router *router, struct table *table, struct err *err)
{
	struct conf_node *list = table->list;
	bool has_match = false;

	if (list->kind != CONF_LIST)
		return conf_error(list, err, "expected a list of routes");
	table->rules = arena_array(list->arena, list->count, sizeof(struct rule));
	CONF_EACH (item, list) {
		struct rule *rule = &table->rules[table->count++];
		int rc = build_rule(router, rule, item, err);

		if (rc != 0)
			return rc;
		has_match = has_match || !rule->is_filter;
	}
	return has_match ? 0 : conf_error(list, err, "has no `match`, so no event would be sent");
}

static int refuse_loops(struct table *table, struct err *err)
{
	if (table->walk == FREE_OF_LOOPS)
		return 0;
	table->walk = BEING_WALKED;
	for (const struct rule *rule = table->rules; rule < table->rules + table->count; rule++) {
		if (!rule->label)
			continue;
		if (rule->label->walk == BEING_WALKED)
			return conf_error(conf_at(rule->node, "label"), err,
					  "routes form a loop: %s leads back to %s", table->name,
					  rule->label->name);
		int rc = refuse_loops(rule->label, err);
		if (rc != 0)
			return rc;
	}
	table->walk = FREE_OF_LOOPS;
	return 0;
}

static void release_routes(void *resource)
{
	struct router *router = resource;

	for (size_t i = 0; i < router->count; i++) {
		map_free(&router->tables[i].routes, free);
		free(router->tables[i].uncached);
	}
}

static int name_tables(struct router *router, struct arena *arena,
		       const struct pipeline_config *config, struct err *err)
{
	const struct conf_node *labels = config->labels;

	if (labels && labels->kind != CONF_MAP && labels->kind != CONF_NULL)
		return conf_error(labels, err, "expected labels, each with a list of routes");
	router->tables = arena_array(arena, 1 + (labels ? labels->count : 0), sizeof(struct table));
	router->tables[0].name = ROOT_LABEL;
	router->tables[0].list = config->routes;
	router->count = 1;
	CONF_EACH (label, labels) {
		struct table *table = &router->tables[router->count++];

		if (strcmp(label->key, ROOT_LABEL) == 0)
			return conf_error(label, err, "is the name of the table under `routes`");
		if (strcmp(label->key, ERROR_LABEL) == 0)
			router->error = table;
		table->name = label->key;
		table->list = label;
	}
	return 0;
}

int router_build(struct router **router, struct arena *arena, const struct pipeline_config *config,
		 struct err *err)
{
	struct router *made = ARENA_NEW(arena, struct router);
	int rc = name_tables(made, arena, config, err);

	made->config = config;
	arena_defer(arena, release_routes, made);
	for (size_t i = 0; rc == 0 && i < made->count; i++)
		rc = made->tables[i].list ? build_table(made, &made->tables[i], err)
					  : build_default_table(&made->tables[i], arena,
								config->output_ids.count, err);
	for (size_t i = 0; rc == 0 && i < made->count; i++)
		rc = refuse_loops(&made->tables[i], err);
	*router = made;
	return rc;
}

static struct route *compile_route(const struct table *table, struct str tag)
{
	size_t size = sizeof(struct route) + table->count * sizeof(struct rule *);
	struct route *route = mem_alloc(size + tag.len);

	route->tag = str_of((char *)route + size, tag.len);
	if (tag.len)
		memcpy((char *)route + size, tag.ptr, tag.len);
	for (size_t i = 0; i < table->count; i++) {
		enum regex_result result = tag_pattern_match(&table->rules[i].pattern, tag);

		route->gave_up = route->gave_up || result == REGEX_GAVE_UP;
		if (result == REGEX_MATCH)
			route->rules[route->count++] = &table->rules[i];
	}
	return route;
}

/* Valid until the next call for the same table. */
static const struct route *find_route(struct table *table, struct str tag)
{
	if (table->latest && str_equal(table->latest->tag, tag))
		return table->latest;
	table->latest = map_get(&table->routes, tag);
	if (table->latest)
		return table->latest;

	struct route **place = &table->uncached;
	table->latest = compile_route(table, tag);
	if (tag.len <= LONGEST_CACHED_TAG) {
		place = &table->by_age[table->oldest];
		table->oldest = (table->oldest + 1) % CACHED_TAGS;
		if (*place)
			map_remove(&table->routes, (*place)->tag);
		map_put(&table->routes, tag, table->latest);
	}
	free(*place);
	*place = table->latest;
	return table->latest;
}

bool router_is_direct(struct table *table, struct str tag, struct direct_route *direct)
{
	const struct route *route = find_route(table, tag);
	const struct rule *first = route->count ? route->rules[0] : NULL;

	if (!first || first->is_filter || first->when || first->continues || route->gave_up)
		return false;
	direct->outputs = first->outputs;
	if (first->sets_class)
		direct->class_index = first->class_index;
	return !first->label || router_is_direct(first->label, tag, direct);
}

/* What may have happened to an event on the ways that router_reach has followed so far. */
struct survey {
	bool may_have_failed;
	bool may_have_any_tag;
};

static struct class_reach reach_of(struct table *table, struct str tag, struct survey *survey)
{
	struct class_reach *known = &table->reach[tag.ptr == NULL];
	struct class_reach reach = {0};
	bool may_go_on = true;

	if (known->given || known->may_keep)
		return *known;
	for (size_t i = 0; may_go_on && i < table->count; i++) {
		const struct rule *rule = &table->rules[i];
		enum regex_result result =
			tag.ptr ? tag_pattern_match(&rule->pattern, tag) : REGEX_MATCH;
		bool is_certain = !rule->when && result == REGEX_MATCH &&
				  (tag.ptr || tag_pattern_is_all(&rule->pattern));

		if (result != REGEX_MATCH && result != REGEX_GAVE_UP)
			continue;
		survey->may_have_failed |= rule->is_filter || !is_certain;
		if (chain_sets_tag(rule->processors))
			tag = STR_NONE;
		survey->may_have_any_tag |= !tag.ptr;
		if (rule->is_filter)
			continue;

		struct class_reach beyond = rule->label ? reach_of(rule->label, tag, survey)
							: (struct class_reach){.may_keep = true};
		reach.given |= beyond.given;
		if (rule->sets_class)
			reach.given |= (uint64_t)beyond.may_keep << rule->class_index;
		else
			reach.may_keep |= beyond.may_keep;
		may_go_on = !is_certain || rule->continues;
	}
	reach.may_keep |= may_go_on;
	*known = reach;
	return reach;
}

struct class_reach router_reach(struct router *router, struct table *table, struct str tag,
				bool may_have_failed)
{
	struct survey survey = {.may_have_failed = may_have_failed};

	for (size_t i = 0; i < router->count; i++)
		memset(router->tables[i].reach, 0, sizeof(router->tables[i].reach));

	struct class_reach reach = reach_of(table, tag, &survey);
	if (router->error && survey.may_have_failed && table != router->error)
		reach.given |=
			reach_of(router->error, survey.may_have_any_tag ? STR_NONE : tag, &survey)
				.given;
	return reach;
}

/* The first rule past `after` that applies to the event as it now is, or NULL. */
static const struct rule *next_rule(struct table *table, const struct rule *after,
				    struct event *event, struct chain_context *context)
{
	const struct route *route = find_route(table, event->origin->tag);

	if (route->gave_up)
		chain_give_up(context, event, "tag pattern");
	for (size_t i = 0; i < route->count; i++) {
		const struct rule *rule = route->rules[i];

		if ((!after || rule > after) &&
		    (!rule->when || chain_test(context, rule->when, event) == TRUTH_YES))
			return rule;
	}
	return NULL;
}

static void note_rule(struct buf *notes, const struct table *table, const struct rule *rule)
{
	const char *kind = rule->is_filter ? "filter" : "match";

	if (notes && rule->node)
		buf_printf(notes, "%s \"%s\" in %s at %s:%u\n", kind, conf_text(rule->node, kind),
			   table->name, rule->node->file, rule->node->line);
}

static enum routing walk(struct event *event, struct chain_context *context)
{
	struct progress *at = &context->progress;

	while ((at->rule = next_rule(at->table, at->rule, event, context))) {
		const struct rule *rule = at->rule;

		note_rule(context->notes, at->table, rule);
		if (rule->sets_class)
			event->class_index = rule->class_index;
		if (rule->label) {
			at->table = rule->label;
			at->rule = NULL;
		} else if (!rule->is_filter) {
			event->outputs = rule->outputs | (at->has_outputs ? event->outputs : 0);
			at->has_outputs = true;
			if (!rule->continues)
				break;
		} else if (!chain_run(rule->processors, event, context)) {
			return ROUTING_DROPPED;
		}
	}
	return at->has_outputs ? ROUTING_MATCHED : ROUTING_UNMATCHED;
}

enum routing router_route(struct router *router, struct table *table, struct event *event,
			  struct chain_context *context)
{
	struct progress *at = &context->progress;

	if (at->stage < IN_ROUTES)
		*at = (struct progress){.stage = table == router->error ? IN_ERROR_ROUTES
									: IN_ROUTES,
					.table = table};

	enum routing routing = walk(event, context);
	if (at->stage == IN_ROUTES && routing != ROUTING_DROPPED && context->failure &&
	    router->error) {
		processor_explain(&context->work, event, context->failure);
		*at = (struct progress){.stage = IN_ERROR_ROUTES,
					.table = router->error,
					.is_matched = routing == ROUTING_MATCHED};
		routing = walk(event, context);
	}
	/* What @ERROR does not take keeps the outputs that it has. */
	return routing == ROUTING_UNMATCHED && at->is_matched ? ROUTING_MATCHED : routing;
}
