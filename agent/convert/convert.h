/* From a configuration of Fluent Bit or Fluentd to the text of a holdfast.yml.
 *
 * The reader of a dialect parses its files into directives (directive.h), and drafts the native
 * configuration from them (draft.h), mostly by tables (mapping.h). That is written out, and loaded
 * as `check` would load it. Nothing is started, and no connection is made. */
#pragma once

#include "agent/convert/converter.h"
#include "agent/convert/dialect.h"

/* Adds the text to `yaml`, with the findings as its first comments. It is whole only if none of
 * them is a failure. DIALECT_UNKNOWN goes by the look of the file. */
void convert_file(struct converter *converter, enum dialect dialect, struct buf *yaml);
