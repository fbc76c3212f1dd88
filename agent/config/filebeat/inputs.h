/* Between inputs.c, which translates what all inputs share, and listeners.c. */
#pragma once

#include "agent/config/filebeat/translation.h"

#define BOTH_FORMATS "both formats are recognised"

/* Moves the keys that one type of input names or means differently from its native type. */
typedef void input_translator(struct translation *translation, struct conf_node *from,
			      struct conf_node *to);

input_translator translate_listener, translate_tcp, translate_unix, translate_syslog,
	translate_lumberjack, translate_http_endpoint;

extern const struct key_rule stream_rules[];
