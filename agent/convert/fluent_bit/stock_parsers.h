/* Parsers that take the same lines, and give the same records, as those of their names that Fluent
 * Bit comes with. */
#pragma once

/* In the classic format. */
extern const char stock_parsers[];
