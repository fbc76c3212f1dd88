/* Encryption keys that the spool needs and does not have. That is never taken for damage: only a
 * person can give up what a key encrypted. Its segments then stay in the chain, unread, and go by
 * the usual rules. */
#pragma once

#include "spool/read/contents.h"

/* Adds the keys that stored data needs and that are not in the ring, which may be NULL. */
void lost_keys_find(const struct spool_view *view, const struct keyring *keyring,
		    key_list *missing);

/* -ENOKEY unless those that are missing are the ones that the configuration gives up. */
int lost_keys_check(const struct spool_view *view, const struct spool_config *config,
		    struct err *err);

/* At the opening, before any commit. A job then removes the dead letters. */
void lost_keys_give_up(struct spool *spool);
