#include "pipeline/kubernetes/record.h"

#include "core/base/clock.h"
#include "core/base/map.h"
#include "core/event/path.h"

#include <inttypes.h>

/* How long after its scheduled time a job of a CronJob is taken to make pods. */
enum { LONGEST_JOB_MINUTES = 31 * 24 * 60 };

struct str record_key(struct arena *arena, const char *index, struct str value)
{
	return value.len ? str_from(arena_printf(arena, "%s/%.*s", index, STR_ARG(value)))
			 : STR_NONE;
}

enum resource record_key_resource(struct str key)
{
	return str_starts_with(key, STR(INDEX_NAMESPACE "/")) ? RESOURCE_NAMESPACES
	       : str_starts_with(key, STR(INDEX_NODE "/"))    ? RESOURCE_NODES
							      : RESOURCE_PODS;
}

struct str record_text(const struct value *record, const char *name)
{
	struct str text = value_text(value_get(record, str_from(name)));

	return text.ptr ? text : STR("");
}

struct value record_members(const struct value *record, const char *name)
{
	const struct value *found = value_get(record, str_from(name));

	return found && value_has_members(found) ? value_share(*found) : VALUE_EMPTY_OBJECT;
}

struct str record_identity(const struct value *record)
{
	struct value keys = record_members(record, "keys");

	return keys.count ? value_text(&keys.members[0].value) : STR_NONE;
}

const struct value *record_container(const struct value *pod, struct str name, struct str key)
{
	struct value containers = record_members(pod, "containers");

	RECORD_EACH(container, containers)
	{
		struct value keys = record_members(&container->value, "keys");

		if (name.len && str_equal(record_text(&container->value, "name"), name))
			return &container->value;
		RECORD_EACH(own, keys)
		if (!name.len && str_equal(value_text(&own->value), key))
			return &container->value;
	}
	return NULL;
}

static void put_text(struct arena *arena, struct value *object, const char *name, struct str text)
{
	if (text.len)
		value_append(arena, object, str_from(name), value_string(text));
}

static void add_key(struct arena *arena, struct value *record, const char *index, struct str value)
{
	struct value *keys = value_slot(arena, record, STR("keys"));

	if (keys->type == VALUE_NULL)
		*keys = VALUE_EMPTY_ARRAY;
	if (value.len)
		value_append(arena, keys, STR_NONE, value_string(record_key(arena, index, value)));
}

static bool is_true(const struct value *value)
{
	return value && value->type == VALUE_BOOL && value->boolean;
}

/* A CronJob names its jobs NAME-<the scheduled time in minutes since 1970>. */
static bool is_scheduled_time(struct str text, const struct value *metadata)
{
	int64_t created_ns;
	int64_t minutes;

	if (!str_to_i64(text, &minutes) ||
	    !time_parse_iso8601(record_text(metadata, "creationTimestamp"), &created_ns))
		return false;
	int64_t created = created_ns / (60 * NS_PER_SECOND);
	return minutes <= created + 1 && minutes > created - LONGEST_JOB_MINUTES;
}

/* The owner's own owner follows from its name, which spares a watch on every ReplicaSet and Job in
 * the cluster. A Deployment names its sets NAME-<pod-template-hash>. */
static void add_owner(struct arena *arena, struct value *owners, const struct value *owner,
		      const struct value *metadata)
{
	static const char *const kinds[][2] = {
		{"Deployment", "deployment"},
		{"ReplicaSet", "replicaset"},
		{"StatefulSet", "statefulset"},
		{"DaemonSet", "daemonset"},
		{"Job", "job"},
		{"CronJob", "cronjob"},
	};
	struct str kind = record_text(owner, "kind");
	struct str name = record_text(owner, "name");
	struct str hash = record_text(value_get(metadata, STR("labels")), "pod-template-hash");
	struct str suffix;

	for (size_t i = 0; i < ARRAY_SIZE(kinds); i++)
		if (str_equal(kind, str_from(kinds[i][0])))
			put_text(arena, owners, kinds[i][1], name);
	if (!str_cut_last(&name, '-', &suffix))
		return;
	if (str_equal(kind, STR("ReplicaSet")) && str_equal(suffix, hash))
		put_text(arena, owners, "deployment", name);
	if (str_equal(kind, STR("Job")) && is_scheduled_time(suffix, metadata))
		put_text(arena, owners, "cronjob", name);
}

/* An id is written <runtime>://<id>. */
static void add_id(struct arena *arena, struct value *container, const struct value *holder)
{
	struct str id = record_text(holder, "containerID");
	struct str runtime;

	if (!str_cut(&id, ':', &runtime) || !str_take(&id, STR("//")))
		return;
	*value_slot(arena, container, STR("runtime")) = value_string(runtime);
	add_key(arena, container, INDEX_CONTAINER, id);
}

