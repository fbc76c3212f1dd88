/* The head of the chain: finds lines in the stream's own encoding, so that offsets stay exact,
 * and decodes each. */
#pragma once

#include "inputs/reader/charset.h"

struct reader;

struct framing {
	struct charset charset;	   /* unless the stream opens with a UTF-16 byte order mark */
	struct charset *marked[2]; /* for a little and a big-endian mark; NULL if not UTF-16 */
	bool strips_cr;
	bool skips_holes;
};

struct splitter {
	/* Only during reader_feed_some. */
	struct intake *timed_by; /* or NULL, if the lines take next to no time */
	size_t unfed;		 /* bytes at the end that there was no time for */

	struct charset *charset;
	size_t longest;	 /* a longer line is cut */
	uint64_t offset; /* of the first byte that has not been passed on */
	bool is_inside_line;
	bool is_opened; /* the byte order mark has been looked for */

	/* What follows the offset, in this order. */
	struct buf partial;
	uint64_t nuls;
	char odd[4]; /* less than one character */
	size_t odd_len;
};

int split_open(struct reader *reader, struct str head, struct err *err);
int split_feed(struct reader *reader, struct str bytes, struct err *err);
void split_finish(struct reader *reader);
