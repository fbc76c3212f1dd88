/* Scans the runtimes' folders, and keeps a follower for each container in them. One whose files
 * are gone is read to its end before it is stopped, and only then are its positions forgotten.
 * A folder that cannot be listed says nothing about its containers: they stay. */

#include "core/base/descriptors.h"
#include "core/base/file.h"
#include "core/base/log.h"
#include "core/base/map.h"
#include "core/base/report.h"
#include "inputs/containers/follower.h"
#include "inputs/filestream/filestream.h"
#include "inputs/input.h"

enum { RUNTIME_ALL = RUNTIME_COUNT };
enum { REVIEW_SOON_MS = 50 }; /* while a follower has only just begun to wait */

struct containers {
	int runtime;
	const char *folders[RUNTIME_COUNT];
	uint64_t check_interval_ms;
	struct chooser chooser;

	struct follower_group group;
	TAILQ_HEAD(, follower) followers;
	struct map by_key;
	uv_timer_t timer;
	uint64_t next_scan_ms;
	size_t held_count; /* of files, by waiting followers */
	enum { STATE_SCANNING, STATE_AWAITING_ENDS, STATE_ENDED, STATE_STOPPING } state;
	bool is_listed[RUNTIME_COUNT]; /* in full, by the latest scan */
	bool has_stale_positions;
	struct log_fault faults[RUNTIME_COUNT];
	struct {
		int code; /* 0 while the runtime's folder can be listed */
		int64_t since_ns;
	} unreachable[RUNTIME_COUNT];
	struct err failure; /* the first, for `once` */
};

static const struct setting settings[] = {
	SETTING("runtime", as_choice, struct containers, runtime, "all",
		"Whose containers to read.", .choices = CHOICES("docker", "kubernetes", "all")),
	SETTING("docker.path", as_text, struct containers, folders[RUNTIME_DOCKER],
		"/var/lib/docker/containers", "The folder in which Docker keeps its containers."),
	SETTING("kubernetes.path", as_text, struct containers, folders[RUNTIME_KUBERNETES],
		"/var/log/pods", "The folder in which the kubelet keeps the logs of pods."),
	SETTING("check_interval", as_duration, struct containers, check_interval_ms, "1s",
		"How often to look for containers that have come or gone.", .min = 10),
	SETTING_GROUP("", struct containers, chooser, chooser_settings),
	SETTINGS_END,
};

static bool uses(const struct containers *self, enum runtime runtime)
{
	return self->runtime == RUNTIME_ALL || self->runtime == (int)runtime;
}

static int check(void *state, struct conf_node *node, struct err *err)
{
	struct containers *self = state;
	const struct pod_lookup *lookup = &self->chooser.lookup;

	for (size_t i = 0; i < RUNTIME_COUNT; i++)
		if (self->folders[i][0] != '/')
			return conf_error(node, err,
					  "docker.path and kubernetes.path must start with /");
	int rc = chooser_check(&self->chooser, node, err);
	if (rc == 0 && self->runtime == RUNTIME_KUBERNETES && lookup->own_needs &&
	    !access_is_configured(&lookup->cluster_settings.access))
		return conf_error(
			conf_at(node, "hints.enabled"), err,
			"a pod's hints come from the API server of Kubernetes, and none is "
			"configured; for an agent that will run in a pod set "
			"`kubernetes.in_cluster: true`, or else kubernetes.kube_config");
	return rc;
}

static void each_pod_lookup(void *state, pod_lookup_fn visit, void *context)
{
	struct containers *self = state;
	struct chooser *chooser = &self->chooser;

	if (uses(self, RUNTIME_KUBERNETES))
		visit(context, &chooser->lookup);
	chain_each_pod_lookup(chooser->defaults.processors, visit, context);
	for (size_t i = 0; i < chooser->template_count; i++)
		chain_each_pod_lookup(chooser->templates[i].recipe.processors, visit, context);
}

