#include "core/event/kinds.h"

#include "core/event/json.h"

#include <strings.h>

static struct value scalar_value(const struct conf_node *node)
{
	struct str text = str_from(node->text);
	struct value parsed;
	struct err ignored;

	/* YAML has True and TRUE as well. */
	if (!node->is_quoted &&
	    (strcasecmp(node->text, "true") == 0 || strcasecmp(node->text, "false") == 0))
		return value_bool(strcasecmp(node->text, "true") == 0);
	if (!node->is_quoted && json_parse(&parsed, node->arena, text, &ignored) == 0 &&
	    (parsed.type == VALUE_INT || parsed.type == VALUE_NUMBER))
		return parsed;
	return value_string(text);
}

struct value value_from_conf(const struct conf_node *node)
{
	if (node->kind == CONF_NULL)
		return (struct value){.type = VALUE_NULL};
	if (node->kind == CONF_SCALAR)
		return scalar_value(node);

	struct value container = node->kind == CONF_MAP ? VALUE_EMPTY_OBJECT : VALUE_EMPTY_ARRAY;
	CONF_EACH (child, node)
		value_append(node->arena, &container, child->key ? str_from(child->key) : STR_NONE,
			     value_from_conf(child));
	return value_share(container);
}

int field_from_conf(struct path *field, const char *name, const struct conf_node *node,
		    struct err *err)
{
	if (strstr(name, "%{") || strncmp(name, "$.", 2) == 0 || strncmp(name, "$[", 2) == 0)
		return conf_error(node, err,
				  "expected the plain name of a field, such as a.b or [a][b]");
	if (path_parse(field, node->arena, str_from(name), err) != 0)
		return conf_error(node, err, "%s", err->text);
	return 0;
}

static int parse_field(const struct setting *setting, struct conf_node *node, void *member,
		       struct err *err)
{
	int rc = setting_expect_scalar(setting, node, err);

	if (rc != 0)
		return rc;
	if (setting->required && !*node->text)
		return conf_error(node, err, "must not be empty");
	return field_from_conf(member, node->text, node, err);
}

static int parse_fields(const struct setting *setting, struct conf_node *node, void *member,
			struct err *err)
{
	struct path_list *list = member;

	setting_make_list(node);
	*list = (struct path_list){arena_array(node->arena, node->count, sizeof(struct path)), 0};
	CONF_EACH (item, node) {
		int rc = parse_field(setting, item, &list->items[list->count++], err);

		if (rc != 0)
			return rc;
	}
	return 0;
}

static int parse_object(const struct setting *setting, struct conf_node *node, void *member,
			struct err *err)
{
	if (node->kind != CONF_MAP)
		return conf_error(node, err, "expected keys with values");
	*(struct value *)member = value_from_conf(node);
	return 0;
}

const struct setting_kind as_field = {"a field name", parse_field};
const struct setting_kind as_fields = {"a list of field names", parse_fields};
const struct setting_kind as_object = {"keys with values", parse_object};
