/* Holds a file's content against the known sources. */
#pragma once

#include "inputs/filestream/tailer.h"

/* A zeroed one says that the file is a log of its own. Of the three findings, the first counts. */
struct match {
	/* The file holds all that is known of this source: an orphan, or one whose file it
	 * replaces. */
	struct source *whole;

	/* The file may be a copy of one that is still there, or an archive that is still being
	 * written. What it is shows when this family changes; if that is not by until_ms, it is a
	 * log of its own. */
	struct family *awaited;
	uint64_t until_ms;
	bool is_unfinished;

	/* The file holds this orphan up to a point. Another file may yet hold more of it. */
	struct source *part;
	struct checkpoint part_ends; /* zeroed if that is at or after its mark */

	/* Besides: the file starts as an orphan did under the same name, and may be on its way to
	 * holding all of it. */
	bool may_be_rewriting;
};

/* The file is prepared, and has this head. A source that is found to have lost its file on the way
 * becomes an orphan. -EINPROGRESS: make the same call again. -ESTALE: it needs a scan first. */
int match_file(struct tailer *tailer, struct file *file, const struct excerpt *head,
	       struct match *match, struct err *err);
