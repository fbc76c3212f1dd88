/* Drawing for people. All text is UTF-8, and widths are in columns. */
#pragma once

#include "core/base/buf.h"

struct terminal_size {
	size_t columns;
	size_t rows;
};

/* 80 by 24 unless the descriptor is a terminal that knows better. */
struct terminal_size terminal_size(int fd);

size_t terminal_width(struct str text);

/* Adds at most `columns` of the text; an ellipsis stands for what was cut. */
void terminal_add_clipped(struct buf *out, struct str text, size_t columns);

/* Adds the text as lines of at most `columns`, broken at spaces; later lines are indented. */
void terminal_add_wrapped(struct buf *out, struct str text, size_t columns);

/* Adds a bar of `columns`, filled to done / total. */
void terminal_add_bar(struct buf *out, uint64_t done, uint64_t total, size_t columns);

/* Rounded down, and at most 100. */
unsigned terminal_percent(uint64_t done, uint64_t total);

/* Adds the same JSON, with escapes for the controls that JSON allows as they are. */
void terminal_add_json(struct buf *out, struct str json);