/* `path` is not a symbolic link. False if it is not a log in the folders of the input. */
static bool add_key_prefix(const void *state, const char *path, struct buf *key)
{
	const struct containers *self = state;

	for (enum runtime runtime = 0; runtime < RUNTIME_COUNT; runtime++) {
		if (uses(self, runtime) &&
		    discovery_add_key(key, runtime, self->folders[runtime], path)) {
			buf_add_char(key, FOLLOWER_KEY_END);
			return true;
		}
	}
	return false;
}

struct listing {
	void (*visit)(void *context, const char *path);
	void *context;
};

static void list_file(void *context, const struct found_container *found)
{
	const struct listing *listing = context;

	listing->visit(listing->context, found->path);
}

static void each_file(const void *state, void (*visit)(void *context, const char *path),
		      void *context)
{
	const struct containers *self = state;
	struct err ignored; /* the input reports it when it runs */

	for (enum runtime runtime = 0; runtime < RUNTIME_COUNT; runtime++)
		if (uses(self, runtime))
			discovery_scan(runtime, self->folders[runtime], list_file,
				       &(struct listing){visit, context}, &ignored);
}

static void note_failure(struct containers *self, const struct err *failure)
{
	if (failure && !self->failure.text[0])
		self->failure = *failure;
}

static void describe(struct follower *follower, const struct found_container *found)
{
	struct err err;

	if (found->runtime == RUNTIME_KUBERNETES) {
		kubernetes_describe(&follower->container, &follower->arena, found->log_path);
		return;
	}
	follower->config_path = docker_config_path(&follower->arena, found->log_path);
	follower->config_stamp = file_stamp(follower->config_path, 0);
	if (docker_describe(&follower->container, &follower->arena, found->log_path, &err) != 0)
		log_warn("input %s: %s; going on without the container's name, labels and hints",
			 follower->group->intake->id, err.text);
}

/* Where the kubelet runs on Docker, a pod's log is a link to Docker's. */
static bool is_read_elsewhere(const struct containers *self, const struct found_container *found)
{
	char *target = found->runtime == RUNTIME_KUBERNETES && uses(self, RUNTIME_DOCKER)
			       ? realpath(found->log_path, NULL)
			       : NULL;
	struct buf key = {0};
	bool is_dockers = target && discovery_add_key(&key, RUNTIME_DOCKER,
						      self->folders[RUNTIME_DOCKER], target);

	buf_free(&key);
	free(target);
	return is_dockers;
}

/* Those that were open before a reload. */
static void take_kept_files(const struct containers *self, struct follower *follower,
			    enum runtime runtime, struct kept_files *files)
{
	struct kept_file *next;
	struct buf key = {0};

	for (struct kept_file *file = TAILQ_FIRST(files); file; file = next) {
		next = TAILQ_NEXT(file, in_list);
		key.len = 0;
		if (strcmp(file->input_id, follower->intake.id) == 0 &&
		    discovery_add_key(&key, runtime, self->folders[runtime],
				      file->symlink ? file->symlink : file->path) &&
		    str_equal(buf_str(&key), follower->key)) {
			TAILQ_REMOVE(files, file, in_list);
			TAILQ_INSERT_TAIL(&follower->held.files, file, in_list);
		}
	}
	buf_free(&key);
}

static void review_follower(struct containers *self, struct follower *follower)
{
	struct err err;

	if (follower_review(follower, &err) == 0)
		return;
	log_error("input %s: %s is not read: %s", self->group.intake->id, follower->log_path,
		  err.text);
	note_failure(self, &err);
}

static struct follower *add_follower(struct containers *self, const struct found_container *found)
{
	struct follower *follower = follower_new(&self->group, found->key, found->log_path);
	struct kept_files *kept = self->group.intake->reload.files;

	follower->is_present = true;
	map_put(&self->by_key, found->key, follower);
	TAILQ_INSERT_TAIL(&self->followers, follower, in_list);
	describe(follower, found);
	follower->is_excluded = chooser_excludes(&self->chooser, &follower->container) ||
				is_read_elsewhere(self, found);
	if (follower->is_excluded)
		follower->state = FOLLOWER_CLOSED;
	else if (kept)
		take_kept_files(self, follower, found->runtime, kept);
	review_follower(self, follower);
	return follower;
}