/* `status` may be NULL, and `ip` empty. */
static struct value make_container(struct arena *arena, const struct value *spec,
				   const struct value *status, struct str ip)
{
	struct value container = VALUE_EMPTY_OBJECT;
	struct value ports = record_members(spec, "ports");

	put_text(arena, &container, "name", record_text(spec, "name"));
	put_text(arena, &container, "image", record_text(spec, "image"));
	add_id(arena, &container, status);
	add_id(arena, &container, path_get(status, PATH("lastState", "terminated")));
	RECORD_EACH(port, ports)
	{
		const struct value *number = value_get(&port->value, STR("containerPort"));

		if (ip.len && number && number->type == VALUE_INT)
			add_key(arena, &container, INDEX_IP_PORT,
				str_from(arena_printf(arena, "%.*s:%" PRId64, STR_ARG(ip),
						      number->integer)));
	}
	return container;
}

static struct value make_containers(struct arena *arena, const struct value *pod, struct str ip)
{
	static const char *const lists[][2] = {
		{"containers", "containerStatuses"},
		{"initContainers", "initContainerStatuses"},
		{"ephemeralContainers", "ephemeralContainerStatuses"},
	};
	struct value containers = VALUE_EMPTY_ARRAY;

	for (size_t i = 0; i < ARRAY_SIZE(lists); i++) {
		struct value specs = record_members(value_get(pod, STR("spec")), lists[i][0]);
		struct value statuses = record_members(value_get(pod, STR("status")), lists[i][1]);
		struct map by_name = {0};

		for (uint32_t at = 0; at < statuses.count; at++)
			map_put(&by_name, record_text(&statuses.members[at].value, "name"),
				&statuses.members[at].value);
		RECORD_EACH(spec, specs)
		{
			const struct value *status =
				map_get(&by_name, record_text(&spec->value, "name"));

			value_append(arena, &containers, STR_NONE,
				     make_container(arena, &spec->value, status, ip));
		}
		map_free(&by_name, NULL);
	}
	return containers;
}

static void add_pod(struct arena *arena, struct value *record, const struct value *pod)
{
	const struct value *metadata = value_get(pod, STR("metadata"));
	const struct value *spec = value_get(pod, STR("spec"));
	const struct value *status = value_get(pod, STR("status"));
	struct value references = record_members(metadata, "ownerReferences");
	struct value owners = VALUE_EMPTY_OBJECT;
	struct str namespace = record_text(metadata, "namespace");
	struct str ip = record_text(status, "podIP");

	put_text(arena, record, "namespace", namespace);
	put_text(arena, record, "node", record_text(spec, "nodeName"));
	put_text(arena, record, "ip", ip);
	add_key(arena, record, INDEX_POD_UID, record_text(metadata, "uid"));
	/* The kubelet names a static pod's folder by this hash. */
	add_key(arena, record, INDEX_POD_UID,
		record_text(value_get(metadata, STR("annotations")),
			    "kubernetes.io/config.mirror"));
	add_key(arena, record, INDEX_POD_NAME,
		str_from(arena_printf(arena, "%.*s/%.*s", STR_ARG(namespace),
				      STR_ARG(record_text(metadata, "name")))));
	/* The address of a pod that has ended may be another's by now. */
	if (STR_IS_ONE_OF(record_text(status, "phase"), "Succeeded", "Failed"))
		ip = STR_NONE;
	if (!is_true(value_get(spec, STR("hostNetwork"))))
		add_key(arena, record, INDEX_IP_PORT, ip);
	RECORD_EACH(reference, references)
	if (is_true(value_get(&reference->value, STR("controller"))))
		add_owner(arena, &owners, &reference->value, metadata);
	value_append(arena, record, STR("owners"), owners);
	value_append(arena, record, STR("containers"), make_containers(arena, pod, ip));
}

static void add_node(struct arena *arena, struct value *record, const struct value *node)
{
	struct value addresses = record_members(value_get(node, STR("status")), "addresses");

	add_key(arena, record, INDEX_NODE, record_text(record, "name"));
	RECORD_EACH(address, addresses)
	if (str_equal(record_text(&address->value, "type"), STR("Hostname")))
		put_text(arena, record, "hostname", record_text(&address->value, "address"));
}

struct value record_make(struct arena *arena, enum resource resource, const struct value *object)
{
	const struct value *metadata = value_get(object, STR("metadata"));
	struct value annotations = record_members(metadata, "annotations");
	struct value record = VALUE_EMPTY_OBJECT;

	/* It repeats the whole manifest, with any password in its environment. */
	if (annotations.type == VALUE_OBJECT)
		value_remove(arena, &annotations,
			     STR("kubectl.kubernetes.io/last-applied-configuration"));
	put_text(arena, &record, "name", record_text(metadata, "name"));
	put_text(arena, &record, "uid", record_text(metadata, "uid"));
	value_append(arena, &record, STR("labels"), record_members(metadata, "labels"));
	value_append(arena, &record, STR("annotations"), annotations);
	if (resource == RESOURCE_PODS)
		add_pod(arena, &record, object);
	else if (resource == RESOURCE_NODES)
		add_node(arena, &record, object);
	else
		add_key(arena, &record, INDEX_NAMESPACE, record_text(&record, "name"));
	return record;
}
