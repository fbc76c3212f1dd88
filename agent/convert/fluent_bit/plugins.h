/* What the parts of the reader share. It converts the inputs' settings, then the filters, then the
 * inputs' processors, because some filters can only be done in an input.
 *
 * Limit: 500 inputs, filters and outputs. */
#pragma once

#include "agent/convert/draft.h"
#include "agent/convert/fluent_bit/source.h"
#include "agent/convert/fluent_bit/tags.h"
#include "agent/convert/mapping.h"
#include "agent/convert/names.h"
#include "agent/convert/steps.h"

#include <sys/queue.h>

/* One [INPUT], [FILTER] or [OUTPUT], or a processor in YAML. */
struct plugin {
	struct directive *section;
	const char *name; /* in small letters */
	const struct plugin_type *type;
	struct tag_match match; /* of an input, only the tags that it gives */
	struct conf_node *node; /* the input or output, or a filter's list of processors */
	STAILQ_ENTRY(plugin) link;

	/* Of an input. */
	const char *tag;
	bool has_own_tag;
	bool is_filtered;    /* a filter above the present one may see its events */
	bool joins_partials; /* it has the `container` parser */
	bool has_pod_metadata;
	bool ends_lines; /* its own multiline parser leaves a line end on each record */
};

STAILQ_HEAD(plugin_list, plugin);

struct reader {
	struct converter *converter;
	struct source source;
	struct map parsers; /* sections, by their names */
	struct map multiline_parsers;
	struct plugin_list inputs;
	struct plugin_list filters; /* those converted so far */
	unsigned rewrite_count;	    /* of those, the rewrite_tag filters */
	struct conf_node *last_match;
};

/* A row in a table of plugins. */
struct plugin_type {
	const char *name;
	const char *native; /* the type of an input or output */
	const struct mapping *settings;
	void (*convert)(struct reader *reader,
			struct plugin *plugin); /* before `settings`; optional */
	void (*finish)(struct reader *reader,
		       struct plugin *plugin); /* of an input: its processors */
	bool is_filter_only;		       /* it cannot be an input's processor */
	const char *refusal;		       /* in place of all those */
};

/* Each ends with a row without a name. */
extern const struct plugin_type fluent_bit_inputs[];
extern const struct plugin_type fluent_bit_filters[];
extern const struct plugin_type fluent_bit_outputs[];

/* tail.c */
void tail_convert(struct reader *reader, struct plugin *input);
void tail_finish(struct reader *reader, struct plugin *input);

/* multiline.c. The first is for a tail's settings. */
void multiline_convert_input(struct reader *reader, struct plugin *input);
void multiline_convert_filter(struct reader *reader, struct plugin *filter);

/* One file each. */
void modify_convert(struct reader *reader, struct plugin *filter);
void kubernetes_convert(struct reader *reader, struct plugin *filter);
void rewrite_tag_convert(struct reader *reader, struct plugin *filter);
void lua_convert(struct reader *reader, struct plugin *filter);
void elasticsearch_convert(struct reader *reader, struct plugin *output);
void loki_convert(struct reader *reader, struct plugin *output);
void kafka_convert(struct reader *reader, struct plugin *output);
