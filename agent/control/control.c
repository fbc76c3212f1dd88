/* Limits: a request of 64 KiB and its attachment of 64 MiB, 16 clients at once, and 10 seconds of
 * silence from one, or half a second while there is no place for another. */
#include "agent/control/control.h"

#include "agent/control/changes.h"
#include "agent/control/control_address.h"
#include "agent/control/user_name.h"
#include "core/base/blocking_job.h"
#include "core/base/report.h"
#include "core/net/listener.h"
#include "core/net/socket.h"
#include "spool/manage.h"

#include <fcntl.h>
#include <sys/queue.h>
#include <sys/stat.h>
#include <unistd.h>

enum { LONGEST_REQUEST = 64 * 1024, MOST_CLIENTS = 16, PATIENCE_MS = 10 * 1000 };

enum { NAME_PATIENCE_MS = 2000, CROWDED_PATIENCE_MS = 500 };

enum client_state {
	CLIENT_ASKING,
	CLIENT_AWAITING_NAME,
	CLIENT_AWAITING_JOB,
	CLIENT_AWAITING_COMMIT,
	CLIENT_ANSWERED
};

/* It may outlive its client. */
struct name_lookup {
	struct client *client;
	struct ucred asker;
	struct user_name user;
};

struct client {
	LIST_ENTRY(client) in_list;
	struct control *control;
	struct stream *stream;
	enum client_state state;
	uint64_t heard_ms;
	struct blocking_job *lookup;
	cJSON *request;
	cJSON *result; /* of a change, held back until `ticket` is committed */
	uint64_t ticket;
};

struct control {
	uv_loop_t *loop;
	struct spool *spool;
	struct control_ops *ops;
	int folder_fd;
	struct listener_config address;
	struct listener *listener;
	uv_timer_t *crowd_timer;
	LIST_HEAD(, client) clients;
};

static void drop(struct client *client)
{
	blocking_job_cancel(client->lookup);
	LIST_REMOVE(client, in_list);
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
	if (!stream_peer_user(client->stream, asker))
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
	control->ops->changed(control->ops);
}

/* The spool keeps a job's outcome only until the next job starts. */
static void collect_jobs(struct control *control)
{
	struct client *client;
	struct err err;

	LIST_FOREACH (client, &control->clients, in_list) {
		if (client->state != CLIENT_AWAITING_JOB)
			continue;
		int rc = change_poll(control->spool, client->request, client->result, &err);
		if (rc == 0)
			await_commit(client);
		else if (rc != -EINPROGRESS)
			refuse(client, err.text);
	}
}

static void start_change(struct client *client, const char *user)
{
	struct control *control = client->control;
	struct err err;

	collect_jobs(control);
	client->result = cJSON_CreateObject();
	int rc = change_apply(control->spool, client->request, user, client->result, &err);
	if (rc == 0)
		await_commit(client);
	else if (rc == -EINPROGRESS)
		client->state = CLIENT_AWAITING_JOB;
	else
		refuse(client, err.text);
}

static void look_up_name(void *self)
{
	struct name_lookup *lookup = self;

	lookup->user = user_name_of(&lookup->asker, true);
}

static void on_named(void *self, int rc)
{
	struct name_lookup *lookup = self;
	struct user_name user = rc == 0 ? lookup->user : user_name_of(&lookup->asker, false);

	lookup->client->lookup = NULL;
	start_change(lookup->client, user.text);
}

static int serve_import(struct client *client, struct str piece, struct err *err)
{
	struct control_ops *ops = client->control->ops;
	const struct input_import import = {client->request, piece, cJSON_CreateObject()};
	int rc = ops->import(ops, &import, err);

	if (rc == 0)
		answer(client, "result", import.result);
	else
		cJSON_Delete(import.result);
	return rc;
}

static int serve(struct client *client, struct str attachment, struct err *err)
{
	static const struct blocking_job_ops naming = {look_up_name, on_named, .frees_data = true};
	struct control *control = client->control;
	const char *command = report_get_text(client->request, "command");
	struct ucred asker;
	int rc = identify(client, &asker, err);

	if (rc != 0)
		return rc;
	if (!command)
		return err_set(err, -EINVAL, "a request is a JSON object with a \"command\"");
	if (strcmp(command, "status") == 0) {
		answer(client, "result", control->ops->status(control->ops));
		return 0;
	}
	if (strcmp(command, "flush") == 0) {
		answer(client, "result",
		       control->ops->flush(control->ops, report_get_text(client->request, "output"),
					   report_get_count(client->request, "ticket")));
		return 0;
	}
	if (strcmp(command, "import_events") == 0)
		return serve_import(client, attachment, err);
	struct name_lookup *lookup = mem_alloc(sizeof(*lookup));
	*lookup = (struct name_lookup){.client = client, .asker = asker};
	client->lookup = blocking_job_start(control->loop, &naming, lookup);
	blocking_job_abandon_after(client->lookup, NAME_PATIENCE_MS);
	client->state = CLIENT_AWAITING_NAME;
	stream_expect(client->stream, false);
	return 0;
}

