#include "core/event/merge.h"

#include "core/base/escape.h"
#include "core/base/utf8.h"
#include "core/event/json.h"

/* Only an object's first members are looked at one by one, which is where Holdfast's own are. */
enum { MOST_COMPARED = 128 };
enum { MOST_NAMED_CONFLICTS = 32, LONGEST_CONFLICT_NAME = 200 };

#define RESERVED(name, type)                   \
	{                                      \
		{name, sizeof(name) - 1}, type \
	}

/* These have their type in every event, also in one that lacks them so far. */
static const struct reserved {
	struct str name;
	enum value_type type;
} reserved[] = {
	RESERVED("@metadata", VALUE_OBJECT),
	RESERVED("@timestamp", VALUE_STRING),
	RESERVED("_@timestamp", VALUE_STRING),
	RESERVED(EVENT_CONFLICTS, VALUE_OBJECT),
	RESERVED("event", VALUE_OBJECT),
	RESERVED("event.id", VALUE_STRING),
	RESERVED("host", VALUE_OBJECT),
	RESERVED("host.name", VALUE_STRING),
	RESERVED("log", VALUE_OBJECT),
	RESERVED("log.file", VALUE_OBJECT),
	RESERVED("log.file.path", VALUE_STRING),
	RESERVED("log.flags", VALUE_ARRAY),
	RESERVED("log.offset", VALUE_INT),
	RESERVED("log.syslog", VALUE_OBJECT),
	RESERVED("message", VALUE_STRING),
	RESERVED("tags", VALUE_ARRAY),
	/* The last ERROR_FIELDS count only on request. */
	RESERVED("error", VALUE_OBJECT),
	RESERVED("error.message", VALUE_STRING),
	RESERVED("error.type", VALUE_STRING),
};
enum { ERROR_FIELDS = 3 };

struct merge {
	struct arena *arena;
	struct merge_rules rules;
	size_t reserved_count;
	struct value conflicts;	    /* by their dotted names, which may repeat */
	struct buf other_conflicts; /* beyond MOST_NAMED_CONFLICTS: a JSON object, not yet closed */
};

/* One object of the event, as members are merged into it. */
struct level {
	struct value *fields;
	uint32_t count;		   /* of the fields that were there before, and are compared */
	const struct value *model; /* the fields whose types are fixed, or NULL */
	struct str name;	   /* empty at the top */
};

static struct str join_names(struct arena *arena, struct str above, struct str key)
{
	if (above.len == 0)
		return key;
	above = utf8_head(above, LONGEST_CONFLICT_NAME);
	key = utf8_head(key, LONGEST_CONFLICT_NAME);

	char *name = arena_alloc(arena, above.len + 1 + key.len);
	memcpy(name, above.ptr, above.len);
	name[above.len] = '.';
	memcpy(name + above.len + 1, key.ptr, key.len);
	return str_of(name, above.len + 1 + key.len);
}

static struct value as_text(struct arena *arena, const struct value *value)
{
	struct buf json = {0};

	if (value->type == VALUE_STRING)
		return *value;
	json_add_value(&json, value);
	return value_string(arena_take(arena, &json));
}

static void add_conflict_name(struct buf *out, struct str dotted)
{
	dotted = utf8_head(dotted, LONGEST_CONFLICT_NAME);
	for (size_t i = 0; i < dotted.len; i++)
		buf_add_char(out, (char)(dotted.ptr[i] == '.' ? '_' : dotted.ptr[i]));
}

struct path conflict_path(struct arena *arena, const struct path *member)
{
	struct str *parts = arena_array(arena, 2, sizeof(*parts));
	struct str dotted = STR("");
	struct buf name = {0};

	for (size_t i = 0; i < member->count; i++)
		dotted = join_names(arena, dotted, member->parts[i]);
	add_conflict_name(&name, dotted);
	parts[0] = STR(EVENT_CONFLICTS);
	parts[1] = arena_take(arena, &name);
	return (struct path){STR(""), parts, 2};
}

/* @metadata is not sent, so neither is what loses there. */
static void add_conflict(struct merge *merge, struct str name, const struct value *value)
{
	if (value->type == VALUE_NULL || str_starts_with(name, STR("@metadata")))
		return;
	if (merge->conflicts.count < MOST_NAMED_CONFLICTS) {
		value_append(merge->arena, &merge->conflicts, name, as_text(merge->arena, value));
		return;
	}
	buf_add_char(&merge->other_conflicts, merge->other_conflicts.len ? ',' : '{');
	json_add_string(&merge->other_conflicts, name);
	buf_add_char(&merge->other_conflicts, ':');
	json_add_value(&merge->other_conflicts, value);
}

