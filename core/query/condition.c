/* A condition is a tree: `all`, `any` and `not` above, and a test of one field at each leaf. */
#include "core/query/condition.h"

#include "core/config/suggest.h"
#include "core/event/json.h"
#include "core/query/ip_ranges.h"

enum order { BELOW = 1, EQUAL = 2, ABOVE = 4 };

typedef enum truth (*field_test_fn)(const struct condition *leaf, const struct value *value,
				    struct arena *arena);

struct condition {
	enum { CONDITION_ALL, CONDITION_ANY, CONDITION_NOT, CONDITION_FIELD } kind;
	struct condition *first; /* of its parts */
	struct condition *last;
	struct condition *next;

	struct path field;
	field_test_fn test;
	bool looks_into_lists; /* holds if it does for any item */
	struct value operand;
	unsigned orders; /* of a comparison: those that satisfy it */
	struct regex *regex;
	struct network_list networks;
};

static enum truth truth(bool holds)
{
	return holds ? TRUTH_YES : TRUTH_NO;
}

/* The order of two numbers, or 0 if either is none. Integers beyond 2^53 compare exactly. */
static unsigned compare_numbers(const struct value *a, const struct value *b)
{
	double x;
	double y;

	if (a->type == VALUE_INT && b->type == VALUE_INT)
		return a->integer < b->integer ? BELOW : a->integer > b->integer ? ABOVE : EQUAL;
	if (!value_to_double(a, &x) || !value_to_double(b, &y))
		return 0;
	return x < y ? BELOW : x > y ? ABOVE : EQUAL;
}

static enum truth test_equals(const struct condition *leaf, const struct value *value,
			      struct arena *arena)
{
	const struct value *wanted = &leaf->operand;

	if (wanted->type == VALUE_STRING)
		return truth(value->type == VALUE_STRING && str_equal(value->text, wanted->text));
	if (wanted->type == VALUE_BOOL)
		return truth(value->type == VALUE_BOOL && value->boolean == wanted->boolean);
	return truth(compare_numbers(value, wanted) == EQUAL);
}

static enum truth test_contains(const struct condition *leaf, const struct value *value,
				struct arena *arena)
{
	return truth(value->type == VALUE_STRING &&
		     (leaf->operand.text.len == 0 || str_find(value->text, leaf->operand.text)));
}

static enum truth test_regexp(const struct condition *leaf, const struct value *value,
			      struct arena *arena)
{
	if (value->type != VALUE_STRING)
		return TRUTH_NO;
	enum regex_result result = regex_search(leaf->regex, value->text, 0);
	return result == REGEX_GAVE_UP ? TRUTH_UNKNOWN : truth(result == REGEX_MATCH);
}

static enum truth test_range(const struct condition *leaf, const struct value *value,
			     struct arena *arena)
{
	struct value number = *value;
	struct err ignored;

	/* What dissect and grok cut out of a line is text until it is converted. */
	if (value->type == VALUE_STRING && json_parse(&number, arena, value->text, &ignored) != 0)
		return TRUTH_NO;
	return truth(compare_numbers(&number, &leaf->operand) & leaf->orders);
}

static enum truth test_network(const struct condition *leaf, const struct value *value,
			       struct arena *arena)
{
	struct ip_address address;

	return truth(value->type == VALUE_STRING && ip_address_parse(&address, value->text) &&
		     network_list_contains(&leaf->networks, &address));
}

static enum truth test_present(const struct condition *leaf, const struct value *value,
			       struct arena *arena)
{
	return TRUTH_YES;
}

static enum truth test_field(const struct condition *leaf, const struct event *event,
			     struct arena *arena)
{
	enum truth best = TRUTH_NO;
	struct value value;

	if (!event_get(event, arena, &leaf->field, &value))
		return TRUTH_NO;
	if (value.type != VALUE_ARRAY || !leaf->looks_into_lists)
		return leaf->test(leaf, &value, arena);
	for (uint32_t i = 0; i < value.count && best != TRUTH_YES; i++) {
		enum truth item = leaf->test(leaf, &value.members[i].value, arena);

		best = MAX(best, item);
	}
	return best;
}

enum truth condition_test(const struct condition *condition, const struct event *event,
			  struct arena *arena)
{
	if (!condition)
		return TRUTH_YES;
	if (condition->kind == CONDITION_FIELD)
		return test_field(condition, event, arena);

	enum truth decisive = truth(condition->kind == CONDITION_ANY);
	enum truth result = TRUTH_YES - decisive;
	for (const struct condition *part = condition->first; part && result != decisive;
	     part = part->next) {
		enum truth found = condition_test(part, event, arena);

		if (found != TRUTH_YES - decisive)
			result = found;
	}
	return condition->kind == CONDITION_NOT ? TRUTH_YES - result : result;
}

static struct condition *add_part(struct condition *parent, struct arena *arena)
{
	struct condition *part = ARENA_NEW(arena, struct condition);

	*(parent->last ? &parent->last->next : &parent->first) = part;
	parent->last = part;
	return part;
}

/* Adds a test of a field to `parent`, where the caller completes it as parent->last. */
static int add_leaf(struct condition *parent, struct str field, field_test_fn test,
		    const struct conf_node *node, struct err *err)
{
	struct condition *leaf = add_part(parent, node->arena);

	leaf->kind = CONDITION_FIELD;
	leaf->test = test;
	leaf->looks_into_lists =
		test == test_contains || test == test_regexp || test == test_network;
	if (node->kind != CONF_SCALAR && (test != test_network || node->kind != CONF_LIST))
		return conf_error(node, err,
				  "expected one value; for a choice of several use `or`");
	if (path_parse(&leaf->field, node->arena, field, err) != 0)
		return conf_error(node, err, "%s", err->text);
	return 0;
}