/* The request stays with the stream until the client has shut down its side. */
static size_t on_received(void *owner, struct str bytes)
{
	struct client *client = owner;

	client->heard_ms = uv_now(client->control->loop);
	if (bytes.len > LONGEST_REQUEST && !memchr(bytes.ptr, '\0', LONGEST_REQUEST + 1))
		refuse(client, "the request is longer than 64 KiB");
	else if (bytes.len > LONGEST_REQUEST + CONTROL_LONGEST_ATTACHMENT)
		refuse(client, "the attachment is longer than 64 MiB");
	else
		return 0;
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
	struct str text = rest;
	bool has_attachment = str_cut(&rest, '\0', &text);
	client->request = cJSON_ParseWithLength(text.ptr, text.len);
	if (serve(client, has_attachment ? rest : STR(""), &err) != 0)
		refuse(client, err.text);
}

/* An answer that the kernel has taken can still be read. */
static bool is_idle(const struct client *client)
{
	if (client->state == CLIENT_ANSWERED)
		return stream_unsent(client->stream) == 0;
	return client->state == CLIENT_ASKING && !stream_has_unread(client->stream) &&
	       uv_now(client->control->loop) - client->heard_ms >= CROWDED_PATIENCE_MS;
}

static void on_crowded(uv_timer_t *timer)
{
	struct control *control = timer->data;

	if (listener_connections(control->listener) < MOST_CLIENTS) {
		uv_timer_stop(timer);
		return;
	}
	for (struct client *client = LIST_FIRST(&control->clients), *next; client; client = next) {
		next = LIST_NEXT(client, in_list);
		if (is_idle(client))
			drop(client);
	}
}

static void *on_accepted(void *context, struct stream *stream)
{
	struct control *control = context;
	struct client *client = mem_alloc(sizeof(*client));

	client->control = control;
	client->stream = stream;
	client->heard_ms = uv_now(control->loop);
	LIST_INSERT_HEAD(&control->clients, client, in_list);
	if (listener_connections(control->listener) == MOST_CLIENTS)
		uv_timer_start(control->crowd_timer, on_crowded, CROWDED_PATIENCE_MS,
			       CROWDED_PATIENCE_MS);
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
		  const char *folder, struct control_ops *ops, struct err *err)
{
	struct listener_config address = {.max_connections = MOST_CLIENTS,
					  .timeout_ms = PATIENCE_MS};
	int folder_fd = address_in_folder(&address.address, folder, CONTROL_SOCKET_NAME, err);

	if (folder_fd < 0)
		return folder_fd;

	struct control *made = mem_alloc(sizeof(*made));
	*made = (struct control){.loop = loop,
				 .spool = spool,
				 .ops = ops,
				 .folder_fd = folder_fd,
				 .address = address};
	made->crowd_timer = timer_new(loop, made);

	int rc = open_socket(made, loop, err);
	if (rc != 0) {
		control_stop(made);
		return err_prefix(err, rc, "control socket in %s", folder);
	}
	*control = made;
	return 0;
}

/* In a full spool no ticket is committed, but a change that makes room still reaches the disk. */
void control_committed(struct control *control, uint64_t ticket)
{
	struct client *client;

	if (!control)
		return;
	collect_jobs(control);
	LIST_FOREACH (client, &control->clients, in_list) {
		if (client->state == CLIENT_AWAITING_COMMIT &&
		    (client->ticket <= ticket || spool_ledger_is_saved(control->spool))) {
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
		next = LIST_NEXT(client, in_list);
		if (client->state != CLIENT_ASKING && client->state != CLIENT_ANSWERED)
			refuse(client, "the agent stopped before it could confirm the change; "
				       "`holdfast audit` shows whether it was made");
		drop(client);
	}
	handle_free(control->crowd_timer);
	listener_close(control->listener);
	close(control->folder_fd);
	free(control);
}