/* A name that is taken gains a number. */
static void keep(struct arena *arena, struct value *kept, struct str dotted, struct value text)
{
	struct buf name = {0};

	add_conflict_name(&name, dotted);
	while (value_get(kept, buf_str(&name)))
		buf_printf(&name, "_%u", kept->count);
	value_append(arena, kept, arena_take(arena, &name), text);
}

static void store_conflicts(struct merge *merge, struct value *fields)
{
	struct arena *arena = merge->arena;
	struct value *kept = value_slot(arena, fields, STR(EVENT_CONFLICTS));
	struct value in_the_way = *kept;

	if (kept->type != VALUE_OBJECT)
		*kept = VALUE_EMPTY_OBJECT;
	if (in_the_way.type != VALUE_OBJECT)
		add_conflict(merge, STR(EVENT_CONFLICTS), &in_the_way);
	for (uint32_t i = 0; i < merge->conflicts.count; i++)
		keep(arena, kept, merge->conflicts.members[i].key,
		     merge->conflicts.members[i].value);
	if (merge->other_conflicts.len) {
		buf_add_char(&merge->other_conflicts, '}');
		keep(arena, kept, STR("_others"),
		     value_string(arena_take(arena, &merge->other_conflicts)));
	}
}

static bool is_below(struct str name, struct str above)
{
	return name.len > above.len && name.ptr[above.len] == '.' && str_starts_with(name, above);
}

/* The reserved field that has this name or, being no object, stands in its way. */
static const struct reserved *find_reserved(const struct merge *merge, struct str name)
{
	const struct reserved *end = reserved + merge->reserved_count;

	if (name.len == 0)
		return NULL;
	for (const struct reserved *field = reserved; field < end; field++)
		if (*field->name.ptr == *name.ptr &&
		    (str_equal(name, field->name) ||
		     (field->type != VALUE_OBJECT && is_below(name, field->name))))
			return field;
	return NULL;
}

static const struct value *find_among_first(const struct value *object, uint32_t count,
					    struct str key)
{
	if (!object || object->type != VALUE_OBJECT)
		return NULL;
	struct value first = *object;
	first.count = MIN(first.count, count);
	return value_get(&first, key);
}

/* Whether a dotted key is another spelling of a field, or leads through one that is no object. */
static bool reaches(const struct value *object, uint32_t count, struct str key)
{
	struct str part;

	while (str_cut(&key, '.', &part)) {
		object = find_among_first(object, count, part);
		count = MOST_COMPARED;
		if (!object)
			return false;
		if (object->type != VALUE_OBJECT || find_among_first(object, count, key))
			return true;
	}
	return false;
}

static bool is_number(enum value_type type)
{
	return type == VALUE_INT || type == VALUE_NUMBER;
}

/* Where text belongs, a number or boolean will do. */
static bool fits(const struct value *value, enum value_type type)
{
	if (type == VALUE_STRING)
		return !value_has_members(value) && value->type != VALUE_NULL;
	return value->type == type || (is_number(type) && is_number(value->type));
}

static bool are_equal(const struct value *a, const struct value *b)
{
	if (a->type != b->type || value_has_members(a))
		return false;
	if (a->type == VALUE_STRING || a->type == VALUE_NUMBER)
		return str_equal(a->text, b->text);
	return a->type == VALUE_BOOL ? a->boolean == b->boolean
				     : a->type == VALUE_NULL || a->integer == b->integer;
}

static void merge_object(struct merge *merge, struct value *fields, const struct value *model,
			 struct str name, struct value *record);

/* False, with nothing changed, if the member has nothing to do with the fields. */
static bool merge_member(struct merge *merge, const struct level *level, struct member member)
{
	struct arena *arena = merge->arena;
	struct str name = join_names(arena, level->name, member.key);
	const struct reserved *field = find_reserved(merge, name);
	struct str root;

	if (field && field->name.len < name.len) {
		add_conflict(merge, name, &member.value);
		return true;
	}

	const struct value *own =
		find_among_first(level->fields, field ? UINT32_MAX : level->count, member.key);
	if (!own && !field && !reaches(level->fields, level->count, member.key))
		return false;
	/* Many senders call their text `log`, which harms nothing where the input sets none. */
	if (!own && member.value.type != VALUE_OBJECT && str_equal(name, STR("log")))
		return false;

	struct str rest = member.key;
	if (!own && str_cut(&rest, '.', &root)) {
		struct value nested = VALUE_EMPTY_OBJECT;

		value_append(arena, &nested, rest, member.value);
		return merge_member(merge, level, (struct member){root, nested});
	}

	const struct value *model = find_among_first(level->model, MOST_COMPARED, member.key);
	if (!model && is_below(name, STR("log"))) /* where earlier parsers put what they found */
		model = own;
	enum value_type type = field ? field->type : model ? model->type : VALUE_NULL;
	if (type != VALUE_NULL && !fits(&member.value, type)) {
		add_conflict(merge, name, &member.value);
		return true;
	}
	if (type == VALUE_STRING)
		member.value = as_text(arena, &member.value);
	if (!own)
		own = value_append(
			arena, level->fields, member.key,
			(struct value){.type = type == VALUE_OBJECT ? type : VALUE_NULL});

	struct value *slot = &level->fields->members[value_index(level->fields, own)].value;
	if (own->type == VALUE_OBJECT && member.value.type == VALUE_OBJECT)
		merge_object(merge, slot, model, name, &member.value);
	else if (merge->rules.overwrite || own->type == VALUE_NULL)
		*slot = member.value;
	else if ((type != VALUE_NULL || merge->rules.describes_event ||
		  merge->rules.is_only_copy) &&
		 !are_equal(own, &member.value))
		add_conflict(merge, name, &member.value);
	return true;
}

