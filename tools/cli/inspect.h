/* What the commands that read a spool share. Whatever they are given lives in their arena, and
 * a result other than EXIT_DONE has been explained to the user. */
#pragma once

#include "spool/view.h"
#include "tools/cli/command.h"

enum exit_status inspect_open(const struct spool_choice *where, struct arena *arena,
			      struct spool_config *config, struct spool_view **view);

/* For all but events and dead letters, which alone need the encryption keys. */
enum exit_status inspect_open_keyless(const struct spool_choice *where, struct arena *arena,
				      struct spool_view **view);

enum exit_status inspect_select(const struct selection_words *words, struct arena *arena,
				struct matcher **matcher);

enum exit_status inspect_status(const struct spool_choice *where, struct arena *arena,
				cJSON **status);

/* The running agent's status document, or else one from the disk, whose "agent" is null.
 * The caller deletes it. */
int status_fetch(const struct spool_config *config, cJSON **status, struct err *err);

/* Prints the error, with the way to give a missing key, and returns EXIT_FAILED. */
enum exit_status spool_fail(int rc, const struct spool_config *config, struct err *err);

/* Fails, and says why, if the document is from the disk because the agent could not be asked. */
enum exit_status status_verdict(const cJSON *status);
