/* A processor that fails neither drops the event nor ends the list, so a later `redact` always
 * sees it. The event is tagged, and the context remembers the first failure for the router. */
#include "pipeline/chain.h"

#include "core/base/log.h"
#include "core/event/identity.h"
#include "core/event/pod_fields.h"
#include "pipeline/registry.h"

#define GAVE_UP_TAG "_regextimeout"

struct step {
	struct step *next;
	struct step *branch; /* that it is in, or NULL */
	const struct condition *when;

	struct step *then;
	struct step *otherwise;

	const struct processor_type *type; /* NULL for a branch */
	void *self;
	const char *place; /* "rename at file:line" */
	bool ignore_failure;
	struct text_list failure_tags;
	const char *default_failure_tag;
	bool has_warned;
	bool is_uniform;
	struct origin_memo memo; /* no origin after a failure, which each event must hear of */
};

const struct setting processor_settings[] = {
	SETTING("when", as_condition, struct step, when, NULL,
		"Run only on the events for which this condition holds."),
	SETTING("ignore_failure", as_bool, struct step, ignore_failure, NULL,
		"Treat a failure as none: the event is not tagged, counted or sent to @ERROR."),
	SETTING("tag_on_failure", as_list, struct step, failure_tags, NULL,
		"The tags for an event on which the processor fails, in place of its own."),
	SETTINGS_END,
};

int chain_refuse_empty(const struct conf_node *map, const char *key, struct err *err)
{
	const struct conf_node *node = conf_find(map, key);

	if (node && node->kind == CONF_NULL)
		return conf_error(node, err, "is empty; check the indentation below it");
	return 0;
}

static int build_processor(struct step *step, struct conf_node *node, struct err *err)
{
	int rc = processor_type_find(&step->type, node, err);

	if (rc == 0)
		rc = chain_refuse_empty(node, "when", err);
	if (rc != 0)
		return rc;

	const struct processor_type *type = step->type;
	step->self = arena_array(node->arena, 1, type->size);
	step->place = arena_printf(node->arena, "%s at %s:%u", type->name, node->file, node->line);
	step->default_failure_tag = type->failure_tag
					    ? type->failure_tag
					    : arena_printf(node->arena, "_%s_failure", type->name);
	step->failure_tags = (struct text_list){&step->default_failure_tag, 1};

	const struct settings_target targets[] = {{type->settings, step->self},
						  {processor_settings, step}};
	rc = settings_load_many(node, targets, ARRAY_SIZE(targets), err);
	if (rc == 0 && type->check)
		rc = type->check(step->self, node, err);
	step->is_uniform = rc == 0 && type->is_uniform && type->is_uniform(step->self);
	return rc;
}

static int build_branch(struct step *step, struct conf_node *node, struct err *err)
{
	struct branch {
		const struct condition *condition;
		struct conf_node *then;
		struct conf_node *otherwise;
	} branch = {0};
	static const struct setting settings[] = {
		SETTING("if", as_condition, struct branch, condition, NULL,
			"The condition that chooses.", .required = true),
		SETTING("then", as_section, struct branch, then, NULL,
			"The processors for events that meet the condition.", .required = true),
		SETTING("else", as_section, struct branch, otherwise, NULL,
			"The processors for the others."),
		SETTINGS_END,
	};
	int rc = settings_load(node, settings, &branch, err);

	step->when = branch.condition;
	if (rc == 0)
		rc = chain_build(&step->then, branch.then, err);
	if (rc == 0)
		rc = chain_build(&step->otherwise, branch.otherwise, err);
	for (struct step *inner = step->then; inner; inner = inner->next)
		inner->branch = step;
	for (struct step *inner = step->otherwise; inner; inner = inner->next)
		inner->branch = step;
	return rc;
}

