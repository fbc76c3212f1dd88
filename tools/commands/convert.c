#include "agent/convert/convert.h"

#include "tools/cli/command.h"

#include <stdio.h>

struct convert_flags {
	int dialect;
	bool partial;
};

static const struct setting convert_flags[] = {
	SETTING("from", as_choice, struct convert_flags, dialect, "auto",
		"Whose configuration it is.", .choices = CHOICES("auto", "fluent-bit", "fluentd")),
	SETTING("partial", as_bool, struct convert_flags, partial, NULL,
		"Print the result even if events would be lost, exposed or changed, to finish it "
		"by hand. The exit status is still 1."),
	SETTINGS_END,
};

static enum exit_status convert(const struct invocation *invocation)
{
	const struct convert_flags *flags = invocation->flags;
	struct buf yaml = {0};

	if (invocation->operands.count != 1)
		return usage_error("name the main file of Fluent Bit's or Fluentd's configuration");

	struct converter *converter =
		converter_new(invocation->arena, invocation->operands.items[0]);
	convert_file(converter, (enum dialect)flags->dialect, &yaml);
	for (const struct finding *finding = converter->findings; finding; finding = finding->next)
		log_warn("%s%s", finding->is_failure ? "" : "note: ", finding->text);
	if (converter->failure_count == 0 || flags->partial)
		fputs(buf_cstr(&yaml), stdout);
	else if (converter->native->count)
		log_error("nothing was converted; --partial prints the rest");
	buf_free(&yaml);
	return converter->failure_count ? EXIT_FAILED : EXIT_DONE;
}

const struct command convert_command = {
	.name = "convert",
	.usage = "FILE [--from SHIPPER] [--partial]",
	.summary =
		"Print a holdfast.yml that does what a Fluent Bit or Fluentd configuration does.",
	.flags = convert_flags,
	.size = sizeof(struct convert_flags),
	.max_operands = 1,
	.run = convert,
};
