/* A condition is a tree: `all`, `any` and `not` above, and a test of one field, or of the event's
 * time, at each leaf. */
#include "core/query/condition.h"

#include "core/base/clock.h"
#include "core/config/suggest.h"
#include "core/event/json.h"
#include "core/event/pod_fields.h"
#include "core/query/field_values.h"
#include "core/query/ip_ranges.h"

#include <inttypes.h>
#include <math.h>

typedef enum truth (*field_test_fn)(const struct condition *leaf, const struct value *value,
				    struct arena *arena);

struct condition {
	enum { CONDITION_ALL, CONDITION_ANY, CONDITION_NOT, CONDITION_FIELD, CONDITION_TIME } kind;
	struct condition *first; /* of its parts */
	struct condition *last;
	struct condition *next;

	struct path field;
	bool needs_pod; /* the field may be one that the API server of Kubernetes gives */
	field_test_fn test;
	/* It holds if it does for any of these. */
	enum { THE_VALUE, ITS_ITEMS, ALL_VALUES_OF_THE_NAME } reach;
	struct value operand;
	struct str typed; /* the operand's text */
	int64_t time_ns;
	unsigned orders; /* of a comparison: those that satisfy it */
	struct regex *regex;
	struct network_list networks;
};

static enum truth truth(bool holds)
{
	return holds ? TRUTH_YES : TRUTH_NO;
}

static unsigned compare_integers(int64_t a, int64_t b)
{
	return a < b ? BELOW : a > b ? ABOVE : EQUAL;
}

static unsigned compare_texts(struct str a, struct str b)
{
	int order = a.len && b.len ? memcmp(a.ptr, b.ptr, MIN(a.len, b.len)) : 0;

	return order ? compare_integers(order, 0)
		     : compare_integers((int64_t)a.len, (int64_t)b.len);
}

static const char *digits_of(const struct value *number, struct arena *arena)
{
	return number->type == VALUE_INT
		       ? arena_printf(arena, "%" PRId64, number->integer)
		       : arena_copy(arena, number_as_decimal(arena, number->text)).ptr;
}

static unsigned compare_magnitudes(const char *a, const char *b)
{
	unsigned order = compare_integers((int64_t)strcspn(a, "."), (int64_t)strcspn(b, "."));

	return order == EQUAL ? compare_texts(str_from(a), str_from(b)) : order;
}

/* The order of two numbers, or 0 if either is none. From 2^53 on, where neighbours share a double,
 * their digits decide. */
static unsigned compare_numbers(const struct value *a, const struct value *b, struct arena *arena)
{
	double x;
	double y;

	if (a->type == VALUE_INT && b->type == VALUE_INT)
		return compare_integers(a->integer, b->integer);
	if (!value_to_double(a, &x) || !value_to_double(b, &y))
		return 0;
	unsigned order = x < y ? BELOW : x > y ? ABOVE : EQUAL;
	if (order != EQUAL || fabs(x) < 0x1p53)
		return order;
	return compare_magnitudes(digits_of(x > 0 ? a : b, arena), digits_of(x > 0 ? b : a, arena));
}

static enum truth test_equals(const struct condition *leaf, const struct value *value,
			      struct arena *arena)
{
	const struct value *wanted = &leaf->operand;

	if (wanted->type == VALUE_STRING)
		return truth(value->type == VALUE_STRING && str_equal(value->text, wanted->text));
	if (wanted->type == VALUE_BOOL)
		return truth(value->type == VALUE_BOOL && value->boolean == wanted->boolean);
	return truth(compare_numbers(value, wanted, arena) == EQUAL);
}

/* What was typed has no type, so the field's own decides. */
static enum truth test_equals_typed(const struct condition *leaf, const struct value *value,
				    struct arena *arena)
{
	if (value->type == VALUE_STRING)
		return truth(str_equal(value->text, leaf->typed));
	if (value->type == VALUE_NULL)
		return truth(leaf->operand.type == VALUE_NULL);
	return test_equals(leaf, value, arena);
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
	return truth_of_search(regex_search(leaf->regex, value->text, 0));
}

static enum truth test_regexp_as_text(const struct condition *leaf, const struct value *value,
				      struct arena *arena)
{
	struct buf text = {0};

	if (value->type == VALUE_STRING || value->type == VALUE_NULL)
		return test_regexp(leaf, value, arena);
	json_add_value(&text, value);
	struct value printed = value_string(buf_str(&text));
	enum truth result = test_regexp(leaf, &printed, arena);
	buf_free(&text);
	return result;
}

static enum truth test_matches(const struct condition *leaf, const struct value *value,
			       struct arena *arena)
{
	const struct value empty = value_string(STR(""));

	return test_regexp_as_text(leaf, value->type == VALUE_NULL ? &empty : value, arena);
}

static enum truth test_text_range(const struct condition *leaf, const struct value *value,
				  struct arena *arena)
{
	return truth(value->type == VALUE_STRING &&
		     compare_texts(value->text, leaf->typed) & leaf->orders);
}

static enum truth test_time_range(const struct condition *leaf, const struct value *value,
				  struct arena *arena)
{
	int64_t time_ns;

	return truth(value->type == VALUE_STRING && time_parse_iso8601(value->text, &time_ns) &&
		     compare_integers(time_ns, leaf->time_ns) & leaf->orders);
}

static enum truth test_range(const struct condition *leaf, const struct value *value,
			     struct arena *arena)
{
	struct value number = *value;
	struct err ignored;
	int64_t integer;

