#include "agent/run/running_clusters.h"

#include "core/base/report.h"
#include "core/net/socket.h"
#include "inputs/position.h"
#include "pipeline/kubernetes/lookup.h"

/* A key is | the hash of the cluster's settings:8 | the record's identity |, and a value is a
 * position that holds the record's JSON. */
#define STATE_OWNER "kubernetes"

struct running_cluster {
	TAILQ_ENTRY(running_cluster) in_list;
	struct agent *agent;
	struct config *config; /* keeps its settings alive */
	uint64_t hash;
	struct cluster *cluster;
	uv_timer_t *sweep_timer;
};

static struct running_cluster *find(const struct agent *agent, uint64_t hash)
{
	struct running_cluster *running;

	TAILQ_FOREACH (running, &agent->clusters, in_list)
		if (running->hash == hash)
			break;
	return running;
}

static uint64_t hash_in(struct str key)
{
	return bytes_le(&(struct byte_reader){.rest = key}, 8);
}

static void save(void *context, struct str identity, struct str text)
{
	const struct running_cluster *running = context;
	struct buf key = {0};
	struct buf value = {0};

	buf_add_le(&key, running->hash, 8);
	buf_add_str(&key, identity);
	position_begin(&value);
	buf_add_sized(&value, text);
	if (!running->agent->spool_is_broken)
		spool_save_state(running->agent->spool, STATE_OWNER, buf_str(&key),
				 text.ptr ? buf_str(&value) : STR_NONE);
	buf_free(&key);
	buf_free(&value);
}

static void restore(void *context, struct str key, struct str value)
{
	const struct running_cluster *running = context;
	struct byte_reader in = position_open(value);

	if (hash_in(key) == running->hash)
		cluster_restore(running->cluster, bytes_sized(&in));
}

static void on_answered(void *context)
{
	const struct running_cluster *running = context;

	running->agent->resume_inputs(running->agent);
}

/* To ask whether a log must wait is to use its pod. */
static void sweep(struct running_cluster *running)
{
	running->agent->ask_for_sources(running->agent);
	cluster_sweep(running->cluster);
}

static void on_sweep_timer(uv_timer_t *timer)
{
	sweep(timer->data);
}

static struct running_cluster *open_cluster(struct agent *agent, const struct pod_lookup *lookup)
{
	struct running_cluster *running = mem_alloc(sizeof(*running));

	running->agent = agent;
	running->config = config_retain(agent->config);
	running->hash = cluster_settings_hash(&lookup->cluster_settings);
	running->sweep_timer = timer_new(&agent->loop, running);
	running->cluster =
		cluster_open(&lookup->cluster_settings,
			     (struct cluster_owner){&agent->loop, save, on_answered, running});
	spool_each_state(agent->spool, STATE_OWNER, restore, running);
	TAILQ_INSERT_TAIL(&agent->clusters, running, in_list);
	return running;
}

void running_clusters_attach(struct agent *agent, const struct pod_needs *pods)
{
	for (size_t i = 0; i < pods->lookup_count; i++) {
		struct pod_lookup *lookup = pods->lookups[i];

		if (!access_is_configured(&lookup->cluster_settings.access))
			continue;
		struct running_cluster *running =
			find(agent, cluster_settings_hash(&lookup->cluster_settings));
		if (!running)
			running = open_cluster(agent, lookup);
		lookup->cluster = running->cluster;
		for (enum resource resource = 0; resource < RESOURCE_COUNT; resource++)
			if (lookup->fields.is_added[resource])
				cluster_follow(running->cluster, resource);
		if (lookup->cleanup_ms > uv_timer_get_repeat(running->sweep_timer))
			uv_timer_start(running->sweep_timer, on_sweep_timer, lookup->cleanup_ms,
				       lookup->cleanup_ms);
	}
}

static bool is_configured(const struct config *config, uint64_t hash)
{
	for (size_t i = 0; config && i < config->input_count; i++) {
		const struct pod_needs *pods = &config->inputs[i].pods;

		for (size_t at = 0; at < pods->lookup_count; at++)
			if (cluster_settings_hash(&pods->lookups[at]->cluster_settings) == hash)
				return true;
	}
	return false;
}

struct stale_search {
	const struct config *config;
	struct map keys;
};

static void collect_stale(void *context, struct str key, struct str value)
{
	struct stale_search *search = context;

	if (!is_configured(search->config, hash_in(key)))
		map_put(&search->keys, key, search);
}

void running_clusters_retire(struct agent *agent, const struct config *config)
{
	struct stale_search search = {.config = config};
	struct running_cluster *next;

	for (struct running_cluster *running = TAILQ_FIRST(&agent->clusters); running;
	     running = next) {
		next = TAILQ_NEXT(running, in_list);
		if (is_configured(config, running->hash))
			continue;
		TAILQ_REMOVE(&agent->clusters, running, in_list);
		cluster_close(running->cluster);
		handle_free(running->sweep_timer);
		config_release(running->config);
		free(running);
	}
	/* A command that reads no log may have been started without the agent's environment. */
	if (!config || agent->spool_is_broken || agent->options->mode == AGENT_DRAIN ||
	    agent->options->mode == AGENT_IMPORT)
		return;
	spool_each_state(agent->spool, STATE_OWNER, collect_stale, &search);
	for (struct map_entry *entry = NULL; (entry = map_next(&search.keys, entry));)
		spool_save_state(agent->spool, STATE_OWNER, entry->key, STR_NONE);
	map_free(&search.keys, NULL);
}

int running_clusters_wait(const struct pod_needs *pods, const char *path, struct err *why)
{
	struct err later;
	int first = 0;

	/* All are asked, so that they wait at the same time, and each keeps the pod. */
	for (size_t i = 0; i < pods->lookup_count; i++) {
		int rc =
			pod_lookup_wait(pods->lookups[i], pods->fields, path, first ? &later : why);

		first = first ? first : rc;
	}
	return first;
}

bool running_clusters_are_starting(const struct pod_needs *pods)
{
	for (size_t i = 0; i < pods->lookup_count; i++) {
		const struct pod_lookup *lookup = pods->lookups[i];

		if (lookup->goes_by_events && lookup->cluster &&
		    cluster_is_starting(lookup->cluster))
			return true;
	}
	return false;
}

void running_clusters_clean_up(struct agent *agent)
{
	struct running_cluster *running;

	TAILQ_FOREACH (running, &agent->clusters, in_list) {
		cluster_sweep(running->cluster);
		sweep(running);
	}
}

void running_clusters_report(const struct agent *agent, cJSON *status)
{
	const struct running_cluster *running;

	if (TAILQ_EMPTY(&agent->clusters))
		return;
	cJSON *list = cJSON_AddArrayToObject(status, "kubernetes");
	TAILQ_FOREACH (running, &agent->clusters, in_list)
		cluster_report(running->cluster, report_item(list));
}
