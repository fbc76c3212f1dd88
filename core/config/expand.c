#include "core/config/expand.h"

#include "core/base/file.h"
#include "core/base/secret.h"
#include "core/base/utf8.h"

#include <sys/utsname.h>

enum { MAX_DEPTH = 16, MAX_LOOKUPS = 10000, SHORTEST_PATH = 3, SHORTEST_TOKEN = 8 };
#define MAX_VALUE MIB
#define MAX_TREE (32 * MIB)

struct expansion {
	struct conf_node *node;
	const struct conf_node *scope;
	struct buf out;
	unsigned lookups;
	struct err *err;
};

static int expand_text(struct expansion *expansion, struct str text, unsigned depth);

/* The length of the variable that text starts with, braces included; 0 if it is not closed. */
static size_t variable_length(struct str text)
{
	size_t open = 0;

	for (size_t i = 0; i < text.len; i++) {
		if (text.ptr[i] == '$' && i + 1 < text.len && strchr("{}$", text.ptr[i + 1]))
			open += text.ptr[++i] == '{';
		else if (text.ptr[i] == '}' && --open == 0)
			return i + 1;
	}
	return 0;
}

/* A URL is shown in a form of its own, and a receiver sees only its path. Of that, a long part may
 * be a token, and a short one is a word such as "logs". */
static void register_secret(struct str secret)
{
	const char *scheme_end = str_find(secret, STR("://"));
	struct str path;
	struct str part;

	secret_register(secret);
	if (!scheme_end)
		return;
	secret = str_skip(secret, (size_t)(scheme_end - secret.ptr) + strlen("://"));
	str_cut(&secret, '?', &path);
	if (str_cut(&path, '/', &part) && path.len >= SHORTEST_PATH)
		secret_register(str_of(path.ptr - 1, path.len + 1));
	while (path.len > 0) {
		str_cut(&path, '/', &part);
		if (part.len >= SHORTEST_TOKEN)
			secret_register(part);
	}
}

/* What an editor leaves around a secret is no part of it. An empty one could let anyone in. */
static int add_secret(struct buf *out, const char *path, struct err *err)
{
	struct buf contents = {0};
	int rc = file_read(path, MAX_VALUE, &contents, err);
	struct str secret = str_trim(utf8_without_bom(buf_str(&contents)));

	if (rc == 0 && secret.len == 0)
		rc = err_set(err, -EINVAL, "%s is empty", path);
	if (rc == 0 && memchr(secret.ptr, '\0', secret.len))
		rc = err_set(err, -EINVAL, "%s is not text; save it as UTF-8", path);
	if (rc == 0) {
		register_secret(secret);
		buf_add_str(out, secret);
	}
	buf_free(&contents);
	return rc;
}

static int expand_file(struct expansion *expansion, struct str path_text, unsigned depth)
{
	struct buf *out = &expansion->out;
	size_t start = out->len;
	int rc = expand_text(expansion, path_text, depth);

	if (rc != 0)
		return rc;
	const char *path = arena_copy(expansion->node->arena, str_skip(buf_str(out), start)).ptr;
	out->len = start;
	if (add_secret(out, path, expansion->err) != 0)
		return conf_error(expansion->node, expansion->err, "%s", expansion->err->text);
	expansion->node->is_secret = true;
	return 0;
}

const char *conf_environment(struct arena *arena, const char *name)
{
	const char *value = getenv(name);
	struct utsname machine;

	if (!value && strcmp(name, "HOSTNAME") == 0 && uname(&machine) == 0)
		return arena_copy(arena, str_from(machine.nodename)).ptr;
	return value;
}

