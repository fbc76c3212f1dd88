/* Events from other files pass unchanged. */
#include "core/event/merge.h"
#include "pipeline/container_paths.h"
#include "pipeline/processor.h"

static const struct setting settings[] = {SETTINGS_END};

static int check(void *self, struct conf_node *node, struct err *err)
{
	arena_defer(node->arena, container_paths_free, self);
	return 0;
}

static enum processor_result run(void *self, struct event *event, struct workspace *work)
{
	struct str path = value_text(path_get(event_view(event), PATH("log", "file", "path")));
	const struct container_description *container =
		path.len ? container_paths_describe_docker(self, path) : NULL;

	if (container && container->fields.count) {
		/* A copy, because the batch may outlive what is remembered. */
		struct value fields = value_copy(work->arena, &container->fields);

		event_add_fields(event, work->arena, &fields, false);
	}
	return PROCESSOR_DONE;
}

const struct processor_type add_docker_metadata_processor = {
	.name = "add_docker_metadata",
	.summary = "Adds the id, name, image and labels of the Docker container whose log an event "
		   "is from.",
	.settings = settings,
	.size = sizeof(struct container_paths),
	.check = check,
	.run = run,
	.is_uniform = processor_always_uniform,
};
