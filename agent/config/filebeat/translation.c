#include "agent/config/filebeat/translation.h"

#include "core/base/utf8.h"
#include "core/config/expand.h"
#include "inputs/registry.h"

void translation_note(struct translation *translation, int rc, const struct err *cause)
{
	if (rc == 0 || translation->rc != 0)
		return;
	translation->rc = rc;
	*translation->err = *cause;
}

static bool has_value(const struct conf_node *node)
{
	CONF_EACH (child, node)
		if (has_value(child))
			return true;
	return node->kind == CONF_SCALAR;
}

void translation_warn(struct translation *translation, const struct conf_node *node,
		      const char *text)
{
	struct err line;

	conf_error(node, &line, "%s", text);
	utf8_add_printable(translation->warnings, str_from(line.text));
	buf_add_char(translation->warnings, '\n');
}

/* The node stays among its siblings, so that later messages still count items rightly. */
static void empty(struct conf_node *node)
{
	*node = (struct conf_node){.key = node->key,
				   .file = node->file,
				   .line = node->line,
				   .arena = node->arena,
				   .parent = node->parent,
				   .next = node->next};
}

void translation_ignore(struct translation *translation, struct conf_node *node, const char *reason)
{
	if (node && has_value(node))
		translation_warn(translation, node,
				 arena_printf(node->arena, "has no effect%s%s", reason ? ": " : "",
					      reason ? reason : ""));
	if (node)
		empty(node);
}

void translation_refuse(struct translation *translation, struct conf_node *node, const char *reason)
{
	struct err cause;

	if (node && has_value(node))
		translation_note(translation,
				 conf_error(node, &cause, "is not supported: %s", reason), &cause);
	if (node)
		empty(node);
}

/* Whether there is a variable. On the way, Filebeat's $$ becomes the $ that it stands for. */
static bool prepare_variables(struct conf_node *node)
{
	bool has_variable = false;

	CONF_EACH (child, node)
		has_variable = prepare_variables(child) || has_variable;
	if (!node->text || !strchr(node->text, '$'))
		return has_variable;

	struct buf text = {0};
	for (const char *at = node->text; *at; at++) {
		buf_add_char(&text, *at);
		at += at[0] == '$' && at[1] == '$' && at[2] != '{';
	}
	conf_set(node, buf_cstr(&text));
	buf_free(&text);
	return strstr(node->text, "${") != NULL;
}

static void expand(struct translation *translation, struct conf_node *node)
{
	struct err cause;

	if (prepare_variables(node))
		translation_note(translation, conf_expand(node, translation->scope, &cause),
				 &cause);
}

/* Moves the value to a copy of the node, so that messages still name its file and line. */
static struct conf_node *take_unexpanded(struct conf_node *map, const char *key)
{
	struct conf_node *node = conf_find(map, key);

	if (!node || node->kind == CONF_NULL)
		return NULL;
	struct conf_node *copy = ARENA_NEW(node->arena, struct conf_node);
	*copy = *node;
	CONF_EACH (child, copy)
		child->parent = copy;
	empty(node);
	return copy;
}

struct conf_node *translation_take(struct translation *translation, struct conf_node *map,
				   const char *key)
{
	struct conf_node *node = take_unexpanded(map, key);

	if (node)
		expand(translation, node);
	return node;
}

static void take_as(struct translation *translation, const struct setting_kind *kind,
		    struct conf_node *map, const char *key, void *member)
{
	struct conf_node *node = translation_take(translation, map, key);
	struct err cause;

	if (node)
		translation_note(translation,
				 kind->parse(&(struct setting){.kind = kind}, node, member, &cause),
				 &cause);
}

const char *translation_take_text(struct translation *translation, struct conf_node *map,
				  const char *key, const char *fallback)
{
	const char *text = NULL;

	take_as(translation, &as_text, map, key, &text);
	return text ? text : fallback;
}

bool translation_take_bool(struct translation *translation, struct conf_node *map, const char *key,
			   bool fallback)
{
	take_as(translation, &as_bool, map, key, &fallback);
	return fallback;
}

struct conf_node *translation_take_list(struct translation *translation, struct conf_node *map,
					const char *key)
{
	struct conf_node *list = take_unexpanded(map, key);

	if (list && list->kind == CONF_SCALAR)
		expand(translation, list);
	if (list)
		setting_make_list(list);
	return list;
}

struct conf_node *translation_move(struct translation *translation, struct conf_node *from,
				   const char *key, struct conf_node *to, const char *new_key)
{
	struct conf_node *node = translation_take(translation, from, key);
	struct conf_node *place = node ? conf_reach(to, new_key) : NULL;

	if (place)
		conf_copy(place, node);
	else
		translation_refuse(translation, node, "another key stands for the same setting");
	return place;
}

void translation_apply(struct translation *translation, const struct key_rule *rules,
		       struct conf_node *from, struct conf_node *to)
{
	for (const struct key_rule *rule = rules; rule && rule->key; rule++) {
		if (rule->action == KEY_RENAMED)
			translation_move(translation, from, rule->key, to, rule->text);
		else if (rule->action == KEY_IGNORED)
			translation_ignore(translation, conf_find(from, rule->key), rule->text);
		else
			translation_refuse(translation, conf_find(from, rule->key), rule->text);
	}
}

