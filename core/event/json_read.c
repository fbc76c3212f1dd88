/* YAJL's callbacks build the tree: they hand over number text and string lengths untouched. */
#include "core/event/json.h"

#include <ctype.h>
#include <yajl/yajl_parse.h>

/* The members of the open containers wait on one stack, so that each container is allocated once,
 * when its size is known. */
enum { FIRST_STACK = 64, LARGE_CONTAINER = 4096 };

struct builder {
	struct arena *arena;
	struct str text;
	struct str key;
	size_t remaining; /* for values */
	bool is_full;

	struct member *stack; /* first_stack, or from the heap */
	size_t count;
	size_t capacity;
	size_t depth;
	size_t most_depth;
	/* Where each container is on the stack; its members follow. */
	size_t open[VALUE_MAX_STORED_DEPTH + 1];
	struct member first_stack[FIRST_STACK];
};

/* YAJL points into the document unless it had to unescape. */
static struct str keep(struct builder *builder, const void *bytes, size_t len)
{
	bool is_in_document = (uintptr_t)bytes - (uintptr_t)builder->text.ptr < builder->text.len;

	return is_in_document ? str_of(bytes, len) : arena_copy(builder->arena, str_of(bytes, len));
}

static void grow_stack(struct builder *builder)
{
	bool is_first = builder->stack == builder->first_stack;

	builder->capacity *= 2;
	builder->stack = mem_resize(is_first ? NULL : builder->stack, builder->capacity,
				    sizeof(struct member));
	if (is_first)
		memcpy(builder->stack, builder->first_stack, sizeof(builder->first_stack));
}

/* False if there are too many. */
static inline bool place(struct builder *builder, struct value value)
{
	if (builder->remaining == 0) {
		builder->is_full = true;
		return false;
	}
	builder->remaining--;
	if (builder->count == builder->capacity)
		grow_stack(builder);
	builder->stack[builder->count++] = (struct member){builder->key, value};
	builder->key = STR_NONE;
	return true;
}

static int on_null(void *builder)
{
	return place(builder, (struct value){.type = VALUE_NULL});
}

static int on_boolean(void *builder, int boolean)
{
	return place(builder, value_bool(boolean));
}

static int on_number(void *builder, const char *text, size_t len)
{
	return place(builder, value_number(keep(builder, text, len)));
}

static int on_string(void *builder, const unsigned char *text, size_t len)
{
	return place(builder, value_string(keep(builder, text, len)));
}

static int on_key(void *context, const unsigned char *text, size_t len)
{
	struct builder *builder = context;

	builder->key = keep(builder, text, len);
	return true;
}

static int open_container(struct builder *builder, struct value empty)
{
	if (builder->depth == builder->most_depth)
		return false;
	builder->open[builder->depth++] = builder->count;
	return place(builder, empty);
}

static int on_object(void *builder)
{
	return open_container(builder, VALUE_EMPTY_OBJECT);
}

static int on_array(void *builder)
{
	return open_container(builder, VALUE_EMPTY_ARRAY);
}

/* Takes the members from `first` on off the stack. If they are most of a large one, they keep its
 * memory and the rest moves. */
static struct member *pop_members(struct builder *builder, size_t first)
{
	struct member *members = builder->stack;
	size_t count = builder->count - first;

	builder->count = first;
	if (count < MAX(first, LARGE_CONTAINER))
		return memcpy(arena_alloc(builder->arena, count * sizeof(*members)),
			      members + first, count * sizeof(*members));
	builder->capacity = first + FIRST_STACK;
	builder->stack = memcpy(mem_resize(NULL, builder->capacity, sizeof(*members)), members,
				first * sizeof(*members));
	memmove(members, members + first, count * sizeof(*members));
	members = mem_resize(members, count, sizeof(*members));
	arena_adopt(builder->arena, members, count * sizeof(*members));
	return members;
}

static int on_close(void *context)
{
	struct builder *builder = context;
	size_t at = builder->open[--builder->depth];
	uint32_t count = (uint32_t)(builder->count - at - 1);
	struct member *members = pop_members(builder, at + 1);
	struct value *container = &builder->stack[at].value;

	container->members = members;
	container->count = container->capacity = count;
	value_drop_repeated_keys(container);
	return true;
}

/* YAJL does not check its allocations. */
static void *checked_resize(void *context, void *memory, size_t size)
{
	return mem_resize(memory, 1, size);
}

static void *checked_alloc(void *context, size_t size)
{
	return mem_resize(NULL, 1, size);
}

static void release(void *context, void *memory)
{
	free(memory);
}

enum escape { OTHER_ESCAPE, HIGH_SURROGATE, LOW_SURROGATE };
enum { UNICODE_ESCAPE_LENGTH = 6 };

