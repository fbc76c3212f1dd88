#include "archive/digest.h"

#include <openssl/evp.h>

void digest_add(struct digest *digest, struct str bytes)
{
	if (!digest->state) {
		digest->state = mem_check(EVP_MD_CTX_new());
		if (EVP_DigestInit_ex(digest->state, EVP_sha256(), NULL) != 1)
			mem_exhausted();
	}
	if (EVP_DigestUpdate(digest->state, bytes.ptr, bytes.len) != 1)
		mem_exhausted();
}

struct hash digest_end(struct digest *digest)
{
	struct hash hash;

	digest_add(digest, STR(""));
	if (EVP_DigestFinal_ex(digest->state, hash.bytes, NULL) != 1)
		mem_exhausted();
	EVP_MD_CTX_free(digest->state);
	digest->state = NULL;
	return hash;
}
