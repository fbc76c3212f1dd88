/* Adds what the path of a log and the API server say of an event's pod. It never waits: the input
 * has done so, as far as pod_lookup_wait told it to. */
#include "core/event/merge.h"
#include "core/event/pod_fields.h"
#include "pipeline/kubernetes/matchers.h"
#include "pipeline/processor.h"

struct kubernetes_metadata {
	struct pod_lookup lookup;
	struct matchers matchers;
	struct origin_memo memo; /* of events that lack their pod */

	/* What the latest event was given, which the next of its batch is likely to get too. */
	struct addition {
		uint64_t batch_number;
		struct str path;
		struct str matched;
		struct value fields;
		bool lacks_pod;
	} latest;
};

static const struct setting settings[] = {
	SETTING_GROUP("", struct kubernetes_metadata, lookup, pod_lookup_settings),
	SETTING_GROUP("", struct kubernetes_metadata, matchers, matchers_settings),
	SETTINGS_END,
};

static int check(void *state, struct conf_node *node, struct err *err)
{
	struct kubernetes_metadata *self = state;
	int rc = pod_lookup_check(&self->lookup, node, err);

	return rc != 0 ? rc : matchers_check(&self->matchers, &self->lookup, node, err);
}

static bool add_by_value(struct kubernetes_metadata *self, struct addition *added,
			 struct arena *arena)
{
	const struct pod_lookup *lookup = &self->lookup;
	struct pod_facts facts;

	for (size_t i = 0; added->matched.len && i < self->matchers.indexes.count; i++) {
		const char *index = self->matchers.indexes.items[i];

		if (!pod_lookup_by_key(lookup, record_key(arena, index, added->matched), &facts))
			continue;
		fields_add(arena, &added->fields, &lookup->fields, &facts);
		if (strcmp(index, INDEX_CONTAINER) == 0)
			container_set_text(arena, &added->fields, PATH("container", "id"),
					   added->matched);
		return true;
	}
	/* While the server is heard, the value is just not that of a pod. */
	added->lacks_pod = added->matched.len && lookup->cluster &&
			   cluster_failure(lookup->cluster, RESOURCE_PODS);
	return false;
}

static void add_by_path(struct pod_lookup *lookup, struct addition *added, struct arena *arena)
{
	const struct container_description *container =
		container_paths_describe_pod(&lookup->paths, added->path);
	struct pod_facts facts;
	bool is_found = pod_lookup_find(lookup, container, &facts);

	/* A copy, because the batch may outlive what is remembered. */
	if (is_found || container->name.len)
		added->fields = value_copy(arena, &container->fields);
	if (is_found)
		fields_add(arena, &added->fields, &lookup->fields, &facts);
	added->lacks_pod = !is_found && (added->lacks_pod || pod_lookup_expects(lookup, container));
}

static enum processor_result run(void *state, struct event *event, struct workspace *work)
{
	struct kubernetes_metadata *self = state;
	struct addition *added = &self->latest;
	struct str path = value_text(path_get(event_view(event), PATH("log", "file", "path")));
	struct str matched = matchers_value(&self->matchers, event, work->arena);

	if (added->batch_number != work->batch_number || !str_equal(added->path, path) ||
	    !str_equal(added->matched, matched)) {
		*added = (struct addition){work->batch_number, arena_copy(work->arena, path),
					   arena_copy(work->arena, matched), VALUE_EMPTY_OBJECT,
					   false};
		if (!add_by_value(self, added, work->arena) && self->matchers.goes_by_path &&
		    path.len)
			add_by_path(&self->lookup, added, work->arena);
		added->fields = value_share(added->fields);
	}
	if (added->fields.count)
		event_add_fields(event, work->arena, &added->fields, false);
	if (added->lacks_pod) {
		if (!origin_memo_recall(&self->memo, event->origin, work)) {
			struct origin *marked = origin_derive(work->arena, event->origin);

			marked->lacks_pod = true;
			self->memo.after = marked;
		}
		event->origin = self->memo.after;
		event_add_flag(event, work->arena, POD_UNKNOWN_FLAG);
	}
	return PROCESSOR_DONE;
}

static bool is_uniform(const void *state)
{
	const struct kubernetes_metadata *self = state;

	return !self->lookup.goes_by_events;
}

static struct pod_lookup *pod_lookup(void *state)
{
	struct kubernetes_metadata *self = state;

	return &self->lookup;
}

const struct processor_type add_kubernetes_metadata_processor = {
	.name = "add_kubernetes_metadata",
	.summary =
		"Adds the pod that an event is from, with its labels, owner, namespace and node.",
	.settings = settings,
	.size = sizeof(struct kubernetes_metadata),
	.check = check,
	.run = run,
	.is_uniform = is_uniform,
	.pod_lookup = pod_lookup,
};