/* Docker writes the file for many other reasons. */
static bool is_renamed(struct follower *follower)
{
	uint64_t stamp = file_stamp(follower->config_path, 0);
	struct container_description now;
	struct arena scratch = {0};
	struct err ignored; /* it keeps its name */

	if (stamp == follower->config_stamp)
		return false;
	follower->config_stamp = stamp;

	bool has_new_name = docker_describe(&now, &scratch, follower->log_path, &ignored) == 0 &&
			    !str_equal(now.name, follower->container.name);
	arena_free(&scratch);
	return has_new_name;
}

static void follow_rename(struct containers *self, struct follower *follower,
			  const struct found_container *found)
{
	bool was_excluded = follower->is_excluded;

	if (!follower->config_path || follower->state == FOLLOWER_STOPPING ||
	    follower->is_retiring || !is_renamed(follower))
		return;
	describe(follower, found);
	follower->choice.is_outdated = true;
	follower->is_excluded = chooser_excludes(&self->chooser, &follower->container);
	if (follower->is_excluded) {
		follower->starts_again = false;
		follower_stop(follower);
	} else if (was_excluded) {
		follower->state = FOLLOWER_WAITING;
	}
}

static void on_found(void *context, const struct found_container *found)
{
	struct containers *self = context;
	struct follower *follower = map_get(&self->by_key, found->key);

	if (follower)
		follow_rename(self, follower, found);
	else
		follower = add_follower(self, found);
	follower->is_present = true;
	if (follower->state == FOLLOWER_WAITING && self->held_count++ < descriptors_share() / 2)
		held_files_add(&follower->held, &follower->intake, found->path);
}

static void scan(struct containers *self, enum runtime runtime)
{
	const struct intake *intake = self->group.intake;
	struct err err;
	int rc = discovery_scan(runtime, self->folders[runtime], on_found, self, &err);

	self->is_listed[runtime] = rc == 0;
	if (rc == -ENOENT && self->runtime == RUNTIME_ALL)
		rc = 0;
	if (self->unreachable[runtime].code == 0)
		self->unreachable[runtime].since_ns = clock_wall_ns();
	self->unreachable[runtime].code = rc;
	if (rc == 0) {
		log_fault_clear(&self->faults[runtime]);
	} else if (intake->once) {
		note_failure(self, &err);
	} else {
		log_fault(&self->faults[runtime],
			  "input %s: %s; looking again for containers there", intake->id, err.text);
	}
}

static bool is_listed(const struct containers *self, struct str key)
{
	enum runtime runtime = discovery_key_runtime(key);

	return runtime < RUNTIME_COUNT && self->is_listed[runtime];
}

static void discard(struct containers *self, struct follower *follower)
{
	TAILQ_REMOVE(&self->followers, follower, in_list);
	map_remove(&self->by_key, follower->key);
	follower_free(follower);
}

static void retire_missing(struct containers *self)
{
	struct follower *next;

	for (struct follower *follower = TAILQ_FIRST(&self->followers); follower; follower = next) {
		follower->is_present = follower->is_present || !is_listed(self, follower->key);
		bool is_missing = !follower->is_present;

		next = TAILQ_NEXT(follower, in_list);
		if (is_missing && follower->state == FOLLOWER_READING &&
		    filestream_is_idle(follower->plan.filestream)) {
			follower->is_retiring = true;
			follower_stop(follower);
		} else if ((is_missing || follower->is_retiring) &&
			   follower->state == FOLLOWER_CLOSED && !follower->starts_again) {
			/* If it is back after all, the next scan resumes it from its positions. */
			self->has_stale_positions = true;
			discard(self, follower);
		}
	}
}

struct stale_search {
	const struct containers *self;
	struct map stale;
};

static void collect_stale(void *context, struct str key, struct str position)
{
	struct stale_search *search = context;
	struct str rest = key;
	struct str container;

	str_cut(&rest, FOLLOWER_KEY_END, &container);
	if (is_listed(search->self, container) && !map_get(&search->self->by_key, container)) {
		map_put(&search->stale, key, search);
		filestream_report_unread(search->self->group.intake, position);
	}
}

