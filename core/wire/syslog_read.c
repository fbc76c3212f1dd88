/* From a message's header to fields. No message is refused: the worst case is all text. */
#include "core/wire/syslog.h"

#include "core/base/utf8.h"
#include "core/wire/syslog_header.h"

#include <ctype.h>

enum { NO_PRIORITY = -1, DEFAULT_PRIORITY = 13 };

const char *const syslog_facilities[] = {
	"kern",	  "user",     "mail",	"daemon", "auth",   "syslog", "lpr",   "news",	 "uucp",
	"cron",	  "authpriv", "ftp",	"ntp",	  "audit",  "alert",  "clock", "local0", "local1",
	"local2", "local3",   "local4", "local5", "local6", "local7", NULL,
};

const char *const syslog_severities[] = {
	"emerg", "alert", "crit", "err", "warning", "notice", "info", "debug", NULL,
};

static bool take_priority(struct str *text, int *priority)
{
	struct str rest = *text;
	uint64_t number;

	if (!str_take(&rest, STR("<")) || !str_to_u64(syslog_take_name(&rest, ">"), &number) ||
	    number >= SYSLOG_FACILITIES * SYSLOG_SEVERITIES || !str_take(&rest, STR(">")))
		return false;
	*text = rest;
	*priority = (int)number;
	return true;
}

static bool take_field(struct str *text, struct str *field)
{
	if (!str_cut(text, ' ', field) || field->len == 0)
		return false;
	if (str_equal(*field, STR("-")))
		field->len = 0;
	return true;
}

static bool starts_escape(struct str text, size_t at)
{
	return text.ptr[at] == '\\' && at + 1 < text.len &&
	       (text.ptr[at + 1] == '"' || text.ptr[at + 1] == '\\' || text.ptr[at + 1] == ']');
}

/* Takes what follows an opening quote. */
static bool take_quoted(struct str *text, struct arena *arena, struct str *unescaped)
{
	size_t end = 0;
	size_t len = 0;

	while (end < text->len && text->ptr[end] != '"')
		end += 1U + starts_escape(*text, end);
	if (end == text->len)
		return false;

	char *copy = arena_alloc(arena, end);
	for (size_t i = 0; i < end; i++) {
		i += starts_escape(*text, i);
		copy[len++] = text->ptr[i];
	}
	*unescaped = str_of(copy, len);
	*text = str_skip(*text, end + 1);
	return true;
}

/* Takes what follows an opening bracket. */
static bool take_element(struct str *text, struct arena *arena, struct syslog_header *header)
{
	struct str name = syslog_take_name(text, "=]\"");

	if (name.len == 0 || ++header->structured_count > SYSLOG_MAX_PARAMETERS)
		return false;
	struct value *element = value_slot(arena, &header->structured, name);
	element->type = VALUE_OBJECT;
	while (str_take(text, STR(" "))) {
		struct str value;

		name = syslog_take_name(text, "=]\"");
		if (name.len == 0 || ++header->structured_count > SYSLOG_MAX_PARAMETERS ||
		    !str_take(text, STR("=\"")) || !take_quoted(text, arena, &value))
			return false;
		value_collect(arena, value_slot(arena, element, name), value_string(value));
	}
	return str_take(text, STR("]"));
}

static bool take_structured(struct str *text, struct arena *arena, struct syslog_header *header)
{
	header->structured = VALUE_EMPTY_OBJECT;
	if (!str_take(text, STR("-"))) {
		do {
			if (!str_take(text, STR("[")) || !take_element(text, arena, header))
				return false;
		} while (str_starts_with(*text, STR("[")));
	}
	return text->len == 0 || str_take(text, STR(" "));
}

static bool take_rfc5424(struct str *text, struct arena *arena, const struct zone *zone,
			 struct syslog_header *header)
{
	struct str time;

