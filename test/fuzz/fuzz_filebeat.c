/* Any tree through the translation of a filebeat.yml. */
#include "agent/config/filebeat/filebeat.h"
#include "core/config/yaml.h"
#include "test/fuzz/fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	struct arena arena = {0};
	struct buf text = {0};
	struct conf_node *root;
	struct err err;

	if (conf_parse(&root, &arena, "fuzz", str_of(data, size), &err) == 0 &&
	    filebeat_detect(root)) {
		conf_print(&text, root, true);
		/* Reading other files is not the fuzzer's to try. */
		if (!str_find(buf_str(&text), STR("{file:")) &&
		    !conf_find(root, "filebeat.config") &&
		    filebeat_translate(root, &text, &err) == 0)
			conf_print(&text, root, false);
	}
	buf_free(&text);
	arena_free(&arena);
	return 0;
}
