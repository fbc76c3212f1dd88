#pragma once

#include "spool/format/class.h"
#include "spool/manage.h"

/* Gives each configured output an account in a class that has become known. */
void cursors_add_class(struct spool *spool, struct spool_class *cls);

/* spool_read, of the events before `to`. With a matcher, of those that it wants, owed or not;
 * `within`, unless NULL, then limits them to its owed ranges. */
int cursors_read(struct spool *spool, struct spool_class *cls, const char *output_id,
		 struct matcher *matcher, const struct account *within, uint64_t from, uint64_t to,
		 struct spool_page *page, struct err *err);

/* See SUCCESSOR_KEY. STR_NONE removes it. */
void cursors_set_successor(struct spool *spool, const char *id, struct str successor);
