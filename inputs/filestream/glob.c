#include "inputs/filestream/glob.h"

#include "core/base/buf.h"
#include "inputs/filestream/names.h"

#include <dirent.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <limits.h>
#include <sys/stat.h>
#include <unistd.h>

struct glob_part {
	enum { PART_NAME, PART_PATTERN, PART_ANY_DEPTH } kind;
	const char *text;
	bool skips_temporary; /* a last part that ends in *, and so does not ask for such files */
};

static struct glob_part compile_part(struct arena *arena, struct str text)
{
	char *name = arena_alloc(arena, text.len + 1);
	size_t len = 0;

	for (size_t i = 0; i < text.len; i++) {
		if (text.ptr[i] == '\\' && i + 1 < text.len)
			i++;
		else if (strchr("*?[", text.ptr[i]))
			return (struct glob_part){.kind = PART_PATTERN,
						  .text = arena_copy(arena, text).ptr};
		name[len++] = text.ptr[i];
	}
	name[len] = '\0';
	return (struct glob_part){.kind = PART_NAME, .text = name};
}

int glob_compile(struct glob *glob, struct arena *arena, const char *pattern, bool is_recursive,
		 struct err *err)
{
	char current[PATH_MAX] = "";
	struct str part;
	bool has_any_depth = false;

	if (!*pattern || strlen(pattern) >= PATH_MAX)
		return err_set(err, -EINVAL, "a path must be 1 to %d bytes long", PATH_MAX - 1);
	if (*pattern != '/' && !getcwd(current, sizeof(current)))
		return err_errno(err, "find the current folder");

	size_t most_parts = 2;
	*glob = (struct glob){.text = arena_printf(arena, "%s/%s", current, pattern)};
	for (const char *at = glob->text; *at; at++)
		most_parts += *at == '/';
	glob->parts = arena_array(arena, most_parts, sizeof(*glob->parts));

	for (struct str rest = str_from(current); rest.len;) {
		str_cut(&rest, '/', &part);
		if (part.len)
			glob->parts[glob->count++] = (struct glob_part){
				.kind = PART_NAME, .text = arena_copy(arena, part).ptr};
	}
	for (struct str rest = str_from(pattern); rest.len;) {
		str_cut(&rest, '/', &part);
		if (is_recursive && str_equal(part, STR("**"))) {
			if (has_any_depth)
				return err_set(err, -EINVAL, "a path may hold ** only once");
			has_any_depth = true;
			glob->parts[glob->count++] =
				(struct glob_part){.kind = PART_ANY_DEPTH, .text = "*"};
		} else if (part.len && !str_equal(part, STR("."))) {
			glob->parts[glob->count++] = compile_part(arena, part);
		}
	}
	if (glob->count == 0)
		return err_set(err, -EINVAL, "\"%s\" is a folder, not a file", pattern);
	if (glob->parts[glob->count - 1].kind == PART_ANY_DEPTH)
		glob->parts[glob->count++] = (struct glob_part){.kind = PART_PATTERN, .text = "*"};

	struct glob_part *last = &glob->parts[glob->count - 1];
	last->skips_temporary = str_ends_with(str_from(last->text), STR("*"));
	return 0;
}

static bool part_matches(const struct glob_part *part, const char *name)
{
	if (part->kind == PART_NAME)
		return strcmp(part->text, name) == 0;
	return fnmatch(part->text, name, 0) == 0 &&
	       !(part->skips_temporary && name_is_temporary(str_from(name)));
}

static bool matches_from(const struct glob *glob, size_t index, const char *path, unsigned depth)
{
	char name[NAME_MAX + 1];

	path += strspn(path, "/");
	size_t len = strcspn(path, "/");
	if (index == glob->count || len == 0 || len > NAME_MAX)
		return index == glob->count && len == 0;
	if (glob->parts[index].kind == PART_ANY_DEPTH)
		return matches_from(glob, index + 1, path, 0) ||
		       (depth < GLOB_MAX_DEPTH && matches_from(glob, index, path + len, depth + 1));
	*(char *)mempcpy(name, path, len) = '\0';
	return part_matches(&glob->parts[index], name) &&
	       matches_from(glob, index + 1, path + len, 0);
}

