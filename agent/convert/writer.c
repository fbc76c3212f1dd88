#include "agent/convert/writer.h"

#include "core/base/utf8.h"

#include <ctype.h>
#include <strings.h>

enum { LINE_WIDTH = 100, INDENT = 2 };

/* YAML refuses these characters as they are, or takes them for the end of a line. */
static bool needs_escape(uint32_t code)
{
	return utf8_is_control(code) || code == 0xfeff || code == 0xfffe || code == 0xffff;
}

static void add_escaped(struct buf *out, struct str text, const char *quoted)
{
	while (text.len) {
		uint32_t code = utf8_take(&text);

		if (code == '\n' || code == '\t')
			buf_add_str(out, code == '\n' ? STR("\\n") : STR("\\t"));
		else if (needs_escape(code))
			buf_printf(out, "\\u%04x", code);
		else if (code < 0x80 && strchr(quoted, (int)code))
			buf_printf(out, "\\%c", (char)code);
		else
			utf8_add_char(out, code);
	}
}

void writer_add_comment(struct buf *out, int indent, const char *text)
{
	buf_printf(out, "%*s# ", indent, "");
	add_escaped(out, str_from(text), "");
	buf_add_char(out, '\n');
}

/* Whether it needs no quotes. Text that a reader might take for a number or a truth gets them. */
static bool is_plain(const char *text, bool is_text)
{
	static const char *const typed[] = {"true", "false", "on",  "off",	"yes", "no",
					    "y",    "n",     "inf", "infinity", "nan"};

	for (size_t i = 0; is_text && i < ARRAY_SIZE(typed); i++)
		if (strcasecmp(text, typed[i]) == 0)
			return false;
	if (!*text || strcasecmp(text, "null") == 0 || strcmp(text, "-") == 0 ||
	    (is_text && !isalpha((unsigned char)*text) && !strchr("/_", *text)))
		return false;
	for (; *text; text++)
		if (!isalnum((unsigned char)*text) && !strchr("_-./", *text))
			return false;
	return true;
}

static void add_text(struct buf *out, const char *text, bool is_text)
{
	bool has_escapes = false;

	for (struct str rest = str_from(text); rest.len && !has_escapes;)
		has_escapes = needs_escape(utf8_take(&rest));
	if (is_plain(text, is_text)) {
		buf_add_str(out, str_from(text));
	} else if (has_escapes) {
		buf_add_char(out, '"');
		add_escaped(out, str_from(text), "\"\\");
		buf_add_char(out, '"');
	} else {
		buf_add_char(out, '\'');
		for (; *text; text++)
			buf_add(out, *text == '\'' ? "''" : text, *text == '\'' ? 2 : 1);
		buf_add_char(out, '\'');
	}
}

/* Adds the key, joined by dots to those of the maps of one key below it, and returns the value. The
 * name of a processor or parser, and a section's, stand alone. */
static const struct conf_node *add_key(struct buf *out, const struct conf_node *node)
{
	const struct conf_node *map = node->parent;
	bool stands_alone = !map->parent || (!map->key && map->count == 1);
	struct buf path = {0};

	buf_add_str(&path, str_from(node->key));
	while (!stands_alone && node->kind == CONF_MAP && node->count == 1 &&
	       strcmp(node->key, "fields") != 0) {
		node = node->first;
		buf_printf(&path, ".%s", node->key);
	}
	add_text(out, buf_cstr(&path), false);
	buf_add_char(out, ':');
	buf_free(&path);
	return node;
}

/* Stops soon after `out` has reached `limit`. */
static void add_flow(struct buf *out, const struct conf_node *node, size_t limit)
{
	if (node->kind == CONF_NULL) {
		buf_add_str(out, STR("null"));
		return;
	}
	if (node->kind == CONF_SCALAR) {
		add_text(out, node->text ? node->text : "", node->is_quoted);
		return;
	}
	buf_add_char(out, node->kind == CONF_LIST ? '[' : '{');
	for (const struct conf_node *child = node->first; child && out->len <= limit;
	     child = child->next) {
		const struct conf_node *value = child;

		if (child != node->first)
			buf_add_str(out, STR(", "));
		if (node->kind == CONF_MAP) {
			value = add_key(out, child);
			buf_add_char(out, ' ');
		}
		add_flow(out, value, limit);
	}
	buf_add_char(out, node->kind == CONF_LIST ? ']' : '}');
}

/* Whether it is a list of inputs, routes or outputs. */
static bool is_table(const struct conf_node *node)
{
	const struct conf_node *map = node->parent;

	return node->kind == CONF_LIST && node->count && node->first->kind == CONF_MAP &&
	       (!map->parent || (map->key && strcmp(map->key, "labels") == 0));
}

static bool holds_maps(const struct conf_node *node)
{
	return node->count &&
	       (is_table(node) || is_table(node->first) ||
		(node->kind == CONF_LIST && node->count > 1 && node->first->kind == CONF_MAP));
}

/* Ends the line with the value, unless that is better written as a block. */
static bool add_on_line(struct buf *out, const struct conf_node *node)
{
	const char *line_end = memrchr(out->data, '\n', out->len);
	size_t limit = (line_end ? (size_t)(line_end + 1 - out->data) : 0) + LINE_WIDTH;
	size_t start = out->len;

	if (holds_maps(node))
		return false;
	buf_add_char(out, ' ');
	add_flow(out, node, limit);
	if (node->count && out->len > limit) {
		out->len = start;
		return false;
	}
	buf_add_char(out, '\n');
	return true;
}

static void add_place(struct buf *out, const struct conf_node *node, int indent)
{
	const char *slash = strrchr(node->file, '/');

	if (node->line == 0)
		return;
	writer_add_comment(
		out, indent,
		arena_printf(node->arena, "%s:%u", slash ? slash + 1 : node->file, node->line));
}

static void add_block(struct buf *out, const struct conf_node *node, int indent, bool follows_dash);

static void add_member(struct buf *out, const struct conf_node *member, int indent)
{
	const struct conf_node *value = add_key(out, member);

	if (!add_on_line(out, value)) {
		buf_add_char(out, '\n');
		add_block(out, value, indent + INDENT, false);
	}
}

/* Of a processor, the name stands outside the braces. */
static void add_item(struct buf *out, const struct conf_node *item, int indent)
{
	bool is_named = item->kind == CONF_MAP && item->count == 1;

	buf_add_char(out, '-');
	if (is_named || !add_on_line(out, item))
		add_block(out, item, indent + INDENT, true);
}

static void add_block(struct buf *out, const struct conf_node *node, int indent, bool follows_dash)
{
	const struct conf_node *before = NULL;

	CONF_EACH (child, node) {
		if (is_table(node) &&
		    (!before || before->line != child->line || before->file != child->file))
			add_place(out, child, indent);
		buf_printf(out, "%*s", follows_dash && !before ? 1 : indent, "");
		if (node->kind == CONF_MAP)
			add_member(out, child, indent);
		else
			add_item(out, child, indent);
		before = child;
	}
}

void writer_add_config(struct buf *out, const struct conf_node *root)
{
	CONF_EACH (section, root) {
		buf_add_char(out, '\n');
		add_member(out, section, 0);
	}
}
