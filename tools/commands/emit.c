/* It stops at the first line that cannot be stored, and says which that is, so that a caller can go
 * on from there. */
#include "core/base/array.h"
#include "core/base/units.h"
#include "core/base/utf8.h"
#include "inputs/program/emit_protocol.h"
#include "inputs/program/submission.h"
#include "spool/spool.h"
#include "tools/cli/command.h"
#include "tools/cli/emit_client.h"
#include "tools/cli/phrases.h"

#include <inttypes.h>
#include <unistd.h>

#define READ_SIZE (128 * KIB)

struct flags {
	struct spool_choice where;
	const char *socket;
	struct emit_client client;
};

static const struct setting flags[] = {
	SETTING_GROUP("", struct flags, where, spool_flags),
	SETTING("socket", as_text, struct flags, socket, NULL,
		"The `socket` of an emit input, for a user who cannot reach the spool."),
	SETTING("tag", as_text, struct flags, client.tag, NULL,
		"The events' tag, instead of the input's, which by default is `emit`."),
	SETTING("class", as_text, struct flags, client.class_name, NULL, "The events' class."),
	SETTING("json", as_bool, struct flags, client.is_json, NULL,
		"Each event is a JSON object, whose members become its fields."),
	SETTING("timeout", as_duration, struct flags, client.timeout_ms, "5s",
		"Give up if the spool has no room for this long (exit status 75), or if the "
		"agent has left and is not back (69); 0s is never."),
	SETTINGS_END,
};

struct lines {
	struct emit_client *client;
	struct buf unfinished;
	uint64_t count;		 /* blank ones too */
	uint64_t taken_before;	 /* the client's count before the present round */
	ARRAY(uint64_t) numbers; /* of the lines in that round */
};

static int refuse_length(const struct emit_client *client, struct err *err)
{
	return err_set(err, -EMSGSIZE, "it is longer than the %s that the spool takes",
		       units_size(client->longest_event).text);
}

static int add_line(struct lines *lines, struct str line, struct err *err)
{
	if (lines->count == 0 && utf8_has_utf16_bom(line))
		return err_set(err, -EILSEQ,
			       "the text is UTF-16; pass it through `iconv -f utf-16`");
	if (lines->count == 0)
		line = utf8_without_bom(line);
	line.len -= str_ends_with(line, STR("\r"));
	if (line.len > lines->client->longest_event)
		return refuse_length(lines->client, err);
	lines->count++;
	if (line.len == 0 || (lines->client->is_json && str_trim(line).len == 0))
		return 0;
	emit_add(lines->client, line);
	*array_add(&lines->numbers) = lines->count;
	return 0;
}

/* Adds the lines that one read completes, so that none waits for a writer that pauses. */
static int read_some(struct lines *lines, bool *has_ended, struct err *err)
{
	struct buf *unfinished = &lines->unfinished;
	size_t searched = unfinished->len;
	ssize_t got = TEMP_FAILURE_RETRY(
		read(STDIN_FILENO, buf_reserve(unfinished, READ_SIZE), READ_SIZE));

	if (got < 0)
		return err_errno(err, "read standard input");
	unfinished->len += (size_t)got;
	*has_ended = got == 0;

	struct str rest = buf_str(unfinished);
	int rc = 0;
	for (const char *end;
	     rc == 0 && (end = memchr(rest.ptr + searched, '\n', rest.len - searched));
	     searched = 0) {
		rc = add_line(lines, str_head(rest, (size_t)(end - rest.ptr)), err);
		rest = str_skip(rest, (size_t)(end - rest.ptr) + 1);
	}
	if (rc == 0 && rest.len && (*has_ended || rest.len > 2 * lines->client->longest_event))
		rc = add_line(lines, rest, err);
	buf_consume(unfinished, unfinished->len - rest.len);
	return rc;
}

static int name_line(const struct lines *lines, int rc, struct err *err)
{
	size_t done = (size_t)(lines->client->taken - lines->taken_before);
	uint64_t first =
		done < lines->numbers.count ? lines->numbers.items[done] : lines->count + 1;

	if (lines->client->is_in_doubt)
		return err_prefix(err, rc,
				  "lines %" PRIu64 " to %" PRIu64
				  " may or may not be stored, and later ones are not",
				  first, *array_last(&lines->numbers));
	return err_prefix(err, rc, "line %" PRIu64 " and later ones are not stored", first);
}

