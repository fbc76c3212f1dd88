/* Fluentd's ${...} in records, tags and the names of indices and topics, as Holdfast's formats. */
#pragma once

#include "agent/convert/converter.h"

struct placeholders {
	struct converter *converter;
	struct conf_node *steps; /* gets the processors that must run before the format is used */
	enum { IN_RECORD, IN_RUBY_RECORD, IN_TAG, IN_CHUNK, IN_TIMED_CHUNK } place;
	const char *field;	 /* set to the field, if the whole text stands for one */
	const struct map *stale; /* the members that no longer are as they came; may be NULL */
};

/* What cannot be said is a failure, as are more than 32 in one value. */
const char *placeholders_translate(struct placeholders *self, const struct directive *setting);
