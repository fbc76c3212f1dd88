/* The socket that `holdfast emit` writes to. It takes events and gives nothing but counts, so an
 * account that may use it learns nothing of the spool. */
#include "inputs/network/server.h"
#include "inputs/program/emit_protocol.h"
#include "inputs/program/submission.h"

#include <pwd.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

enum { MOST_CONNECTIONS = 1024, LONGEST_ASK = 4096 };

struct emit {
	struct server server;
	const char *socket;
	struct text_list users;

	ARRAY(uid_t) allowed;
	int folder_fd; /* keeps the address of a socket in the spool's folder valid; else -1 */
};

struct session {
	struct buf tag;
	struct buf class_name;
	struct origin origin; /* of the above */
	bool is_json;
	bool may_send;
	uint32_t taken; /* since it was told to go on, as is the next */
	uint32_t dropped;
};

static const struct setting settings[] = {
	SETTING("socket", as_text, struct emit, socket, NULL,
		"A Unix socket to listen on, for `emit --socket`; without it, one in the spool's "
		"folder."),
	SETTING("users", as_list, struct emit, users, NULL,
		"Who may use that socket beside root and the agent's own user: names in "
		"/etc/passwd, or numbers."),
	SETTINGS_END,
};

static struct emit *emit_of(const struct sender *sender)
{
	return CONTAINER_OF(sender->server, struct emit, server);
}

static int refuse(struct sender *sender, const struct err *err)
{
	const struct session *session = sender->state;
	struct buf text = {0};

	buf_add_varint(&text, session->taken);
	buf_add_str(&text, str_from(err->text));
	emit_add_frame(sender_replies(sender), EMIT_REFUSED, session->dropped, buf_str(&text));
	buf_free(&text);
	return -EINVAL;
}

static void reply_now(struct sender *sender, enum emit_kind kind, uint32_t number, struct str text)
{
	struct buf frame = {0};

	emit_add_frame(&frame, kind, number, text);
	sender_reply_now(sender, buf_str(&frame));
	buf_free(&frame);
}

static bool is_allowed(const struct emit *emit, uid_t uid)
{
	ARRAY_EACH (allowed, &emit->allowed)
		if (*allowed == uid)
			return true;
	return uid == 0 || uid == geteuid();
}

/* Others are turned away at once, so that they can neither fill the connections nor cause commits.
 */
static void greet(struct sender *sender)
{
	struct ucred peer = {.uid = (uid_t)-1};
	struct buf text = {0};

	if (stream_peer_user(sender->stream, &peer) && is_allowed(emit_of(sender), peer.uid)) {
		buf_add_varint(&text, sender->server->intake->max_event_size);
		reply_now(sender, EMIT_GREETING, EMIT_VERSION, buf_str(&text));
	} else {
		buf_add_varint(&text, 0);
		buf_printf(&text, "user %u is not among the `users` of this socket", peer.uid);
		reply_now(sender, EMIT_REFUSED, 0, buf_str(&text));
		sender_note_refusal(sender, buf_cstr(&text) + 1);
		sender_leave(sender);
	}
	buf_free(&text);
}

static int check_submission(const struct sender *sender, const struct submission *submission,
			    struct err *err)
{
	const struct intake *intake = sender->server->intake;

	return submission_check(
		submission,
		&(struct submission_limits){intake->max_event_size, intake->class_names}, err);
}

static int answer_ask(struct sender *sender, const struct emit_frame *frame, struct err *err)
{
	struct intake *intake = sender->server->intake;
	struct session *session = sender->state;
	struct byte_reader in = {.rest = frame->text};

	/* Events sent now might get no answer. The client connects again. */
	if (sender->server->is_stopping) {
		sender_leave(sender);
		return 0;
	}
	/* Events that are not emitted yet point to the origin, so only the first ask sets it. */
	if (!session->origin.class_name) {
		buf_add_str(&session->tag, bytes_sized(&in));
		buf_add_str(&session->class_name, bytes_sized(&in));
		session->is_json = frame->number;
		session->origin = intake->origin;
		if (session->tag.len)
			session->origin.tag = buf_str(&session->tag);
		session->origin.class_name = session->class_name.len
						     ? buf_cstr(&session->class_name)
						     : DEFAULT_CLASS_NAME;
	}
	session->taken = session->dropped = 0;

	int rc = check_submission(sender,
				  &(struct submission){.tag = session->origin.tag,
						       .class_name = session->origin.class_name},
				  err);
	if (rc != 0)
		return refuse(sender, err);
	session->may_send = intake_has_room_in(intake, session->origin.class_name);
	reply_now(sender, session->may_send ? EMIT_GO : EMIT_NO_ROOM, 0, STR(""));
	return 0;
}

