#include "outputs/holdfast/sent_state.h"

#include "core/base/log.h"
#include "core/base/random.h"
#include "outputs/holdfast/progress.h"

#include <inttypes.h>

/* A later release may add to the end; any other change takes a new version. */
enum { STATE_VERSION = 1 };

static struct sender_names take_names(struct byte_reader *in)
{
	struct str configured = bytes_sized(in);

	return (struct sender_names){configured, bytes_sized(in)};
}

static void add_names(struct buf *out, struct sender_names names)
{
	buf_add_sized(out, names.configured);
	buf_add_sized(out, names.certified);
}

const char *sent_state_key(struct arena *arena, const char *output_id)
{
	return arena_printf(arena, "holdfast/%s", output_id);
}

void sent_state_parse(struct sent_state *state, struct str saved)
{
	struct byte_reader in = {.rest = arena_copy(&state->arena, saved)};

	state->names = (struct sender_names){STR(""), STR("")};
	if (bytes_le(&in, 1) != STATE_VERSION)
		return;
	state->names = take_names(&in);
	for (uint64_t left = bytes_varint(&in); left > 0 && !in.failed; left--) {
		struct inheritance *item = array_add(&state->inheritances);

		item->names = take_names(&in);
		item->class_name = bytes_sized(&in);
		item->end = bytes_varint(&in);
	}
	for (uint64_t left = bytes_varint(&in); left > 0 && !in.failed; left--) {
		struct acknowledged *item = array_add(&state->acknowledged);

		item->receiver = bytes_le(&in, sizeof(item->receiver));
		item->class_name = bytes_sized(&in);
		item->first = bytes_varint(&in);
		item->end = bytes_varint(&in);
		bytes_copy(&in, item->writer, WRITER_ID_SIZE);
	}
	for (uint64_t left = bytes_varint(&in); left > 0 && !in.failed; left--)
		bytes_copy(&in, array_add(&state->aliases), sizeof(struct alias));
}

void sent_state_load(struct sent_state *state, struct transport_context *context)
{
	*state = (struct sent_state){0};

	const char *key = sent_state_key(&state->arena, context->output_id);
	sent_state_parse(state,
			 context->spool ? context->spool->load_state(context, key) : STR(""));
}

bool sent_state_may_concern(struct transport_context *context, const char *output_id,
			    uint64_t receiver)
{
	struct sent_state state = {0};
	struct str saved =
		context->spool->load_state(context, sent_state_key(&state.arena, output_id));

	sent_state_parse(&state, saved);

	bool may_concern = saved.len > 0 && state.acknowledged.count == 0;
	ARRAY_EACH (item, &state.acknowledged)
		may_concern = may_concern || item->receiver == receiver;
	sent_state_free(&state);
	return may_concern;
}

void sent_state_save(struct sent_state *state, struct transport_context *context)
{
	struct buf out = {0};

	buf_add_le(&out, STATE_VERSION, 1);
	add_names(&out, state->names);
	buf_add_varint(&out, state->inheritances.count);
	ARRAY_EACH (item, &state->inheritances) {
		add_names(&out, item->names);
		buf_add_sized(&out, item->class_name);
		buf_add_varint(&out, item->end);
	}
	buf_add_varint(&out, state->acknowledged.count);
	ARRAY_EACH (item, &state->acknowledged) {
		buf_add_le(&out, item->receiver, sizeof(item->receiver));
		buf_add_sized(&out, item->class_name);
		buf_add_varint(&out, item->first);
		buf_add_varint(&out, item->end);
		buf_add(&out, item->writer, WRITER_ID_SIZE);
	}
	buf_add_varint(&out, state->aliases.count);
	ARRAY_EACH (alias, &state->aliases)
		buf_add(&out, alias, sizeof(*alias));
	if (context->spool)
		context->spool->save_state(
			context, sent_state_key(&state->arena, context->output_id), buf_str(&out));
	buf_free(&out);
}

void sent_state_free(struct sent_state *state)
{
	free(state->inheritances.items);
	free(state->acknowledged.items);
	free(state->aliases.items);
	arena_free(&state->arena);
}