static int add_equals(void *context, const char *field, struct conf_node *node, struct err *err)
{
	struct condition *parent = context;
	int rc = add_leaf(parent, str_from(field), test_equals, node, err);

	parent->last->operand = value_from_conf(node);
	return rc;
}

static int add_contains(void *context, const char *field, struct conf_node *node, struct err *err)
{
	struct condition *parent = context;
	int rc = add_leaf(parent, str_from(field), test_contains, node, err);

	if (rc == 0)
		parent->last->operand = value_string(str_from(node->text));
	return rc;
}

static int add_regexp(void *context, const char *field, struct conf_node *node, struct err *err)
{
	struct condition *parent = context;
	int rc = add_leaf(parent, str_from(field), test_regexp, node, err);

	if (rc == 0 &&
	    regex_compile(&parent->last->regex, node->arena, str_from(node->text), err) != 0)
		return conf_error(node, err, "%s", err->text);
	return rc;
}

static int add_network(void *context, const char *field, struct conf_node *node, struct err *err)
{
	struct condition *parent = context;
	int rc = add_leaf(parent, str_from(field), test_network, node, err);

	return rc != 0 ? rc : network_list_build(&parent->last->networks, node, err);
}

/* The last part of the path is the comparison: http.status.gte. */
static int add_range(void *context, const char *path, struct conf_node *node, struct err *err)
{
	static const char *const comparisons[] = {
		[BELOW] = "lt", [BELOW | EQUAL] = "lte", [ABOVE] = "gt", [ABOVE | EQUAL] = "gte"};
	struct condition *parent = context;
	const char *dot = strrchr(path, '.');
	unsigned orders = 0;

	for (unsigned i = 0; dot && i < ARRAY_SIZE(comparisons); i++)
		if (comparisons[i] && strcmp(dot + 1, comparisons[i]) == 0)
			orders = i;
	if (!orders)
		return conf_error(node, err, "expected a field and then gt, gte, lt or lte");
	int rc = add_leaf(parent, str_of(path, (size_t)(dot - path)), test_range, node, err);
	if (rc != 0)
		return rc;
	struct value *limit = &parent->last->operand;
	parent->last->orders = orders;
	if (json_parse(limit, node->arena, str_from(node->text), err) != 0 ||
	    !compare_numbers(limit, limit))
		return conf_error(node, err, "\"%.100s\" is not a number", node->text);
	return 0;
}

static int build(struct condition *condition, struct conf_node *node, struct err *err);

static int add_has_fields(struct condition *parent, struct conf_node *node, struct err *err)
{
	setting_make_list(node);
	CONF_EACH (item, node) {
		int rc = add_leaf(parent, str_from(item->text ? item->text : ""), test_present,
				  item, err);
		if (rc != 0)
			return rc;
	}
	return 0;
}

static int add_all(struct condition *parent, struct conf_node *node, struct err *err)
{
	setting_make_list(node);
	CONF_EACH (item, node) {
		int rc = build(add_part(parent, node->arena), item, err);

		if (rc != 0)
			return rc;
	}
	return 0;
}

static int add_any(struct condition *parent, struct conf_node *node, struct err *err)
{
	add_part(parent, node->arena)->kind = CONDITION_ANY;
	return add_all(parent->last, node, err);
}

static int add_not(struct condition *parent, struct conf_node *node, struct err *err)
{
	add_part(parent, node->arena)->kind = CONDITION_NOT;
	return build(parent->last, node, err);
}

static const struct {
	const char *name;
	conf_leaf_fn add_field; /* for those that take fields with values */
	int (*add)(struct condition *parent, struct conf_node *node, struct err *err);
} operators[] = {
	{"equals", add_equals, NULL},	{"contains", add_contains, NULL},
	{"regexp", add_regexp, NULL},	{"range", add_range, NULL},
	{"network", add_network, NULL}, {"has_fields", NULL, add_has_fields},
	{"and", NULL, add_all},		{"or", NULL, add_any},
	{"not", NULL, add_not},
};

static int add_operator(struct condition *parent, struct conf_node *node, struct err *err)
{
	struct suggestion suggestion = {.typed = node->key};
	const struct condition *before = parent->last;

	for (size_t i = 0; i < ARRAY_SIZE(operators); i++) {
		suggest_consider(&suggestion, operators[i].name);
		if (strcmp(node->key, operators[i].name) != 0)
			continue;
		int rc = operators[i].add
				 ? operators[i].add(parent, node, err)
				 : conf_each_leaf(node, operators[i].add_field, parent, err);
		/* An empty test would hold for everything, which under drop_event loses all. */
		if (rc == 0 &&
		    (parent->last == before || (node->kind == CONF_LIST && !node->count)))
			return conf_error(node, err,
					  "tests nothing; check the indentation below it");
		return rc;
	}
	return suggest_error(&suggestion, node, "condition", err);
}

static int build(struct condition *condition, struct conf_node *node, struct err *err)
{
	if (node->kind != CONF_MAP || node->count == 0)
		return conf_error(node, err,
				  "expected a condition such as {equals: {field: value}}");
	CONF_EACH (child, node) {
		int rc = add_operator(condition, child, err);

		if (rc != 0)
			return rc;
	}
	return 0;
}

static int parse_condition(const struct setting *setting, struct conf_node *node, void *member,
			   struct err *err)
{
	struct condition *all = ARENA_NEW(node->arena, struct condition);
	int rc = build(all, node, err);

	*(const struct condition **)member = all->first == all->last ? all->first : all;
	return rc;
}

const struct setting_kind as_condition = {"a condition", parse_condition};
