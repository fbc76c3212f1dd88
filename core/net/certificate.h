/* Makes the certificates of a private authority. Each has a new P-256 key and serves one role only.
 * It is valid from 1970 on, which is where the clock of a device without a battery starts. */
#pragma once

#include "core/net/tls.h"

enum certificate_role { CERTIFICATE_AUTHORITY, CERTIFICATE_SERVER, CERTIFICATE_CLIENT };

enum { LONGEST_COMMON_NAME = 64 };

struct certificate_subject {
	enum certificate_role role;
	const char *name;
	struct text_list hosts; /* of a server; each has passed certificate_is_host */
	uint64_t valid_ms;	/* from now; 0 is for ever */
};

/* Start with a zeroed one, and free it even after a failure. */
struct certified_key {
	X509 *certificate;
	EVP_PKEY *key;
};

/* A DNS name or an IP address, without a port. */
bool certificate_is_host(const char *text);

/* An authority has no issuer. */
int certificate_make(struct certified_key *made, const struct certificate_subject *subject,
		     const struct certified_key *issuer, struct err *err);

/* Fails unless the two belong together, and may issue certificates now. */
int certificate_read_issuer(struct certified_key *issuer, struct str certificate_pem,
			    struct str key_pem, struct err *err);

void certificate_add_pem(struct buf *certificate_pem, struct buf *key_pem,
			 const struct certified_key *pair);
void certified_key_free(struct certified_key *pair);
