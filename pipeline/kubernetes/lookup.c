#include "pipeline/kubernetes/lookup.h"

#include "core/event/pod_fields.h"

#define WAITS "waits for the metadata of its pod: "

const struct setting pod_lookup_settings[] = {
	SETTING_GROUP("", struct pod_lookup, cluster_settings, cluster_settings),
	SETTING("wait_for_metadata", as_bool, struct pod_lookup, always_waits, "false",
		"While the API server is away, leave a new pod's lines in their file even if no "
		"rule or hint needs its metadata."),
	SETTING("unknown_pods", as_choice, struct pod_lookup, unknown_pods, "read",
		"For a log that waits for a pod which the API server does not know: read it, with "
		"the flag " POD_UNKNOWN_FLAG ", or go on waiting.",
		.choices = CHOICES("read", "wait")),
	SETTING("cleanup_timeout", as_duration, struct pod_lookup, cleanup_ms, "60s",
		"How long at least a deleted pod is remembered once its logs are gone.",
		.min = 100),
	SETTING_GROUP("", struct pod_lookup, fields, field_settings),
	SETTINGS_END,
};

int pod_lookup_check(struct pod_lookup *lookup, const struct conf_node *node, struct err *err)
{
	struct cluster_settings *settings = &lookup->cluster_settings;
	const char *own_node = unless_empty(getenv("NODE_NAME"));

	lookup->node = node;
	access_complete(&settings->access, node->arena, node);
	settings->namespace = unless_empty(settings->namespace);
	settings->node = unless_empty(settings->node);
	if (!settings->node && own_node)
		settings->node = arena_copy(node->arena, str_from(own_node)).ptr;
	arena_defer(node->arena, container_paths_free, &lookup->paths);
	return field_settings_check(&lookup->fields, node, err);
}

static struct str text_at(const struct container_description *container, const struct path *field)
{
	return value_text(path_get(&container->fields, field));
}

/* Of the pod's namespace or node; STR_NONE if that is not added. */
static struct str key_beside(const struct pod_lookup *lookup, struct arena *arena,
			     const struct value *pod, enum resource resource)
{
	if (!lookup->fields.is_added[resource])
		return STR_NONE;
	return resource == RESOURCE_NODES
		       ? record_key(arena, INDEX_NODE, record_text(pod, "node"))
		       : record_key(arena, INDEX_NAMESPACE, record_text(pod, "namespace"));
}

bool pod_lookup_by_key(const struct pod_lookup *lookup, struct str key, struct pod_facts *facts)
{
	const struct entry *pod = lookup->cluster ? cluster_find(lookup->cluster, key) : NULL;
	struct arena scratch = {0};

	*facts = (struct pod_facts){0};
	if (!pod)
		return false;
	facts->container = record_container(&pod->record, STR_NONE, key);
	for (enum resource i = 0; i < RESOURCE_COUNT; i++) {
		const struct entry *entry =
			i == RESOURCE_PODS
				? pod
				: cluster_find(lookup->cluster,
					       key_beside(lookup, &scratch, &pod->record, i));

		if (entry) {
			facts->records[i] = &entry->record;
			facts->version = MAX(facts->version, entry->version);
		}
	}
	arena_free(&scratch);
	return true;
}

/* A name comes last, and only if there is no uid: it may be another pod's by now. */
static size_t list_keys(struct str keys[2], struct arena *arena,
			const struct container_description *container)
{
	struct str uid = text_at(container, PATH("kubernetes", "pod", "uid"));
	struct str id = text_at(container, PATH("container", "id"));
	struct str namespace = text_at(container, PATH("kubernetes", "namespace"));
	struct str name = text_at(container, PATH("kubernetes", "pod", "name"));
	size_t count = 0;

	if (uid.len)
		keys[count++] = record_key(arena, INDEX_POD_UID, uid);
	if (id.len)
		keys[count++] = record_key(arena, INDEX_CONTAINER, id);
	if (!uid.len && namespace.len && name.len)
		keys[count++] = str_from(arena_printf(arena, INDEX_POD_NAME "/%.*s/%.*s",
						      STR_ARG(namespace), STR_ARG(name)));
	return count;
}

bool pod_lookup_find(const struct pod_lookup *lookup, const struct container_description *container,
		     struct pod_facts *facts)
{
	struct str namespace = text_at(container, PATH("kubernetes", "namespace"));
	struct str name = text_at(container, PATH("kubernetes", "container", "name"));
	struct arena scratch = {0};
	struct str keys[2];
	size_t count = lookup->cluster ? list_keys(keys, &scratch, container) : 0;
	bool is_found = false;

