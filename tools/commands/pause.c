/* `pause` and `resume`. */
#include "ack/pauses.h"
#include "core/base/clock.h"
#include "core/query/typed_time.h"
#include "tools/cli/phrases.h"
#include "tools/cli/request.h"

#include <ctype.h>
#include <stdio.h>

struct flags {
	struct spool_choice where;
	const char *class_name;
	const char *until;
};

static const struct setting resume_flags[] = {
	SETTING_GROUP("", struct flags, where, spool_flags),
	SETTING("class", as_text, struct flags, class_name, NULL, "Only the events of this class."),
	SETTINGS_END,
};

static const struct setting pause_flags[] = {
	{.name = "", .group = resume_flags},
	SETTING("until", as_text, struct flags, until, NULL,
		"Resume by itself after a duration, such as 2h, or at a time; at most a year "
		"ahead."),
	SETTINGS_END,
};

/* A duration counts forward here, unlike in a selection. */
static int parse_length(const char *until, uint64_t *length_ms, struct err *err)
{
	struct str text = str_trim(str_from(until));
	int64_t now_ns = clock_wall_ns();
	int64_t until_ns;
	struct buf now = {0};

	if (text.len && isalpha((unsigned char)text.ptr[text.len - 1]) &&
	    units_parse_duration(text, length_ms))
		return 0;
	int rc = typed_time_parse(until, now_ns, &until_ns, err);
	if (rc != 0)
		return rc;
	*length_ms = until_ns > now_ns ? (uint64_t)((until_ns - now_ns) / NS_PER_MS) : 0;
	if (*length_ms > 0 && *length_ms <= LONGEST_PAUSE_MS)
		return 0;
	time_add_rfc3339(&now, now_ns - now_ns % NS_PER_SECOND);
	rc = err_set(err, -EINVAL,
		     "\"%.100s\" is %s, by a clock that shows %s; a duration such as 2h does not "
		     "depend on the clock",
		     until, *length_ms ? "more than a year ahead" : "in the past", buf_cstr(&now));
	buf_free(&now);
	return rc;
}

static struct request new_request(const struct invocation *invocation, const char *command)
{
	const struct flags *given = invocation->flags;
	struct request request = request_new(invocation->arena, command);

	if (invocation->operands.count)
		report_text(request.body, "output", invocation->operands.items[0]);
	if (given->class_name)
		report_text(request.body, "class", given->class_name);
	return request;
}

static void print_scope(const char *verb, const struct request *request)
{
	const char *class_name = report_get_text(request->body, "class");
	const char *output = report_get_text(request->body, "output");

	printf("%s ", verb);
	if (class_name)
		printf("the class %s of ", class_name);
	fputs(output ? output : "every output", stdout);
}

static enum exit_status run_pause(const struct invocation *invocation)
{
	const struct flags *given = invocation->flags;
	struct request request = new_request(invocation, "pause");
	uint64_t length_ms = 0;
	struct err err;

	if (given->until && parse_length(given->until, &length_ms, &err) != 0) {
		err_prefix(&err, -EINVAL, "--until");
		return command_fail(EXIT_USAGE, &err);
	}
	if (given->until && (length_ms == 0 || length_ms > LONGEST_PAUSE_MS))
		return usage_error("--until: a pause lasts more than nothing, and a year at most");
	report_count(request.body, "length_ms", length_ms);
	enum exit_status status = request_send(&request, &given->where);
	if (status != EXIT_DONE)
		return status;
	print_scope("Paused", &request);
	if (given->until)
		printf(" for %s.\n", units_duration(length_ms).text);
	else
		puts(" until `holdfast resume`.");
	return EXIT_DONE;
}

static enum exit_status run_resume(const struct invocation *invocation)
{
	const struct flags *given = invocation->flags;
	struct request request = new_request(invocation, "resume");
	enum exit_status status = request_send(&request, &given->where);

	if (status != EXIT_DONE)
		return status;
	print_scope(report_get_flag(request.result, "was_paused") ? "Resumed"
								  : "There was no pause of",
		    &request);
	puts(".");
	return EXIT_DONE;
}

const struct command pause_command = {
	.name = "pause",
	.usage = "[OUTPUT] [--class CLASS] [--until TIME]",
	.summary = "Stop sending, and keep events in the spool until `resume`.",
	.flags = pause_flags,
	.size = sizeof(struct flags),
	.max_operands = 1,
	.run = run_pause,
};

const struct command resume_command = {
	.name = "resume",
	.usage = "[OUTPUT] [--class CLASS]",
	.summary = "Send again after `pause`.",
	.flags = resume_flags,
	.size = sizeof(struct flags),
	.max_operands = 1,
	.run = run_resume,
};