static int store(struct sender *sender, struct str content, struct err *err)
{
	struct session *session = sender->state;
	struct submission submission = {content, .is_json = session->is_json};
	struct batch *batch = sender_batch(sender);
	size_t count = batch->count;

	if (check_submission(sender, &submission, err) != 0)
		return refuse(sender, err);
	submission_add_to(batch, &session->origin, &submission);
	intake_process(sender->server->intake, batch);
	session->taken++;
	session->dropped += batch->count == count;
	return 0;
}

static int receive(struct sender *sender, struct str *bytes, struct err *err)
{
	struct session *session = sender->state;
	struct emit_frame frame;
	int rc = emit_take_frame(
		bytes, session->may_send ? sender->server->intake->max_event_size : LONGEST_ASK,
		&frame);

	if (rc == -EAGAIN)
		return rc;
	if (rc == 0 && frame.kind == EMIT_ASK && !session->may_send)
		return answer_ask(sender, &frame, err);
	if (rc == 0 && frame.kind == EMIT_EVENT && session->may_send)
		return store(sender, frame.text, err);
	if (rc != 0 || frame.kind != EMIT_COMMIT || !session->may_send)
		return err_set(err, -EBADMSG, "it is not `holdfast emit`");
	session->may_send = false;
	emit_add_frame(sender_replies(sender), EMIT_STORED, session->dropped, STR(""));
	return 0;
}

static void release(void *state)
{
	struct session *session = state;

	buf_free(&session->tag);
	buf_free(&session->class_name);
}

static void close_input(struct server *server)
{
	struct emit *emit = CONTAINER_OF(server, struct emit, server);

	free(emit->allowed.items);
	if (emit->folder_fd >= 0)
		close(emit->folder_fd);
}

static const struct server_protocol protocol = {
	.state_size = sizeof(struct session),
	.greet = greet,
	.receive = receive,
	.release = release,
	.close = close_input,
};

static int check(void *self, struct conf_node *node, struct err *err)
{
	struct emit *emit = self;
	struct listener_config *listening = &emit->server.listening;

	emit->server.protocol = &protocol;
	listening->max_connections = MOST_CONNECTIONS;
	if (!emit->socket && emit->users.count)
		return conf_error(conf_at(node, "users"), err,
				  "others cannot reach the spool's folder; add a `socket`, such as "
				  "/run/holdfast/emit.sock");
	if (emit->socket &&
	    address_from_text(&listening->address,
			      arena_printf(node->arena, "unix:%s", emit->socket), 0, err) != 0)
		return conf_error(conf_at(node, "socket"), err, "%s", err->text);
	return 0;
}

/* Only the file is read: a directory server could hold up the loop. */
static int allow(struct emit *emit, const char *name, struct err *err)
{
	char strings[4 * KIB];
	struct passwd entry;
	struct passwd *found = NULL;
	uint64_t number;

	if (str_to_u64(str_from(name), &number) && number < (uid_t)-1) {
		*array_add(&emit->allowed) = (uid_t)number;
		return 0;
	}
	FILE *file = fopen("/etc/passwd", "re");
	if (!file)
		return err_errno(err, "read /etc/passwd");
	while (fgetpwent_r(file, &entry, strings, sizeof(strings), &found) == 0 &&
	       strcmp(entry.pw_name, name) != 0)
		;
	fclose(file);
	if (!found)
		return err_set(err, -ENOENT, "/etc/passwd has no user \"%s\"; give the number",
			       name);
	*array_add(&emit->allowed) = entry.pw_uid;
	return 0;
}

static int start(void *self, struct intake *intake, struct err *err)
{
	struct emit *emit = self;
	struct address *address = &emit->server.listening.address;
	int rc = 0;

	server_init(&emit->server, intake);
	emit->folder_fd = -1;
	if (!emit->socket) {
		emit->folder_fd =
			address_in_folder(address, intake->spool_path, EMIT_SOCKET_NAME, err);
		rc = MIN(emit->folder_fd, 0);
	}
	for (size_t i = 0; rc == 0 && i < emit->users.count; i++)
		rc = allow(emit, emit->users.items[i], err);
	if (rc == 0)
		rc = server_listen(&emit->server, err);
	if (rc == 0 && chmod(address->host, emit->users.count ? 0666 : 0600) != 0)
		rc = err_errno(err, "set the mode of its socket");
	return rc;
}

/* A client that is not accepted yet has sent nothing, so none is waited for. */
static void stop(void *self)
{
	struct server *server = self;

	if (TAILQ_EMPTY(&server->senders)) {
		listener_close(server->listener);
		server->listener = NULL;
	}
	server_stop(server);
}

const struct input_type emit_input = {
	.name = "emit",
	.summary = "Takes what `holdfast emit` hands in. Every agent has one; name it to give it "
		   "processors, or a socket for other users.",
	.settings = settings,
	.size = sizeof(struct emit),
	.sets_tags = true,
	.names_classes = true,
	.check = check,
	.start = start,
	.resume = server_resume,
	.committed = server_committed,
	.stop = stop,
	.report = server_report,
};
