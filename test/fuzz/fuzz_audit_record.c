/* No pair is empty or comes twice, and the values hold no more than the line. */
#include "pipeline/parsing/audit_record.h"
#include "test/fuzz/fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	struct arena arena = {0};
	struct audit_record record;
	struct err err;
	size_t total = 0;

	if (audit_record_parse(&record, &arena, str_of(data, size), &err) == 0) {
		for (uint32_t i = 0; i < record.pairs.count; i++) {
			const struct member *pair = &record.pairs.members[i];

			if (pair->key.len == 0 || pair->value.text.len == 0 ||
			    value_get(&record.pairs, pair->key) != &pair->value)
				abort();
			total += arena_copy(&arena, pair->value.text).len;
		}
		for (uint32_t i = 0; i < record.arguments.count; i++)
			total += arena_copy(&arena, record.arguments.members[i].value.text).len;
	}
	if (total > size)
		abort();
	arena_free(&arena);
	return 0;
}