static int build_step(struct step *step, struct conf_node *item, struct err *err)
{
	if (conf_find(item, "if") || conf_find(item, "then"))
		return build_branch(step, item, err);
	if (item->kind != CONF_MAP || item->count == 0)
		return conf_error(item, err,
				  "expected a processor such as {add_tags: {tags: [a]}}");
	if (item->count > 1)
		return conf_error(item->first->next, err,
				  "stands beside \"%s\"; indent it further if it is a setting, or "
				  "start a new item with \"-\" if it is a processor",
				  item->first->key);
	return build_processor(step, item->first, err);
}

int chain_build(struct step **chain, struct conf_node *list, struct err *err)
{
	*chain = NULL;
	if (!list || list->kind == CONF_NULL)
		return 0;
	setting_make_list(list);
	CONF_EACH (item, list) {
		*chain = ARENA_NEW(list->arena, struct step);
		int rc = build_step(*chain, item, err);

		if (rc != 0)
			return rc;
		chain = &(*chain)->next;
	}
	return 0;
}

bool chain_sets_tag(const struct step *chain)
{
	for (const struct step *step = chain; step; step = step->next)
		if (step->type ? step->type->sets_tag
			       : chain_sets_tag(step->then) || chain_sets_tag(step->otherwise))
			return true;
	return false;
}

void chain_each_pod_lookup(const struct step *chain, pod_lookup_fn visit, void *context)
{
	for (const struct step *step = chain; step; step = step->next) {
		if (step->type && step->type->pod_lookup)
			visit(context, step->type->pod_lookup(step->self));
		chain_each_pod_lookup(step->then, visit, context);
		chain_each_pod_lookup(step->otherwise, visit, context);
	}
}

static void record_failure(struct chain_context *context, const char *what, const char *reason)
{
	struct buf *text = &context->work.scratch;

	text->len = 0;
	buf_add_str(text, str_from(what));
	buf_add_str(text, STR(": "));
	buf_add_str(text, str_from(reason));
	if (!context->failure)
		context->failure = arena_copy(context->work.arena, buf_str(text)).ptr;
	if (context->notes)
		buf_printf(context->notes, "failed: %s\n", buf_cstr(text));
}

void chain_give_up(struct chain_context *context, struct event *event, const char *what)
{
	event_add_tag(event, context->work.arena, GAVE_UP_TAG);
	record_failure(context, what, "a regular expression ran into its limit");
}

enum truth chain_test(struct chain_context *context, const struct condition *condition,
		      struct event *event)
{
	enum truth truth = condition_test(condition, event, context->work.arena);

	if (truth == TRUTH_UNKNOWN && event_lacks_pod(event))
		record_failure(context, "condition", "it needs the metadata of an unknown pod");
	else if (truth == TRUTH_UNKNOWN)
		chain_give_up(context, event, "condition");
	return truth;
}

static void fail(struct step *step, struct event *event, struct chain_context *context,
		 bool gave_up)
{
	struct arena *arena = context->work.arena;
	const char *reason = context->work.reason.text;

	if (gave_up) {
		const char *tag = step->type->gave_up_tag ? step->type->gave_up_tag : GAVE_UP_TAG;

		reason = "a regular expression ran into its limit";
		event_add_to_list(event, arena, PATH("tags"), str_from(tag));
	} else if (step->ignore_failure) {
		return;
	}
	for (size_t i = 0; !gave_up && i < step->failure_tags.count; i++)
		event_add_to_list(event, arena, PATH("tags"),
				  str_from(step->failure_tags.items[i]));
	record_failure(context, step->place, reason);
	if (!step->has_warned && !context->notes)
		log_warn("%s failed: %s; such events go on, and further failures are only counted",
			 step->place, reason);
	step->has_warned = true;
}

