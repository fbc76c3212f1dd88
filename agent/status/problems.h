/* What the parts of the diagnosis share. */
#pragma once

#include "core/base/arena.h"
#include "core/base/array.h"
#include "core/base/report.h"

enum problem_level {
	PROBLEM_FAULT,	 /* /healthz fails */
	PROBLEM_WARNING, /* something does not arrive, or did not */
	PROBLEM_NOTICE,	 /* all arrives, for now */
	PROBLEM_LEVELS
};

struct problem {
	enum problem_level level;
	const char *message; /* sentences, which like the remedy never quote a peer or an event */
	int64_t since_ns;    /* 0 if unknown */
	const char *remedy;  /* may be NULL */
	const char *error;   /* the whole text behind it, which may quote them; may be NULL */
};

struct problems {
	const cJSON *status;
	uint64_t stall_timeout_ms;
	int64_t now_ns;
	struct arena arena;
	ARRAY(struct problem) found;
};

#define PROBLEM_ADD(problems, ...) (*array_add(&(problems)->found) = (struct problem){__VA_ARGS__})
#define PROBLEM_TEXT(problems, ...) arena_printf(&(problems)->arena, __VA_ARGS__)

/* "on 2027-01-04, in 5d 3h" */
const char *problem_date(struct problems *problems, const cJSON *object, const char *name);

/* Intake waits for such an output when the spool is full. */
bool output_holds_spool(const cJSON *output);
bool output_is_in_state(const cJSON *output, const char *state);

void spool_problems_find(struct problems *problems);
void output_problems_find(struct problems *problems);
void input_problems_find(struct problems *problems);
