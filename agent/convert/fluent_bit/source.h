/* From files to one list of sections, named as in the classic format: service, input, filter,
 * output, parser and multiline_parser. A YAML plugin's `processors` are a section inside it. */
#pragma once

#include "agent/convert/converter.h"

struct source {
	struct converter *converter;
	struct directive sections;
	struct map variables; /* of @SET and `env` */
	size_t spelled_bytes;
};

/* These leave values as they were written. The first is a converter_parse_fn, and
 * picks the format by the look of the file. */
void source_parse(void *source, const char *path, struct str text);
void classic_parse(struct source *source, const char *path, struct str text,
		   converter_parse_fn parse_included);
void yaml_parse(struct source *source, const char *path, struct str text,
		converter_parse_fn parse_included);
