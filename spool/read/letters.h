/* Reading and counting dead letters. They lie in files of their own, so that they keep no segment
 * alive. */
#pragma once

#include "spool/read/contents.h"

/* A dead letter as it is stored. */
struct letter {
	struct letter_file *file;
	struct spool_class *cls;
	const struct block_header *header;
	struct str bytes;
	struct str output;
};

/* A result other than 0 ends the walk and is returned. */
typedef int (*letter_fn)(void *context, const struct letter *letter);

/* The file that holds this number, or else the next one; NULL if there are no files, and for
 * UINT64_MAX. */
struct letter_file *letters_file(const struct spool_view *view, uint64_t number);

/* The first number of the file after it; UINT64_MAX for the last or NULL. */
uint64_t letters_file_end(const struct spool_view *view, const struct letter_file *file);

/* Both visit the intact letters in order. */
int letters_each_in_file(struct spool_view *view, struct letter_file *file, uint64_t from_number,
			 letter_fn visit, void *context, struct err *err);
int letters_each(struct spool_view *view, letter_fn visit, void *context, struct err *err);

/* Fills an empty page with the letter's event, if the matcher, which may be NULL, wants it.
 * What is `shown` lives in the page. */
int letter_open(struct spool_view *view, const struct letter *letter, struct matcher *matcher,
		struct spool_page *page, struct dead_letter *shown, struct err *err);

/* Counts the letters on disk anew, for each file and each output. */
int letters_count(struct spool_view *view, struct damage *damage, struct err *err);

/* Whether the letters stored under a name are this output's. With NULL, all are. */
bool letters_belong(const struct spool_class *cls, struct str name, const char *output_id);
uint64_t letters_of(const struct spool_class *cls, const char *output_id);
bool letters_have(const struct spool_class *cls, const char *output_id, uint64_t seq);

void letters_add(struct spool_class *cls, const struct block *letter);

/* Removals take effect together, with letters_apply_removals. */
void letters_remove(const struct letter *letter);
void letters_replace(const struct letter *letter, const struct block *again); /* for its reason */
void letters_apply_removals(struct spool_view *view);

uint64_t letters_size(const struct spool_view *view);
uint64_t letters_total(const struct spool_view *view);
