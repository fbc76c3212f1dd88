#include "tools/cli/emit_client.h"

#include "core/base/clock.h"
#include "core/base/file.h"
#include "core/base/units.h"
#include "inputs/program/emit_protocol.h"

#include <unistd.h>
#include <uv.h>

enum { LONGEST_ANSWER = 4096, ASK_AGAIN_MS = 5, CONNECT_AGAIN_MS = 100 };

static int no_room(const struct emit_client *client, struct err *err)
{
	return err_set(err, -ENOSPC, "the spool has %s for %s; see `holdfast status`",
		       client->is_in_doubt ? "had no room, or a stalled disk," : "had no room",
		       units_duration(client->timeout_ms).text);
}

static int note_refusal(struct emit_client *client, const struct emit_frame *frame, struct err *err)
{
	struct byte_reader in = {.rest = frame->text};

	client->taken += bytes_varint(&in);
	client->dropped += frame->number;
	client->is_in_doubt = false;
	return err_set(err, -EINVAL, "%.*s", (int)in.rest.len, in.rest.ptr);
}

/* Each request has one answer. The agent takes no request while all of the spool is full. */
static int hear(struct emit_client *client, struct emit_frame *frame, struct err *err)
{
	struct buf *received = &client->received;
	int rc;

	received->len = 0;
	do {
		ssize_t got = TEMP_FAILURE_RETRY(
			read(client->fd, buf_reserve(received, LONGEST_ANSWER), LONGEST_ANSWER));

		if (got < 0 && errno == EAGAIN)
			return client->longest_event
				       ? no_room(client, err)
				       : err_set(err, -ESRCH, "the agent does not answer");
		if (got <= 0)
			return err_set(err, -ESRCH, "the agent has stopped");
		received->len += (size_t)got;
		rc = emit_take_frame(&(struct str){received->data, received->len}, LONGEST_ANSWER,
				     frame);
	} while (rc == -EAGAIN);
	if (rc != 0)
		return err_set(err, -EPROTO, "the socket is not that of an emit input");
	return frame->kind == EMIT_REFUSED ? note_refusal(client, frame, err) : 0;
}

/* An agent that hangs up may have said why. */
static int exchange(struct emit_client *client, struct str request, struct emit_frame *answer,
		    struct err *err)
{
	if (file_write_all(client->fd, request) == -EAGAIN)
		return no_room(client, err);
	return hear(client, answer, err);
}

int emit_connect(struct emit_client *client, struct err *err)
{
	struct timeval timeout = {(time_t)(client->timeout_ms / 1000),
				  (suseconds_t)(client->timeout_ms % 1000 * 1000)};
	struct endpoint endpoint;
	struct emit_frame greeting = {0};

	client->longest_event = 0;
	address_to_endpoint(&client->address, &endpoint);
	client->fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
	if (client->fd < 0 ||
	    setsockopt(client->fd, SOL_SOCKET, SO_RCVTIMEO, &timeout, sizeof(timeout)) != 0 ||
	    setsockopt(client->fd, SOL_SOCKET, SO_SNDTIMEO, &timeout, sizeof(timeout)) != 0)
		return err_errno(err, "make a socket");
	if (connect(client->fd, &endpoint.any, endpoint.len) != 0)
		return errno == ENOENT || errno == ECONNREFUSED || errno == EAGAIN
			       ? err_set(err, -ESRCH, "no agent is running")
			       : err_errno(err, "connect");

	int rc = hear(client, &greeting, err);
	if (rc != 0)
		return rc;
	if (greeting.kind != EMIT_GREETING || greeting.number != EMIT_VERSION)
		return err_set(err, -EPROTO,
			       "the socket is not that of an emit input of this version");
	client->longest_event = (size_t)bytes_varint(&(struct byte_reader){.rest = greeting.text});
	return 0;
}

void emit_add(struct emit_client *client, struct str event)
{
	emit_add_frame(&client->events, EMIT_EVENT, 0, event);
	client->count++;
}

/* A reload or a restart cuts the connection. Nothing is in doubt here, so it may be made again. */
static int ask_for_room(struct emit_client *client, struct str ask, struct err *err)
{
	struct emit_frame answer = {0};
	int rc = client->fd < 0 ? emit_connect(client, err) : 0;

	if (rc == 0)
		rc = exchange(client, ask, &answer, err);
	if (rc == -ESRCH) {
		close(client->fd);
		client->fd = -1;
	}
	return rc == 0 && answer.kind != EMIT_GO ? -EAGAIN : rc;
}

static int wait_for_room(struct emit_client *client, struct err *err)
{
	uint64_t began_ms = clock_monotonic_ms();
	struct buf text = {0};
	struct buf ask = {0};
	int rc;

	buf_add_sized(&text, str_from(client->tag ? client->tag : ""));
	buf_add_sized(&text, str_from(client->class_name ? client->class_name : ""));
	emit_add_frame(&ask, EMIT_ASK, client->is_json, buf_str(&text));
	while (((rc = ask_for_room(client, buf_str(&ask), err)) == -EAGAIN || rc == -ESRCH) &&
	       (!client->timeout_ms || clock_monotonic_ms() - began_ms < client->timeout_ms))
		uv_sleep(rc == -EAGAIN ? ASK_AGAIN_MS : CONNECT_AGAIN_MS);
	buf_free(&text);
	buf_free(&ask);
	return rc == -EAGAIN ? no_room(client, err) : rc;
}

int emit_commit(struct emit_client *client, struct err *err)
{
	struct emit_frame answer = {0};
	int rc = client->count ? wait_for_room(client, err) : 0;

	if (rc != 0 || client->count == 0)
		return rc;
	emit_add_frame(&client->events, EMIT_COMMIT, 0, STR(""));
	client->is_in_doubt = true;
	rc = exchange(client, buf_str(&client->events), &answer, err);
	if (rc != 0)
		return rc;
	client->is_in_doubt = false;
	client->taken += client->count;
	client->dropped += answer.number;
	client->events.len = client->count = 0;
	return 0;
}

void emit_close(struct emit_client *client)
{
	if (client->fd >= 0)
		close(client->fd);
	buf_free(&client->events);
	buf_free(&client->received);
}
