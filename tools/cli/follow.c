/* A view shows one moment, so a new one is opened whenever a file of the spool was written. For
 * each class it goes on from the number that the previous view ended at. */
#include "tools/cli/follow.h"

#include "core/base/array.h"
#include "core/base/report.h"

#include <inttypes.h>
#include <limits.h>
#include <poll.h>
#include <signal.h>
#include <sys/inotify.h>
#include <unistd.h>
#include <uv.h>

/* A commit is several writes, and one view after them is enough. */
enum { SETTLE_MS = 50 };

enum { STOPPED = 1 };

struct writer_id {
	bool is_known;
	uint8_t bytes[WRITER_ID_SIZE];
};

struct position {
	const char *class_name;
	uint64_t next_seq;
	struct writer_id writer; /* of the event before, which tells it from one in its place */
};

struct follower {
	const struct spool_choice *where;
	struct spool_config config;
	struct arena keys_arena; /* of the key files' names, once they were read again */
	const struct spool_scan *scan;
	struct selection selection; /* as given; the matcher's own is narrowed for each scan */
	ARRAY(struct position) positions;
	bool has_begun;
	struct arena arena;
	struct err *err;
};

static volatile sig_atomic_t is_stopping;

static void note_stop(int signal_number)
{
	is_stopping = true;
}

bool follow_is_stopping(void)
{
	return is_stopping;
}

static int note_writer(void *context, const struct spool_page *page, uint64_t done, uint64_t total)
{
	struct writer_id *writer = context;

	if (page->batch.count) {
		writer->is_known = true;
		memcpy(writer->bytes, page->batch.events[0].origin->writer, WRITER_ID_SIZE);
	}
	return 0;
}

/* Unknown if that event is not there to be read. */
static struct writer_id find_writer(struct spool_view *view, const struct position *position)
{
	struct matcher one = {.selection = SELECT_ALL};
	struct writer_id writer = {0};
	struct err ignored;

	one.selection.class_name = position->class_name;
	one.selection.from_seq = one.selection.to_seq = position->next_seq - 1;
	spool_view_scan(
		view,
		&(struct spool_scan){.matcher = &one, .context = &writer, .events = note_writer},
		&ignored);
	return writer;
}

static uint64_t end_of(const cJSON *spool, const char *class_name)
{
	REPORT_EACH (item, spool, "classes")
		if (strcmp(report_get_text(item, "name"), class_name) == 0)
			return report_get_count(item, "end_seq");
	return 1;
}

static int check_continued(const struct follower *follower, struct spool_view *view,
			   const cJSON *spool)
{
	ARRAY_EACH (position, &follower->positions) {
		struct writer_id writer = find_writer(view, position);

		if (end_of(spool, position->class_name) < position->next_seq ||
		    (writer.is_known && position->writer.is_known &&
		     memcmp(writer.bytes, position->writer.bytes, WRITER_ID_SIZE) != 0))
			return err_set(follower->err, -ESPIPE,
				       "%s no longer has event %" PRIu64
				       " of class %s as it was read: the spool was restored, "
				       "replaced or damaged",
				       follower->config.path, position->next_seq - 1,
				       position->class_name);
	}
	return 0;
}

static struct position *position_of(struct follower *follower, const char *class_name)
{
	ARRAY_EACH (position, &follower->positions)
		if (strcmp(position->class_name, class_name) == 0)
			return position;
	struct position *added = array_add(&follower->positions);
	added->class_name = arena_copy(&follower->arena, str_from(class_name)).ptr;
	added->next_seq = 1;
	return added;
}

static int read_class(struct follower *follower, struct spool_view *view, struct position *position,
		      uint64_t end_seq)
{
	struct selection *selection = &follower->scan->matcher->selection;
	int rc = 0;

	if (end_seq == position->next_seq)
		return 0;
	if (follower->has_begun) {
		selection->class_name = position->class_name;
		selection->from_seq = MAX(follower->selection.from_seq, position->next_seq);
		rc = spool_view_scan(view, follower->scan, follower->err);
	}
	position->next_seq = end_seq;
	position->writer = find_writer(view, position);
	return rc;
}

static int read_view(struct follower *follower, struct spool_view *view)
{
	struct spool_scan backlog = *follower->scan;
	cJSON *status = cJSON_CreateObject();

	spool_view_report(view, status);
	const cJSON *spool = report_get(status, "spool");
	int rc = check_continued(follower, view, spool);

	backlog.deleted = NULL;
	if (!follower->has_begun)
		rc = spool_view_scan(view, &backlog, follower->err);
	REPORT_EACH (item, spool, "classes") {
		const char *name = report_get_text(item, "name");

		if (rc == 0 && selection_has_class(&follower->selection, name))
			rc = read_class(follower, view, position_of(follower, name),
					report_get_count(item, "end_seq"));
	}
	follower->has_begun = true;
	cJSON_Delete(status);
	return rc;
}

