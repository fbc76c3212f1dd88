#include "inputs/containers/follower.h"

#include "core/event/pod_fields.h"
#include "inputs/filestream/filestream.h"

static struct follower *follower_of(struct intake *intake)
{
	return CONTAINER_OF(intake, struct follower, intake);
}

static struct intake *outer(struct intake *intake)
{
	return follower_of(intake)->group->intake;
}

static void count_progress(struct follower *follower)
{
	struct intake *total = follower->group->intake;

	total->bytes_read += follower->intake.bytes_read - follower->counted_read;
	total->bytes_unread += follower->intake.bytes_unread - follower->counted_unread;
	follower->counted_read = follower->intake.bytes_read;
	follower->counted_unread = follower->intake.bytes_unread;
}

static bool has_room(struct intake *intake)
{
	return intake_has_room(outer(intake));
}

static int source_wait(struct intake *intake, const char *path, struct err *why)
{
	return intake_source_wait(outer(intake), follower_of(intake)->log_path, why);
}

static enum stream stream_of(const struct event *event)
{
	const struct value *name = value_get(event_view(event), STR("stream"));
	bool is_stderr = name && name->type == VALUE_STRING && str_equal(name->text, STR("stderr"));

	return is_stderr ? STREAM_STDERR : STREAM_STDOUT;
}

/* Hints cannot pass an event off as another container's, or choose its index or id. */
static void restore_identity(struct event *event, struct arena *arena, const struct origin *origin)
{
	const struct str names[] = {STR("container"), STR("kubernetes"), STR("@metadata")};
	struct value *fields = event_fields(event, arena);

	for (size_t i = 0; i < ARRAY_SIZE(names); i++) {
		const struct value *original = value_get(&origin->fields, names[i]);

		/* A key such as "container.name" would be found before the real one. */
		for (uint32_t at = fields->count; at-- > 0;) {
			struct str rest = fields->members[at].key;
			struct str first_part;

			str_cut(&rest, '.', &first_part);
			if (str_equal(first_part, names[i]))
				value_remove_at(arena, fields, at);
		}
		if (original)
			value_append(arena, fields, names[i], value_share(*original));
	}
}

static void shape(struct follower *follower, struct batch *batch)
{
	struct follower_group *group = follower->group;
	struct chain_context *chain_context = &group->chain_context;
	const struct plan *plan = &follower->plan;
	size_t kept = batch->processed;

	if (!plan->is_hinted && !plan->module_processors[STREAM_STDOUT] && !plan->last_processors)
		return;
	chain_begin_batch(chain_context, batch);
	for (size_t i = kept; i < batch->count; i++) {
		struct event *event = &batch->events[i];

		chain_begin_event(chain_context);
		bool is_kept = chain_run(plan->module_processors[stream_of(event)], event,
					 chain_context) &&
			       chain_run(plan->processors, event, chain_context);
		if (is_kept && plan->is_hinted)
			restore_identity(event, &batch->arena, &follower->intake.origin);
		is_kept = is_kept && chain_run(plan->last_processors, event, chain_context);
		group->failed += chain_context->failure != NULL;
		if (is_kept)
			batch->events[kept++] = *event;
	}
	group->dropped += batch->count - kept;
	batch->count = kept;
}

static bool process(struct intake *intake, struct batch *batch)
{
	shape(follower_of(intake), batch);
	return intake_process(outer(intake), batch);
}

static void emit(struct intake *intake, struct batch *batch)
{
	struct follower *follower = follower_of(intake);

	shape(follower, batch);
	count_progress(follower);
	intake_emit(outer(intake), batch);
}

static void save(struct intake *intake, struct str key, struct str position)
{
	struct buf whole = {0};

	buf_add_str(&whole, follower_of(intake)->key);
	buf_add_char(&whole, FOLLOWER_KEY_END);
	buf_add_str(&whole, key);
	intake_save(outer(intake), buf_str(&whole), position);
	buf_free(&whole);
}

struct restoring {
	struct str container;
	position_fn visit;
	void *context;
};

static void visit_own(void *context, struct str key, struct str position)
{
	const struct restoring *restoring = context;
	struct str container;

	if (str_cut(&key, FOLLOWER_KEY_END, &container) &&
	    str_equal(container, restoring->container))
		restoring->visit(restoring->context, key, position);
}

static void restore(struct intake *intake, position_fn visit, void *context)
{
	intake_restore(outer(intake), visit_own,
		       &(struct restoring){follower_of(intake)->key, visit, context});
}

static uint64_t commit_soon(struct intake *intake)
{
	return intake_commit_soon(outer(intake));
}

static void report_gap(struct intake *intake, const char *path, uint64_t bytes)
{
	intake_report_gap(outer(intake), path, bytes);
}

static void ended(struct intake *intake, const struct err *failure)
{
	struct follower *follower = follower_of(intake);

	if (follower->state == FOLLOWER_READING)
		follower->state = FOLLOWER_ENDED;
	count_progress(follower);
	follower->group->changed(follower->group, failure);
}

static void closed(struct intake *intake)
{
	struct follower *follower = follower_of(intake);

	follower->state = FOLLOWER_CLOSED;
	intake->bytes_unread = 0;
	count_progress(follower);
	follower->group->changed(follower->group, NULL);
}

static const struct intake_ops intake_ops = {
	.has_room = has_room,
	.source_wait = source_wait,
	.process = process,
	.emit = emit,
	.save = save,
	.restore = restore,
	.commit_soon = commit_soon,
	.report_gap = report_gap,
	.ended = ended,
	.closed = closed,
};

