#include "agent/config/includes.h"

#include "core/base/file.h"

static int is_fatal(const char *folder, int cause)
{
	return cause != ENOENT;
}

int includes_find(const char *path, const char *pattern, glob_t *found, struct err *err)
{
	const char *slash = strrchr(path, '/');
	struct buf whole = {0};

	for (const char *at = path; pattern[0] != '/' && slash && at <= slash; at++)
		buf_printf(&whole, "%s%c", strchr("*?[\\", *at) ? "\\" : "", *at);
	buf_add_str(&whole, str_from(pattern));
	int rc = glob(buf_cstr(&whole), GLOB_NOMAGIC, is_fatal, found);
	if (rc == GLOB_NOSPACE)
		mem_exhausted();
	rc = rc == GLOB_ABORTED ? err_errno(err, "list %s", buf_cstr(&whole)) : 0;
	buf_free(&whole);
	return rc;
}

uint64_t includes_stamp(const char *path, const struct text_list *include)
{
	uint64_t stamp = file_stamp(path, 0);

	for (size_t i = 0; i < include->count; i++) {
		glob_t found = {0};
		struct err reported_at_reload;

		stamp += includes_find(path, include->items[i], &found, &reported_at_reload) != 0;
		for (size_t j = 0; j < found.gl_pathc; j++)
			stamp = file_stamp(found.gl_pathv[j], stamp);
		globfree(&found);
	}
	return stamp;
}
