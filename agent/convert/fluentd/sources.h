/* Fluentd's <source> sections as inputs.
 *
 * Some of its filters can only be carried out by a file's input. So a source is opened before the
 * routes are read, which may add to it, and finished after. */
#pragma once

#include "agent/convert/fluentd/parsers.h"

struct source {
	struct source *next;
	struct source *next_here; /* see struct filter */
	struct conf_node *input;
	const char *label;	/* NULL for the root */
	const char *sample_tag; /* one of its events' tags; NULL if senders choose them */
	bool is_file;
	bool finds_pod;
	bool is_filtered; /* its events have met a filter in the routes read so far */
	bool is_matched;  /* or a match */

	bool has_parser;
	struct fluentd_parser parser;
	bool keeps_unparsed;
	const char *path_field; /* or NULL */
};

/* NULL if the section makes no input. */
struct source *source_open(struct converter *converter, struct directive *section);
void source_finish(struct converter *converter, struct source *source);
