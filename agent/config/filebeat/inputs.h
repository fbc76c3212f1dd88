/* Between inputs.c, which translates what all inputs share, and listeners.c and autodiscover.c. */
#pragma once

#include "agent/config/filebeat/translation.h"

#define BOTH_FORMATS "both formats are recognised"

/* Moves the keys that one type of input names or means differently from its native type. */
typedef void input_translator(struct translation *translation, struct conf_node *from,
			      struct conf_node *to);

input_translator translate_listener, translate_tcp, translate_unix, translate_syslog,
	translate_lumberjack, translate_http_endpoint;

input_translator translate_log, translate_parsers, translate_container_parser;

/* What every input takes. `type` is what its events say in input.type. */
void translate_common(struct translation *translation, struct conf_node *from, struct conf_node *to,
		      const char *type);

extern const struct key_rule stream_rules[];
