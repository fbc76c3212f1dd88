/* Limits: a request of 64 KiB, 16 clients at once, and 10 seconds of silence from one. */
#include "agent/control.h"

#include "agent/changes.h"
#include "agent/control_address.h"
#include "core/base/report.h"
#include "core/net/listener.h"
#include "spool/manage.h"

#include <fcntl.h>
#include <sys/queue.h>
#include <sys/stat.h>
#include <unistd.h>

enum { LONGEST_REQUEST = 64 * 1024, MOST_CLIENTS = 16, PATIENCE_MS = 10 * 1000 };

enum client_state { CLIENT_ASKING, CLIENT_AWAITING_JOB, CLIENT_AWAITING_COMMIT, CLIENT_ANSWERED };

struct client {
	LIST_ENTRY(client) link;
	struct control *control;
	struct stream *stream;
	enum client_state state;
	cJSON *request;
	cJSON *result; /* of a change, held back until `ticket` is committed */
	uint64_t ticket;
};

struct control {
	struct spool *spool;
	struct control_host *host;
	int folder_fd;
	struct listener_config address;
	struct listener *listener;
	LIST_HEAD(, client) clients;
};

static void drop(struct client *client)
{
	LIST_REMOVE(client, link);
	listener_drop(client->control->listener, client->stream);
	cJSON_Delete(client->request);
	cJSON_Delete(client->result);
	free(client);
}

/* Takes the value. */
static void answer(struct client *client, const char *kind, cJSON *value)
{
	cJSON *reply = cJSON_CreateObject();

	cJSON_AddItemToObject(reply, kind, value);
	char *text = cJSON_PrintUnformatted(reply);
	stream_write(client->stream, str_from(text));
	stream_finish(client->stream, PATIENCE_MS);
	client->state = CLIENT_ANSWERED;
	free(text);
	cJSON_Delete(reply);
}

static void refuse(struct client *client, const char *reason)
{
	answer(client, "error", cJSON_CreateString(reason));
}

static int identify(const struct client *client, struct ucred *asker, struct err *err)
{
	socklen_t size = sizeof(*asker);

	if (getsockopt(stream_fd(client->stream), SOL_SOCKET, SO_PEERCRED, asker, &size) != 0)
		return err_errno(err, "ask the kernel who is connected");
	if (asker->uid != 0 && asker->uid != geteuid())
		return err_set(err, -EACCES, "only the agent's own user and root may ask");
	return 0;
}

static void await_commit(struct client *client)
{
	struct control *control = client->control;

	client->state = CLIENT_AWAITING_COMMIT;
	client->ticket = spool_commit_soon(control->spool);
	control->host->changed(control->host);
}

/* The spool keeps a job's outcome only until the next job starts. */
static void collect_jobs(struct control *control)
{
	struct client *client;
	struct err err;

	LIST_FOREACH (client, &control->clients, link) {
		if (client->state != CLIENT_AWAITING_JOB)
			continue;
		int rc = change_poll(control->spool, client->request, client->result, &err);
		if (rc == 0)
			await_commit(client);
		else if (rc != -EINPROGRESS)
			refuse(client, err.text);
	}
}

static int serve(struct client *client, struct err *err)
{
	struct control *control = client->control;
	const char *command = report_get_text(client->request, "command");
	struct ucred asker;
	int rc = identify(client, &asker, err);

	if (rc != 0)
		return rc;
	if (!command)
		return err_set(err, -EINVAL, "a request is a JSON object with a \"command\"");
	if (strcmp(command, "status") == 0) {
		answer(client, "result", control->host->status(control->host));
		return 0;
	}
	collect_jobs(control);
	client->result = cJSON_CreateObject();
	rc = change_apply(control->spool, client->request, &asker, client->result, err);
	if (rc == 0)
		await_commit(client);
	else if (rc == -EINPROGRESS)
		client->state = CLIENT_AWAITING_JOB;
	else
		return rc;
	stream_expect(client->stream, false);
	return 0;
}

/* The request stays with the stream until the client has shut down its side. */
static size_t on_received(void *owner, struct str bytes)
{
	if (bytes.len <= LONGEST_REQUEST)
		return 0;
	refuse(owner, "the request is longer than 64 KiB");
	return bytes.len;
}

static void on_ended(void *owner, struct str rest, const char *failure)
{
	struct client *client = owner;
	struct err err;

	if (failure || client->state != CLIENT_ASKING) {
		drop(client);
		return;
	}
	client->request = cJSON_ParseWithLength(rest.ptr, rest.len);
	if (serve(client, &err) != 0)
		refuse(client, err.text);
}

static void *on_accepted(void *context, struct stream *stream)
{
	struct control *control = context;
	struct client *client = mem_alloc(sizeof(*client));

	client->control = control;
	client->stream = stream;
	LIST_INSERT_HEAD(&control->clients, client, link);
	return client;
}

static int open_socket(struct control *control, uv_loop_t *loop, struct err *err)
{
	static const struct stream_handler handler = {.received = on_received, .ended = on_ended};
	int rc = listener_open(&control->listener, loop, &control->address, &handler, on_accepted,
			       control, err);

	if (rc == 0 && fchmodat(control->folder_fd, CONTROL_SOCKET_NAME, 0600, 0) != 0)
		return err_errno(err, "restrict it to its owner");
	return rc;
}

int control_start(struct control **control, uv_loop_t *loop, struct spool *spool,
		  const char *folder, struct control_host *host, struct err *err)
{
	struct listener_config address = {.max_connections = MOST_CLIENTS,
					  .timeout_ms = PATIENCE_MS};
	int folder_fd = control_address(&address.address, folder, err);

	if (folder_fd < 0)
		return folder_fd;

	struct control *made = mem_alloc(sizeof(*made));
	*made = (struct control){
		.spool = spool, .host = host, .folder_fd = folder_fd, .address = address};
	int rc = open_socket(made, loop, err);
	if (rc != 0) {
		control_stop(made);
		return err_prefix(err, rc, "control socket in %s", folder);
	}
	*control = made;
	return 0;
}

/* While events wait for room no ticket is honoured, yet the change that frees it does commit. */
void control_committed(struct control *control, uint64_t ticket)
{
	struct client *client;

	if (!control)
		return;
	collect_jobs(control);
	LIST_FOREACH (client, &control->clients, link) {
		if (client->state == CLIENT_AWAITING_COMMIT &&
		    (client->ticket <= ticket || spool_is_recorded(control->spool))) {
			answer(client, "result", client->result);
			client->result = NULL;
		}
	}
}

void control_stop(struct control *control)
{
	if (!control)
		return;
	for (struct client *client = LIST_FIRST(&control->clients), *next; client; client = next) {
		next = LIST_NEXT(client, link);
		if (client->state == CLIENT_AWAITING_JOB || client->state == CLIENT_AWAITING_COMMIT)
			refuse(client, "the agent stopped before it could confirm the change; "
				       "`holdfast audit` shows whether it was made");
		drop(client);
	}
	listener_close(control->listener);
	close(control->folder_fd);
	free(control);
}
