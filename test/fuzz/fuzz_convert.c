/* Any text through `holdfast convert`. What converts must be YAML, comments and all. */
#include "agent/convert/convert.h"
#include "core/base/file.h"
#include "core/base/log.h"
#include "core/config/yaml.h"
#include "test/fuzz/fuzz.h"

#include <sys/mman.h>
#include <unistd.h>

/* Reading other files is not the fuzzer's to try. */
static bool names_a_file(const char *text)
{
	static const char *const words[] = {"include", "_file", "script", "file:"};

	for (size_t i = 0; i < ARRAY_SIZE(words); i++)
		if (strcasestr(text, words[i]))
			return true;
	return false;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	struct arena arena = {0};
	struct buf yaml = {0};
	struct conf_node *root;
	struct err err;
	int fd = memfd_create("configuration", 0);
	struct converter *converter =
		converter_new(&arena, arena_printf(&arena, "/proc/self/fd/%d", fd));

	log_configure(LOG_LEVEL_ERROR, LOG_FORMAT_COMMAND);
	require(fd >= 0 && file_write_all(fd, str_of(data, size)) == 0);
	if (!names_a_file(arena_copy(&arena, str_of(data, size)).ptr)) {
		convert_file(converter, DIALECT_UNKNOWN, &yaml);
		require(converter->failure_count > 0 ||
			conf_parse(&root, &arena, "fuzz", buf_str(&yaml), &err) == 0);
	}
	close(fd);
	buf_free(&yaml);
	arena_free(&arena);
	return 0;
}
