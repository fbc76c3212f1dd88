/* What programs that were built for libholdfast.so.1 rely on. Lines may be added, never changed. */
#include "library/call.h"

#include <setjmp.h>
#include <stdarg.h>

#include <cmocka.h>

#define WORD sizeof(void *)
#define HAS_TYPE(thing, type) \
	_Static_assert(__builtin_types_compatible_p(__typeof__(thing), type), #thing)
#define MEMBER(tag, member, type, offset)          \
	HAS_TYPE(((struct tag *)0)->member, type); \
	_Static_assert(offsetof(struct tag, member) == (offset), #member)

typedef struct holdfast agent;
typedef struct holdfast_component component;
typedef struct holdfast_record record;
typedef const struct holdfast_event *event;
typedef const struct holdfast_options *options;
typedef const char *text;

HAS_TYPE(holdfast_version, text(void));
HAS_TYPE(holdfast_error, text(void));
HAS_TYPE(holdfast_open, int(agent **, text, options));
HAS_TYPE(holdfast_stop, void(agent *));
HAS_TYPE(holdfast_close, int(agent *, int));
HAS_TYPE(holdfast_main, int(int, char **, options));
HAS_TYPE(holdfast_publish, int(agent *, event, int));
HAS_TYPE(holdfast_flush, int(agent *, int));
HAS_TYPE(holdfast_fail, int(int, text, ...));
HAS_TYPE(holdfast_state, void *(component *));
HAS_TYPE(holdfast_context, void *(const component *));
HAS_TYPE(holdfast_text, text(const component *, text));
HAS_TYPE(holdfast_number, uint64_t(const component *, text));
HAS_TYPE(holdfast_emit, int(component *, event, text));
HAS_TYPE(holdfast_position, text(const component *));
HAS_TYPE(holdfast_wait, int(component *, int, int));
HAS_TYPE(holdfast_get, text(record *, text, unsigned, size_t *));
HAS_TYPE(holdfast_set, int(record *, text, unsigned, text, size_t));
HAS_TYPE(holdfast_reject, int(record *, text));

MEMBER(holdfast_options, size, size_t, 0);
MEMBER(holdfast_options, types, const struct holdfast_type *const *, WORD);
MEMBER(holdfast_options, log, void (*)(void *, int, text), 2 * WORD);
MEMBER(holdfast_options, context, void *, 3 * WORD);

MEMBER(holdfast_event, size, size_t, 0);
MEMBER(holdfast_event, length, size_t, WORD);
MEMBER(holdfast_event, time_ns, int64_t, 2 * WORD);
MEMBER(holdfast_event, flags, unsigned long, 2 * WORD + 8);
MEMBER(holdfast_event, data, text, 3 * WORD + 8);
MEMBER(holdfast_event, tag, text, 4 * WORD + 8);
MEMBER(holdfast_event, class_name, text, 5 * WORD + 8);
MEMBER(holdfast_event, committed, void (*)(void *, int), 6 * WORD + 8);
MEMBER(holdfast_event, context, void *, 7 * WORD + 8);

MEMBER(holdfast_setting, name, text, 0);
MEMBER(holdfast_setting, kind, unsigned, WORD);
MEMBER(holdfast_setting, fallback, text, 2 * WORD);
MEMBER(holdfast_setting, help, text, 3 * WORD);
_Static_assert(sizeof(struct holdfast_setting) == 4 * WORD,
	       "it comes in arrays, so it cannot grow");

MEMBER(holdfast_type, size, size_t, 0);
MEMBER(holdfast_type, name, text, WORD);
MEMBER(holdfast_type, summary, text, 2 * WORD);
MEMBER(holdfast_type, settings, const struct holdfast_setting *, 3 * WORD);
MEMBER(holdfast_type, state_size, size_t, 4 * WORD);
MEMBER(holdfast_type, context, void *, 5 * WORD);
MEMBER(holdfast_type, flags, unsigned long, 6 * WORD);
MEMBER(holdfast_type, prepare, int (*)(component *), 7 * WORD);
MEMBER(holdfast_type, release, void (*)(component *), 8 * WORD);
MEMBER(holdfast_type, run, int (*)(component *), 9 * WORD);
MEMBER(holdfast_type, process, int (*)(component *, record *), 10 * WORD);
MEMBER(holdfast_type, send, int (*)(component *, record *const *, size_t), 11 * WORD);

/* Padding at the end would hold garbage where a later release has a member. */
_Static_assert(sizeof(struct holdfast_event) == 8 * WORD + 8, "ends with its last member");

static void constants_keep_their_values(void **state)
{
	static const int pairs[][2] = {
		{HOLDFAST_FOREVER, -1},	  {HOLDFAST_LOG_ERROR, 0}, {HOLDFAST_LOG_WARNING, 1},
		{HOLDFAST_LOG_INFO, 2},	  {HOLDFAST_LOG_DEBUG, 3}, {HOLDFAST_JSON, 1},
		{HOLDFAST_TEXT, 0},	  {HOLDFAST_BOOL, 1},	   {HOLDFAST_COUNT, 2},
		{HOLDFAST_SIZE, 3},	  {HOLDFAST_DURATION, 4},  {HOLDFAST_REQUIRED, 0x100},
		{HOLDFAST_SECRET, 0x200}, {HOLDFAST_ENDS, 1},	   {HOLDFAST_DROP, 1}};

	for (size_t i = 0; i < ARRAY_SIZE(pairs); i++)
		assert_int_equal(pairs[i][0], pairs[i][1]);
}

struct later_event {
	struct holdfast_event first;
	uint64_t added;
};

static void a_later_library_zeroes_what_a_program_lacks(void **state)
{
	struct holdfast_event given = {.size = sizeof(given), .length = 7};
	struct later_event ours = {.added = 1};
	struct err err;

	assert_int_equal(call_read_struct(&ours, sizeof(ours), sizeof(given), &given, "", &err), 0);
	assert_int_equal(ours.first.length, 7);
	assert_int_equal(ours.added, 0);
}

static void a_later_program_runs_unless_it_uses_what_is_new(void **state)
{
	struct later_event given = {.first = {.size = sizeof(given), .data = ""}};
	struct queue_entry entry;
	struct err err;

	assert_int_equal(call_read_event(&entry, &given.first, &err), 0);
	given.first.flags = 2;
	assert_int_equal(call_read_event(&entry, &given.first, &err), -ENOTSUP);
	given.first.flags = 0;
	given.added = 1;
	assert_int_equal(call_read_event(&entry, &given.first, &err), -ENOTSUP);
	given.first.size = 0;
	assert_int_equal(call_read_event(&entry, &given.first, &err), -EINVAL);
	assert_int_equal(call_read_event(&entry, NULL, &err), -EINVAL);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(constants_keep_their_values),
		cmocka_unit_test(a_later_library_zeroes_what_a_program_lacks),
		cmocka_unit_test(a_later_program_runs_unless_it_uses_what_is_new),
	};

	return cmocka_run_group_tests_name("interface", tests, NULL, NULL);
}
