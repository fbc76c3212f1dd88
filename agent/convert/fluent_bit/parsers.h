/* [PARSER] sections: those of the configuration, and those that Fluent Bit comes with. */
#pragma once

#include "agent/convert/fluent_bit/plugins.h"

/* Reads the files that the service names, and finds all parsers by name from then on. */
void parsers_load(struct reader *reader);

/* The section of the parser that a setting names, in a copy of which nothing is taken. NULL, with a
 * failure, if there is none. */
struct directive *parsers_find(struct reader *reader, const struct map *sections,
			       const struct directive *setting, const char *name);

/* steps_parse with the parser that a setting names. */
struct conf_node *parsers_apply(struct reader *reader, struct conf_node *list,
				const struct directive *setting, struct parser_use use);