	/* No pod can pass for one of another namespace by an annotation. */
	for (size_t i = 0; i < count && !is_found; i++)
		is_found = pod_lookup_by_key(lookup, keys[i], facts) &&
			   (!namespace.len ||
			    str_equal(namespace,
				      record_text(facts->records[RESOURCE_PODS], "namespace")));
	arena_free(&scratch);
	if (!is_found)
		*facts = (struct pod_facts){0};
	else if (name.len)
		facts->container = record_container(facts->records[RESOURCE_PODS], name, STR_NONE);
	return is_found;
}

bool pod_lookup_excludes(const struct pod_lookup *lookup,
			 const struct container_description *container)
{
	const char *wanted = lookup->cluster_settings.namespace;
	struct str namespace = text_at(container, PATH("kubernetes", "namespace"));

	return wanted && namespace.len && !str_equal(namespace, str_from(wanted));
}

bool pod_lookup_expects(const struct pod_lookup *lookup,
			const struct container_description *container)
{
	return lookup->cluster && container->may_be_in_pod &&
	       !pod_lookup_excludes(lookup, container);
}

/* -ENOENT if the server does not have it. What is not needed is not waited for long. */
static int await(const struct pod_lookup *lookup, struct str key, bool is_needed, const char *path,
		 struct err *why)
{
	enum absence absence = cluster_explain(lookup->cluster, key, path);
	const char *failure = cluster_failure(lookup->cluster, record_key_resource(key));

	if (absence == ABSENCE_CONFIRMED)
		return err_set(why, -ENOENT, WAITS "the API server does not know the pod");
	if (absence == ABSENCE_NEW)
		return err_set(why, -EAGAIN, WAITS "the API server is being asked");
	return is_needed ? err_set(why, -EIO, WAITS "%s",
				   failure ? failure : "the API server has not answered yet")
			 : 0;
}

static int await_pod(const struct pod_lookup *lookup, struct arena *scratch, unsigned needs,
		     const struct container_description *container, const char *path,
		     struct err *why)
{
	struct str keys[2];

	if (list_keys(keys, scratch, container) == 0)
		return 0;
	int rc = await(lookup, keys[0], needs != 0, path, why);
	return rc == -ENOENT && (!needs || lookup->unknown_pods == UNKNOWN_PODS_READ) ? 0 : rc;
}

static int await_beside(const struct pod_lookup *lookup, struct arena *scratch, unsigned needs,
			const struct pod_facts *facts, const char *path, struct err *why)
{
	for (enum resource i = RESOURCE_NAMESPACES; i < RESOURCE_COUNT; i++) {
		unsigned need = i == RESOURCE_NODES ? POD_FIELD_OF_NODE : POD_FIELD_OF_NAMESPACE;
		struct str key = facts->records[i] ? STR_NONE
						   : key_beside(lookup, scratch,
								facts->records[RESOURCE_PODS], i);
		int rc = key.len ? await(lookup, key, needs & need, path, why) : 0;

		if (rc != 0 && rc != -ENOENT)
			return rc;
	}
	return 0;
}

int pod_lookup_wait(struct pod_lookup *lookup, unsigned needs, const char *path, struct err *why)
{
	const struct container_description *container =
		container_paths_describe_pod(&lookup->paths, str_from(path));
	struct arena scratch = {0};
	struct pod_facts facts;
	int rc = 0;

	if (!lookup->cluster && lookup->own_needs && container->name.len)
		return err_set(why, -ENOENT,
			       "its annotations may hold hints, and no API server is configured; "
			       "set kubernetes.kube_config, or kubernetes.in_cluster: false to do "
			       "without them");
	if (!lookup->cluster || container->fields.count == 0 ||
	    pod_lookup_excludes(lookup, container))
		return 0;
	needs |= lookup->own_needs | (lookup->always_waits ? ~0U : 0);

	bool is_found = pod_lookup_find(lookup, container, &facts);
	if (cluster_is_starting(lookup->cluster))
		rc = err_set(why, -EAGAIN, WAITS "the API server is being asked");
	else if (is_found)
		rc = await_beside(lookup, &scratch, needs, &facts, path, why);
	else if (container->may_be_in_pod)
		rc = await_pod(lookup, &scratch, needs, container, path, why);
	arena_free(&scratch);
	return rc;
}
