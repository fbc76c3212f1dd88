#include "pipeline/kubernetes/cluster.h"

#include "core/base/report.h"
#include "core/event/json.h"
#include "core/net/socket.h"
#include "pipeline/kubernetes/watch.h"

#include <sys/utsname.h>
#include <xxhash.h>

enum {
	/* A log may be there before the watch has its pod, or the kubelet has reported its id. */
	WATCH_LAG_MS = 2000,
	PATIENCE_MS = 5000, /* with a server that neither answers nor fails */
};

const struct setting cluster_settings[] = {
	SETTING_GROUP("", struct cluster_settings, access, access_settings),
	SETTING("node", as_text, struct cluster_settings, node, NULL,
		"The node whose pods are watched. By default NODE_NAME, or else that of the "
		"agent's "
		"pod, or else the machine's name."),
	SETTING("namespace", as_text, struct cluster_settings, namespace, NULL,
		"Only the pods of this namespace."),
	SETTING("scope", as_choice, struct cluster_settings, scope, "node",
		"Whose pods are watched and remembered.", .choices = CHOICES("node", "cluster")),
	SETTINGS_END,
};

struct followed {
	struct cluster *cluster;
	enum resource resource;
	bool is_wanted;
	struct watch *watch; /* NULL while the node is not known */
};

struct absent {
	uint64_t asked_ms;
	bool is_used; /* since the latest sweep */
	bool is_confirmed;
};

struct cluster {
	const struct cluster_settings *settings;
	struct cluster_owner owner;
	struct arena arena;
	const char *node;      /* NULL for all */
	struct watch *own_pod; /* until that has told the node */
	struct followed followed[RESOURCE_COUNT];
	uv_timer_t *patience; /* runs from the start */
	struct store store;
	struct map absent;
	uint64_t unknown_pods;
	struct log_fault full;
};

uint64_t cluster_settings_hash(const struct cluster_settings *settings)
{
	const struct access_settings *access = &settings->access;
	const char *texts[] = {access->kube_config, access->api_server, access->ca_file,
			       access->token_file,  settings->node,	settings->namespace};
	uint64_t hash = (uint64_t)settings->scope;

	for (size_t i = 0; i < ARRAY_SIZE(texts); i++)
		hash = XXH64(texts[i] ? texts[i] : "", texts[i] ? strlen(texts[i]) : 0, hash);
	return hash;
}

static void on_seen(void *owner, const struct value *object, bool is_deleted)
{
	const struct followed *followed = owner;
	struct cluster *cluster = followed->cluster;
	struct arena scratch = {0};
	struct value record = record_make(&scratch, followed->resource, object);
	struct buf text = {0};

	json_add_value(&text, &record);
	struct entry *entry = store_put(&cluster->store, buf_str(&text));
	if (entry) {
		entry->list_number = watch_state(followed->watch)->list_number;
		entry->is_deleted = is_deleted;
	} else {
		log_fault(&cluster->full,
			  "Kubernetes: an object is passed over: it has no name, or "
			  "256 MiB of them are known already");
	}
	buf_free(&text);
	arena_free(&scratch);
}

static void on_settled(void *owner, bool is_listed)
{
	const struct followed *followed = owner;
	struct cluster *cluster = followed->cluster;

	if (is_listed)
		store_end_list(&cluster->store, followed->resource,
			       watch_state(followed->watch)->list_number);
	cluster->owner.answered(cluster->owner.context);
}

static const char *selector(struct cluster *cluster, const char *field, const char *value)
{
	return value ? arena_printf(&cluster->arena, "%s=%s", field, value) : NULL;
}

static void open_watch(struct cluster *cluster, struct followed *followed)
{
	const char *namespace = cluster->settings->namespace;
	struct watch_options options = {.loop = cluster->owner.loop,
					.access = &cluster->settings->access,
					.seen = on_seen,
					.settled = on_settled,
					.owner = followed};

	if (!followed->is_wanted || followed->watch || cluster->own_pod)
		return;
	if (followed->resource == RESOURCE_PODS) {
		options.resource = "pods";
		options.namespace = namespace;
		options.selector = selector(cluster, "spec.nodeName", cluster->node);
	} else if (followed->resource == RESOURCE_NAMESPACES) {
		options.resource = "namespaces";
		options.selector = selector(cluster, "metadata.name", namespace);
		options.only_metadata = true;
	} else {
		options.resource = "nodes";
		options.selector = selector(cluster, "metadata.name", cluster->node);
	}
	followed->watch = watch_open(&options);
}

static void on_own_pod(void *owner, const struct value *pod, bool is_deleted)
{
	struct cluster *cluster = owner;
	struct str node = record_text(value_get(pod, STR("spec")), "nodeName");

	if (node.len)
		cluster->node = arena_copy(&cluster->arena, node).ptr;
}

static void on_own_pod_settled(void *owner, bool is_listed)
{
	struct cluster *cluster = owner;

	if (is_listed) {
		watch_close(cluster->own_pod);
		cluster->own_pod = NULL;
		for (size_t i = 0; i < RESOURCE_COUNT; i++)
			open_watch(cluster, &cluster->followed[i]);
	}
	cluster->owner.answered(cluster->owner.context);
}

/* In a pod the machine's name is the pod's, unless that is on the host's network. */
static void find_node(struct cluster *cluster)
{
	const struct access_settings *access = &cluster->settings->access;
	struct utsname machine = {0};

	cluster->node = cluster->settings->node;
	if (cluster->node)
		return;
	uname(&machine);
	cluster->node = arena_copy(&cluster->arena, str_from(machine.nodename)).ptr;

	const char *namespace = access_own_namespace(access, &cluster->arena);
	if (namespace)
		cluster->own_pod = watch_open(&(struct watch_options){
			.loop = cluster->owner.loop,
			.access = access,
			.resource = "pods",
			.namespace = namespace,
			.selector = selector(cluster, "metadata.name", cluster->node),
			.seen = on_own_pod,
			.settled = on_own_pod_settled,
			.owner = cluster,
		});
}