static int expand_variable(struct expansion *expansion, struct str body, unsigned depth)
{
	struct conf_node *node = expansion->node;
	struct str name_text;
	bool has_operand = str_cut(&body, ':', &name_text);

	if (has_operand && str_equal(name_text, STR("file")))
		return expand_file(expansion, body, depth);

	const char *name = arena_copy(node->arena, name_text).ptr;
	const struct conf_node *key = conf_find(expansion->scope, name);
	/* `A: ${A}` means the environment's. */
	if (key && (!key->text || (depth == 1 && strcmp(key->text, node->text) == 0)))
		key = NULL;
	const char *value = key ? key->text : conf_environment(node->arena, name);
	bool is_set = value && *value;

	if (str_starts_with(body, STR("+")))
		return is_set ? expand_text(expansion, str_skip(body, 1), depth) : 0;
	if (is_set && key) {
		node->is_secret = node->is_secret || key->is_secret;
		return expand_text(expansion, str_from(value), depth);
	}
	if (is_set) {
		buf_add_str(&expansion->out, str_from(value));
		return 0;
	}
	if (str_starts_with(body, STR("?")))
		return conf_error(node, expansion->err, "%s is not set: %.*s", name,
				  STR_ARG(str_skip(body, 1)));
	if (!has_operand)
		return conf_error(node, expansion->err,
				  "%s is not set; set it, or give a default with ${%s:default}",
				  name, name);
	return expand_text(expansion, body, depth);
}

static int expand_text(struct expansion *expansion, struct str text, unsigned depth)
{
	while (text.len) {
		size_t used = 1;

		if (depth > MAX_DEPTH || expansion->lookups > MAX_LOOKUPS ||
		    expansion->out.len > MAX_VALUE)
			return conf_error(expansion->node, expansion->err,
					  "variables refer to each other or grow beyond 1 MiB");
		if (str_starts_with(text, STR("$${"))) {
			buf_add_str(&expansion->out, STR("${"));
			used = 3;
		} else if (depth > 0 && str_starts_with(text, STR("$}"))) {
			buf_add_char(&expansion->out, '}');
			used = 2;
		} else if (str_starts_with(text, STR("${"))) {
			used = variable_length(text);
			if (used == 0)
				return conf_error(
					expansion->node, expansion->err,
					"${ is not closed; write $${ for the text itself");
			expansion->lookups++;
			int rc = expand_variable(expansion, str_of(text.ptr + 2, used - 3),
						 depth + 1);
			if (rc != 0)
				return rc;
		} else {
			buf_add_char(&expansion->out, text.ptr[0]);
		}
		text = str_skip(text, used);
	}
	return 0;
}

/* The list or map that a value names as a whole, or NULL. */
static const struct conf_node *named_collection(const struct conf_node *node,
						const struct conf_node *scope)
{
	struct str text = str_from(node->text);

	if (!str_starts_with(text, STR("${")) || variable_length(text) != text.len)
		return NULL;
	const struct conf_node *named =
		conf_find(scope, arena_copy(node->arena, str_of(text.ptr + 2, text.len - 3)).ptr);
	return named && (named->kind == CONF_LIST || named->kind == CONF_MAP) ? named : NULL;
}

static int expand_node(struct conf_node *node, const struct conf_node *scope, bool is_copy,
		       struct err *err)
{
	if (node->kind == CONF_SCALAR && strstr(node->text, "${")) {
		if (node->arena->size > MAX_TREE)
			return conf_error(node, err,
					  "variables make the configuration larger than 32 MiB");
		const struct conf_node *named = is_copy ? NULL : named_collection(node, scope);

		if (named) {
			conf_copy(node, named);
			return expand_node(node, scope, true, err);
		}
		struct expansion expansion = {.node = node, .scope = scope, .err = err};
		int rc = expand_text(&expansion, str_from(node->text), 0);
		if (rc == 0)
			conf_set(node, buf_cstr(&expansion.out));
		buf_free(&expansion.out);
		return rc;
	}
	CONF_EACH (child, node) {
		int rc = expand_node(child, scope, is_copy, err);

		if (rc != 0)
			return rc;
	}
	return 0;
}

int conf_expand(struct conf_node *node, const struct conf_node *scope, struct err *err)
{
	struct arena scratch = {0};
	const struct conf_node *above = node;

	/* A scope that holds the node is copied, so that no result is expanded a second time. */
	while (above != scope && above->parent)
		above = above->parent;
	if (above == scope) {
		struct conf_node *written = conf_new(&scratch, CONF_NULL, "");

		conf_copy(written, scope);
		scope = written;
	}
	int rc = expand_node(node, scope, false, err);
	arena_free(&scratch);
	return rc;
}
