/* A reply of the API server, as a list and as a watch, and a record from the spool. */
#include "core/event/json.h"
#include "pipeline/kubernetes/fields.h"
#include "pipeline/kubernetes/splitter.h"
#include "pipeline/kubernetes/store.h"
#include "test/fuzz/fuzz.h"

static void discard(void *owner, struct str identity, struct str text)
{
}

static void use(struct store *store, struct str text)
{
	const struct entry *entry = store_put(store, text);
	struct value fields = VALUE_EMPTY_OBJECT;
	struct arena arena = {0};

	if (!entry)
		return;
	struct pod_facts facts = {{&entry->record, &entry->record, &entry->record},
				  record_container(&entry->record, STR("app"), STR_NONE),
				  1};
	fields_add(&arena, &fields, &(struct field_settings){.nests_dots = true}, &facts);
	fields_add_for_templates(&arena, &fields, &facts);
	arena_free(&arena);
}

static void take(void *store, struct str item)
{
	struct arena arena = {0};
	struct value object;
	struct err err;
	bool is_json = item.ptr && json_parse(&object, &arena, item, &err) == 0;

	for (enum resource resource = 0; is_json && resource < RESOURCE_COUNT; resource++) {
		struct value record = record_make(&arena, resource, &object);
		struct buf text = {0};

		json_add_value(&text, &record);
		use(store, buf_str(&text));
		buf_free(&text);
	}
	arena_free(&arena);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	struct store store = {.save = discard};

	for (int is_list = 0; is_list <= 1; is_list++) {
		struct splitter splitter = {.is_list = is_list};

		splitter_feed(&splitter, str_of(data, size), take, &store);
		splitter_free(&splitter);
	}
	use(&store, str_of(data, size));
	store_end_list(&store, RESOURCE_PODS, 1);
	store_sweep(&store);
	store_sweep(&store);
	store_free(&store);
	return 0;
}