/* Hashes how the key begins to one of 64 bits: a filter that saves comparing most members. */
static inline uint64_t initial_bit(struct str key)
{
	unsigned first = key.len > 0 ? (unsigned char)key.ptr[0] : 0;
	unsigned second = key.len > 1 ? (unsigned char)key.ptr[1] : '.';

	return UINT64_C(1) << (first * 7 + second) % 64;
}

static void merge_object(struct merge *merge, struct value *fields, const struct value *model,
			 struct str name, struct value *record)
{
	const struct level level = {fields, MIN(fields->count, MOST_COMPARED), model, name};
	bool is_wide = fields->count > MOST_COMPARED;
	struct value others = VALUE_EMPTY_OBJECT;
	uint64_t initials = name.len ? UINT64_MAX : 0;

#pragma GCC unroll 32 /* so that it is a constant */
	for (size_t i = 0; i < ARRAY_SIZE(reserved); i++)
		initials |= initial_bit(reserved[i].name);
	for (uint32_t i = 0; i < level.count; i++)
		initials |= initial_bit(fields->members[i].key);
	value_unshare(merge->arena, record); /* its members become the event's own */
	value_reserve(merge->arena, fields, record->count);
	for (uint32_t i = 0; i < record->count; i++) {
		const struct member *member = &record->members[i];

		if (!(initials & initial_bit(member->key)) || !merge_member(merge, &level, *member))
			value_append(merge->arena, is_wide ? &others : fields, member->key,
				     member->value);
	}
	if (others.count)
		value_merge(merge->arena, fields, &others, merge->rules.overwrite);
}

static inline bool take_member(struct arena *arena, struct value *record, struct str key,
			       struct value *taken)
{
	const struct value *member = value_get(record, key);

	if (member) {
		*taken = *member;
		value_remove_at(arena, record, value_index(record, member));
	}
	return member != NULL;
}

static bool has_only_text(const struct value *tags)
{
	for (uint32_t i = 0; tags->type == VALUE_ARRAY && i < tags->count; i++)
		if (tags->members[i].value.type != VALUE_STRING)
			return false;
	return tags->type == VALUE_ARRAY || tags->type == VALUE_STRING;
}

static void set_time(struct event *event, struct arena *arena, struct value time)
{
	if (event_set(event, arena, PATH("@timestamp"), time))
		return;
	keep(arena, event->fields, STR("_@timestamp"), as_text(arena, &time));
	event_add_tag(event, arena, "_timestampparsefailure");
}

static void set_message(struct merge *merge, struct event *event, struct value message)
{
	struct value own;

	if (message.type == VALUE_NULL)
		return;
	message = as_text(merge->arena, &message);
	if (merge->rules.describes_event || !event_get(event, merge->arena, PATH("message"), &own))
		event_set(event, merge->arena, PATH("message"), message);
	else if (!are_equal(&own, &message))
		add_conflict(merge, STR("message"), &message);
}

static bool names_a_host(const struct value *record)
{
	const struct value *host = value_get(record, STR("host"));
	const struct value *name = value_get(record, STR("host.name"));

	return (host && host->type == VALUE_OBJECT) || (name && fits(name, VALUE_STRING));
}

static void rename_member(struct arena *arena, struct value *record, struct str from, struct str to)
{
	struct value taken;

	if (take_member(arena, record, from, &taken))
		*value_slot(arena, record, to) = taken;
}

static void take_verbatim(struct event *event, struct arena *arena, struct value *record,
			  bool overwrite)
{
	struct value *fields = event_fields(event, arena);
	struct value message;
	struct value own;

	rename_member(arena, record, STR("@timestamp"), STR("_@timestamp"));
	rename_member(arena, record, STR("@metadata"), STR("_@metadata"));
	if (take_member(arena, record, STR("message"), &message) &&
	    (overwrite || !event_get(event, arena, PATH("message"), &own)))
		event_set(event, arena, PATH("message"), message);
	value_merge(arena, fields, record, overwrite);
}

