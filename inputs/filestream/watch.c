/* libuv's watcher wakes the loop for every write. Here the queue is left alone for a moment after
 * each reading, in which the kernel folds a busy writer's events into one. */
#include "inputs/filestream/watch.h"

#include "core/base/buf.h"
#include "core/base/mem.h"

#include <errno.h>
#include <stdalign.h>
#include <sys/inotify.h>
#include <unistd.h>

enum { GATHER_MS = 10, MOST_READS_AT_ONCE = 16 };

#define NAME_EVENTS (IN_CREATE | IN_DELETE | IN_MOVE | IN_MOVE_SELF | IN_DELETE_SELF)
#define CONTENT_EVENTS (IN_MODIFY | IN_ATTRIB)

struct watch {
	struct watcher *watcher;
	int descriptor;
	struct watch *next; /* with the same descriptor */
	bool is_renewed;    /* since the latest pruning */
	struct buf path;    /* the folder and a slash; then the latest name */
	size_t folder_len;
};

/* One for all inputs of a loop, as a user may have only 128. It exists while there are watches. */
static _Thread_local struct notifier {
	int fd;
	struct map watches; /* by descriptor */
	uv_poll_t poll;
	uv_timer_t pause;
} * notifier;

static struct str key_of(const int *descriptor)
{
	return str_of(descriptor, sizeof(*descriptor));
}

static void tell(struct watch *watch, const struct inotify_event *event)
{
	if (!(event->mask & CONTENT_EVENTS) || event->len == 0) {
		watch->watcher->changed(watch->watcher, STR_NONE);
		return;
	}
	watch->path.len = watch->folder_len;
	buf_add_str(&watch->path, str_from(event->name));
	watch->watcher->changed(watch->watcher, buf_str(&watch->path));
}

static void tell_each(struct watch *watch, const struct inotify_event *event)
{
	for (; watch; watch = watch->next)
		tell(watch, event);
}

static void dispatch(const struct inotify_event *event)
{
	const struct map_entry *entry = NULL;

	tell_each(map_get(&notifier->watches, key_of(&event->wd)), event);
	while ((event->mask & IN_Q_OVERFLOW) && (entry = map_next(&notifier->watches, entry)))
		tell_each(entry->value, event);
}

static void on_readable(uv_poll_t *poll, int status, int events);

static void listen_for_events(uv_timer_t *pause)
{
	uv_poll_start(&notifier->poll, UV_READABLE, on_readable);
}

static void on_readable(uv_poll_t *poll, int status, int events)
{
	alignas(struct inotify_event) char buffer[16 * 1024];
	ssize_t len = 1;

	for (unsigned reads = 0; len > 0 && reads < MOST_READS_AT_ONCE; reads++) {
		len = read(notifier->fd, buffer, sizeof(buffer));
		for (ssize_t at = 0; at < len;) {
			const struct inotify_event *event = (const void *)(buffer + at);

			dispatch(event);
			at += (ssize_t)(sizeof(*event) + event->len);
		}
	}
	uv_poll_stop(poll);
	uv_timer_start(&notifier->pause, listen_for_events, GATHER_MS, 0);
}

/* Returns 0 or -errno. */
static int open_notifier(uv_loop_t *loop)
{
	int fd = inotify_init1(IN_NONBLOCK | IN_CLOEXEC);

	if (fd < 0)
		return -errno;
	struct notifier *opened = mem_alloc(sizeof(*opened));
	int rc = uv_poll_init(loop, &opened->poll, fd);
	if (rc != 0) {
		close(fd);
		free(opened);
		return rc;
	}
	opened->fd = fd;
	uv_timer_init(loop, &opened->pause);
	notifier = opened;
	listen_for_events(&notifier->pause);
	return 0;
}

static void on_pause_closed(uv_handle_t *pause)
{
	free(CONTAINER_OF(pause, struct notifier, pause));
}

static void on_poll_closed(uv_handle_t *poll)
{
	struct notifier *closed = CONTAINER_OF(poll, struct notifier, poll);

	close(closed->fd);
	uv_close((uv_handle_t *)&closed->pause, on_pause_closed);
}

static void close_notifier(void)
{
	map_free(&notifier->watches, NULL);
	uv_timer_stop(&notifier->pause);
	uv_close((uv_handle_t *)&notifier->poll, on_poll_closed);
	notifier = NULL;
}

static void remove_watch(struct watch *watch)
{
	struct str key = key_of(&watch->descriptor);
	struct watch *first = map_remove(&notifier->watches, key);
	struct watch **link = &first;

	while (*link != watch)
		link = &(*link)->next;
	*link = watch->next;
	if (first)
		map_put(&notifier->watches, key, first);
	else
		inotify_rm_watch(notifier->fd, watch->descriptor);
	buf_free(&watch->path);
	free(watch);
}

/* Returns the descriptor, which is the same for as long as the folder is, or -errno. */
static int ask_kernel(uv_loop_t *loop, const char *path)
{
	int rc = notifier ? 0 : open_notifier(loop);

	if (!notifier)
		return rc;
	rc = inotify_add_watch(notifier->fd, path, NAME_EVENTS | CONTENT_EVENTS | IN_ONLYDIR);
	return rc < 0 ? -errno : rc;
}

int watcher_add(struct watcher *watcher, uv_loop_t *loop, const char *folder)
{
	struct watch *watch = map_get(&watcher->watches, str_from(folder));

	if (watch && watch->is_renewed)
		return 0;
	int descriptor = ask_kernel(loop, folder);
	if (descriptor < 0)
		return descriptor;
	if (!watch || watch->descriptor != descriptor) {
		if (watch)
			remove_watch(watch);
		watch = mem_alloc(sizeof(*watch));
		*watch = (struct watch){.watcher = watcher, .descriptor = descriptor};
		buf_printf(&watch->path, "%s/", strcmp(folder, "/") == 0 ? "" : folder);
		watch->folder_len = watch->path.len;
		watch->next = map_put(&notifier->watches, key_of(&descriptor), watch);
		map_put(&watcher->watches, str_from(folder), watch);
	}
	watch->is_renewed = true;
	return 0;
}

void watcher_prune(struct watcher *watcher)
{
	struct map_entry *next;

	for (struct map_entry *entry = map_next(&watcher->watches, NULL); entry; entry = next) {
		struct watch *watch = entry->value;

		next = map_next(&watcher->watches, entry);
		if (watch->is_renewed)
			watch->is_renewed = false;
		else
			remove_watch(map_remove(&watcher->watches, entry->key));
	}
	if (notifier && notifier->watches.count == 0)
		close_notifier();
}

void watcher_free(struct watcher *watcher)
{
	while (watcher->watches.count)
		watcher_prune(watcher);
	map_free(&watcher->watches, NULL);
}
