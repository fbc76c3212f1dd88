#pragma once

/* The types of the tests' program; for the name of a fault, a list that has it. */
const struct holdfast_type *const *host_types(const char *fault);