/* Runs the processor on the event's origin in place of the event, if that comes to the same. */
static bool run_on_origin(struct step *step, struct event *event, struct chain_context *context)
{
	struct origin_memo *memo = &step->memo;

	if (!origin_memo_recall(memo, event->origin, &context->work)) {
		struct event blank = {.origin = event->origin, .offset = EVENT_NO_OFFSET};

		if (step->type->run(step->self, &blank, &context->work) == PROCESSOR_DONE) {
			struct origin *after = origin_derive(context->work.arena, blank.origin);

			after->fields = value_share(*event_view(&blank));
			memo->after = after;
		}
	}
	if (memo->after)
		event->origin = memo->after;
	return memo->after != NULL;
}

static struct step *step_after(const struct step *step)
{
	while (!step->next && step->branch)
		step = step->branch;
	return step->next;
}

/* A receiver would take a part that has the id of the whole for a repeat, and drop it. */
static void give_own_id(struct event *part, const struct event *whole, size_t number,
			struct arena *arena)
{
	struct str id = event_trusted_id(part);

	if (id.len && str_equal(id, event_trusted_id(whole)))
		event_set(part, arena, PATH("@metadata", "_id"),
			  value_string(
				  str_from(arena_printf(arena, "%.*s-%zu", STR_ARG(id), number))));
	if (part->origin->source) {
		struct origin *own = origin_derive(arena, part->origin);
		struct event_source *source = ARENA_NEW(arena, struct event_source);

		*source = *own->source;
		memset(source->writer, 0, WRITER_ID_SIZE);
		own->source = source;
		part->origin = own;
		part->source_seq = 0;
		part->source_skipped = 0;
	}
}

/* They go before those that wait already, which come later in the event that all were cut from. */
static void queue_parts(const struct step *step, const struct event *whole,
			struct chain_context *context)
{
	struct workspace *work = &context->work;
	struct part *parts = arena_array(work->arena, work->part_count, sizeof(*parts));

	for (size_t i = work->part_count; i-- > 0;) {
		parts[i] = (struct part){context->parts, work->parts[i], step_after(step),
					 context->progress, context->failure};
		give_own_id(&parts[i].event, whole, MOST_PARTS - work->parts_left + i, work->arena);
		context->parts = &parts[i];
	}
	work->parts_left -= work->part_count;
	if (context->notes)
		buf_printf(context->notes, "split into %zu by %s\n", work->part_count + 1,
			   step->place);
}

static bool run_processor(struct step *step, struct event *event, struct chain_context *context)
{
	if (step->is_uniform && !event->fields && run_on_origin(step, event, context))
		return true;

	context->work.part_count = 0;
	enum processor_result result = step->type->run(step->self, event, &context->work);
	if (result == PROCESSOR_DONE && context->work.part_count)
		queue_parts(step, event, context);
	else if (result == PROCESSOR_FAILED || result == PROCESSOR_GAVE_UP)
		fail(step, event, context, result == PROCESSOR_GAVE_UP);
	else if (result == PROCESSOR_DROP && context->notes)
		buf_printf(context->notes, "dropped by %s\n", step->place);
	return result != PROCESSOR_DROP;
}

static bool is_within(const struct step *step, const struct step *branch)
{
	while (step && step != branch)
		step = step->branch;
	return step != NULL;
}

bool chain_run(struct step *chain, struct event *event, struct chain_context *context)
{
	const struct step *undecided = NULL; /* for want of a pod; its `else` may not drop */

	for (struct step *step = chain; step;) {
		enum truth truth = step->when ? chain_test(context, step->when, event) : TRUTH_YES;
		struct step *inner = truth == TRUTH_YES ? step->then : step->otherwise;
		bool runs = step->type && (truth == TRUTH_YES || (truth == TRUTH_UNKNOWN &&
								  step->type->runs_if_undecided));

		if (truth == TRUTH_UNKNOWN && !is_within(step, undecided) && event_lacks_pod(event))
			undecided = step;
		if (runs && !run_processor(step, event, context) && !is_within(step, undecided))
			return false;
		step = inner ? inner : step_after(step);
	}
	return true;
}
