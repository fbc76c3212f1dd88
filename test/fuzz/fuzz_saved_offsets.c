/* The input is a pos_file; and a registry's log, after a checkpoint if its first line is one. */
#include "agent/import/saved_offsets.h"
#include "test/fuzz/fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	struct arena arena = {0};
	struct saved_offsets offsets = {.arena = &arena};
	struct filebeat_registry registry = {.log = str_of(data, size)};
	size_t broken_line;
	struct err err;

	saved_offsets_parse_fluentd(&offsets, registry.log, &err);
	if (str_starts_with(registry.log, STR("["))) {
		str_cut(&registry.log, '\n', &registry.checkpoint);
		registry.checkpoint_id = 1;
	}
	saved_offsets_parse_filebeat(&offsets, &registry, &broken_line, &err);
	for (size_t i = 0; i < offsets.count; i++)
		if (!offsets.items[i].path || (offsets.items[i].identity >= SAVED_BY_FINGERPRINT) !=
						      !!offsets.items[i].fingerprint)
			abort();
	saved_offsets_free(&offsets);
	arena_free(&arena);
	return 0;
}