static enum escape escape_at(struct str text)
{
	if (text.len < UNICODE_ESCAPE_LENGTH || !str_starts_with(text, STR("\\u")) ||
	    (text.ptr[2] | 0x20) != 'd')
		return OTHER_ESCAPE;
	for (size_t i = 3; i < UNICODE_ESCAPE_LENGTH; i++)
		if (!isxdigit((unsigned char)text.ptr[i]))
			return OTHER_ESCAPE;
	if (text.ptr[3] < '8')
		return OTHER_ESCAPE;
	return (text.ptr[3] | 0x20) <= 'b' ? HIGH_SURROGATE : LOW_SURROGATE;
}

/* After half a surrogate pair, YAJL drops the next character or folds it into the half. Such a
 * half is no character, so it becomes U+FFFD first, in a copy. */
static struct str replace_lone_surrogates(struct arena *arena, struct str text)
{
	char *copy = NULL;
	const char *backslash;

	for (size_t at = 0;
	     at < text.len && (backslash = memchr(text.ptr + at, '\\', text.len - at));) {
		at = (size_t)(backslash - text.ptr);
		enum escape escape = escape_at(str_skip(text, at));

		if (escape == HIGH_SURROGATE &&
		    escape_at(str_skip(text, at + UNICODE_ESCAPE_LENGTH)) == LOW_SURROGATE) {
			at += UNICODE_ESCAPE_LENGTH;
		} else if (escape != OTHER_ESCAPE) {
			if (!copy)
				copy = memcpy(arena_alloc(arena, text.len), text.ptr, text.len);
			memcpy(copy + at, (char[]){'\\', 'u', 'f', 'f', 'f', 'd'},
			       UNICODE_ESCAPE_LENGTH);
		}
		at += 2;
	}
	return copy ? str_of(copy, text.len) : text;
}

static int parse(struct value *value, struct arena *arena, struct str text, size_t *remaining,
		 size_t most_depth, struct err *err)
{
	static const yajl_callbacks callbacks = {
		.yajl_null = on_null,
		.yajl_boolean = on_boolean,
		.yajl_number = on_number,
		.yajl_string = on_string,
		.yajl_start_map = on_object,
		.yajl_map_key = on_key,
		.yajl_end_map = on_close,
		.yajl_start_array = on_array,
		.yajl_end_array = on_close,
	};
	yajl_alloc_funcs allocator = {checked_alloc, checked_resize, release, NULL};
	struct builder builder;
	int rc = 0;

	builder.arena = arena;
	builder.text = text = replace_lone_surrogates(arena, text);
	builder.key = STR_NONE;
	builder.remaining = *remaining;
	builder.most_depth = most_depth;
	builder.is_full = false;
	builder.stack = builder.first_stack;
	builder.capacity = FIRST_STACK;
	builder.depth = builder.count = 0;
	yajl_handle parser = yajl_alloc(&callbacks, &allocator, &builder);
	/* A stray byte costs one character on the way out, not the whole document. */
	yajl_config(parser, yajl_dont_validate_strings, 1);
	/* YAJL's own check lets an unfinished token through, so what follows is checked here. */
	yajl_config(parser, yajl_allow_trailing_garbage, 1);
	yajl_status status = yajl_parse(parser, (const unsigned char *)text.ptr, text.len);
	struct str rest = str_skip(text, MIN(yajl_get_bytes_consumed(parser), text.len));
	if (status == yajl_status_ok)
		status = yajl_complete_parse(parser);
	if (builder.is_full) {
		rc = err_set(err, -EBADMSG, "JSON holds more than %d values", JSON_MAX_VALUES);
	} else if (status == yajl_status_client_canceled) {
		rc = err_set(err, -EBADMSG, "JSON nests deeper than %zu levels", most_depth);
	} else if (status != yajl_status_ok) {
		unsigned char *reason = yajl_get_error(parser, 0, NULL, 0);

		rc = err_set(err, -EBADMSG, "not JSON: %.*s",
			     STR_ARG(str_trim(str_from((const char *)reason))));
		yajl_free_error(parser, reason);
	} else if (str_trim(rest).len) {
		rc = err_set(err, -EBADMSG, "not JSON: text follows the document");
	} else {
		*value = builder.stack[0].value;
	}
	*remaining = builder.remaining;
	if (builder.stack != builder.first_stack)
		free(builder.stack);
	yajl_free(parser);
	return rc;
}

int json_parse_within(struct value *value, struct arena *arena, struct str text, size_t *remaining,
		      struct err *err)
{
	return parse(value, arena, text, remaining, VALUE_MAX_DEPTH, err);
}

int json_parse_stored(struct value *value, struct arena *arena, struct str text, struct err *err)
{
	return parse(value, arena, text, &(size_t){SIZE_MAX}, VALUE_MAX_STORED_DEPTH + 1, err);
}

int json_parse(struct value *value, struct arena *arena, struct str text, struct err *err)
{
	return json_parse_within(value, arena, text, &(size_t){JSON_MAX_VALUES}, err);
}
