/* Writing to standard output. A failure sticks to the stream, and main() reports it. */
#pragma once

#include "core/base/buf.h"
#include "core/base/cjson.h"

/* On one line, safe for a terminal. */
void document_print(const cJSON *document);

/* For text that a spool or a user gave: trimmed, safe for a terminal, and with a line's end. */
void line_print(const char *text);

/* Frees the text. */
void text_print(struct buf *text);
