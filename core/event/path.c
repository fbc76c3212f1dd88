#include "core/event/path.h"

static bool take_part(struct str *rest, bool is_bracketed, struct str *part)
{
	if (!is_bracketed)
		return (!str_cut(rest, '.', part) || rest->len > 0) && part->len > 0;
	return str_take_char(rest, '[') && str_cut(rest, ']', part) && part->len > 0;
}

int path_parse(struct path *path, struct arena *arena, struct str text, struct err *err)
{
	struct str parts[PATH_MAX_PARTS];
	bool is_bracketed = str_starts_with(text, STR("["));
	size_t count = 0;

	for (struct str rest = text; rest.len > 0; count++) {
		if (count == PATH_MAX_PARTS)
			return err_set(err, -EINVAL, "a field name has at most %d parts",
				       PATH_MAX_PARTS);
		if (!take_part(&rest, is_bracketed, &parts[count]))
			return err_set(err, -EINVAL,
				       "\"%.*s\" is not a field name like a.b or [a][b]",
				       STR_ARG(str_head(text, 100)));
	}
	struct str *kept = arena_alloc(arena, count * sizeof(*kept));
	memcpy(kept, parts, count * sizeof(*kept));
	*path = (struct path){text, kept, count};
	return 0;
}

/* Parts `from` to the end as the one key they were written as, if they were written with dots. */
static struct str dotted_rest(const struct path *path, size_t from)
{
	if (from + 1 == path->count || path->text.len == 0 || path->text.ptr[0] == '[')
		return STR_NONE;
	return str_skip(path->text, (size_t)(path->parts[from].ptr - path->text.ptr));
}

static const struct value *array_item(const struct value *array, struct str part)
{
	int64_t index;

	if (!str_to_i64(part, &index))
		return NULL;
	if (index < 0)
		index += array->count;
	return index >= 0 && index < array->count ? &array->members[index].value : NULL;
}

/* The child of `parent` that the path leads to from part *at, which moves past what was used. */
static const struct value *step(const struct value *parent, const struct path *path, size_t *at)
{
	struct str whole = dotted_rest(path, *at);
	const struct value *child = whole.ptr ? value_get(parent, whole) : NULL;

	if (child) {
		*at = path->count;
		return child;
	}
	struct str part = path->parts[(*at)++];
	return parent->type == VALUE_ARRAY ? array_item(parent, part) : value_get(parent, part);
}

const struct value *path_get(const struct value *root, const struct path *path)
{
	for (size_t at = 0; root && at < path->count;)
		root = step(root, path, &at);
	return root;
}

struct value *path_slot(struct arena *arena, struct value *root, const struct path *path)
{
	struct value *place = root;

	for (size_t at = 0; at < path->count;) {
		if (place->type == VALUE_NULL)
			*place = VALUE_EMPTY_OBJECT;
		if (!value_has_members(place))
			return NULL;
		value_unshare(arena, place);
		const struct value *child = step(place, path, &at);
		if (child)
			place = &place->members[value_index(place, child)].value;
		else if (place->type == VALUE_OBJECT)
			place = value_append(arena, place, path->parts[at - 1], (struct value){0});
		else
			return NULL;
	}
	return place;
}

/* The field exists. */
static void remove_below(struct arena *arena, struct value *parent, const struct path *path,
			 size_t at)
{
	value_unshare(arena, parent);
	size_t index = value_index(parent, step(parent, path, &at));
	struct member *member = &parent->members[index];

	if (at < path->count) {
		remove_below(arena, &member->value, path, at);
		if (member->value.count > 0 || member->value.type == VALUE_ARRAY ||
		    parent->type == VALUE_ARRAY)
			return;
	}
	if (parent->type == VALUE_OBJECT)
		value_remove(arena, parent, member->key);
	else
		value_remove_at(arena, parent, index);
}

bool path_remove(struct arena *arena, struct value *root, const struct path *path)
{
	if (path->count == 0 || !path_get(root, path))
		return false;
	remove_below(arena, root, path, 0);
	return true;
}