static void on_out_of_patience(uv_timer_t *timer)
{
	struct cluster *cluster = timer->data;

	cluster->owner.answered(cluster->owner.context);
}

struct cluster *cluster_open(const struct cluster_settings *settings, struct cluster_owner owner)
{
	struct cluster *cluster = mem_alloc(sizeof(*cluster));

	cluster->settings = settings;
	cluster->owner = owner;
	cluster->store = (struct store){.save = owner.save, .owner = owner.context};
	cluster->patience = timer_new(owner.loop, cluster);
	uv_update_time(owner.loop);
	uv_timer_start(cluster->patience, on_out_of_patience, PATIENCE_MS, 0);
	if (settings->scope == SCOPE_NODE)
		find_node(cluster);
	return cluster;
}

void cluster_restore(struct cluster *cluster, struct str text)
{
	cluster->store.save = NULL;
	if (!store_put(&cluster->store, text))
		log_warn("Kubernetes: a saved record cannot be read, and is passed over");
	cluster->store.save = cluster->owner.save;
}

void cluster_follow(struct cluster *cluster, enum resource resource)
{
	struct followed *followed = &cluster->followed[resource];

	*followed = (struct followed){cluster, resource, true, followed->watch};
	open_watch(cluster, followed);
}

/* NULL if the resource is not followed. */
static const struct watch_state *state_of(const struct cluster *cluster, enum resource resource)
{
	const struct followed *followed = &cluster->followed[resource];

	if (!followed->is_wanted)
		return NULL;
	return watch_state(followed->watch ? followed->watch : cluster->own_pod);
}

bool cluster_is_starting(const struct cluster *cluster)
{
	for (enum resource i = 0; i < RESOURCE_COUNT; i++) {
		const struct watch_state *state = state_of(cluster, i);

		if (state && !state->listed_since_ms && !state->failure.text[0])
			return uv_is_active((uv_handle_t *)cluster->patience);
	}
	return false;
}

const struct entry *cluster_find(struct cluster *cluster, struct str key)
{
	return store_find(&cluster->store, key);
}

const char *cluster_failure(const struct cluster *cluster, enum resource resource)
{
	const struct watch_state *state = state_of(cluster, resource);

	if (state && state->failure.text[0])
		return state->failure.text;
	return state && !state->listed_since_ms && !cluster_is_starting(cluster)
		       ? "the API server has not answered yet"
		       : NULL;
}

static void confirm(struct cluster *cluster, struct absent *absent, enum resource resource,
		    const char *path)
{
	absent->is_confirmed = true;
	if (resource != RESOURCE_PODS)
		return;
	cluster->unknown_pods++;
	log_warn("Kubernetes: the API server knows no pod for %s%s%s", path,
		 cluster->node ? " on the node " : "", cluster->node ? cluster->node : "");
}

enum absence cluster_explain(struct cluster *cluster, struct str key, const char *path)
{
	enum resource resource = record_key_resource(key);
	const struct watch_state *state = state_of(cluster, resource);
	struct absent *absent = map_get(&cluster->absent, key);
	uint64_t now_ms = clock_monotonic_ms();

	if (!absent) {
		absent = mem_alloc(sizeof(*absent));
		absent->asked_ms = now_ms;
		map_put(&cluster->absent, key, absent);
	}
	absent->is_used = true;

	/* A node is there before any of its pods. */
	uint64_t due_ms = resource == RESOURCE_NODES ? 1 : absent->asked_ms + WATCH_LAG_MS;
	if (!absent->is_confirmed && state->listed_since_ms >= due_ms)
		confirm(cluster, absent, resource, path);
	if (absent->is_confirmed)
		return ABSENCE_CONFIRMED;
	if (now_ms >= due_ms && cluster->followed[resource].watch)
		watch_list_again(cluster->followed[resource].watch);
	return cluster_failure(cluster, resource) || now_ms > absent->asked_ms + PATIENCE_MS
		       ? ABSENCE_UNSETTLED
		       : ABSENCE_NEW;
}

void cluster_sweep(struct cluster *cluster)
{
	struct map_entry *next;

	store_sweep(&cluster->store);
	for (struct map_entry *at = map_next(&cluster->absent, NULL); at; at = next) {
		struct absent *absent = at->value;

		next = map_next(&cluster->absent, at);
		if (absent->is_used)
			absent->is_used = false;
		else
			free(map_remove(&cluster->absent, at->key));
	}
}

void cluster_report(const struct cluster *cluster, cJSON *entry)
{
	const char *failure = NULL;

	for (enum resource i = 0; i < RESOURCE_COUNT && !failure; i++)
		failure = cluster_failure(cluster, i);
	report_text(entry, "node", cluster->own_pod ? NULL : cluster->node);
	report_count(entry, "pods", cluster->store.counts[RESOURCE_PODS]);
	report_count(entry, "unknown_pods", cluster->unknown_pods);
	report_text(entry, "error", failure);
}

void cluster_close(struct cluster *cluster)
{
	for (size_t i = 0; i < RESOURCE_COUNT; i++)
		watch_close(cluster->followed[i].watch);
	watch_close(cluster->own_pod);
	handle_free(cluster->patience);
	store_free(&cluster->store);
	map_free(&cluster->absent, free);
	arena_free(&cluster->arena);
	free(cluster);
}
