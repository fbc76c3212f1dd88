#include "inputs/containers/discovery.h"

#include "pipeline/container_fields.h"

#include <ctype.h>
#include <dirent.h>

static const struct {
	const char *key_prefix;
	unsigned depth; /* folders between the runtime's and a log */
} layouts[RUNTIME_COUNT] = {
	[RUNTIME_DOCKER] = {"docker/", 1},
	[RUNTIME_KUBERNETES] = {"kubernetes/", 2},
};

/* The path without what rotation adds after ".log"; STR_NONE if it is no log of the runtime. */
static struct str live_log(enum runtime runtime, const char *path)
{
	const char *name = basename(path);
	const char *extension = strchr(name, '.');

	if (!extension || !str_starts_with(str_from(extension), STR(".log")))
		return STR_NONE;
	bool is_log = runtime == RUNTIME_DOCKER ? docker_log_id(str_from(path)).ptr != NULL
						: isdigit((unsigned char)name[0]);
	return is_log ? str_of(path, (size_t)(extension - path) + strlen(".log")) : STR_NONE;
}

bool discovery_add_key(struct buf *key, enum runtime runtime, const char *folder, const char *path)
{
	struct str log = live_log(runtime, path);
	struct str root = str_from(folder);

	while (str_ends_with(root, STR("/")))
		root.len--;
	if (log.len <= root.len || !str_starts_with(log, root) || log.ptr[root.len] != '/')
		return false;
	for (log = str_skip(log, root.len); str_starts_with(log, STR("/"));)
		log = str_skip(log, 1);
	buf_add_str(key, str_from(layouts[runtime].key_prefix));
	buf_add_str(key, runtime == RUNTIME_DOCKER ? docker_log_id(log) : log);
	return true;
}

enum runtime discovery_key_runtime(struct str key)
{
	enum runtime runtime = 0;

	while (runtime < RUNTIME_COUNT &&
	       !str_starts_with(key, str_from(layouts[runtime].key_prefix)))
		runtime++;
	return runtime;
}

struct scan {
	enum runtime runtime;
	const char *folder;
	discovery_fn visit;
	void *context;
	struct buf path;
	struct buf log_path;
	struct buf key;
	int rc;
	struct err *err;
};

static void consider_file(struct scan *scan)
{
	const char *path = buf_cstr(&scan->path);

	scan->key.len = 0;
	if (!discovery_add_key(&scan->key, scan->runtime, scan->folder, path))
		return;
	scan->log_path.len = 0;
	buf_add_str(&scan->log_path, live_log(scan->runtime, path));
	scan->visit(scan->context, &(struct found_container){scan->runtime, buf_str(&scan->key),
							     path, buf_cstr(&scan->log_path)});
}

static void walk(struct scan *scan, unsigned depth)
{
	DIR *folder = opendir(buf_cstr(&scan->path));
	size_t len = scan->path.len;

	if (!folder) {
		/* Below the top, a container was removed just now, or the entry is a file. */
		if (depth == 0 || (errno != ENOENT && errno != ENOTDIR))
			scan->rc = err_errno(scan->err, "list %s", buf_cstr(&scan->path));
		return;
	}
	for (struct dirent *entry; (errno = 0, entry = readdir(folder)); scan->path.len = len) {
		if (entry->d_name[0] == '.')
			continue;
		buf_printf(&scan->path, "%s%s", scan->path.data[len - 1] == '/' ? "" : "/",
			   entry->d_name);
		if (depth < layouts[scan->runtime].depth)
			walk(scan, depth + 1);
		else
			consider_file(scan);
	}
	if (errno != 0)
		scan->rc = err_errno(scan->err, "list %s", buf_cstr(&scan->path));
	closedir(folder);
}

static void scan_free(struct scan *scan)
{
	buf_free(&scan->path);
	buf_free(&scan->log_path);
	buf_free(&scan->key);
}

void discovery_visit(enum runtime runtime, const char *folder, const char *path, discovery_fn visit,
		     void *context)
{
	struct scan scan = {runtime, folder, visit, context, .err = NULL};

	buf_add_str(&scan.path, str_from(path));
	consider_file(&scan);
	scan_free(&scan);
}

int discovery_scan(enum runtime runtime, const char *folder, discovery_fn visit, void *context,
		   struct err *err)
{
	struct scan scan = {runtime, folder, visit, context, .err = err};

	buf_add_str(&scan.path, str_from(folder));
	walk(&scan, 0);
	scan_free(&scan);
	return scan.rc;
}