struct follower *follower_new(struct follower_group *group, struct str key, const char *log_path)
{
	struct follower *follower = mem_alloc(sizeof(*follower));
	const struct intake *intake = group->intake;

	follower->group = group;
	follower->key = arena_copy(&follower->arena, key);
	follower->log_path = arena_copy(&follower->arena, str_from(log_path)).ptr;
	follower->found_ms = clock_monotonic_ms();
	follower->is_replacement = intake->reload.is_replacement;
	follower->intake = (struct intake){
		.ops = &intake_ops,
		.loop = intake->loop,
		.id = intake->id,
		.max_event_size = intake->max_event_size,
		.once = intake->once,
		.is_one_of_many = true,
		.read_buffer = intake->read_buffer,
	};
	TAILQ_INIT(&follower->held.files);
	return follower;
}

static struct origin make_origin(struct follower *follower)
{
	struct arena *arena = &follower->choice.arena;
	struct origin *origin = origin_derive(arena, &follower->group->intake->origin);
	const char *pipeline = follower->plan.ingest_pipeline;

	value_merge(arena, &origin->fields, &follower->choice.fields, true);
	struct value *slot =
		pipeline ? path_slot(arena, &origin->fields, PATH("@metadata", "pipeline")) : NULL;
	if (slot && slot->type == VALUE_NULL) /* the operator's choice comes first */
		*slot = value_string(str_from(pipeline));
	origin->fields = value_share(origin->fields);
	origin->lacks_pod = event_lacks_pod(&(struct event){.origin = origin});
	return *origin;
}

static void set_problem(struct follower *follower, const char *text)
{
	free(follower->problem);
	follower->problem = text ? mem_strdup(text) : NULL;
}

/* With `files`, it leaves its open ones there. */
static void stop(struct follower *follower, struct kept_files *files, bool is_replaced)
{
	follower->state = FOLLOWER_STOPPING;
	follower->intake.reload.files = files;
	follower->intake.reload.is_replacement = is_replaced;
	filestream_input.stop(follower->plan.filestream);
}

static int start(struct follower *follower, struct err *err)
{
	struct arena *arena = &follower->plan_arena;

	arena_free(arena);
	int rc = choice_plan(
		&follower->choice, &follower->plan, arena, follower->log_path,
		arena_printf(arena, "container %.*s", STR_ARG(follower->container.name)), err);
	if (rc != 0)
		return rc;
	follower->state = FOLLOWER_READING;
	follower->intake.origin = make_origin(follower);
	follower->intake.reload.files = &follower->held.files;
	follower->intake.reload.is_replacement = follower->is_replacement;
	rc = filestream_input.start(follower->plan.filestream, &follower->intake, err);
	memset(&follower->intake.reload, 0, sizeof(follower->intake.reload));
	if (rc != 0)
		stop(follower, NULL, false);
	return rc;
}

static int decide(struct follower *follower, struct err *err)
{
	follower->state = FOLLOWER_CLOSED;
	follower->starts_again = false;
	held_files_forget(&follower->held, &follower->intake);
	choice_update(&follower->choice, follower->group->chooser, &follower->container);

	int rc = follower->choice.recipe ? start(follower, err) : 0;
	set_problem(follower, rc != 0 ? err->text : NULL);
	held_files_close(&follower->held);
	return rc;
}

static int await_pod(struct follower *follower, struct err *err)
{
	int rc = source_wait(&follower->intake, follower->log_path, err);
	bool is_hopeless = follower->intake.once ? source_wait_is_over(rc, follower->found_ms)
						 : rc == -ENOENT && !follower->is_present;

	if (rc == 0)
		return decide(follower, err);
	if (rc == -ENOENT && !is_hopeless &&
	    (!follower->problem || strcmp(follower->problem, err->text) != 0))
		log_warn("input %s: %s is not read: %s", follower->intake.id, follower->log_path,
			 err->text);
	set_problem(follower, rc == -EAGAIN ? NULL : err->text);
	held_files_save(&follower->held, &follower->intake);
	if (!is_hopeless)
		return 0;
	follower->is_excluded = true;
	follower_stop(follower);
	return rc;
}

int follower_review(struct follower *follower, struct err *err)
{
	if (follower->state == FOLLOWER_WAITING)
		return await_pod(follower, err);
	if (follower->is_excluded || follower->is_retiring || follower->intake.once ||
	    follower->state == FOLLOWER_STOPPING)
		return 0;

	enum choice_change change =
		choice_update(&follower->choice, follower->group->chooser, &follower->container);
	if (follower->state == FOLLOWER_CLOSED)
		return follower->starts_again || change == CHOICE_NEW_PLAN ? decide(follower, err)
									   : 0;
	if (change != CHOICE_SAME)
		follower->intake.origin = make_origin(follower);
	if (change == CHOICE_NEW_PLAN) {
		follower->starts_again = follower->is_replacement = true;
		stop(follower, &follower->held.files, true);
	}
	return 0;
}

void follower_stop(struct follower *follower)
{
	const struct intake *intake = follower->group->intake;

	if (intake->reload.files)
		TAILQ_CONCAT(intake->reload.files, &follower->held.files, in_list);
	held_files_give_up(&follower->held, &follower->intake);
	if (follower->state == FOLLOWER_WAITING)
		follower->state = FOLLOWER_CLOSED;
	else if (follower->state < FOLLOWER_STOPPING)
		stop(follower, intake->reload.files, intake->reload.is_replacement);
}

void follower_free(struct follower *follower)
{
	held_files_close(&follower->held);
	arena_free(&follower->plan_arena);
	arena_free(&follower->choice.arena);
	arena_free(&follower->arena);
	free(follower->problem);
	free(follower);
}
