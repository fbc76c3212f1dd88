#include "pipeline/container_paths.h"

#include <limits.h>

#define MAX_REMEMBERED (2 * MIB)

typedef void (*describe_fn)(struct container_paths *paths,
			    struct container_description *description, const char *path);

void container_paths_free(void *pointer)
{
	struct container_paths *paths = pointer;

	map_free(&paths->known, NULL);
	arena_free(&paths->arena);
}

static const struct container_description *recall(struct container_paths *paths, struct str path,
						  describe_fn describe)
{
	static const struct container_description none;
	struct container_description *description = map_get(&paths->known, path);

	if (description || path.len > PATH_MAX)
		return description ? description : &none;
	if (paths->arena.size > MAX_REMEMBERED)
		container_paths_free(paths);
	description = ARENA_NEW(&paths->arena, struct container_description);
	description->fields = VALUE_EMPTY_OBJECT;
	describe(paths, description, arena_copy(&paths->arena, path).ptr);
	map_put(&paths->known, path, description);
	return description;
}

static void read_docker(struct container_paths *paths, struct container_description *description,
			struct arena *arena, const char *path)
{
	struct err err;
	int rc = docker_describe(description, arena, path, &err);

	if (rc != 0 && rc != -ENOENT) /* a container that is gone keeps its id */
		log_fault(&paths->unreadable, "%s; the container is known only by its id",
			  err.text);
}

static void describe_docker(struct container_paths *paths,
			    struct container_description *description, const char *path)
{
	if (docker_log_id(str_from(path)).ptr)
		read_docker(paths, description, &paths->arena, path);
}

static void describe_docker_pod(struct container_paths *paths,
				struct container_description *description, const char *path)
{
	struct arena *arena = &paths->arena;
	struct arena scratch = {0};
	struct container_description docker;

	read_docker(paths, &docker, &scratch, path);
	const struct value *pod = value_get(&docker.fields, STR("kubernetes"));
	if (pod) {
		description->name = arena_copy(arena, docker.name);
		value_append(arena, &description->fields, STR("kubernetes"),
			     value_copy(arena, pod));
	}
	description->may_be_in_pod = docker.may_be_in_pod;
	container_set_text(arena, &description->fields, PATH("container", "id"),
			   docker_log_id(str_from(path)));
	arena_free(&scratch);
}

static void describe_by_folder(struct container_description *description, struct arena *arena,
			       const struct log_folder *folder, struct str path)
{
	struct str name;

	if (!str_take(&path, folder->path))
		return;
	if (folder->has_pods && str_cut(&path, '/', &name)) {
		container_set_text(arena, &description->fields, PATH("kubernetes", "pod", "uid"),
				   name);
	} else if (!folder->has_pods && container_is_id(str_head(path, CONTAINER_ID_LENGTH))) {
		container_set_text(arena, &description->fields, PATH("container", "id"),
				   str_head(path, CONTAINER_ID_LENGTH));
	}
	description->may_be_in_pod = description->fields.count > 0;
}

static void describe_pod(struct container_paths *paths, struct container_description *description,
			 const char *path)
{
	if (docker_log_id(str_from(path)).ptr)
		describe_docker_pod(paths, description, path);
	else
		kubernetes_describe(description, &paths->arena, path);
	for (size_t i = 0; i < paths->folder_count && description->fields.count == 0; i++)
		describe_by_folder(description, &paths->arena, &paths->folders[i], str_from(path));
}

const struct container_description *container_paths_describe_docker(struct container_paths *paths,
								    struct str path)
{
	return recall(paths, path, describe_docker);
}

const struct container_description *container_paths_describe_pod(struct container_paths *paths,
								 struct str path)
{
	return recall(paths, path, describe_pod);
}
