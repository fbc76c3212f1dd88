/* An output's <inject>, and the older include_tag_key and include_time_key, as its `record`. */
#pragma once

#include "agent/convert/converter.h"

void injection_convert(struct converter *converter, struct directive *plugin,
		       struct conf_node *output);

/* Only include_tag_key, which is all that the plugins for Elasticsearch have of it. */
void injection_convert_tag(struct converter *converter, struct directive *plugin,
			   struct conf_node *output);
