/* Key files. A private key that other users can read gets a warning. */
#pragma once

#include "core/config/setting.h"
#include "spool/format/keys.h"

#include <sys/types.h>

int key_file_read(const char *path, struct buf *contents, struct err *err);

/* Frees the buffer, and leaves nothing of its contents in memory. */
void secret_wipe(struct buf *secret);

/* These make a file that must not exist, durably. */
int key_file_create(const char *path, mode_t mode, struct str contents, struct err *err);
int signing_key_generate(const char *path, const char *public_path, struct err *err);
int encryption_key_generate(const char *path, struct err *err);

int signing_key_load(struct signing_key **key, struct arena *arena, const char *path,
		     struct err *err);
int public_key_load(struct public_key *key, const char *path, struct err *err);

/* No paths give a NULL ring. */
int keyring_load(struct keyring **ring, struct arena *arena, struct text_list paths,
		 struct err *err);

/* Whether one of the texts is the key's id. */
bool key_is_listed(struct text_list names, const struct key_id *key);