static void forget_stale_positions(struct containers *self)
{
	struct stale_search search = {.self = self};

	intake_restore(self->group.intake, collect_stale, &search);
	for (struct map_entry *entry = NULL; (entry = map_next(&search.stale, entry));)
		intake_forget(self->group.intake, entry->key);
	map_free(&search.stale, NULL);
	self->has_stale_positions = false;
}

static bool all_have_reached(const struct containers *self, enum follower_state state)
{
	const struct follower *follower;

	TAILQ_FOREACH (follower, &self->followers, in_list)
		if (follower->state < state)
			return false;
	return true;
}

static void on_timer_closed(uv_handle_t *timer)
{
	struct containers *self = timer->data;

	for (struct follower *follower; (follower = TAILQ_FIRST(&self->followers));)
		discard(self, follower);
	map_free(&self->by_key, NULL);
	buf_free(&self->group.chain_context.work.scratch);
	intake_closed(self->group.intake);
}

static void review(struct follower_group *group, const struct err *failure)
{
	struct containers *self = CONTAINER_OF(group, struct containers, group);

	note_failure(self, failure);
	if (self->state == STATE_AWAITING_ENDS && all_have_reached(self, FOLLOWER_ENDED)) {
		self->state = STATE_ENDED;
		intake_ended(group->intake, self->failure.text[0] ? &self->failure : NULL);
	} else if (self->state == STATE_STOPPING && all_have_reached(self, FOLLOWER_CLOSED) &&
		   !uv_is_closing((uv_handle_t *)&self->timer)) {
		uv_close((uv_handle_t *)&self->timer, on_timer_closed);
	}
}

static void scan_all(struct containers *self)
{
	struct follower *follower;

	self->held_count = 0;
	TAILQ_FOREACH (follower, &self->followers, in_list) {
		follower->is_present = false;
		self->held_count += held_files_count(&follower->held);
	}
	for (enum runtime runtime = 0; runtime < RUNTIME_COUNT; runtime++)
		if (uses(self, runtime))
			scan(self, runtime);
	/* Before retiring, so that whatever has no follower now was missing from this scan too. */
	if (self->has_stale_positions)
		forget_stale_positions(self);
	retire_missing(self);
}

static void on_timer(uv_timer_t *timer)
{
	struct containers *self = timer->data;
	uint64_t now_ms = clock_monotonic_ms();
	bool is_once = self->group.intake->once;
	bool is_due = now_ms >= self->next_scan_ms;
	struct follower *follower;

	if (is_due) {
		self->next_scan_ms = is_once ? NEVER : now_ms + self->check_interval_ms;
		scan_all(self);
	}

	uint64_t next_ms = self->next_scan_ms;
	TAILQ_FOREACH (follower, &self->followers, in_list) {
		if (is_due || follower->state == FOLLOWER_WAITING || follower->starts_again)
			review_follower(self, follower);
		if (follower->starts_again || (follower->state == FOLLOWER_WAITING &&
					       (is_once || now_ms < follower->found_ms + 1000)))
			next_ms = MIN(next_ms, now_ms + REVIEW_SOON_MS);
	}
	if (next_ms != NEVER)
		uv_timer_start(timer, on_timer, next_ms - now_ms, 0);
	if (is_once && self->state == STATE_SCANNING)
		self->state = STATE_AWAITING_ENDS;
	review(&self->group, NULL);
}

/* A container that has been removed may live on in the files that were open before a reload. Not a
 * Docker container's labels, though, without whose hints or template its secrets could show. */
static void find_kept(struct containers *self, const struct kept_files *files)
{
	bool goes_by_labels = self->chooser.uses_hints || self->chooser.template_count;
	struct map paths = {0};
	const struct kept_file *file;

	TAILQ_FOREACH (file, files, in_list)
		if (strcmp(file->input_id, self->group.intake->id) == 0)
			map_put(&paths, str_from(file->symlink ? file->symlink : file->path), self);
	for (struct map_entry *entry = NULL; (entry = map_next(&paths, entry));)
		for (enum runtime runtime = 0; runtime < RUNTIME_COUNT; runtime++)
			if (uses(self, runtime) && (runtime != RUNTIME_DOCKER || !goes_by_labels))
				discovery_visit(runtime, self->folders[runtime], entry->key.ptr,
						on_found, self);
	map_free(&paths, NULL);
}

