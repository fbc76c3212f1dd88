#include "core/event/dotted_keys.h"

/* Expanding looks each key up among the others, so a wider object keeps its dotted keys. */
enum { WIDEST_EXPANDED = 1024 };

/* Each dot becomes an object, of many times its size. This many dots and members are rebuilt. */
enum { MOST_REBUILT = 20000 };

/* False, with nothing changed, if another member is in the way. */
static bool place_dotted(struct arena *arena, struct value *object, struct str key,
			 const struct value *value, size_t depth)
{
	struct str part;
	bool is_last = !str_cut(&key, '.', &part);
	const struct value *existing = value_get(object, part);

	if (part.len == 0 || depth >= VALUE_MAX_DEPTH)
		return false;
	if (is_last) {
		if (!existing)
			value_append(arena, object, part, *value);
		return !existing;
	}
	if (existing)
		return existing->type == VALUE_OBJECT && existing->count < WIDEST_EXPANDED &&
		       place_dotted(arena, value_slot(arena, object, part), key, value, depth + 1);

	struct value child = VALUE_EMPTY_OBJECT;
	if (!place_dotted(arena, &child, key, value, depth + 1))
		return false;
	value_append(arena, object, part, child);
	return true;
}

static size_t count_dots(struct str key)
{
	size_t dots = 0;

	for (size_t i = 0; i < key.len; i++)
		dots += key.ptr[i] == '.';
	return dots;
}

static void expand_keys(struct arena *arena, struct value *value, size_t depth, size_t *remaining)
{
	const struct value original = *value;
	size_t all_dots = 0;

	for (uint32_t i = 0; value_has_members(value) && i < original.count; i++) {
		size_t dots = count_dots(original.members[i].key);

		all_dots += dots;
		expand_keys(arena, &original.members[i].value, depth + dots + 1, remaining);
	}
	if (all_dots == 0 || original.count > WIDEST_EXPANDED ||
	    all_dots + original.count > *remaining)
		return;
	*remaining -= all_dots + original.count;

	/* Plain keys first, so that dotted ones merge into them. */
	const struct member *end = original.members + original.count;
	*value = VALUE_EMPTY_OBJECT;
	for (const struct member *member = original.members; member < end; member++)
		if (!count_dots(member->key))
			value_append(arena, value, member->key, member->value);
	for (const struct member *member = original.members; member < end; member++)
		if (count_dots(member->key) &&
		    !place_dotted(arena, value, member->key, &member->value, depth))
			value_append(arena, value, member->key, member->value);
}

void value_expand_keys(struct arena *arena, struct value *value)
{
	expand_keys(arena, value, 0, &(size_t){MOST_REBUILT});
}