	/* What dissect and grok cut out of a line is text until it is converted. */
	if (value->type == VALUE_STRING && str_to_i64(value->text, &integer))
		number = value_int(integer);
	else if (value->type == VALUE_STRING &&
		 json_parse(&number, arena, value->text, &ignored) != 0)
		return TRUTH_NO;
	return truth(compare_numbers(&number, &leaf->operand, arena) & leaf->orders);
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

struct field_search {
	const struct condition *leaf;
	struct arena *arena;
	enum truth best;
};

static bool test_value(void *context, const struct value *value)
{
	struct field_search *search = context;
	enum truth found = search->leaf->test(search->leaf, value, search->arena);

	search->best = MAX(search->best, found);
	return found != TRUTH_YES;
}

static enum truth test_field(const struct condition *leaf, const struct event *event,
			     struct arena *arena)
{
	struct field_search search = {leaf, arena, TRUTH_NO};
	struct value value;

	if (leaf->reach == ALL_VALUES_OF_THE_NAME) {
		field_each_value(event, &leaf->field, arena, test_value, &search);
		return search.best;
	}
	if (!event_get(event, arena, &leaf->field, &value)) {
		if (leaf->needs_pod && event_lacks_pod(event))
			return TRUTH_UNKNOWN;
		if (leaf->test != test_matches)
			return TRUTH_NO;
		value = (struct value){.type = VALUE_NULL};
	}
	if (value.type != VALUE_ARRAY || leaf->reach == THE_VALUE)
		return leaf->test(leaf, &value, arena);
	for (uint32_t i = 0; i < value.count && search.best != TRUTH_YES; i++)
		test_value(&search, &value.members[i].value);
	return search.best;
}

bool condition_may_hold(const struct condition *condition, int64_t earliest_ns, int64_t latest_ns)
{
	if (!condition)
		return true;
	if (condition->kind == CONDITION_TIME) {
		int64_t time_ns = condition->time_ns;

		return (condition->orders & BELOW && earliest_ns < time_ns) ||
		       (condition->orders & ABOVE && latest_ns > time_ns) ||
		       (condition->orders & EQUAL && earliest_ns <= time_ns &&
			time_ns <= latest_ns);
	}
	for (const struct condition *part = condition->first;
	     part && condition->kind == CONDITION_ALL; part = part->next)
		if (!condition_may_hold(part, earliest_ns, latest_ns))
			return false;
	return true;
}

enum truth condition_test(const struct condition *condition, const struct event *event,
			  struct arena *arena)
{
	if (!condition)
		return TRUTH_YES;
	if (condition->kind == CONDITION_FIELD)
		return test_field(condition, event, arena);
	if (condition->kind == CONDITION_TIME)
		return truth(condition_may_hold(condition, event->time_ns, event->time_ns));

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

int condition_add_comparison(struct condition **all, struct arena *arena,
			     const struct comparison *comparison, struct err *err)
{
	static const field_test_fn tests[] = {
		[COMPARE_EQUAL] = test_equals_typed, [COMPARE_PATTERN] = test_regexp_as_text,
		[COMPARE_NUMBER] = test_range,	     [COMPARE_TEXT] = test_text_range,
		[COMPARE_TIME] = test_time_range,    [COMPARE_EVENT_TIME] = NULL};
	struct condition leaf = {.kind = tests[comparison->kind] ? CONDITION_FIELD : CONDITION_TIME,
				 .test = tests[comparison->kind],
				 .reach = ALL_VALUES_OF_THE_NAME,
				 .operand = comparison->value,
				 .typed = comparison->text,
				 .time_ns = comparison->time_ns,
				 .orders = comparison->orders};

	if (comparison->kind == COMPARE_PATTERN &&
	    regex_compile(&leaf.regex, arena, comparison->text, err) != 0)
		return -EINVAL;
	if (!*all)
		*all = ARENA_NEW(arena, struct condition);

	struct condition *parent = *all;
	if (comparison->kind == COMPARE_EQUAL && comparison->orders != EQUAL) {
		parent = add_part(parent, arena);
		parent->kind = CONDITION_NOT;
	}
	if (comparison->fields.count > 1) {
		parent = add_part(parent, arena);
		parent->kind = CONDITION_ANY;
	}
	for (size_t i = 0; i < comparison->fields.count; i++) {
		leaf.field = comparison->fields.items[i];
		*add_part(parent, arena) = leaf;
	}
	return 0;
}

/* Adds a test of a field to `parent`, where the caller completes it as parent->last. */
static int add_leaf(struct condition *parent, struct str field, field_test_fn test,
		    const struct conf_node *node, struct err *err)
{
	struct condition *leaf = add_part(parent, node->arena);

	leaf->kind = CONDITION_FIELD;
	leaf->test = test;
	leaf->needs_pod = pod_fields_may_be_meant(field);
	if (test == test_contains || test == test_regexp || test == test_network)
		leaf->reach = ITS_ITEMS;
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

static int add_matches(void *context, const char *field, struct conf_node *node, struct err *err)
{
	struct condition *parent = context;
	int rc = add_regexp(context, field, node, err);

	parent->last->test = test_matches;
	parent->last->reach = THE_VALUE;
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
	    !compare_numbers(limit, limit, node->arena))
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
	{"equals", add_equals, NULL},
	{"contains", add_contains, NULL},
	{"regexp", add_regexp, NULL},
	{"matches", add_matches, NULL},
	{"range", add_range, NULL},
	{"network", add_network, NULL},
	{"has_fields", NULL, add_has_fields},
	{"and", NULL, add_all},
	{"or", NULL, add_any},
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
