/* A dead letter is a block with one event, whose body starts with the reason. */
#pragma once

#include "core/base/known_error.h"
#include "spool/format/columns.h"

/* Its number is left to the caller. */
struct block *letter_make(char *output_id, const struct event *event, const char *reason);
struct str letter_output(const struct block *letter);
const struct known_error *letter_error(struct str plain); /* from its body */
uint64_t letter_size_bound(const struct block *letter);	  /* on disk */
