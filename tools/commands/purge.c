#include "tools/cli/phrases.h"
#include "tools/cli/request.h"

#include <stdio.h>

struct flags {
	struct spool_choice where;
	bool dead;
	const char *output;
	const char *class_name;
};

static const struct setting flags[] = {
	SETTING_GROUP("", struct flags, where, spool_flags),
	SETTING("dead", as_bool, struct flags, dead, NULL, "Remove dead letters."),
	SETTING("output", as_text, struct flags, output, NULL, "Remove only this output's."),
	SETTING("class", as_text, struct flags, class_name, NULL,
		"Remove only those of this class."),
	SETTINGS_END,
};

static enum exit_status run(const struct invocation *invocation)
{
	const struct flags *given = invocation->flags;
	struct request request = request_new(invocation->arena, "purge");

	if (!given->dead)
		return usage_error("say what to remove: holdfast purge --dead");
	if (given->output)
		report_text(request.body, "output", given->output);
	if (given->class_name)
		report_text(request.body, "class", given->class_name);
	enum exit_status status = request_send(&request, &given->where);
	if (status == EXIT_DONE)
		printf("Removed %s.\n",
		       counted(report_get_count(request.result, "events"), "dead letter").text);
	return status;
}

const struct command purge_command = {
	.name = "purge",
	.usage = "--dead [--output ID] [--class CLASS]",
	.summary = "Remove dead letters for good.",
	.flags = flags,
	.size = sizeof(struct flags),
	.run = run,
};
