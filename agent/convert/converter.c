#include "agent/convert/converter.h"

#include "agent/config/includes.h"
#include "core/base/file.h"
#include "core/base/utf8.h"
#include "core/config/expand.h"

#include <stdarg.h>
#include <stdio.h>
#include <sys/stat.h>

enum { MAX_FILES = 1000, MAX_DEPTH = 16, MAX_DIRECTIVES = 20000 };
#define MAX_BYTES (4 * MIB)
#define MAX_MEMORY (64 * MIB)

/* A file that is being parsed, and the one that included it. */
struct open_file {
	dev_t device;
	ino_t inode;
	const struct open_file *outer;
};

static void release(void *resource)
{
	struct converter *converter = resource;

	map_free(&converter->said, NULL);
	map_free(&converter->ids, NULL);
}

struct converter *converter_new(struct arena *arena, const char *path)
{
	struct converter *converter = ARENA_NEW(arena, struct converter);

	converter->arena = arena;
	converter->path = path;
	converter->native = conf_new(arena, CONF_MAP, path);
	arena_defer(arena, release, converter);
	return converter;
}

__attribute__((format(printf, 4, 0))) static void add_finding(struct converter *converter,
							      const struct directive *at,
							      bool is_failure, const char *format,
							      va_list args)
{
	struct buf text = {0};
	struct err sentence;

	vsnprintf(sentence.text, sizeof(sentence.text), format, args);
	/* A mistaken password=secret is all name. */
	if (at)
		buf_printf(&text, "%s:%u: %.*s: ", at->file, at->line,
			   (int)MIN(strcspn(at->name, "="), (size_t)80), at->name);
	buf_add_str(&text, str_from(sentence.text));
	if (map_get(&converter->said, buf_str(&text))) {
		buf_free(&text);
		return;
	}

	struct finding *finding = ARENA_NEW(converter->arena, struct finding);
	*finding = (struct finding){.text = arena_take(converter->arena, &text).ptr,
				    .is_failure = is_failure};
	map_put(&converter->said, str_from(finding->text), finding);
	*(converter->last_finding ? &converter->last_finding->next : &converter->findings) =
		finding;
	converter->last_finding = finding;
	converter->failure_count += is_failure;
}

void converter_note(struct converter *converter, const struct directive *at, const char *format,
		    ...)
{
	va_list args;

	va_start(args, format);
	add_finding(converter, at, false, format, args);
	va_end(args);
}

void converter_fail(struct converter *converter, const struct directive *at, const char *format,
		    ...)
{
	va_list args;

	va_start(args, format);
	add_finding(converter, at, true, format, args);
	va_end(args);
}

/* Only the main file may be a pipe: any other could keep the command waiting for ever. */
static int identify(const struct converter *converter, const char *path, struct open_file *file,
		    struct err *err)
{
	struct stat status;
	unsigned depth = 0;

	if (stat(path, &status) != 0)
		return err_errno(err, "open %s", path);
	if (converter->file_count > 0 && !S_ISREG(status.st_mode))
		return err_set(err, -EINVAL, "%s is not a regular file", path);
	*file = (struct open_file){status.st_dev, status.st_ino, converter->open_file};
	for (const struct open_file *outer = file->outer; outer; outer = outer->outer, depth++)
		if (outer->device == file->device && outer->inode == file->inode)
			return err_set(err, -ELOOP, "%s includes itself", path);
	if (depth > MAX_DEPTH)
		return err_set(err, -ELOOP, "files are included more than %d deep", MAX_DEPTH);
	return 0;
}

static int read_text(struct converter *converter, const char *path, struct str *text,
		     struct err *err)
{
	struct buf contents = {0};
	int rc = file_read(path, MAX_BYTES - converter->byte_count, &contents, err);

	converter->file_count++;
	if (rc == -EFBIG || converter->file_count > MAX_FILES) {
		converter->file_count = MAX_FILES + 1;
		rc = err_set(err, -EFBIG,
			     "%s makes the configuration larger than 4 MiB or %d files", path,
			     MAX_FILES);
	}
	if (rc == 0 && str_find(buf_str(&contents), str_of("", 1)))
		rc = err_set(err, -EINVAL, "%s is not text; save it as UTF-8", path);
	if (rc == 0 && str_find(buf_str(&contents), STR("\r")) &&
	    !str_find(buf_str(&contents), STR("\n")))
		rc = err_set(err, -EINVAL, "the lines of %s end in CR alone; save it with LF",
			     path);
	if (rc == 0) {
		converter->byte_count += contents.len;
		*text = utf8_without_bom(arena_copy(converter->arena, buf_str(&contents)));
	}
	buf_free(&contents);
	return rc;
}

