/* The kinds of setting that every layer uses. */
#include "core/config/setting.h"

#include "core/base/units.h"
#include "core/base/url.h"
#include "core/config/suggest.h"

#include <strings.h>

int setting_expect_scalar(const struct setting *setting, const struct conf_node *node,
			  struct err *err)
{
	static const char *const found[] = {
		[CONF_NULL] = "nothing", [CONF_LIST] = "a list", [CONF_MAP] = "keys with values"};

	if (node->kind == CONF_SCALAR)
		return 0;
	return conf_error(node, err, "expected %s, found %s", setting->kind->name,
			  found[node->kind]);
}

void setting_make_list(struct conf_node *node)
{
	if (node->kind == CONF_LIST)
		return;
	struct conf_node lone = *node;
	node->first = node->last = NULL;
	node->count = 0;
	node->text = NULL;
	conf_copy(conf_append(node), &lone);
}

static int bad_value(const struct conf_node *node, const char *expected, struct err *err)
{
	return conf_error(node, err, "\"%.100s\" is not %s",
			  node->is_secret ? SECRET_MASK : node->text, expected);
}

static int parse_bool(const struct setting *setting, struct conf_node *node, void *member,
		      struct err *err)
{
	static const char *const words[] = {"false", "true", "no", "yes", "off", "on"};
	int rc = setting_expect_scalar(setting, node, err);

	if (rc != 0)
		return rc;
	for (size_t i = 0; i < ARRAY_SIZE(words); i++) {
		if (strcasecmp(node->text, words[i]) == 0) {
			*(bool *)member = i % 2;
			return 0;
		}
	}
	return bad_value(node, "true or false", err);
}

int conf_read_bool(struct conf_node *node, bool *truth, struct err *err)
{
	return node ? parse_bool(&(struct setting){.kind = &as_bool}, node, truth, err) : 0;
}

struct quantity {
	bool (*parse)(struct str text, uint64_t *number);
	struct phrase (*show)(uint64_t number);
	const char *expected;
};

static int parse_quantity(const struct quantity *quantity, const struct setting *setting,
			  const struct conf_node *node, uint64_t *number, struct err *err)
{
	int rc = setting_expect_scalar(setting, node, err);

	if (rc != 0)
		return rc;
	if (!quantity->parse(str_from(node->text), number))
		return bad_value(node, quantity->expected, err);
	if (*number < setting->min)
		return conf_error(node, err, "must be at least %s",
				  quantity->show(setting->min).text);
	if (setting->max && *number > setting->max)
		return conf_error(node, err, "must be at most %s",
				  quantity->show(setting->max).text);
	return 0;
}

static int parse_count(const struct setting *setting, struct conf_node *node, void *member,
		       struct err *err)
{
	static const struct quantity count = {str_to_u64, units_count, "a whole number"};

	return parse_quantity(&count, setting, node, member, err);
}

static int parse_size(const struct setting *setting, struct conf_node *node, void *member,
		      struct err *err)
{
	static const struct quantity size = {units_parse_size, units_size, "a size such as 64MiB"};

	return parse_quantity(&size, setting, node, member, err);
}

static bool parse_bytes_a_second(struct str text, uint64_t *rate)
{
	if (str_ends_with(text, STR("/s")))
		text.len -= 2;
	/* "Mb/s" is how bits are written; taking it for bytes would be eight times too fast. */
	return !str_ends_with(text, STR("b")) && units_parse_size(text, rate);
}

static int parse_rate(const struct setting *setting, struct conf_node *node, void *member,
		      struct err *err)
{
	static const struct quantity rate = {parse_bytes_a_second, units_size,
					     "a rate in bytes, such as 64KiB/s"};

	return parse_quantity(&rate, setting, node, member, err);
}

static int parse_duration(const struct setting *setting, struct conf_node *node, void *member,
			  struct err *err)
{
	static const struct quantity duration = {units_parse_duration, units_duration,
						 "a duration such as 500ms, 2h45m or 90d"};

	return parse_quantity(&duration, setting, node, member, err);
}

static int parse_text(const struct setting *setting, struct conf_node *node, void *member,
		      struct err *err)
{
	*(const char **)member = node->text;
	if (setting->required && node->text && !*node->text)
		return conf_error(node, err, "must not be empty");
	return setting_expect_scalar(setting, node, err);
}

static int parse_choice(const struct setting *setting, struct conf_node *node, void *member,
			struct err *err)
{
	struct suggestion suggestion = {.typed = node->text};
	int rc = setting_expect_scalar(setting, node, err);

	if (rc != 0)
		return rc;
	for (int i = 0; setting->choices[i]; i++) {
		if (strcasecmp(node->text, setting->choices[i]) == 0) {
			*(int *)member = i;
			return 0;
		}
		suggest_consider(&suggestion, setting->choices[i]);
	}
	return suggest_error(&suggestion, node, "value", err);
}

static int parse_list(const struct setting *setting, struct conf_node *node, void *member,
		      struct err *err)
{
	struct text_list *list = member;

	setting_make_list(node);
	if (setting->required && node->count == 0)
		return conf_error(node, err, "must not be empty");
	*list = (struct text_list){arena_array(node->arena, node->count, sizeof(char *)), 0};
	CONF_EACH (item, node) {
		int rc = setting_expect_scalar(setting, item, err);

		if (rc != 0)
			return rc;
		list->items[list->count++] = item->text;
	}
	return 0;
}

static int parse_regex(const struct setting *setting, struct conf_node *node, void *member,
		       struct err *err)
{
	int rc = setting_expect_scalar(setting, node, err);

	if (rc == 0 && regex_compile(member, node->arena, str_from(node->text), err) != 0)
		return conf_error(node, err, "%s", err->text);
	return rc;
}

static int parse_regexes(const struct setting *setting, struct conf_node *node, void *member,
			 struct err *err)
{
	struct regex_list *list = member;

	setting_make_list(node);
	*list = (struct regex_list){arena_array(node->arena, node->count, sizeof(void *)), 0};
	CONF_EACH (item, node) {
		int rc = parse_regex(setting, item, &list->items[list->count++], err);

		if (rc != 0)
			return rc;
	}
	return 0;
}

static int parse_section(const struct setting *setting, struct conf_node *node, void *member,
			 struct err *err)
{
	*(struct conf_node **)member = node;
	return 0;
}

const struct setting_kind as_bool = {"true or false", parse_bool};
const struct setting_kind as_count = {"a number", parse_count};
const struct setting_kind as_size = {"a size", parse_size};
const struct setting_kind as_rate = {"a rate", parse_rate};
const struct setting_kind as_duration = {"a duration", parse_duration};
const struct setting_kind as_text = {"text", parse_text};
const struct setting_kind as_choice = {"a choice", parse_choice};
const struct setting_kind as_list = {"a list of text", parse_list};
const struct setting_kind as_regex = {"a regular expression", parse_regex};
const struct setting_kind as_regexes = {"a list of regular expressions", parse_regexes};
const struct setting_kind as_section = {"a section", parse_section};
