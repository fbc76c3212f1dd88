/* Fluent Bit's ${NAME} and ${NAME:-default}. Those that the configuration sets are filled in, and
 * the environment's are left for Holdfast. Values may grow to 4 MiB in all. */
#pragma once

#include "agent/convert/fluent_bit/source.h"

/* Rewrites the values in place, of this directive, those after it and all within them. */
void variables_spell_from(struct source *source, struct directive *first);

/* Reads the files that a directive, still as it was written, names. */
void variables_include(struct source *source, const struct directive *written,
		       converter_parse_fn parse);
