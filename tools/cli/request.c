#include "tools/cli/request.h"

#include "agent/control/changes.h"
#include "agent/control/control_client.h"
#include "agent/control/user_name.h"
#include "core/base/clock.h"
#include "core/base/report.h"
#include "spool/manage.h"
#include "tools/cli/inspect.h"

#include <grp.h>
#include <pwd.h>
#include <sys/stat.h>
#include <unistd.h>

/* A repair reads the whole spool before it answers. */
enum { ANSWER_WITHIN_SECONDS = 600, BUSY_FOR_AT_MOST_MS = 30 * 1000, RETRY_AFTER_MS = 50 };

struct visit {
	struct spool_listener listener;
	bool has_failed;
	struct err failure;
};

static void on_committed(struct spool_listener *listener, uint64_t ticket)
{
	/* await_commit asks the spool itself. */
}

static void on_failed(struct spool_listener *listener, const struct err *err)
{
	struct visit *visit = CONTAINER_OF(listener, struct visit, listener);

	visit->has_failed = true;
	visit->failure = *err;
}

static void on_closed(struct spool_listener *listener)
{
	/* The loop ends by itself. */
}

int become_spool_owner(const char *folder, struct err *err)
{
	struct stat info;

	if (geteuid() != 0 || stat(folder, &info) != 0 || info.st_uid == 0)
		return 0;

	const struct passwd *owner = getpwuid(info.st_uid);
	if ((owner ? initgroups(owner->pw_name, owner->pw_gid) : setgroups(0, NULL)) != 0 ||
	    setgid(info.st_gid) != 0 || setuid(info.st_uid) != 0)
		return err_errno(err, "become the owner of %s", folder);
	return 0;
}

static int await_commit(struct visit *visit, uv_loop_t *loop, struct spool *spool, struct err *err)
{
	bool is_alive = true;

	spool_commit_soon(spool);
	while (is_alive && !visit->has_failed && !spool_ledger_is_saved(spool))
		is_alive = uv_run(loop, UV_RUN_ONCE) != 0;
	if (!visit->has_failed && spool_ledger_is_saved(spool))
		return 0;
	return err_set(err, -EIO, "the change was not saved: %s",
		       visit->has_failed ? visit->failure.text : "the spool has no room");
}

static int visit_spool(struct request *request, const struct spool_config *config,
		       const struct ucred *asker, struct err *err)
{
	struct visit visit = {.listener = {on_committed, on_failed, on_closed}};
	struct spool_config own = *config;
	struct spool *spool;
	uv_loop_t loop;
	int rc = uv_loop_init(&loop);

	if (rc != 0)
		return err_set(err, rc, "make an event loop: %s", uv_strerror(rc));
	own.lost_keys = request->lost_keys;
	own.user = arena_copy(request->arena, str_from(user_name_of(asker, true).text)).ptr;
	rc = spool_open(&spool, &loop, &own, &visit.listener, err);
	if (rc == 0) {
		request->result = cJSON_CreateObject();
		rc = change_apply(spool, request->body, own.user, request->result, err);
		while (rc == -EINPROGRESS && !visit.has_failed && uv_run(&loop, UV_RUN_ONCE))
			rc = change_poll(spool, request->body, request->result, err);
		if (rc == 0 || rc == -EINPROGRESS)
			rc = await_commit(&visit, &loop, spool, err);
		spool_close(spool);
	}
	uv_run(&loop, UV_RUN_DEFAULT);
	uv_loop_close(&loop);
	return rc;
}

/* The lock may be held with nobody listening: by an agent that is starting or stopping, or by
 * another command. */
static int deliver(struct request *request, const struct spool_config *config, struct err *err)
{
	const struct ucred asker = {.pid = getpid(), .uid = geteuid(), .gid = getegid()};
	uint64_t deadline_ms = clock_monotonic_ms() + BUSY_FOR_AT_MOST_MS;

	for (;; uv_sleep(RETRY_AFTER_MS)) {
		int rc = control_ask(config->path, request->body, ANSWER_WITHIN_SECONDS,
				     &request->result, err);

		request->reached_agent = rc != -ESRCH;
		if (rc == -ETIMEDOUT || rc == -ECONNRESET)
			return err_set(err, rc,
				       "%s; `holdfast audit` shows whether the change was made",
				       err->text);
		if (request->reached_agent)
			return rc;
		rc = become_spool_owner(config->path, err);
		if (rc == 0)
			rc = visit_spool(request, config, &asker, err);
		if (rc != -EBUSY || request->result || clock_monotonic_ms() > deadline_ms)
			return rc;
	}
}

struct request request_new(struct arena *arena, const char *command)
{
	struct request request = {.arena = arena,
				  .body = document_keep(arena, cJSON_CreateObject())};

	report_text(request.body, "command", command);
	return request;
}

enum exit_status request_send(struct request *request, const struct spool_choice *where)
{
	struct spool_config config;
	struct err err;

	if (command_choose_spool(where, request->arena, &config, &err) != 0)
		return command_fail(EXIT_USAGE, &err);
	config.is_offline = true;
	int rc = deliver(request, &config, &err);
	document_keep(request->arena, request->result);
	return rc == 0 ? EXIT_DONE : spool_fail(rc, &config, &err);
}
