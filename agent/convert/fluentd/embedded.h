/* The Ruby that Fluentd runs in "#{...}", as far as Holdfast's variables can stand for it:
 * ENV['X'], ENV.fetch('X', ...), the machine's name and constants, joined by ||. */
#pragma once

#include "core/base/buf.h"

enum embedded_result {
	EMBEDDED_ADDED,
	EMBEDDED_DEFAULT, /* it ends in use_default or use_nil, and no variable before is set now */
	EMBEDDED_UNKNOWN,
};

/* `code` starts after the "#{", and is moved past the closing brace. The value is spelled as a
 * directive's. */
enum embedded_result embedded_translate(struct str *code, struct buf *value);