void converter_read(struct converter *converter, const struct directive *at, const char *path,
		    converter_parse_fn parse, void *context)
{
	struct open_file file = {0};
	struct str text = STR_NONE;
	struct err err;

	if (converter->file_count > MAX_FILES)
		return;
	if (identify(converter, path, &file, &err) != 0 ||
	    read_text(converter, path, &text, &err) != 0) {
		converter_fail(converter, at, "%s", err.text);
		return;
	}
	converter->open_file = &file;
	parse(context, arena_copy(converter->arena, str_from(path)).ptr, text);
	converter->open_file = file.outer;
}

/* Whether the pattern, seen from the folder of `file`, matches anything that exists. */
static bool find_from(struct converter *converter, const struct directive *at, const char *file,
		      const char *pattern, glob_t *found)
{
	struct stat status;
	struct err err;

	globfree(found);
	*found = (glob_t){0};
	if (includes_find(file, pattern, found, &err) != 0)
		converter_fail(converter, at, "%s", err.text);
	return found->gl_pathc > 0 && lstat(found->gl_pathv[0], &status) == 0;
}

static bool find(struct converter *converter, const struct directive *at, const char *pattern,
		 glob_t *found)
{
	const char *slash = strrchr(pattern, '/');

	if (find_from(converter, at, at->file, pattern, found) ||
	    find_from(converter, at, converter->path, pattern, found))
		return true;
	if (!slash || !slash[1] || strpbrk(slash, "*?[") ||
	    !find_from(converter, at, converter->path, slash + 1, found))
		return false;
	converter_note(converter, at, "there is no %s, so %s is taken for it", pattern,
		       found->gl_pathv[0]);
	return true;
}

const char *converter_locate(struct converter *converter, const struct directive *at,
			     const char *path)
{
	glob_t found = {0};
	const char *place = find(converter, at, path, &found)
				    ? arena_copy(converter->arena, str_from(found.gl_pathv[0])).ptr
				    : NULL;

	globfree(&found);
	return place;
}

void converter_include(struct converter *converter, const struct directive *at, const char *pattern,
		       converter_parse_fn parse, void *context)
{
	glob_t found = {0};

	if (converter->file_count > MAX_FILES)
		return;
	if (find(converter, at, pattern, &found))
		for (size_t i = 0; i < found.gl_pathc; i++)
			converter_read(converter, at, found.gl_pathv[i], parse, context);
	else if (strpbrk(pattern, "*?["))
		converter_note(converter, at, "no file matches %s", pattern);
	else
		converter_fail(converter, at, "there is no file %s", pattern);
	globfree(&found);
}

bool converter_count(struct converter *converter)
{
	if (++converter->directive_count > MAX_DIRECTIVES)
		converter_fail(converter, NULL, "%s has more than %d sections, settings and items",
			       converter->path, MAX_DIRECTIVES);
	return converter->directive_count <= MAX_DIRECTIVES;
}

struct directive *converter_add(struct converter *converter, struct directive *section,
				struct directive model)
{
	if (!converter_count(converter))
		return NULL;
	if (!utf8_is_valid(str_from(model.name)) || !utf8_is_valid(str_from(model.value)))
		converter_fail(converter, &model, "this is not UTF-8; save the file as UTF-8");
	else
		return directive_add(converter->arena, section, model);
	return NULL;
}

bool converter_has_room(struct converter *converter)
{
	if (converter->arena->size > MAX_MEMORY)
		converter_fail(converter, NULL, "%s would make too large a configuration",
			       converter->path);
	return converter->arena->size <= MAX_MEMORY;
}

const char *converter_resolve(struct converter *converter, const struct directive *directive)
{
	struct conf_node *node = conf_new(converter->arena, CONF_NULL, "it must be known now");
	struct buf respelled = {0};
	struct err err;

	if (conf_expand(conf_set(node, directive->value), NULL, &err) != 0) {
		converter_fail(converter, directive, "%s", err.text);
		return "";
	}
	directive_add_literal(&respelled, str_from(node->text));
	if (!str_equal(buf_str(&respelled), str_from(directive->value)))
		converter_note(converter, directive,
			       "the result holds what its variables are set to now");
	buf_free(&respelled);
	return node->text;
}
