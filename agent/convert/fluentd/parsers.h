/* A <parse> section, or the `format` and its settings that came before such sections. */
#pragma once

#include "agent/convert/steps.h"
#include "core/event/value.h"

#define PARSER_DROPS \
	"as in Fluentd, what does not parse is dropped; to keep it, remove that drop_event"

struct fluentd_parser {
	struct text_parser text;
	const char *line_field; /* if not NULL, the text goes there unparsed */
	const char *first_line; /* if not NULL, it matches the lines that start an event */
	struct value nullable;	/* the keys that are null where the text has no value for them */
};

/* Takes the plugin's parser. False, after a failure, if there is none that Holdfast has. */
bool parser_take(struct converter *converter, struct directive *plugin,
		 struct fluentd_parser *parser);

/* As steps_parse, with `prefix` before each key. */
struct conf_node *parser_add_steps(struct converter *converter, struct conf_node *list,
				   const struct fluentd_parser *parser, struct parser_use use,
				   const char *prefix);
