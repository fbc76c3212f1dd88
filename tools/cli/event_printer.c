#include "tools/cli/event_printer.h"

#include "core/base/escape.h"
#include "core/base/file.h"
#include "core/base/utf8.h"
#include "core/event/json.h"
#include "tools/cli/terminal.h"

#include <unistd.h>

/* Newlines and tabs shape a stack trace, and cannot command a terminal. */
static void add_harmless(struct buf *out, struct str message)
{
	size_t start = 0;

	for (size_t i = 0; i < message.len; i++) {
		if (message.ptr[i] != '\n' && message.ptr[i] != '\t')
			continue;
		utf8_add_printable(out, str_of(message.ptr + start, i - start));
		buf_add_char(out, message.ptr[i]);
		start = i + 1;
	}
	utf8_add_printable(out, str_skip(message, start));
}

/* The class goes under `@metadata`, the one name that no printed event has already. */
static void add_json(struct json_encoder *encoder, struct buf *out, const struct event *event)
{
	const char *class_name = event->origin->class_name;

	json_add_event(encoder, out, event);
	if (!class_name || strcmp(class_name, DEFAULT_CLASS_NAME) == 0)
		return;
	out->len -= strlen("}");
	buf_add_str(out, STR(",\"@metadata\":{\"class\":"));
	json_add_string(out, str_from(class_name));
	buf_add_str(out, STR("}}"));
}

static int flush(struct event_printer *printer, struct err *err)
{
	if (printer->is_terminal) {
		struct buf safe = {0};

		terminal_add_json(&safe, buf_str(&printer->out));
		buf_free(&printer->out);
		printer->out = safe;
	}
	int rc = file_write_all(STDOUT_FILENO, buf_str(&printer->out));
	printer->out.len = 0;
	return rc == 0 ? 0 : err_errno(err, "write to standard output");
}

int print_events(struct event_printer *printer, const struct event *events, size_t count,
		 struct err *err)
{
	struct json_encoder encoder = {0};

	for (const struct event *event = events; event < events + count; event++) {
		if (!printer->is_raw || !event->message.ptr)
			add_json(&encoder, &printer->out, event);
		else if (printer->is_terminal)
			add_harmless(&printer->out, event->message);
		else
			buf_add_str(&printer->out, event->message);
		buf_add_char(&printer->out, '\n');
	}
	json_encoder_free(&encoder);
	return flush(printer, err);
}

int print_dead_letter(struct event_printer *printer, const struct event *event,
		      const struct value *refusal, struct err *err)
{
	struct json_encoder encoder = {0};
	struct buf *out = &printer->out;

	if (printer->is_raw)
		return print_events(printer, event, 1, err);
	add_json(&encoder, out, event);
	json_encoder_free(&encoder);
	out->len -= strlen("}");
	buf_add_str(out, STR(",\"dead_letter\":"));
	json_add_value(out, refusal);
	buf_add_str(out, STR("}\n"));
	return flush(printer, err);
}

void event_printer_free(struct event_printer *printer)
{
	buf_free(&printer->out);
}
