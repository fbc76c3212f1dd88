#include "inputs/network/pieces.h"

#include "core/base/utf8.h"
#include "core/event/identity.h"
#include "core/event/json.h"
#include "inputs/network/record.h"

#include <inttypes.h>

void pieces_begin(struct pieces *pieces, struct value record)
{
	pieces->record = record;
	if (record.type != VALUE_OBJECT) {
		pieces->record = VALUE_EMPTY_OBJECT;
		value_append(&pieces->arena, &pieces->record, STR("message"), record);
	}
	pieces->rest = STR_NONE;
	for (uint32_t i = 0; i < pieces->record.count; i++) {
		const struct value *member = &pieces->record.members[i].value;

		if (member->type == VALUE_STRING && member->text.len > pieces->rest.len) {
			pieces->cut = i;
			pieces->rest = member->text;
		}
	}
}

static bool others_fit(struct pieces *pieces, size_t size)
{
	struct buf others = {0};

	pieces->record.members[pieces->cut].value.text = STR("");
	json_add_value(&others, &pieces->record);
	bool fits = others.len <= size;
	buf_free(&others);
	return fits;
}

void pieces_begin_json(struct pieces *pieces, struct str json, size_t size)
{
	struct value record;
	struct err ignored;

	if (json_parse(&record, &pieces->arena, json, &ignored) == 0 && record.type == VALUE_OBJECT)
		pieces_begin(pieces, record);
	if (pieces_remain(pieces) && others_fit(pieces, size))
		return;
	pieces_free(pieces);
	pieces_begin(pieces, value_string(json));
}

/* Under trust_ids, a receiver would take pieces with one id for repeats of each other. */
static void number_id(struct event *event, struct arena *arena, uint64_t number)
{
	const struct value *id = event_sender_id(event);

	if (!id)
		return;
	struct value numbered = value_string(
		str_from(arena_printf(arena, "%.*s#%" PRIu64, STR_ARG(id->text), number)));
	event_set(event, arena, PATH("@metadata", "_id"), numbered);
	/* The next relay goes by this one. */
	if (value_get(event->fields, STR("holdfast_id")))
		event_set(event, arena, PATH("holdfast_id"), numbered);
}

void pieces_take(struct pieces *pieces, size_t size, struct event *event, struct arena *arena)
{
	struct str text = utf8_head(pieces->rest, size);

	pieces->record.members[pieces->cut].value.text = text;
	pieces->rest = str_skip(pieces->rest, text.len);

	struct value record = value_copy(arena, &pieces->record);
	record_absorb(event, arena, &record);
	event_add_flag(event, arena, "split");
	if (++pieces->count > 1) {
		event_add_flag(event, arena, "continued");
		number_id(event, arena, pieces->count);
	}
	if (!pieces_remain(pieces))
		pieces_free(pieces);
}

void pieces_free(struct pieces *pieces)
{
	arena_free(&pieces->arena);
	*pieces = (struct pieces){0};
}
