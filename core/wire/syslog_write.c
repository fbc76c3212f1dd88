/* From an event's fields to an RFC 5424 header. */
#include "core/wire/syslog.h"

#include "core/base/clock.h"
#include "core/event/json.h"

#include <ctype.h>
#include <strings.h>

enum {
	LONGEST_HOST = 255,
	LONGEST_APP = 48,
	LONGEST_PROCESS_ID = 128,
	LONGEST_NAME = 32, /* of a message id, an element or a parameter */
};

static int code_or(const struct value *syslog, struct str key, int count, int fallback)
{
	const struct value *code = value_get(value_get(syslog, key), STR("code"));

	if (!code || code->type != VALUE_INT || code->integer < 0 || code->integer >= count)
		return fallback;
	return (int)code->integer;
}

static int severity_of_level(const struct value *level, int fallback)
{
	static const struct {
		const char *start;
		int severity;
	} words[] = {{"emerg", 0}, {"panic", 0}, {"alert", 1}, {"crit", 2},
		     {"fatal", 2}, {"err", 3},	 {"warn", 4},  {"notice", 5},
		     {"info", 6},  {"debug", 7}, {"trace", 7}};

	for (size_t i = 0; level && level->type == VALUE_STRING && i < ARRAY_SIZE(words); i++) {
		size_t len = strlen(words[i].start);

		if (level->text.len >= len &&
		    strncasecmp(level->text.ptr, words[i].start, len) == 0)
			return words[i].severity;
	}
	return fallback;
}

/* An event's text must not be able to end its part of the header. */
static void add_name(struct buf *out, struct str name, size_t longest, const char *reserved)
{
	if (name.len == 0)
		buf_add_char(out, '-');
	for (size_t i = 0; i < MIN(name.len, longest); i++) {
		if (isgraph((unsigned char)name.ptr[i]) && !strchr(reserved, name.ptr[i]))
			buf_add_char(out, name.ptr[i]);
		else
			buf_add_char(out, '_');
	}
}

static void add_field(struct buf *out, const struct value *field, size_t longest)
{
	buf_add_char(out, ' ');
	if (field && field->type == VALUE_INT)
		buf_add_i64(out, field->integer);
	else
		add_name(out, field && field->type == VALUE_STRING ? field->text : STR(""), longest,
			 "");
}

static void add_parameter(struct buf *out, struct str name, const struct value *value)
{
	struct buf text = {0};

	buf_add_char(out, ' ');
	add_name(out, name, LONGEST_NAME, "=]\"");
	buf_add_str(out, STR("=\""));
	value_add_text(&text, value);
	for (size_t i = 0; i < text.len; i++) {
		if (text.data[i] == '"' || text.data[i] == '\\' || text.data[i] == ']')
			buf_add_char(out, '\\');
		buf_add_char(out, text.data[i]);
	}
	buf_add_char(out, '"');
	buf_free(&text);
}

static uint32_t count_if(const struct value *value, enum value_type type)
{
	return value && value->type == type ? value->count : 0;
}

static void add_element(struct buf *out, const struct member *element)
{
	buf_add_char(out, '[');
	add_name(out, element->key, LONGEST_NAME, "=]\"");
	for (uint32_t i = 0; i < count_if(&element->value, VALUE_OBJECT); i++) {
		const struct member *parameter = &element->value.members[i];

		if (parameter->value.type != VALUE_ARRAY)
			add_parameter(out, parameter->key, &parameter->value);
		for (uint32_t k = 0; k < count_if(&parameter->value, VALUE_ARRAY); k++)
			add_parameter(out, parameter->key, &parameter->value.members[k].value);
	}
	buf_add_char(out, ']');
}

static const struct value *either(const struct value *preferred, const struct value *other)
{
	return preferred ? preferred : other;
}

void syslog_add_header(struct buf *out, const struct event *event,
		       const struct syslog_defaults *defaults)
{
	struct arena scratch = {0};
	const struct value *fields = event_peek(event, &scratch, STR(""));
	const struct value *syslog = path_get(fields, PATH("log", "syslog"));
	const struct value *process = value_get(fields, STR("process"));
	const struct value *structured = value_get(syslog, STR("structured_data"));
	const struct value *host = value_get(fields, STR("host"));
	struct value tag = value_string(event->origin->tag);
	int facility = code_or(syslog, STR("facility"), SYSLOG_FACILITIES, defaults->facility);
	int severity = code_or(
		syslog, STR("severity"), SYSLOG_SEVERITIES,
		severity_of_level(path_get(fields, PATH("log", "level")), defaults->severity));

	buf_add_char(out, '<');
	buf_add_i64(out, facility * SYSLOG_SEVERITIES + severity);
	buf_add_str(out, STR(">1 "));
	time_add_rfc3339(out, event->time_ns / 1000 * 1000); /* six digits at most */
	add_field(out,
		  either(value_get(syslog, STR("hostname")),
			 either(value_get(host, STR("name")), host)),
		  LONGEST_HOST);
	add_field(out,
		  either(value_get(syslog, STR("appname")),
			 either(value_get(process, STR("name")), &tag)),
		  LONGEST_APP);
	add_field(out, either(value_get(syslog, STR("procid")), value_get(process, STR("pid"))),
		  LONGEST_PROCESS_ID);
	add_field(out, value_get(syslog, STR("msgid")), LONGEST_NAME);
	buf_add_char(out, ' ');
	if (count_if(structured, VALUE_OBJECT) == 0)
		buf_add_char(out, '-');
	for (uint32_t i = 0; i < count_if(structured, VALUE_OBJECT); i++)
		add_element(out, &structured->members[i]);
	buf_add_char(out, ' ');
	arena_free(&scratch);
}
