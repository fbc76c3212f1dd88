/* Each line is a hint: its name, "=" and its value. The first is also tried as a log's path. */
#include "inputs/containers/discovery.h"
#include "inputs/containers/plan.h"
#include "test/fuzz/fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	struct container_description container = {.name = STR("web"), .labels = VALUE_EMPTY_OBJECT};
	struct arena arena = {0};
	struct buf key = {0};
	struct hints hints;
	struct plan plan;
	struct err err;

	for (struct str rest = str_of(data, size); rest.len;) {
		struct str line;
		struct str name;

		str_cut(&rest, '\n', &line);
		if (container.labels.count == 0)
			for (enum runtime runtime = 0; runtime < RUNTIME_COUNT; runtime++)
				discovery_add_key(&key, runtime, "/", arena_copy(&arena, line).ptr);
		str_cut(&line, '=', &name);
		value_append(&arena, &container.labels,
			     str_from(arena_printf(&arena, "co.elastic.logs/%.*s", STR_ARG(name))),
			     value_string(arena_copy(&arena, line)));
	}
	hints_enable(&arena, &container, true);
	if (hints_read(&hints, &arena, &container, &err) == 0)
		plan_build(&plan, &arena,
			   &(struct recipe){.settings = conf_new(&arena, CONF_MAP, "")}, &hints,
			   "/0.log", &err);
	buf_free(&key);
	arena_free(&arena);
	return 0;
}
