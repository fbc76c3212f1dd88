/* No pair has an empty key, and together they hold no more than the text. */
#include "pipeline/parsing/pairs.h"
#include "test/fuzz/fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	struct str rest = str_of(data, size);
	struct arena arena = {0};
	struct pair_syntax syntax = {0};
	struct str key;
	struct str value;
	size_t total = 0;

	separators_add(&syntax.between_pairs, &arena, size % 2 ? STR(" ") : STR(", "));
	separators_add(&syntax.after_key, &arena, STR("="));
	separators_add(&syntax.after_key, &arena, STR("=>"));
	while (pair_next(&syntax, &rest, &arena, &key, &value)) {
		total += arena_copy(&arena, key).len + arena_copy(&arena, value).len;
		if (key.len == 0 || total > size)
			abort();
	}
	arena_free(&arena);
	return 0;
}
