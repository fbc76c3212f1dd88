/* add_docker_metadata and add_kubernetes_metadata. Events from other files pass unchanged.
 * A sender may choose log.file.path, so what is remembered about paths is bounded. */
#include "core/base/log.h"
#include "core/base/map.h"
#include "core/event/merge.h"
#include "pipeline/container_fields.h"
#include "pipeline/processor.h"

#define MAX_REMEMBERED MIB
enum { LONGEST_PATH = 4096 };

typedef int (*describe_fn)(struct container_description *description, struct arena *arena,
			   const char *path, struct err *err);

struct container_metadata {
	struct map known; /* from a path to its struct container_description */
	struct arena arena;
	struct log_fault unreadable;
};

static const struct setting settings[] = {SETTINGS_END};

static void forget_all(void *self)
{
	struct container_metadata *metadata = self;

	map_free(&metadata->known, NULL);
	arena_free(&metadata->arena);
}

static int check(void *self, struct conf_node *node, struct err *err)
{
	arena_defer(node->arena, forget_all, self);
	return 0;
}

static enum processor_result add(struct container_metadata *metadata, describe_fn describe,
				 struct event *event, struct workspace *work)
{
	const struct value *path = path_get(event_view(event), PATH("log", "file", "path"));

	if (!path || path->type != VALUE_STRING || path->text.len > LONGEST_PATH)
		return PROCESSOR_DONE;

	struct container_description *description = map_get(&metadata->known, path->text);
	int rc = 0;
	if (!description) {
		if (metadata->arena.size > MAX_REMEMBERED)
			forget_all(metadata);
		description = ARENA_NEW(&metadata->arena, struct container_description);
		rc = describe(description, &metadata->arena,
			      arena_copy(&metadata->arena, path->text).ptr, &work->reason);
		map_put(&metadata->known, path->text, description);
	}
	if (rc != 0 && rc != -ENOENT) /* a container that is gone keeps its id */
		log_fault(&metadata->unreadable, "%s; the container's events get only its id",
			  work->reason.text);
	if (description->fields.count) {
		/* A copy, because the batch may outlive what is remembered. */
		struct value fields = value_copy(work->arena, &description->fields);

		event_add_fields(event, work->arena, &fields, false);
	}
	return PROCESSOR_DONE;
}

static int describe_docker(struct container_description *description, struct arena *arena,
			   const char *path, struct err *err)
{
	return docker_log_id(str_from(path)).ptr ? docker_describe(description, arena, path, err)
						 : 0;
}

static int describe_kubernetes(struct container_description *description, struct arena *arena,
			       const char *path, struct err *err)
{
	kubernetes_describe(description, arena, path);
	return 0;
}

static enum processor_result add_docker(void *self, struct event *event, struct workspace *work)
{
	return add(self, describe_docker, event, work);
}

static enum processor_result add_kubernetes(void *self, struct event *event, struct workspace *work)
{
	return add(self, describe_kubernetes, event, work);
}

const struct processor_type add_docker_metadata_processor = {
	.name = "add_docker_metadata",
	.summary = "Adds the id, name, image and labels of the Docker container whose log an event "
		   "is from.",
	.settings = settings,
	.size = sizeof(struct container_metadata),
	.check = check,
	.run = add_docker,
	.is_uniform = processor_always_uniform,
};

const struct processor_type add_kubernetes_metadata_processor = {
	.name = "add_kubernetes_metadata",
	.summary = "Adds the namespace, pod and container whose log an event is from.",
	.settings = settings,
	.size = sizeof(struct container_metadata),
	.check = check,
	.run = add_kubernetes,
	.is_uniform = processor_always_uniform,
};