/* Drops those that are deleted, and adds all that is stored now, as a fetch may ask for any. */
static void inherit(struct sent_state *state, struct transport_context *context)
{
	struct progress_report progress;

	progress_read(&progress, context);
	for (size_t i = state->inheritances.count; i-- > 0;) {
		const struct inheritance *old = &state->inheritances.items[i];
		const struct class_progress *now = progress_find(&progress, old->class_name);

		if (!now || now->first_seq >= old->end)
			array_remove(&state->inheritances, i, 1);
	}
	ARRAY_EACH (cls, &progress.classes) {
		if (cls->first_seq >= cls->end_seq)
			continue;
		*array_add(&state->inheritances) = (struct inheritance){
			state->names, arena_copy(&state->arena, cls->told.name), cls->end_seq};
		if (cls->told.waiting == 0)
			continue;
		log_warn("output %s: %" PRIu64 " waiting events of class %.*s were stored under "
			 "another name, %.*s; they are not sent as this device's own",
			 context->output_id, cls->told.waiting, STR_ARG(cls->told.name),
			 STR_ARG(state->names.certified.len ? state->names.certified
							    : state->names.configured));
	}
	progress_free(&progress);
}

void sent_state_set_names(struct transport_context *context, struct sender_names names)
{
	struct sent_state state;

	sent_state_load(&state, context);

	bool is_renamed = !str_equal(state.names.configured, names.configured);
	bool is_recertified = !str_equal(state.names.certified, names.certified);
	/* A certificate outranks `name`, and a first one is no sign of another device. */
	if (state.names.certified.len && names.certified.len
		    ? is_recertified
		    : is_renamed && state.names.configured.len)
		inherit(&state, context);
	state.names = names;
	if (is_renamed || is_recertified)
		sent_state_save(&state, context);
	sent_state_free(&state);
}

const struct inheritance *sent_state_inheritance(const struct sent_state *state,
						 const struct event *event)
{
	ARRAY_EACH (item, &state->inheritances)
		if (event->seq < item->end && !event->origin->source &&
		    str_equal(item->class_name, str_from(event->origin->class_name)))
			return item;
	return NULL;
}

const uint8_t *sent_state_writer(const struct sent_state *state, const uint8_t *writer)
{
	for (size_t i = state->aliases.count; i-- > 0;)
		if (memcmp(state->aliases.items[i].writer, writer, WRITER_ID_SIZE) == 0)
			return state->aliases.items[i].sent_as;
	return writer;
}

struct alias sent_state_add_alias(struct transport_context *context, const uint8_t *writer)
{
	struct sent_state state;
	struct alias alias;

	memcpy(alias.writer, writer, WRITER_ID_SIZE);
	random_fill(alias.sent_as, WRITER_ID_SIZE);
	sent_state_load(&state, context);
	if (state.aliases.count == MOST_ALIASES)
		array_remove(&state.aliases, 0, 1);
	*array_add(&state.aliases) = alias;
	sent_state_save(&state, context);
	context->spool->commit_soon(context);
	sent_state_free(&state);
	return alias;
}

void sent_state_acknowledge(struct transport_context *context, uint64_t receiver,
			    const struct event *first, const struct event *last,
			    const uint8_t *sent_as)
{
	struct acknowledged now = {
		receiver, str_from(last->origin->class_name), first->seq, last->seq + 1, {0}};
	struct sent_state state;

	memcpy(now.writer, sent_as, WRITER_ID_SIZE);
	sent_state_load(&state, context);
	for (size_t i = state.acknowledged.count; i-- > 0;) {
		const struct acknowledged *old = &state.acknowledged.items[i];

		if (old->receiver == receiver && str_equal(old->class_name, now.class_name)) {
			now.first = MIN(now.first, old->first);
			array_remove(&state.acknowledged, i, 1);
		}
	}
	if (state.acknowledged.count == MOST_ACKNOWLEDGED)
		array_remove(&state.acknowledged, 0, 1);
	*array_add(&state.acknowledged) = now;
	sent_state_save(&state, context);
	sent_state_free(&state);
}