bool glob_matches(const struct glob *glob, const char *path)
{
	return matches_from(glob, 0, path, 0);
}

struct walk {
	const struct glob *glob;
	struct glob_visitor *visitor;
	struct buf path; /* empty at the root */
};

static void walk_from(struct walk *walk, size_t index, unsigned depth);

static const char *folder_path(struct walk *walk)
{
	return walk->path.len ? buf_cstr(&walk->path) : "/";
}

static void enter(struct walk *walk, const char *name, size_t index, unsigned depth)
{
	size_t len = walk->path.len;

	buf_add_char(&walk->path, '/');
	buf_add_str(&walk->path, str_from(name));
	walk_from(walk, index, depth);
	walk->path.len = len;
}

/* `**` does not follow links to folders, which can form loops. */
static bool is_real_folder(DIR *folder, const struct dirent *entry)
{
	struct stat status;

	if (entry->d_type != DT_UNKNOWN)
		return entry->d_type == DT_DIR;
	return fstatat(dirfd(folder), entry->d_name, &status, AT_SYMLINK_NOFOLLOW) == 0 &&
	       S_ISDIR(status.st_mode);
}

static void list(struct walk *walk, size_t index, unsigned depth)
{
	const struct glob_part *part = &walk->glob->parts[index];
	DIR *folder = opendir(folder_path(walk));
	const struct dirent *entry;
	struct err err;

	while (folder && (errno = 0, entry = readdir(folder))) {
		const char *name = entry->d_name;

		if (strcmp(name, ".") == 0 || strcmp(name, "..") == 0)
			continue;
		if (part->kind == PART_ANY_DEPTH) {
			if (is_real_folder(folder, entry))
				enter(walk, name, index, depth + 1);
		} else if (part_matches(part, name) &&
			   (index + 1 == walk->glob->count || entry->d_type != DT_REG)) {
			enter(walk, name, index + 1, 0);
		}
	}
	if (errno != 0 && errno != ENOENT && errno != ENOTDIR && walk->visitor->failure) {
		err_errno(&err, "cannot list %s", folder_path(walk));
		walk->visitor->failure(walk->visitor, &err);
	}
	if (folder)
		closedir(folder);
}

static void walk_from(struct walk *walk, size_t index, unsigned depth)
{
	const struct glob_part *part = &walk->glob->parts[index];

	if (index == walk->glob->count) {
		walk->visitor->match(walk->visitor, buf_cstr(&walk->path),
				     part[-1].kind == PART_NAME);
		return;
	}
	if (walk->visitor->folder && (part->kind != PART_NAME || index + 1 == walk->glob->count))
		walk->visitor->folder(walk->visitor, folder_path(walk));
	if (part->kind == PART_ANY_DEPTH)
		walk_from(walk, index + 1, 0);
	if (part->kind == PART_NAME)
		enter(walk, part->text, index + 1, 0);
	else if (depth < GLOB_MAX_DEPTH)
		list(walk, index, depth);
}

void glob_walk(const struct glob *glob, struct glob_visitor *visitor)
{
	struct walk walk = {glob, visitor, {0}};

	walk_from(&walk, 0, 0);
	buf_free(&walk.path);
}

void glob_list(const char *folder, struct glob_visitor *visitor)
{
	struct glob_part any_name = {.kind = PART_PATTERN, .text = "*"};
	struct glob everything = {.parts = &any_name, .count = 1};
	struct walk walk = {&everything, visitor, {0}};

	if (strcmp(folder, "/") != 0)
		buf_add_str(&walk.path, str_from(folder));
	walk_from(&walk, 0, 0);
	buf_free(&walk.path);
}
