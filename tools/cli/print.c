#include "tools/cli/print.h"

#include "core/base/utf8.h"
#include "tools/cli/terminal.h"

#include <stdio.h>
#include <stdlib.h>

void document_print(const cJSON *document)
{
	char *json = cJSON_PrintUnformatted(document);
	struct buf line = {0};

	terminal_add_json(&line, str_from(json));
	buf_add_char(&line, '\n');
	text_print(&line);
	free(json);
}

void line_print(const char *text)
{
	struct buf line = {0};

	utf8_add_printable(&line, str_trim(str_from(text)));
	buf_add_char(&line, '\n');
	text_print(&line);
}

void text_print(struct buf *text)
{
	(void)fwrite(buf_str(text).ptr, 1, text->len, stdout);
	buf_free(text);
}
