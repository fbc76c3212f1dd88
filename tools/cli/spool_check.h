/* Verifying a spool against the keys and heads that a user names, for `verify`, `repair` and
 * `export`. */
#pragma once

#include "spool/verify.h"
#include "tools/cli/command.h"
#include "tools/cli/progress.h"

/* SETTING_GROUP("", struct flags, proof, proof_flags). */
struct proof_choice {
	struct text_list public_keys;
	const char *head;
};

extern const struct setting proof_flags[];

/* Sets the keys: those given, or else that of the configuration in `where`, which may be NULL. */
int proof_load_keys(struct verification *verification, const struct proof_choice *proof,
		    const struct spool_choice *where, struct arena *arena, struct err *err);

/* Zeroed, but for what the verification is to require beside keys and heads. */
struct spool_check {
	struct verification verification;
	struct spool_view *view; /* in the arena */
	struct progress progress;
	ARRAY(struct head) heads;
};

/* Sets the keys and the heads, for a command that runs the verification itself. */
int spool_check_load(struct spool_check *check, const struct proof_choice *proof,
		     const struct spool_choice *where, struct arena *arena, struct err *err);

/* EXIT_DONE if there is a verdict, faults or not; otherwise it has printed why not.
 * spool_check_free follows either way. */
enum exit_status spool_check_run(struct spool_check *check, const struct proof_choice *proof,
				 const struct spool_choice *where, struct arena *arena);
void spool_check_free(struct spool_check *check);
