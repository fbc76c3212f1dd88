/* SHA-256 of bytes that come in pieces. A zeroed one is ready. */
#pragma once

#include "spool/format/block.h"

#include <openssl/types.h>

struct digest {
	EVP_MD_CTX *state;
};

void digest_add(struct digest *digest, struct str bytes);

/* Leaves it zeroed, which is also how it is released. */
struct hash digest_end(struct digest *digest);
