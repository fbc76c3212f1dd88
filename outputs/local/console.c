/* Writes to standard output. A reader that stalls holds up this output alone; one that has gone
 * away is gone for good, so any failed write is final. */
#include "core/base/utf8.h"
#include "outputs/local/blocking_transport.h"

#include <limits.h>
#include <poll.h>
#include <sys/stat.h>
#include <unistd.h>

struct console_config {
	bool is_pretty;
	struct codec codec;
};

struct console {
	struct blocking_transport transport;
	bool is_file;
	bool escapes_controls;
	struct buf shown;
};

static const struct setting settings[] = {
	SETTING("pretty", as_bool, struct console_config, is_pretty, "false",
		"The same as codec.json.pretty."),
	SETTING_GROUP("", struct console_config, codec, codec_settings),
	SETTINGS_END,
};

static int check_console(void *self, struct conf_node *node, struct text_list *hosts,
			 struct err *err)
{
	struct console_config *config = self;

	config->codec.is_pretty = config->codec.is_pretty || config->is_pretty;
	return 0;
}

/* Standard output is shared with other processes, so it cannot be made non-blocking. A pipe that
 * polls as writable takes PIPE_BUF bytes at once and whole; ending these at a line keeps other
 * writers' lines, and a stop, from cutting one. */
static struct str next_piece(struct str lines)
{
	struct str piece = str_head(lines, PIPE_BUF);
	const char *newline = memrchr(piece.ptr, '\n', piece.len);

	return newline ? str_head(piece, (size_t)(newline - piece.ptr) + 1) : piece;
}

/* A format passes on an event's bytes as they are, and a terminal would obey some of them. */
static struct str make_printable(struct buf *shown, struct str lines)
{
	size_t start = 0;

	shown->len = 0;
	for (size_t i = 0; i < lines.len; i++) {
		if (lines.ptr[i] != '\n' && lines.ptr[i] != '\t')
			continue;
		utf8_add_printable(shown, str_of(lines.ptr + start, i - start));
		buf_add_char(shown, lines.ptr[i]);
		start = i + 1;
	}
	return buf_str(shown);
}

static int write_console(struct blocking_transport *transport, struct str lines, struct err *err)
{
	struct console *console = CONTAINER_OF(transport, struct console, transport);

	if (console->escapes_controls)
		lines = make_printable(&console->shown, lines);
	while (lines.len > 0) {
		struct pollfd output = {.fd = STDOUT_FILENO, .events = POLLOUT};
		struct str piece = console->is_file ? lines : next_piece(lines);

		if (poll(&output, 1, -1) <= 0)
			continue;
		if (transport->is_abandoned)
			return -ECANCELED;
		ssize_t written = write(STDOUT_FILENO, piece.ptr, piece.len);
		if (written >= 0)
			lines = str_skip(lines, (size_t)written);
		else if (errno != EINTR && errno != EAGAIN)
			return err_errno(err, "write to standard output");
	}
	if (console->is_file && fdatasync(STDOUT_FILENO) != 0 && errno != EINVAL)
		return err_errno(err, "sync standard output");
	return 0;
}

static void close_console(struct blocking_transport *transport)
{
	buf_free(&CONTAINER_OF(transport, struct console, transport)->shown);
}

static int open_console(void **transport, const void *self, struct transport_context *context,
			struct err *err)
{
	static const struct blocking_transport_ops ops = {
		.write = write_console, .close = close_console, .is_failure_final = true};
	const struct console_config *config = self;
	struct stat info;

	if (fstat(STDOUT_FILENO, &info) != 0)
		return err_errno(err, "look at standard output");

	struct console *console =
		blocking_transport_new(sizeof(*console), &ops, &config->codec, context);
	console->is_file = S_ISREG(info.st_mode);
	console->escapes_controls =
		(config->codec.format.text.ptr || config->codec.prefix.text.ptr) &&
		isatty(STDOUT_FILENO);
	*transport = &console->transport;
	return 0;
}

const struct output_type console_output = {
	.name = "console",
	.summary = "Writes JSON lines to standard output.",
	.settings = settings,
	.size = sizeof(struct console_config),
	.window = 2,
	.batch_events = 8192,
	.batch_bytes = 512 * KIB,
	.schemes = CHOICES("stdout"),
	.check = check_console,
	.open = open_console,
	.send = blocking_transport_send,
	.close = blocking_transport_close,
};