static struct str without_ends(struct str text, const char *firsts)
{
	text = str_trim(text);
	return text.len >= 2 && strchr(firsts, text.ptr[0]) ? str_of(text.ptr + 1, text.len - 2)
							    : text;
}

/* Filebeat reads a variable that holds a,b or ["a", "b"] as a list. */
static void split_list(struct conf_node *node)
{
	struct str rest = without_ends(str_from(node->text), strchr(node->text, '"') ? "[" : "");
	bool is_secret = node->is_secret;

	empty(node);
	for (struct str item; rest.len;) {
		str_cut(&rest, ',', &item);
		conf_set(conf_append(node), arena_copy(node->arena, without_ends(item, "\"'")).ptr)
			->is_secret = is_secret;
	}
}

/* To Filebeat -1 is no limit and "" is no choice, which is what leaving them out gives. */
static bool stands_for_default(const struct setting *setting, const char *text)
{
	if (setting->kind == &as_duration || setting->kind == &as_count)
		return strcmp(text, "-1") == 0;
	return setting->kind == &as_choice && !*text;
}

/* To Filebeat 0 turns off a limit or an interval that Holdfast cannot do without. */
static void drop_refused_zero(struct translation *translation, const struct setting *setting,
			      struct conf_node *node)
{
	const struct setting_kind *kind = setting->kind;
	bool is_number = kind == &as_duration || kind == &as_count || kind == &as_size;
	uint64_t number;
	struct err left_to_native_check;

	if (node && node->text && is_number && setting->min > 0 &&
	    kind->parse(&(struct setting){.kind = kind}, node, &number, &left_to_native_check) ==
		    0 &&
	    number == 0)
		translation_ignore(translation, node, "it cannot be 0, so the default applies");
}

/* The last one stays, for the native check to refuse. */
static void drop_old_tls_versions(struct translation *translation, struct conf_node *versions)
{
	CONF_EACH (version, versions) {
		if (versions->count > 1 && version->text &&
		    (strcmp(version->text, "TLSv1.0") == 0 ||
		     strcmp(version->text, "TLSv1.1") == 0)) {
			translation_warn(translation, version, "has no effect: TLS starts at 1.2");
			conf_detach(version);
		}
	}
}

struct moving {
	struct translation *translation;
	struct conf_node *from;
	struct conf_node *to;
};

static int move_setting(void *context, const char *name, const struct setting *setting,
			size_t offset)
{
	const struct moving *moving = context;
	const char *written = conf_text(moving->from, name);
	bool is_variable = written && str_starts_with(str_from(written), STR("${"));

	if (written && stands_for_default(setting, written)) {
		take_unexpanded(moving->from, name);
		return 0;
	}
	struct conf_node *moved =
		translation_move(moving->translation, moving->from, name, moving->to, name);
	if (moved && moved->text && is_variable && setting->kind == &as_list)
		split_list(moved);
	drop_refused_zero(moving->translation, setting, conf_find(moving->to, name));
	if (strcmp(name, "ssl.supported_protocols") == 0)
		drop_old_tls_versions(moving->translation, moved);
	return 0;
}

void translation_move_known(struct translation *translation, const struct setting *table,
			    struct conf_node *from, struct conf_node *to)
{
	settings_each(table, move_setting, &(struct moving){translation, from, to});
}

void translation_finish(struct translation *translation, struct conf_node *section)
{
	CONF_EACH (child, section) {
		if (child->kind == CONF_MAP)
			translation_finish(translation, child);
		else
			translation_ignore(translation, child, NULL);
	}
}

void translation_finish_connection(struct translation *translation, struct conf_node *section)
{
	static const char reason[] = "without it the connection would be less protected";

	translation_ignore(translation, conf_find(section, "ssl.renegotiation"), NULL);
	translation_refuse(translation, conf_find(section, "tls"), "since Filebeat 5 it is `ssl`");
	translation_refuse(translation, conf_find(section, "kerberos"), reason);
	CONF_EACH (child, conf_find(section, "ssl"))
		translation_refuse(translation, child, reason);
	translation_finish(translation, section);
}

struct conf_node *native_append(struct conf_node *map, const char *list,
				const struct conf_node *source)
{
	struct conf_node *item = conf_append(conf_reach(map, list));

	item->kind = CONF_MAP;
	item->file = source->file;
	item->line = source->line;
	return item;
}

void native_default(struct conf_node *map, const char *key, const char *text)
{
	struct conf_node *node = conf_reach(map, key);

	if (node && node->kind == CONF_NULL)
		conf_set(node, text);
}

const struct setting *native_input_settings(struct translation *translation,
					    const struct conf_node *to, const char *type_name)
{
	struct conf_node name = *to;
	const struct input_type *type;
	struct err cause;

	name.text = type_name;
	int rc = input_type_find(&type, &name, &cause);
	translation_note(translation, rc, &cause);
	return rc == 0 ? type->settings : NULL;
}
