#include "inputs/containers/follower.h"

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

	if (!plan->is_hinted && !plan->module_processors[STREAM_STDOUT])
		return;
	chain_begin_batch(chain_context, batch);
	for (size_t i = kept; i < batch->count; i++) {
		struct event *event = &batch->events[i];

		chain_begin_event(chain_context);
		bool is_kept = chain_run(plan->module_processors[stream_of(event)], event,
					 chain_context) &&
			       chain_run(plan->processors, event, chain_context);
		group->failed += chain_context->failure != NULL;
		if (is_kept && plan->is_hinted)
			restore_identity(event, &batch->arena, &follower->intake.origin);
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
	.process = process,
	.emit = emit,
	.save = save,
	.restore = restore,
	.commit_soon = commit_soon,
	.report_gap = report_gap,
	.ended = ended,
	.closed = closed,
};

struct follower *follower_new(struct follower_group *group, struct str key)
{
	struct follower *follower = mem_alloc(sizeof(*follower));

	follower->group = group;
	follower->key = arena_copy(&follower->arena, key);
	follower->state = FOLLOWER_CLOSED;
	return follower;
}

static struct origin make_origin(struct follower *follower)
{
	struct arena *arena = &follower->arena;
	struct origin *origin = origin_derive(arena, &follower->group->intake->origin);
	const char *pipeline = follower->plan.ingest_pipeline;

	value_merge(arena, &origin->fields, &follower->container.fields, true);
	struct value *slot =
		pipeline ? path_slot(arena, &origin->fields, PATH("@metadata", "pipeline")) : NULL;
	if (slot && slot->type == VALUE_NULL) /* the operator's choice comes first */
		*slot = value_string(str_from(pipeline));
	origin->fields = value_share(origin->fields);
	return *origin;
}

int follower_start(struct follower *follower, struct err *err)
{
	const struct intake *intake = follower->group->intake;

	follower->intake = (struct intake){
		.ops = &intake_ops,
		.loop = intake->loop,
		.id = intake->id,
		.origin = make_origin(follower),
		.max_event_size = intake->max_event_size,
		.once = intake->once,
		.reload = intake->reload,
	};
	follower->state = FOLLOWER_READING;
	int rc = filestream_input.start(follower->plan.filestream, &follower->intake, err);
	if (rc != 0)
		follower_stop(follower);
	return rc;
}

void follower_stop(struct follower *follower)
{
	if (follower->state >= FOLLOWER_STOPPING)
		return;
	follower->state = FOLLOWER_STOPPING;
	follower->intake.reload = follower->group->intake->reload;
	filestream_input.stop(follower->plan.filestream);
}

void follower_free(struct follower *follower)
{
	arena_free(&follower->arena);
	free(follower);
}
