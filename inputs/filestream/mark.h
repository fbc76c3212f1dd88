/* A mark is how far a log has been read, with the evidence that a file holds that same log. */
#pragma once

#include "inputs/filestream/content.h"
#include "inputs/reader/reader.h"

struct mark {
	uint64_t end;
	uint64_t head; /* hashes of the first excerpt, and of the one that ends at `end` */
	uint64_t tail;
	struct reader_position position; /* at or before `end` */
};

enum mark_match { MARK_DIFFERS, MARK_BEYOND_END, MARK_MATCHES };

/* Moves the mark's end forward, but not its position. `last` is what was read just before the new
 * end, if anything. -ENODATA if the content is shorter. */
int mark_advance(struct mark *mark, struct content *content, uint64_t end, struct str last,
		 struct err *err);

/* The part of mark_check that needs no reading. */
enum mark_match mark_check_head(const struct mark *mark, const struct excerpt *head);

/* Returns an enum mark_match, or an error. */
int mark_check(const struct mark *mark, struct content *content, const struct excerpt *head,
	       struct err *err);

/* What the log held at an earlier end. By these a file that has only a part of what was read, such
 * as a copy that was made a moment ago, is resumed near its end. */
struct checkpoint {
	uint64_t end;
	uint64_t offset; /* from which to read on */
	uint32_t hash;	 /* of the excerpt before the end, cut short */
	bool is_of_copy; /* a copy was seen to end here; the latest such one is never dropped */
};

enum { MOST_CHECKPOINTS = 6 };

struct checkpoints {
	struct checkpoint at[MOST_CHECKPOINTS]; /* by their ends */
	size_t count;
};

void checkpoints_add(struct checkpoints *list, struct checkpoint added);

/* Checks them in order, up to the first that fails, and returns its enum mark_match or an error.
 * `last` is the one before that; zeroed if there is none. */
int checkpoints_check(const struct checkpoints *list, struct content *content,
		      struct checkpoint *last, struct err *err);
