/* Signing and sealing. Keys live as long as their arena, and are wiped with it. They may be used
 * from any thread. */
#pragma once

#include "core/base/arena.h"
#include "core/base/array.h"
#include "core/base/buf.h"
#include "core/base/err.h"

enum { KEY_ID_SIZE = 8, SECRET_SIZE = 32, PUBLIC_KEY_SIZE = 32, SIGNATURE_SIZE = 64 };

/* Names a key without giving it away. */
struct key_id {
	uint8_t bytes[KEY_ID_SIZE];
};

static inline bool key_equal(const struct key_id *a, const struct key_id *b)
{
	return memcmp(a->bytes, b->bytes, KEY_ID_SIZE) == 0;
}

static inline bool key_is_set(const struct key_id *key)
{
	return !key_equal(key, &(struct key_id){0});
}

struct key_name {
	char text[2 * KEY_ID_SIZE + 1];
};

struct key_name key_id_name(const struct key_id *id); /* in hex */

/* Signatures: Ed25519, with keys in PEM as `openssl genpkey` and `openssl pkey` write them. */

struct public_key {
	uint8_t bytes[PUBLIC_KEY_SIZE];
};

struct signing_key;

void signing_key_add_new(struct buf *private_pem, struct buf *public_pem);
struct signing_key *signing_key_parse(struct arena *arena, struct str pem); /* or NULL */
const struct public_key *signing_key_public(const struct signing_key *key);
void signing_key_sign(const struct signing_key *key, struct str message,
		      uint8_t signature[SIGNATURE_SIZE]);

/* HMAC-SHA-256, under a secret that is derived from the key. */
void signing_key_mac(const struct signing_key *key, struct str message, uint8_t mac[SECRET_SIZE]);

bool public_key_parse(struct public_key *key, struct str pem);
struct key_id public_key_id(const struct public_key *key);
void public_key_add_pem(struct buf *out, const struct public_key *key);
bool public_key_verify(const struct public_key *key, struct str message,
		       const uint8_t signature[SIGNATURE_SIZE]);

/* Encryption: AES-256-GCM. A key file holds 64 hex digits.
 *
 *	| key id:8 | salt:24 | ciphertext | tag:16 |
 *
 * Each message is encrypted under a key of its own, HMAC-SHA-256(key, salt), and the salt comes
 * from the kernel. So there is no counter that a crash, a restore or a cloned image could rewind.
 */

enum { SEAL_OVERHEAD = KEY_ID_SIZE + 24 + 16 };

struct keyring;

/* The first key encrypts, and any decrypts. */
struct keyring *keyring_new(struct arena *arena, size_t capacity);
bool keyring_add(struct keyring *ring, struct str hex); /* false for what is no key */
struct key_id keyring_current(const struct keyring *ring);
bool keyring_has(const struct keyring *ring, const struct key_id *id); /* ring may be NULL */

typedef ARRAY(struct key_id) key_list;

/* Adds the key unless it is zeroes, or the ring or the list has it. */
void key_list_add_missing(key_list *list, const struct keyring *ring, struct key_id id);

/* Adds the sealed form of `plain`. `context` is not stored, but opening needs the same bytes.
 * Neither may point into `out`. */
void keyring_seal(const struct keyring *ring, struct buf *out, struct str context,
		  struct str plain);

/* Adds the plain text. -ENOKEY if the ring, which may be NULL, lacks the key: that is never
 * damage. -EBADMSG if the bytes or the context are not what was sealed. */
int keyring_open(const struct keyring *ring, struct buf *out, struct str context, struct str sealed,
		 struct err *err);
