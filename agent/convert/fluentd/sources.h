/* Fluentd's <source> sections as inputs.
 *
 * Some of its filters can only be carried out by a file's input. So a source is opened before the
 * routes are read, which may add to it, and finished after. */
#pragma once

#include "agent/convert/fluentd/parsers.h"
#include "agent/convert/fluentd/reach.h"

struct source {
	struct source *next;
	struct source *next_here; /* see struct filter */
	struct conf_node *input;
	const char *first_label; /* NULL for the root */
	const char *label;	 /* that all its events have come to */
	struct conf_node *tags;	 /* see reach_of */
	enum reach reach;	 /* of the route that next_here is for */
	bool is_indirect;	 /* likewise: they come to it only by a detour */
	bool is_file;
	bool finds_pod;
	bool is_filtered; /* some of its events have met a filter or an output in the routes read so
			     far */
	bool is_matched;  /* all have met a match */

	bool has_parser;
	struct fluentd_parser parser;
	bool keeps_unparsed;
	const char *path_field; /* or NULL */
};

/* NULL if the section makes no input. */
struct source *source_open(struct converter *converter, struct directive *section);
void source_finish(struct converter *converter, struct source *source);