	if (!take_field(text, &header->version) || !take_field(text, &time) ||
	    ((header->has_time = time.len > 0) &&
	     syslog_take_time(&time, zone, &header->time_ns) != SYSLOG_TIME_TAKEN) ||
	    time.len > 0 || !take_field(text, &header->host) || !take_field(text, &header->app) ||
	    !take_field(text, &header->process_id) || !take_field(text, &header->message_id))
		return false;

	/* Some senders leave the structured data out, and their text begins in its place. */
	struct str rest = *text;
	if (take_structured(&rest, arena, header))
		*text = rest;
	else
		header->structured = VALUE_EMPTY_OBJECT;
	*text = utf8_without_bom(*text);
	return true;
}

/* "1 " and then a date or no time, as opposed to a text such as "1 file copied". */
static bool claims_rfc5424(struct str text)
{
	return str_take(&text, STR("1 ")) && text.len > 0 &&
	       (isdigit((unsigned char)text.ptr[0]) || str_starts_with(text, STR("- ")));
}

static struct value code_and_name(struct arena *arena, const char *const *names, int code)
{
	struct value pair = VALUE_EMPTY_OBJECT;

	value_append(arena, &pair, STR("code"), value_int(code));
	value_append(arena, &pair, STR("name"), value_string(str_from(names[code])));
	return pair;
}

static void add_text(struct arena *arena, struct value *fields, struct str key, struct str text)
{
	if (text.len > 0)
		value_append(arena, fields, key, value_string(text));
}

static struct value header_fields(struct arena *arena, int priority,
				  const struct syslog_header *header)
{
	struct value fields = VALUE_EMPTY_OBJECT;

	if (priority != NO_PRIORITY) {
		value_append(arena, &fields, STR("priority"), value_int(priority));
		value_append(arena, &fields, STR("facility"),
			     code_and_name(arena, syslog_facilities, priority / SYSLOG_SEVERITIES));
		value_append(arena, &fields, STR("severity"),
			     code_and_name(arena, syslog_severities, priority % SYSLOG_SEVERITIES));
	}
	add_text(arena, &fields, STR("version"), header->version);
	add_text(arena, &fields, STR("hostname"), header->host);
	add_text(arena, &fields, STR("appname"), header->app);
	add_text(arena, &fields, STR("procid"), header->process_id);
	add_text(arena, &fields, STR("msgid"), header->message_id);
	add_text(arena, &fields, STR("sequence"), header->sequence);
	if (header->structured.count > 0)
		value_append(arena, &fields, STR("structured_data"), header->structured);
	return fields;
}

/* `priority` is for a message that has none. */
static void decode(struct event *event, struct arena *arena, const struct zone *zone, int priority)
{
	const struct syslog_header empty = {.time_ns = event->time_ns};
	struct syslog_header header = empty;
	struct str text = utf8_without_bom(event->message);
	bool has_priority = take_priority(&text, &priority);
	struct str after_priority = text;

	if (!has_priority || !claims_rfc5424(text)) {
		syslog_take_rfc3164(&text, zone, has_priority, &header);
	} else if (!syslog_take_meraki(&text, &header) &&
		   !take_rfc5424(&text, arena, zone, &header)) {
		header = empty;
		text = after_priority;
		event_add_tag(event, arena, "_syslogparsefailure");
	}
	struct value fields = header_fields(arena, priority, &header);
	if (fields.count > 0 && !event_set(event, arena, PATH("log", "syslog"), fields))
		return; /* a configured field is in the way, so the header stays in the message */
	if (header.has_ambiguous_time)
		event_add_tag(event, arena, "_timestampparsefailure");
	if (header.has_time)
		event_set_time(event, header.time_ns);
	event->message = text;
}

void syslog_decode(struct event *event, struct arena *arena, const struct zone *zone)
{
	decode(event, arena, zone, DEFAULT_PRIORITY);
}

void syslog_decode_stored(struct event *event, struct arena *arena, const struct zone *zone)
{
	decode(event, arena, zone, NO_PRIORITY);
}
