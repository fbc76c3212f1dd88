#include "core/base/report.h"
#include "core/config/counterparts.h"
#include "core/config/suggest.h"
#include "pipeline/modules/modules.h"
#include "tools/cli/command.h"
#include "tools/cli/topics.h"

#include <stdio.h>

enum { WIDTH = 79, NAME_COLUMN = 19 };

struct help_flags {
	bool json;
};

static const struct setting help_flags[] = {
	SETTING("json", as_bool, struct help_flags, json, NULL,
		"Print every command, type and setting as JSON."),
	SETTINGS_END,
};

/* Fills from the current column, and ends the line. */
static void print_wrapped(const char *text, size_t column, size_t indent)
{
	for (struct str rest = str_from(text); rest.len;) {
		struct str word;

		str_cut(&rest, ' ', &word);
		if (column > indent && column + 1 + word.len > WIDTH) {
			putchar('\n');
			column = 0;
		}
		size_t gap = column < indent ? indent - column : column > indent;
		printf("%*s%.*s", (int)gap, "", STR_ARG(word));
		column += gap + word.len;
	}
	putchar('\n');
}

static bool is_kind(const cJSON *topic, const char *kind)
{
	return strcmp(report_get_text(topic, "kind"), kind) == 0;
}

static void print_names(const cJSON *topics, const char *title, const char *kind)
{
	struct buf names = {0};
	const cJSON *topic;

	cJSON_ArrayForEach (topic, topics)
		if (is_kind(topic, kind))
			buf_printf(&names, "%s ", report_get_text(topic, "name"));
	fputs(title, stdout);
	print_wrapped(buf_cstr(&names), strlen(title), NAME_COLUMN);
	buf_free(&names);
}

static void print_summary(const cJSON *topic)
{
	int width = printf("  %s", report_get_text(topic, "name"));

	print_wrapped(report_get_text(topic, "summary"), (size_t)width, NAME_COLUMN);
}

static void print_overview(const cJSON *topics)
{
	const cJSON *topic;

	puts("Holdfast ships logs through a spool that survives power cuts and outages.\n\n"
	     "Usage: holdfast COMMAND [FLAGS]\n"
	     "       holdfast --version\n");
	cJSON_ArrayForEach (topic, topics)
		if (is_kind(topic, "command"))
			print_summary(topic);
	puts("\n`holdfast help NAME` explains a command or any of these:\n");
	print_names(topics, "  Configuration", "section");
	print_names(topics, "  Inputs", "input");
	print_names(topics, "  Parsers", "parser");
	print_names(topics, "  Outputs", "output");
	print_names(topics, "  Processors", "processor");
	printf("  %-*smodules, or a module's name for its definition\n", NAME_COLUMN - 2,
	       "Modules");
	puts("\nExit status: 0 done, 1 failed, 2 bad usage or configuration, 75 events wait.");
}

static void print_setting(const cJSON *setting, bool is_flag)
{
	const cJSON *choices = report_get(setting, "choices");
	const char *name = report_get_text(setting, "name");
	const char *fallback = report_get_text(setting, "default");
	const cJSON *choice;

	printf("  %s%s", !is_flag ? "" : strcmp(name, "config") == 0 ? "-c, --" : "--", name);
	if (!is_flag || !report_get_flag(setting, "switch")) {
		printf("  (%s", choices->child ? "" : report_get_text(setting, "takes"));
		cJSON_ArrayForEach (choice, choices)
			printf("%s%s", choice->valuestring, choice->next ? " | " : "");
		if (fallback)
			printf("; default %s", *fallback ? fallback : "\"\"");
		printf("%s)", report_get_flag(setting, "required") ? "; required" : "");
	}
	putchar('\n');
	print_wrapped(report_get_text(setting, "help"), 0, 6);
}

