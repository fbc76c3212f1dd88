#include "inputs/filestream/glob.h"

#include "inputs/filestream/names.h"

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
	const struct glob_part any_depth = {.kind = PART_ANY_DEPTH, .text = "*"};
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
	struct glob_part *parts = arena_array(arena, most_parts, sizeof(*parts));
	glob->parts = parts;

	for (struct str rest = str_from(current); rest.len;) {
		str_cut(&rest, '/', &part);
		if (part.len)
			parts[glob->count++] = (struct glob_part){
				.kind = PART_NAME, .text = arena_copy(arena, part).ptr};
	}
	for (struct str rest = str_from(pattern); rest.len;) {
		str_cut(&rest, '/', &part);
		if (is_recursive && str_equal(part, STR("**"))) {
			if (has_any_depth)
				return err_set(err, -EINVAL, "a path may hold ** only once");
			has_any_depth = true;
			parts[glob->count++] = any_depth;
		} else if (is_recursive && !has_any_depth && str_starts_with(part, STR("**"))) {
			/* As in Java's globs, "**.log" is at any depth too. */
			has_any_depth = true;
			parts[glob->count++] = any_depth;
			parts[glob->count++] = compile_part(arena, str_skip(part, 1));
		} else if (part.len && !str_equal(part, STR("."))) {
			parts[glob->count++] = compile_part(arena, part);
		}
	}
	if (glob->count == 0)
		return err_set(err, -EINVAL, "\"%s\" is a folder, not a file", pattern);
	if (glob->parts[glob->count - 1].kind == PART_ANY_DEPTH)
		parts[glob->count++] = (struct glob_part){.kind = PART_PATTERN, .text = "*"};

	struct glob_part *last = &parts[glob->count - 1];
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

/* A folder, and the part of a glob to look for in it. */
struct glob_place {
	struct glob_place *next;
	const struct glob *glob;
	size_t index;
	unsigned depth; /* of `**` so far */
	char path[];	/* empty at the root */
};

static void add_place(struct glob_walk *walk, const struct glob *glob, size_t index, unsigned depth,
		      const char *path)
{
	size_t size = strlen(path) + 1;
	struct glob_place *place = mem_alloc(sizeof(*place) + size);

	place->glob = glob;
	place->index = index;
	place->depth = depth;
	memcpy(place->path, path, size);
	*(walk->last ? &walk->last->next : &walk->first) = place;
	walk->last = place;
}

static const char *folder_of(const struct glob_place *place)
{
	return *place->path ? place->path : "/";
}

/* Goes on from the first place, into one of its names. */
static void enter(struct glob_walk *walk, const char *name, size_t index, unsigned depth)
{
	const struct glob *glob = walk->first->glob;

	walk->path.len = 0;
	buf_add_str(&walk->path, str_from(walk->first->path));
	buf_add_char(&walk->path, '/');
	buf_add_str(&walk->path, str_from(name));
	if (index < glob->count)
		add_place(walk, glob, index, depth, buf_cstr(&walk->path));
	else
		walk->visitor->match(walk->visitor, buf_cstr(&walk->path),
				     glob->parts[index - 1].kind == PART_NAME);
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

static void note_listing_failure(struct glob_walk *walk)
{
	if (errno == 0 || errno == ENOENT || errno == ENOTDIR || !walk->visitor->failure)
		return;
	walk->visitor->failure(walk->visitor, folder_of(walk->first), -errno);
}

static void list_next(struct glob_walk *walk)
{
	const struct glob_place *place = walk->first;
	const struct glob_part *part = &place->glob->parts[place->index];
	const struct dirent *entry = (errno = 0, readdir(walk->listing));

	if (!entry) {
		note_listing_failure(walk);
		closedir(walk->listing);
		walk->listing = NULL;
	} else if (strcmp(entry->d_name, ".") == 0 || strcmp(entry->d_name, "..") == 0) {
		return;
	} else if (part->kind == PART_ANY_DEPTH) {
		if (is_real_folder(walk->listing, entry))
			enter(walk, entry->d_name, place->index, place->depth + 1);
	} else if (part_matches(part, entry->d_name) &&
		   (place->index + 1 == place->glob->count || entry->d_type != DT_REG)) {
		enter(walk, entry->d_name, place->index + 1, 0);
	}
}

static void open_place(struct glob_walk *walk)
{
	const struct glob_place *place = walk->first;
	const struct glob_part *part = &place->glob->parts[place->index];

	if (walk->visitor->folder &&
	    (part->kind != PART_NAME || place->index + 1 == place->glob->count))
		walk->visitor->folder(walk->visitor, folder_of(place));
	if (part->kind == PART_ANY_DEPTH)
		add_place(walk, place->glob, place->index + 1, 0, place->path);
	if (part->kind == PART_NAME) {
		enter(walk, part->text, place->index + 1, 0);
	} else if (place->depth < GLOB_MAX_DEPTH) {
		walk->listing = opendir(folder_of(place));
		if (!walk->listing)
			note_listing_failure(walk);
	}
}

bool glob_walk_step(struct glob_walk *walk)
{
	struct glob_place *place = walk->first;

	if (!place) {
		buf_free(&walk->path);
		return false;
	}
	(walk->listing ? list_next : open_place)(walk);
	if (!walk->listing) {
		walk->first = place->next;
		if (walk->last == place)
			walk->last = NULL;
		free(place);
	}
	return true;
}

void glob_walk_add(struct glob_walk *walk, const struct glob *glob)
{
	add_place(walk, glob, 0, 0, "");
}

void glob_walk_add_folder(struct glob_walk *walk, const char *folder)
{
	static const struct glob_part any_name = {.kind = PART_PATTERN, .text = "*"};
	static const struct glob everything = {.parts = &any_name, .count = 1};

	add_place(walk, &everything, 0, 0, strcmp(folder, "/") == 0 ? "" : folder);
}

void glob_walk(const struct glob *glob, struct glob_visitor *visitor)
{
	struct glob_walk walk = {.visitor = visitor};

	glob_walk_add(&walk, glob);
	while (glob_walk_step(&walk))
		;
}