static int emit_lines(struct emit_client *client, struct err *err)
{
	struct lines lines = {.client = client};
	bool has_ended = false;
	int rc = 0;

	while (rc == 0 && !has_ended) {
		lines.taken_before = client->taken;
		lines.numbers.count = 0;

		struct err read_failure;
		int read_rc = read_some(&lines, &has_ended, &read_failure);
		rc = emit_commit(client, err);
		if (rc == 0 && read_rc != 0)
			rc = err_set(err, read_rc, "%s", read_failure.text);
	}
	if (rc != 0)
		name_line(&lines, rc, err);
	buf_free(&lines.unfinished);
	free(lines.numbers.items);
	return rc;
}

static int emit_one(struct emit_client *client, struct str text, struct err *err)
{
	int rc = text.len > client->longest_event ? refuse_length(client, err) : 0;

	emit_add(client, text);
	if (rc == 0)
		rc = emit_commit(client, err);
	if (rc != 0)
		err_prefix(err, rc,
			   client->is_in_doubt ? "the event may or may not be stored"
					       : "the event is not stored");
	return rc;
}

/* Returns the descriptor that keeps the address valid. */
static int address_in_spool(struct address *address, const char *folder, struct err *err)
{
	int fd = address_in_folder(address, folder, EMIT_SOCKET_NAME, err);

	if (fd == -EACCES)
		return err_set(err, fd, "only the agent's user and root may use it; give --socket");
	return fd == -ENOENT ? err_set(err, -ESRCH, "no agent is running") : fd;
}

static enum exit_status conclude(const struct emit_client *client, int rc, const struct err *err)
{
	if (client->dropped)
		log_error("%s not kept: a processor dropped %s, or no route matches the tag",
			  counted(client->dropped, "event").text,
			  client->dropped == 1 ? "it" : "them");
	if (rc == 0)
		return client->dropped ? EXIT_FAILED : EXIT_DONE;
	if (rc == -ESRCH)
		return command_fail(EXIT_NO_AGENT, err);
	return command_fail(rc == -ENOSPC ? EXIT_WAITING : EXIT_FAILED, err);
}

static enum exit_status run(const struct invocation *invocation)
{
	struct flags *given = invocation->flags;
	struct emit_client *client = &given->client;
	struct spool_config spool;
	struct err err;
	int rc;

	if (given->socket && (given->where.spool || given->where.config))
		return usage_error("--socket takes the place of --spool and --config");
	if (client->tag && strlen(client->tag) > LONGEST_SUBMITTED_TAG)
		return usage_error("a tag has at most %d bytes", LONGEST_SUBMITTED_TAG);
	if (client->class_name && strlen(client->class_name) > LONGEST_CLASS_NAME)
		return usage_error("a class's name has at most %d bytes", LONGEST_CLASS_NAME);
	if (given->socket)
		rc = address_from_text(&client->address,
				       arena_printf(invocation->arena, "unix:%s", given->socket), 0,
				       &err);
	else
		rc = command_choose_spool(&given->where, invocation->arena, &spool, &err);
	if (rc != 0)
		return command_fail(EXIT_USAGE, &err);

	int folder_fd = given->socket ? -1 : address_in_spool(&client->address, spool.path, &err);
	client->fd = -1;
	rc = given->socket || folder_fd >= 0 ? emit_connect(client, &err) : folder_fd;
	if (rc != 0)
		err_prefix(&err, rc, "nothing is stored: %s",
			   given->socket ? given->socket : spool.path);
	else if (invocation->operands.count)
		rc = emit_one(client, str_from(invocation->operands.items[0]), &err);
	else
		rc = emit_lines(client, &err);
	emit_close(client);
	if (folder_fd >= 0)
		close(folder_fd);
	return conclude(client, rc, &err);
}

const struct command emit_command = {
	.name = "emit",
	.usage = "[--tag TAG] [--class CLASS] [--json] [--socket PATH] [--] [TEXT]",
	.summary =
		"Hand the running agent one event, or the lines of standard input, and wait until "
		"they are on disk.",
	.flags = flags,
	.size = sizeof(struct flags),
	.max_operands = 1,
	.run = run,
};