static int start(void *state, struct intake *intake, struct err *err)
{
	struct containers *self = state;

	self->group = (struct follower_group){
		.intake = intake, .chooser = &self->chooser, .changed = review};
	self->has_stale_positions = true;
	TAILQ_INIT(&self->followers);
	uv_timer_init(intake->loop, &self->timer);
	self->timer.data = self;
	uv_timer_start(&self->timer, on_timer, 0, 0);
	if (intake->reload.files && !intake->once) {
		find_kept(self, intake->reload.files);
		on_timer(&self->timer);
	}
	return 0;
}

static void resume(void *state)
{
	struct containers *self = state;
	struct follower *follower;

	TAILQ_FOREACH (follower, &self->followers, in_list)
		if (follower->state == FOLLOWER_READING)
			filestream_input.resume(follower->plan.filestream);
	/* The first may take all the room there is, so each gets a turn at being first. */
	follower = TAILQ_FIRST(&self->followers);
	if (follower) {
		TAILQ_REMOVE(&self->followers, follower, in_list);
		TAILQ_INSERT_TAIL(&self->followers, follower, in_list);
	}
}

static void stop(void *state)
{
	struct containers *self = state;
	struct follower *follower;

	self->state = STATE_STOPPING;
	uv_timer_stop(&self->timer);
	TAILQ_FOREACH (follower, &self->followers, in_list)
		follower_stop(follower);
	review(&self->group, NULL);
}

static void report(void *state, cJSON *entry)
{
	struct containers *self = state;
	cJSON *list = cJSON_AddArrayToObject(entry, "containers");
	cJSON *unreachable = cJSON_AddArrayToObject(entry, "unreachable");
	struct follower *follower;

	for (enum runtime runtime = 0; runtime < RUNTIME_COUNT; runtime++) {
		if (self->unreachable[runtime].code == 0)
			continue;
		cJSON *item = report_item(unreachable);
		report_text(item, "path", self->folders[runtime]);
		report_failing(item, strerror(-self->unreachable[runtime].code),
			       self->unreachable[runtime].since_ns);
	}
	report_count(entry, "filtered_by_hints", self->group.dropped);
	report_count(entry, "failed_in_hints", self->group.failed);
	TAILQ_FOREACH (follower, &self->followers, in_list) {
		if (follower->state >= FOLLOWER_STOPPING && !follower->problem)
			continue;
		cJSON *item = report_item(list);
		report_text(item, "name", follower->container.name.ptr);
		if (follower->problem)
			report_text(item, "error", follower->problem);
		else if (follower->state != FOLLOWER_WAITING)
			filestream_input.report(follower->plan.filestream, item);
	}
}

static void each_source(void *state, void (*visit)(void *context, const char *path), void *context)
{
	const struct containers *self = state;
	const struct follower *follower;

	TAILQ_FOREACH (follower, &self->followers, in_list)
		if (!follower->is_excluded)
			visit(context, follower->log_path);
}

static int sample(void *state, struct intake *intake, struct str bytes, struct err *err)
{
	const struct containers *self = state;

	return filestream_input.sample(self->chooser.defaults.filestream, intake, bytes, err);
}

const struct input_type containers_input = {
	.name = "containers",
	.summary = "Finds the containers of Docker and Kubernetes as they come and go, and reads "
		   "their logs.",
	.settings = settings,
	.size = sizeof(struct containers),
	.has_end = true,
	.sets_ids = true,
	.keeps_files = true,
	.check = check,
	.each_file = each_file,
	.add_key_prefix = add_key_prefix,
	.each_pod_lookup = each_pod_lookup,
	.each_source = each_source,
	.start = start,
	.resume = resume,
	.stop = stop,
	.report = report,
	.sample = sample,
};
