#include "agent/control/control_client.h"

#include "agent/control/control_address.h"
#include "core/base/file.h"
#include "core/base/report.h"

#include <stdlib.h>
#include <unistd.h>

static int dial(int fd, const char *folder, unsigned timeout_seconds, struct err *err)
{
	struct timeval timeout = {.tv_sec = (time_t)timeout_seconds};
	struct address address;
	struct endpoint endpoint;
	int folder_fd = address_in_folder(&address, folder, CONTROL_SOCKET_NAME, err);
	int rc = 0;

	if (folder_fd < 0)
		return folder_fd == -ENOENT ? -ESRCH : folder_fd;
	/* Asked before and after, as an agent may start or stop in between. */
	bool was_advertised = control_is_advertised(folder_fd);
	if (!address_to_endpoint(&address, &endpoint) ||
	    setsockopt(fd, SOL_SOCKET, SO_RCVTIMEO, &timeout, sizeof(timeout)) != 0 ||
	    setsockopt(fd, SOL_SOCKET, SO_SNDTIMEO, &timeout, sizeof(timeout)) != 0 ||
	    connect(fd, &endpoint.any, endpoint.len) != 0)
		rc = err_errno(err, "connect to %s/" CONTROL_SOCKET_NAME, folder);
	if (rc == -ENOENT || rc == -ECONNREFUSED)
		rc = was_advertised && control_is_advertised(folder_fd)
			     ? err_set(err, -ENOTCONN,
				       "the agent runs, but %s/" CONTROL_SOCKET_NAME
				       " was removed; a restart makes it anew",
				       folder)
			     : -ESRCH;
	close(folder_fd);
	return rc;
}

static int exchange(int fd, const cJSON *request, struct str attachment, struct buf *reply,
		    struct err *err)
{
	const size_t step = 64 * KIB;
	char *text = cJSON_PrintUnformatted(request);
	int rc = 0;

	if (file_write_all(fd, str_of(text, strlen(text) + (attachment.len > 0))) != 0 ||
	    file_write_all(fd, attachment) != 0 || shutdown(fd, SHUT_WR) != 0)
		rc = err_errno(err, "ask the agent");
	free(text);
	while (rc == 0) {
		ssize_t got = TEMP_FAILURE_RETRY(read(fd, buf_reserve(reply, step), step));

		if (got == 0)
			break;
		if (got > 0)
			reply->len += (size_t)got;
		else if (errno == EAGAIN)
			rc = err_set(err, -ETIMEDOUT, "the agent does not answer");
		else
			rc = err_errno(err, "hear from the agent");
	}
	return rc;
}

static int unwrap(struct str text, cJSON **result, struct err *err)
{
	cJSON *reply = cJSON_ParseWithLength(text.ptr, text.len);
	const char *refusal = report_get_text(reply, "error");
	int rc = 0;

	*result = cJSON_DetachItemFromObjectCaseSensitive(reply, "result");
	if (!*result && refusal)
		rc = err_set(err, -EINVAL, "%s", refusal);
	else if (!*result)
		rc = err_set(err, -ECONNRESET, "the agent went away before it answered");
	cJSON_Delete(reply);
	return rc;
}

static int ask_once(const char *folder, const cJSON *request, struct str attachment,
		    unsigned timeout_seconds, struct buf *reply, struct err *err)
{
	int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);

	if (fd < 0)
		return err_errno(err, "make a socket");
	int rc = dial(fd, folder, timeout_seconds, err);
	if (rc == 0)
		rc = exchange(fd, request, attachment, reply, err);
	close(fd);
	return rc;
}

int control_ask_with(const char *folder, const cJSON *request, struct str attachment,
		     unsigned timeout_seconds, cJSON **result, struct err *err)
{
	struct buf reply = {0};
	int rc = ask_once(folder, request, attachment, timeout_seconds, &reply, err);

	/* An agent that was stopping hung up without reading the request. */
	if ((rc == -EPIPE || rc == -ECONNRESET) && reply.len == 0)
		rc = ask_once(folder, request, attachment, timeout_seconds, &reply, err);
	if (rc == 0)
		rc = unwrap(buf_str(&reply), result, err);
	buf_free(&reply);
	return rc;
}