/* A configuration that cannot be read may be half written, and leaves the keys as they are. */
static void read_keys_again(struct follower *follower)
{
	struct arena arena = {0};
	struct spool_config now;
	struct err ignored;

	if (command_choose_spool(follower->where, &arena, &now, &ignored) != 0) {
		arena_free(&arena);
		return;
	}
	arena_free(&follower->keys_arena);
	follower->keys_arena = arena;
	follower->config.encryption_keys = now.encryption_keys;
}

/* After a rotation there is a new key, and the file of an old one may be gone. */
static int open_view(struct follower *follower, struct spool_view **view)
{
	if (spool_view_open(view, &follower->config, follower->err) == 0) {
		if (!spool_view_lacks_key(*view))
			return 0;
		spool_view_close(*view);
	}
	read_keys_again(follower);
	return spool_view_open(view, &follower->config, follower->err);
}

static int read_spool(struct follower *follower)
{
	int rc = -ESPIPE;

	/* Beside a commit, a view may end one commit before an earlier view did. The next does not.
	 */
	for (int attempt = 0; attempt < 2 && rc == -ESPIPE; attempt++) {
		struct spool_view *view;

		rc = open_view(follower, &view);
		if (rc != 0)
			break;
		rc = read_view(follower, view);
		spool_view_close(view);
	}
	return rc;
}

static int drain(const struct follower *follower, int changes)
{
	char events[16 * (sizeof(struct inotify_event) + NAME_MAX + 1)];

	while (read(changes, events, sizeof(events)) > 0)
		continue;
	return errno == EAGAIN ? 0 : err_errno(follower->err, "watch %s", follower->config.path);
}

/* The signals are blocked between the look at the flag and the wait, so that none is missed. */
static int wait_for_change(const struct follower *follower, int changes)
{
	struct pollfd waits[] = {{.fd = changes, .events = POLLIN}, {.fd = STDOUT_FILENO}};
	sigset_t all;
	sigset_t usual;
	int rc = 0;

	sigfillset(&all);
	pthread_sigmask(SIG_BLOCK, &all, &usual);
	if (!is_stopping && ppoll(waits, ARRAY_SIZE(waits), NULL, &usual) < 0 && errno != EINTR)
		rc = err_errno(follower->err, "wait for %s", follower->config.path);
	pthread_sigmask(SIG_SETMASK, &usual, NULL);
	if (rc != 0)
		return rc;
	if (is_stopping || waits[1].revents)
		return STOPPED;
	uv_sleep(SETTLE_MS);
	return drain(follower, changes);
}

/* The watch comes before each view, so no change is missed, and a replaced folder gets one too. */
static int watch(const struct follower *follower, int changes)
{
	const uint32_t kinds = IN_MODIFY | IN_CREATE | IN_DELETE | IN_MOVE | IN_MOVE_SELF;

	if (changes >= 0 && inotify_add_watch(changes, follower->config.path, kinds) >= 0)
		return 0;
	if (errno == EMFILE || errno == ENOSPC)
		return err_errno(follower->err, "watch %s (see the limits in /proc/sys/fs/inotify)",
				 follower->config.path);
	return err_errno(follower->err, "watch %s", follower->config.path);
}

/* A second signal ends the process even while a write hangs. */
static void catch_stop(int signal_number)
{
	struct sigaction action = {.sa_handler = note_stop,
				   .sa_flags = (int)(SA_RESETHAND | SA_RESTART)};

	sigaction(signal_number, &action, NULL);
}

int follow_spool(const struct spool_choice *where, const struct spool_config *config,
		 const struct spool_scan *scan, struct err *err)
{
	struct follower follower = {.where = where,
				    .config = *config,
				    .scan = scan,
				    .selection = scan->matcher->selection,
				    .err = err};
	int changes = inotify_init1(IN_NONBLOCK | IN_CLOEXEC);
	int rc = watch(&follower, changes);

	catch_stop(SIGINT);
	catch_stop(SIGTERM);
	while (rc == 0) {
		rc = read_spool(&follower);
		if (rc == 0)
			rc = wait_for_change(&follower, changes);
		if (rc == 0)
			rc = watch(&follower, changes);
	}
	if (changes >= 0)
		close(changes);
	free(follower.positions.items);
	arena_free(&follower.arena);
	arena_free(&follower.keys_arena);
	return rc == STOPPED ? 0 : rc;
}