struct value event_as_record(const struct event *event, struct arena *arena)
{
	struct event expanded = *event;
	struct value record = value_share(*event_fields(&expanded, arena));

	value_remove(arena, &record, STR("@metadata"));
	rename_member(arena, &record, STR("_@timestamp"), STR("@timestamp"));
	rename_member(arena, &record, STR("_@metadata"), STR("@metadata"));
	if (event->message.ptr)
		*value_slot(arena, &record, STR("message")) = value_string(event->message);
	return record;
}

void event_absorb(struct event *event, struct arena *arena, struct value *record,
		  struct merge_rules rules)
{
	struct merge merge = {arena,
			      rules,
			      ARRAY_SIZE(reserved) - (rules.reserves_error ? 0 : ERROR_FIELDS),
			      VALUE_EMPTY_OBJECT,
			      {0}};
	struct value *fields = event_fields(event, arena);
	struct value taken;

	if (event->origin->is_verbatim) {
		take_verbatim(event, arena, record, rules.overwrite);
		return;
	}
	if (take_member(arena, record, STR("message"), &taken))
		set_message(&merge, event, taken);
	if (rules.describes_event && names_a_host(record))
		value_remove(arena, fields, STR("host"));
	if (take_member(arena, record, STR("tags"), &taken)) {
		if (has_only_text(&taken))
			event_add_tags(event, arena, taken);
		else
			add_conflict(&merge, STR("tags"), &taken);
	}
	bool has_time = take_member(arena, record, STR("@timestamp"), &taken);
	merge_object(&merge, fields, &event->origin->fields, STR(""), record);
	if (has_time && rules.describes_event)
		set_time(event, arena, taken);
	else if (has_time)
		add_conflict(&merge, STR("@timestamp"), &taken);
	if (merge.conflicts.count)
		store_conflicts(&merge, fields);
}

void event_adopt(struct event *event, struct arena *arena, struct value *record)
{
	struct value *fields = event_fields(event, arena);
	struct value taken;

	if (event->origin->is_verbatim) {
		take_verbatim(event, arena, record, true);
		return;
	}
	if (take_member(arena, record, STR("message"), &taken))
		event_set(event, arena, PATH("message"), taken);
	if (value_get(record, STR("host")) || value_get(record, STR("host.name")))
		value_remove(arena, fields, STR("host"));
	if (value_get(fields, STR("tags")) && take_member(arena, record, STR("tags"), &taken))
		event_add_tags(event, arena, taken);
	bool has_time = take_member(arena, record, STR("@timestamp"), &taken);
	value_merge(arena, fields, record, true);
	if (has_time)
		set_time(event, arena, taken);
}

/* Whether a field stands where `added` has an object, or is a dotted spelling of one in it. */
static bool is_in_the_way(const struct value *fields, const struct value *added)
{
	for (uint32_t i = 0; i < added->count; i++) {
		const struct member *object = &added->members[i];

		for (uint32_t j = 0; object->value.type == VALUE_OBJECT && j < fields->count; j++) {
			const struct member *field = &fields->members[j];

			if (str_equal(field->key, object->key)
				    ? field->value.type != VALUE_OBJECT ||
					      is_in_the_way(&field->value, &object->value)
				    : is_below(field->key, object->key) &&
					      reaches(added, MOST_COMPARED, field->key))
				return true;
		}
	}
	return false;
}

/* The two change places: the event's fields are merged into the added ones. */
static void merge_into_added(struct value *fields, struct arena *arena, const struct value *added,
			     bool added_wins)
{
	struct merge merge = {arena, {.overwrite = !added_wins}, 0, VALUE_EMPTY_OBJECT, {0}};
	struct value record = *fields;

	*fields = value_share(*added);
	merge_object(&merge, fields, added, STR(""), &record);
	if (merge.conflicts.count)
		store_conflicts(&merge, fields);
}

void event_add_fields(struct event *event, struct arena *arena, const struct value *added,
		      bool overwrite)
{
	struct value *fields = event_fields(event, arena);

	if (is_in_the_way(fields, added))
		merge_into_added(fields, arena, added, overwrite);
	else
		value_merge(arena, fields, added, overwrite);
}

void event_impose(struct event *event, struct arena *arena, struct value *own)
{
	struct value tags;

	if (take_member(arena, own, STR("tags"), &tags))
		event_add_tags(event, arena, tags);
	merge_into_added(event_fields(event, arena), arena, own, true);
}
