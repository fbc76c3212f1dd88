/* The shapes of stack traces, as small state machines over lines. */
#pragma once

#include "core/base/regex.h"

enum trace_language { TRACE_NONE, TRACE_JAVA, TRACE_PYTHON, TRACE_GO };

struct trace_grammar;

/* The grammar lives in the arena. */
int trace_grammar_compile(struct trace_grammar **grammar, struct arena *arena,
			  enum trace_language language, struct err *err);

/* The state after the first line of an event. `previous` is that of the event before, or 0. */
unsigned trace_begin(const struct trace_grammar *grammar, unsigned previous, struct str line);

/* Whether the line belongs to the event; if so, moves the state on. */
bool trace_continue(const struct trace_grammar *grammar, unsigned *state, struct str line);
