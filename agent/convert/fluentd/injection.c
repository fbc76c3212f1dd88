#include "agent/convert/fluentd/injection.h"

#include "agent/convert/draft.h"
#include "agent/convert/fluentd/plugin.h"
#include "agent/convert/names.h"

#define ISO_SECONDS "%{+yyyy-MM-dd'T'HH:mm:ss}Z"

/* Fluentd replaces a member of that name, where `record` would leave it. */
static void inject(struct converter *converter, struct conf_node *output,
		   const struct directive *at, const char *setting, const char *key)
{
	if (key)
		DRAFT_SET(output, "{record: {$1: $2, exclude: [$3]}}", setting, key,
			  names_member(converter, at, NULL, key));
}

static const char *take_time_format(struct converter *converter, struct directive *section,
				    const char *usual_type)
{
	static const char *const numbers[][2] = {
		{"float", "UNIX_FLOAT"}, {"unixtime", "UNIX"}, {"unixtime_millis", "UNIX_MS"}};
	const char *type = directive_take_value(section, "time_type", usual_type);
	const struct directive *format = directive_take(section, "time_format");
	bool is_utc = plugin_take_truth(converter, section, "utc", false);

	is_utc = !plugin_take_truth(converter, section, "localtime", !is_utc);
	is_utc = STR_IS_ONE_OF(
		str_from(directive_take_value(section, "timezone", is_utc ? "UTC" : "")), "UTC",
		"+00:00", "+0000");
	for (size_t i = 0; i < ARRAY_SIZE(numbers); i++)
		if (strcmp(type, numbers[i][0]) == 0)
			return numbers[i][1];
	if (strcmp(type, "string") != 0)
		converter_fail(converter, section, "Holdfast has no counterpart of that time_type");
	else if (!is_utc && format && !strstr(format->value, "z"))
		converter_fail(converter, format,
			       "Holdfast writes times in UTC; add `utc true` or %%z");
	else if (!is_utc)
		converter_note(converter, section, "the time is written in UTC");
	return format ? names_date(converter, format, format->value) : ISO_SECONDS;
}

void injection_convert_tag(struct converter *converter, struct directive *plugin,
			   struct conf_node *output)
{
	if (plugin_take_truth(converter, plugin, "include_tag_key", false))
		inject(converter, output, plugin, "tag_field",
		       directive_take_value(plugin, "tag_key", "tag"));
}

void injection_convert(struct converter *converter, struct directive *plugin,
		       struct conf_node *output)
{
	struct directive *section = directive_take(plugin, "<inject>");
	const char *time_key = directive_take_value(section, "time_key", NULL);

	injection_convert_tag(converter, plugin, output);
	inject(converter, output, section, "tag_field",
	       directive_take_value(section, "tag_key", NULL));
	if (plugin_take_truth(converter, plugin, "include_time_key", false) && !time_key) {
		inject(converter, output, plugin, "time_field",
		       directive_take_value(plugin, "time_key", "time"));
		DRAFT_SET(output, "{record.time_format: $1}",
			  take_time_format(converter, plugin, "string"));
	} else if (time_key) {
		inject(converter, output, section, "time_field", time_key);
		DRAFT_SET(output, "{record.time_format: $1}",
			  take_time_format(converter, section, "float"));
	}
	mapping_finish(converter, section);
}
