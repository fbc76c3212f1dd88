/* Fluentd's <filter> sections as processors. */
#pragma once

#include "agent/convert/fluentd/sources.h"

struct filter {
	struct converter *converter;
	struct directive *section;
	const char *label; /* of its table; NULL for the root */
	struct conf_node *steps;
	struct source *sources; /* those whose events may come here, linked by next_here */
	bool has_error_label;	/* and is not in it */
};

void filter_convert(const struct filter *filter, const char *type);

/* Whether it is carried out by the inputs. Only such a filter is given the indirect sources. */
bool filter_is_part_of_input(const char *type);
