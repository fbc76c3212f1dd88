#include "agent/status/page_files.h"

#include "core/base/embed.h"
#include "core/base/macros.h"

#include <string.h>

#define SCRIPTS(X) \
	X(agent)   \
	X(charts) X(devices) X(diagnosis) X(dom) X(flow) X(format) X(losses) X(main) X(room)

#define EMBED_SCRIPT(name) EMBED_TEXT(page_##name##_js, "agent/status/page/" #name ".js");
#define LIST_SCRIPT(name) \
	{"/page/" #name ".js", "text/javascript; charset=utf-8", page_##name##_js},

EMBED_TEXT(page_html, "agent/status/page/index.html");
EMBED_TEXT(page_css, "agent/status/page/style.css");
EMBED_TEXT(page_icon, "agent/status/page/icon.svg");
SCRIPTS(EMBED_SCRIPT)

static const struct page_file files[] = {{"/", "text/html; charset=utf-8", page_html},
					 {"/page/style.css", "text/css; charset=utf-8", page_css},
					 {"/page/icon.svg", "image/svg+xml", page_icon},
					 SCRIPTS(LIST_SCRIPT)};

const struct page_file *page_file_find(const char *path)
{
	for (size_t i = 0; i < ARRAY_SIZE(files); i++)
		if (strcmp(path, files[i].path) == 0)
			return &files[i];
	return NULL;
}
