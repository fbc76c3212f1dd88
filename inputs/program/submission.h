/* Events that a program hands in, through the library or `holdfast emit`. The program waits for an
 * answer, so what is wrong with one is refused with a reason, where other inputs would tag it. */
#pragma once

#include "inputs/input.h"

enum { LONGEST_SUBMITTED_TAG = 1024 };

struct submission {
	struct str content;
	bool is_json;		/* an object, whose members become fields; else the message */
	struct str tag;		/* empty for the input's */
	const char *class_name; /* NULL for `default`. The input's own `class` outranks it */
	int64_t time_ns;	/* 0 for the object's @timestamp, or else the time of adding */
};

struct submission_limits {
	size_t max_event_size;
	const struct text_list *class_names;
};

/* -EMSGSIZE, or -EINVAL for the tag, the class or the JSON. May be called from any thread. */
int submission_check(const struct submission *submission, const struct submission_limits *limits,
		     struct err *err);

/* Adds a checked submission, whose content it borrows. The origin gives the tag and class. */
void submission_add_to(struct batch *batch, const struct origin *origin,
		       const struct submission *submission);

/* A zeroed one is empty and ready. Release it with batch_free(). */
struct submission_batch {
	struct batch batch;
	const struct origin *origin; /* of the latest, for the next one to share */
	size_t borrowed;	     /* bytes of content */
};

/* Adds a checked submission, whose content it borrows, for an input that sets tags and names
 * classes. False if it is time to emit: the batch is full, or the input has had its turn. */
bool submission_add(struct submission_batch *pending, struct intake *intake,
		    const struct submission *submission);

void submission_emit(struct submission_batch *pending, struct intake *intake);
