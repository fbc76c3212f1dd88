#include "agent/convert/convert.h"

#include "agent/config/config.h"
#include "agent/convert/fluent_bit/fluent_bit.h"
#include "agent/convert/fluentd/fluentd.h"
#include "agent/convert/writer.h"
#include "core/config/expand.h"
#include "core/config/yaml.h"

#include <ctype.h>

struct reading {
	struct converter *converter;
	enum dialect dialect;
};

static void read_main_file(void *context, const char *path, struct str text)
{
	const struct reading *reading = context;
	struct converter *converter = reading->converter;

	switch (reading->dialect == DIALECT_UNKNOWN ? dialect_detect(text) : reading->dialect) {
	case DIALECT_FLUENT_BIT:
		fluent_bit_convert(converter, path, text);
		break;
	case DIALECT_LOGSTASH:
		converter_fail(converter, NULL, "%s: %s", path, dialect_advice(DIALECT_LOGSTASH));
		break;
	case DIALECT_FLUENTD:
		fluentd_convert(converter, path, text);
		break;
	case DIALECT_UNKNOWN:
		converter_fail(converter, NULL,
			       "%s looks like neither Fluent Bit's nor Fluentd's configuration; "
			       "--from says which it is. A filebeat.yml runs as it is",
			       path);
		break;
	}
}

static bool is_empty_filter(const struct conf_node *route)
{
	const struct conf_node *processors = conf_find(route, "processors");

	return conf_find(route, "filter") && processors && processors->count == 0;
}

static void remove_empty_filters(struct conf_node *table)
{
	CONF_EACH (route, table)
		if (is_empty_filter(route))
			conf_detach(route);
}

/* Puts the sections in the order in which an event meets them, after any others. */
static void arrange(struct conf_node *root)
{
	static const char *const order[] = {"inputs", "processors", "routes", "labels", "outputs"};
	struct conf_node *sections[ARRAY_SIZE(order)];

	remove_empty_filters(conf_find(root, "routes"));
	CONF_EACH (table, conf_find(root, "labels"))
		remove_empty_filters(table);
	for (size_t i = 0; i < ARRAY_SIZE(order); i++)
		sections[i] = conf_detach(conf_find(root, order[i]));
	for (size_t i = 0; i < ARRAY_SIZE(order); i++)
		if (sections[i] && sections[i]->count)
			conf_copy(conf_reach(root, order[i]), sections[i]);
}

static int is_in_variable(int byte)
{
	return byte != '}' && byte != ':' && byte != '$';
}

/* Gives each variable that has no value here one that fits a host, a port or a name. */
static void supply_variables(struct converter *converter, const struct conf_node *node,
			     struct conf_node *scope)
{
	for (struct str rest = str_from(node->text ? node->text : ""); rest.len;) {
		if (str_take(&rest, STR("$${")))
			continue;
		if (!str_take(&rest, STR("${"))) {
			rest = str_skip(rest, 1);
			continue;
		}
		const char *name =
			arena_copy(node->arena, str_take_while(&rest, is_in_variable)).ptr;
		const char *value = conf_environment(node->arena, name);
		struct conf_node *stand_in;

		if (!str_take_char(&rest, '}') || (value && *value) || conf_find(scope, name) ||
		    !(stand_in = conf_reach(scope, name)))
			continue;
		conf_set(stand_in, "1");
		converter_note(converter, NULL, "%s:%u: Holdfast will need %s in its environment",
			       node->file, node->line, name);
	}
	CONF_EACH (child, node)
		supply_variables(converter, child, scope);
}

/* Makes messages about what was written point at the directives that it came from. */
static void copy_places(struct conf_node *node, const struct conf_node *from)
{
	node->file = from->file;
	node->line = from->line;
	from = from->first;
	for (node = node->first; node && from; node = node->next, from = from->next)
		copy_places(node, from);
}

static int load(struct converter *converter, const struct conf_node *root, struct str text,
		struct err *err)
{
	struct conf_node *scope = conf_new(converter->arena, CONF_NULL, "");
	struct conf_node *written;
	struct config *config = NULL;
	int rc = conf_parse(&written, converter->arena, "the result", text, err);

	if (rc != 0)
		return rc;
	copy_places(written, root);
	conf_copy(scope, written);
	supply_variables(converter, written, scope);
	rc = conf_expand(written, scope, err);
	if (rc == 0)
		rc = config_from_tree(&config, written, NULL, err);
	config_release(config);
	return rc;
}

static void add_heading(struct buf *yaml, const struct converter *converter)
{
	struct arena *arena = converter->arena;

	writer_add_comment(yaml, 0, arena_printf(arena, "Converted from %s.", converter->path));
	for (const struct finding *finding = converter->findings; finding; finding = finding->next)
		writer_add_comment(yaml, 0,
				   arena_printf(arena, "%s: %s",
						finding->is_failure ? "NOT CONVERTED" : "Note",
						finding->text));
}

void convert_file(struct converter *converter, enum dialect dialect, struct buf *yaml)
{
	struct conf_node *root = converter->native;
	struct buf body = {0};
	struct err err;

	converter_read(converter, NULL, converter->path, read_main_file,
		       &(struct reading){converter, dialect});
	arrange(root);
	if (converter->failure_count == 0 && !conf_find(root, "inputs"))
		converter_fail(converter, NULL, "%s has no input; name the main file",
			       converter->path);
	writer_add_config(&body, root);
	if (converter->failure_count == 0 && load(converter, root, buf_str(&body), &err) != 0)
		converter_fail(converter, NULL, "%s", err.text);
	add_heading(yaml, converter);
	buf_add_str(yaml, buf_str(&body));
	buf_free(&body);
}