static void print_topic(const cJSON *topic)
{
	const char *kind = report_get_text(topic, "kind");
	const char *name = report_get_text(topic, "name");
	const cJSON *item;

	if (is_kind(topic, "command"))
		printf("Usage: holdfast %s %s\n", name, report_get_text(topic, "usage"));
	else if (is_kind(topic, "parser"))
		printf("The %s parser, an item of an input's `parsers`\n", name);
	else if (!is_kind(topic, "section"))
		printf("The %s %s (see also `holdfast help %ss`)\n", name, kind, kind);
	print_wrapped(report_get_text(topic, "summary"), 0, 0);
	cJSON_ArrayForEach (item, report_get(topic, "schemes"))
		printf("For `ship --to`: %s://\n", item->valuestring);
	putchar('\n');
	cJSON_ArrayForEach (item, report_get(topic, "settings"))
		print_setting(item, is_kind(topic, "command"));
}

static bool print_modules(const char *name)
{
	struct buf text = {0};

	if (strcmp(name, "modules") == 0)
		modules_add_list(&text);
	else
		module_add_source(&text, name);
	bool is_known = text.len > 0;
	fputs(buf_cstr(&text), stdout);
	buf_free(&text);
	return is_known;
}

/* Such as `spool` or `spool.retain`. */
static bool print_top_level_key(const cJSON *topics, const char *name)
{
	const cJSON *topic;
	const cJSON *setting;
	bool is_known = false;

	cJSON_ArrayForEach (topic, topics) {
		if (strcmp(report_get_text(topic, "name"), "config") != 0)
			continue;
		cJSON_ArrayForEach (setting, report_get(topic, "settings")) {
			struct str rest = str_from(report_get_text(setting, "name"));

			if (!str_take(&rest, str_from(name)) || (rest.len && rest.ptr[0] != '.'))
				continue;
			print_setting(setting, false);
			is_known = true;
		}
	}
	return is_known;
}

/* `convert` is a command and a processor, and the processor is the one that is listed last. */
static const cJSON *find_last(const cJSON *topics, struct str name)
{
	const cJSON *found = NULL;
	const cJSON *topic;

	cJSON_ArrayForEach (topic, topics)
		if (str_equal(name, str_from(report_get_text(topic, "name"))))
			found = topic;
	return found;
}

static enum exit_status explain_foreign(const cJSON *topics, const char *word,
					const char *counterparts)
{
	struct err err;

	if (!*counterparts) {
		err_set(&err, 0, "Holdfast has no counterpart for \"%s\"", word);
		return command_fail(EXIT_USAGE, &err);
	}
	printf("For what other shippers call %s, see `holdfast help NAME` for:\n\n", word);
	for (struct str rest = str_from(counterparts), name; rest.len;) {
		str_cut(&rest, ' ', &name);
		const cJSON *topic = find_last(topics, name);

		if (topic)
			print_summary(topic);
		else
			printf("  %.*s\n", STR_ARG(name));
	}
	return EXIT_DONE;
}

static enum exit_status explain(const cJSON *topics, const char *name)
{
	struct suggestion suggestion = {.typed = name};
	const cJSON *topic;
	size_t found = 0;
	struct err err;

	cJSON_ArrayForEach (topic, topics) {
		suggest_consider(&suggestion, report_get_text(topic, "name"));
		if (strcmp(report_get_text(topic, "name"), name) != 0)
			continue;
		if (found++)
			putchar('\n');
		print_topic(topic);
	}
	if (found || print_modules(name) || print_top_level_key(topics, name))
		return EXIT_DONE;
	if (counterparts_of(name))
		return explain_foreign(topics, name, counterparts_of(name));
	suggest_error(&suggestion, NULL, "topic", &err);
	return command_fail(EXIT_USAGE, &err);
}

static enum exit_status help(const struct invocation *invocation)
{
	const struct help_flags *flags = invocation->flags;
	cJSON *topics = topics_describe(invocation->commands);
	enum exit_status status = EXIT_DONE;

	if (flags->json) {
		char *text = cJSON_Print(topics);

		puts(text);
		free(text);
	} else if (invocation->operands.count) {
		status = explain(topics, invocation->operands.items[0]);
	} else {
		print_overview(topics);
	}
	cJSON_Delete(topics);
	return status;
}

const struct command help_command = {
	.name = "help",
	.usage = "[NAME]",
	.summary = "Explain a command, or list the settings of a type.",
	.flags = help_flags,
	.size = sizeof(struct help_flags),
	.max_operands = 1,
	.run = help,
};
