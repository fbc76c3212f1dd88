#include "core/event/json.h"
#include "core/query/selection.h"
#include "core/query/typed_time.h"
#include "test/fuzz/fuzz.h"

static void survives_being_stored(const struct selection *selection, struct arena *arena)
{
	cJSON *json = selection_to_json(selection);
	struct selection read;
	struct err err;

	if (selection_from_json(&read, arena, json, &err) != 0 ||
	    read.since_ns != selection->since_ns || read.until_ns != selection->until_ns)
		abort();
	cJSON_Delete(json);
}

static void compares(const char *text, struct arena *arena)
{
	static const char sample[] = "{\"a\":[1,\"2\",{\"b.c\":1e30}],\"d\":null}";
	struct origin origin = {.tag = STR("app")};
	struct selection selection;
	struct matcher *matcher;
	struct err err;

	if (selection_parse(&selection, arena, &(struct selection_words){.where = {&text, 1}}, 0,
			    &err) != 0 ||
	    matcher_compile(&matcher, arena, &selection, &err) != 0)
		return;
	if (json_parse(&origin.fields, arena, str_from(sample), &err) != 0)
		abort();
	if (matcher_matches(matcher, &(struct event){.origin = &origin, .seq = 1}, 0) &&
	    !matcher_may_match(matcher, &(struct event_bounds){.first_seq = 1, .last_seq = 1}))
		abort();
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	struct arena arena = {0};
	const char *text = arena_copy(&arena, str_of(data, size)).ptr;
	struct selection selection = SELECT_ALL;
	cJSON *json = cJSON_Parse(text);
	struct err err;

	if (typed_time_parse(text, INT64_C(1772323200000000000), &selection.since_ns, &err) == 0 ||
	    selection_from_json(&selection, &arena, json, &err) == 0)
		survives_being_stored(&selection, &arena);
	compares(text, &arena);
	cJSON_Delete(json);
	arena_free(&arena);
	return 0;
}
