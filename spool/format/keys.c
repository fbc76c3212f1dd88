#include "spool/format/keys.h"

#include "core/base/instance.h"
#include "core/base/random.h"

#include <limits.h>
#include <openssl/err.h>
#include <openssl/evp.h>
#include <openssl/hmac.h>
#include <openssl/pem.h>
#include <openssl/sha.h>
#include <stdio.h>
#include <unistd.h>

enum { SALT_SIZE = 24, TAG_SIZE = 16, NONCE_SIZE = 12 };

struct signing_key {
	EVP_PKEY *pair;
	struct public_key public;
	uint8_t mac_secret[SECRET_SIZE];
};

struct encryption_key {
	struct key_id id;
	uint8_t secret[SECRET_SIZE];
};

struct keyring {
	struct encryption_key *keys;
	size_t count;
};

/* With a valid key, OpenSSL fails only for want of memory or of an algorithm. */
static void must(bool succeeded)
{
	char reason[256];
	struct err err;

	if (succeeded)
		return;
	ERR_error_string_n(ERR_get_error(), reason, sizeof(reason));
	instance_fail(err_set(&err, -EIO, "OpenSSL failed: %s", reason), err.text);
}

static const unsigned char *bytes_of(struct str text)
{
	return (const unsigned char *)text.ptr;
}

static void hmac(const uint8_t secret[SECRET_SIZE], struct str message, uint8_t mac[SECRET_SIZE])
{
	must(HMAC(EVP_sha256(), secret, SECRET_SIZE, bytes_of(message), message.len, mac, NULL) !=
	     NULL);
}

struct key_name key_id_name(const struct key_id *id)
{
	struct key_name name;

	for (size_t i = 0; i < KEY_ID_SIZE; i++)
		snprintf(name.text + 2 * i, 3, "%02x", id->bytes[i]);
	return name;
}

/* Signatures */

static struct str bio_contents(BIO *bio)
{
	char *bytes;
	long length = BIO_get_mem_data(bio, &bytes);

	return str_of(bytes, (size_t)length);
}

static EVP_PKEY *import_public(const struct public_key *key)
{
	return mem_check(
		EVP_PKEY_new_raw_public_key(EVP_PKEY_ED25519, NULL, key->bytes, PUBLIC_KEY_SIZE));
}

static struct public_key export_public(const EVP_PKEY *pair)
{
	struct public_key key;
	size_t size = sizeof(key.bytes);

	must(EVP_PKEY_get_raw_public_key(pair, key.bytes, &size) == 1);
	return key;
}

/* An unattended agent has nobody to ask. */
static int refuse_passphrase(char *passphrase, int size, int is_writing, void *context)
{
	return -1;
}

typedef EVP_PKEY *(*pem_read_fn)(BIO *bio, EVP_PKEY **key, pem_password_cb *ask, void *context);

static EVP_PKEY *parse_ed25519(struct str pem, pem_read_fn read_pem)
{
	BIO *bio = mem_check(BIO_new_mem_buf(pem.ptr, (int)pem.len));
	EVP_PKEY *key = read_pem(bio, NULL, refuse_passphrase, NULL);

	BIO_free(bio);
	ERR_clear_error();
	if (key && EVP_PKEY_is_a(key, "ED25519"))
		return key;
	EVP_PKEY_free(key);
	return NULL;
}

static void release_signing_key(void *resource)
{
	struct signing_key *key = resource;

	EVP_PKEY_free(key->pair);
	OPENSSL_cleanse(key->mac_secret, SECRET_SIZE);
}

void signing_key_add_new(struct buf *private_pem, struct buf *public_pem)
{
	EVP_PKEY *pair = EVP_PKEY_Q_keygen(NULL, NULL, "ED25519");
	BIO *pem = mem_check(BIO_new(BIO_s_secmem()));

	must(pair && PEM_write_bio_PrivateKey(pem, pair, NULL, NULL, 0, NULL, NULL) == 1);
	struct public_key public = export_public(pair);
	buf_add_str(private_pem, bio_contents(pem));
	public_key_add_pem(public_pem, &public);
	BIO_free(pem);
	EVP_PKEY_free(pair);
}

struct signing_key *signing_key_parse(struct arena *arena, struct str pem)
{
	EVP_PKEY *pair = parse_ed25519(pem, PEM_read_bio_PrivateKey);
	uint8_t private[SECRET_SIZE];
	size_t size = sizeof(private);

	if (!pair)
		return NULL;
	struct signing_key *key = ARENA_NEW(arena, struct signing_key);
	*key = (struct signing_key){pair, .public = export_public(pair)};
	arena_defer(arena, release_signing_key, key);
	must(EVP_PKEY_get_raw_private_key(pair, private, &size) == 1);
	hmac(private, STR("holdfast commit"), key->mac_secret);
	OPENSSL_cleanse(private, sizeof(private));
	return key;
}

const struct public_key *signing_key_public(const struct signing_key *key)
{
	return &key->public;
}

void signing_key_sign(const struct signing_key *key, struct str message,
		      uint8_t signature[SIGNATURE_SIZE])
{
	EVP_MD_CTX *signer = mem_check(EVP_MD_CTX_new());
	size_t size = SIGNATURE_SIZE;

	must(EVP_DigestSignInit(signer, NULL, NULL, NULL, key->pair) == 1 &&
	     EVP_DigestSign(signer, signature, &size, bytes_of(message), message.len) == 1);
	EVP_MD_CTX_free(signer);
}

void signing_key_mac(const struct signing_key *key, struct str message, uint8_t mac[SECRET_SIZE])
{
	hmac(key->mac_secret, message, mac);
}

bool public_key_parse(struct public_key *key, struct str pem)
{
	EVP_PKEY *parsed = parse_ed25519(pem, PEM_read_bio_PUBKEY);

	if (!parsed)
		return false;
	*key = export_public(parsed);
	EVP_PKEY_free(parsed);
	return true;
}

struct key_id public_key_id(const struct public_key *key)
{
	uint8_t digest[SHA256_DIGEST_LENGTH];
	struct key_id id;

	must(SHA256(key->bytes, sizeof(key->bytes), digest) != NULL);
	memcpy(id.bytes, digest, sizeof(id.bytes));
	return id;
}

void public_key_add_pem(struct buf *out, const struct public_key *key)
{
	EVP_PKEY *imported = import_public(key);
	BIO *pem = mem_check(BIO_new(BIO_s_mem()));

	must(PEM_write_bio_PUBKEY(pem, imported) == 1);
	buf_add_str(out, bio_contents(pem));
	BIO_free(pem);
	EVP_PKEY_free(imported);
}

bool public_key_verify(const struct public_key *key, struct str message,
		       const uint8_t signature[SIGNATURE_SIZE])
{
	EVP_PKEY *imported = import_public(key);
	EVP_MD_CTX *verifier = mem_check(EVP_MD_CTX_new());

	must(EVP_DigestVerifyInit(verifier, NULL, NULL, NULL, imported) == 1);
	int verdict = EVP_DigestVerify(verifier, signature, SIGNATURE_SIZE, bytes_of(message),
				       message.len);
	ERR_clear_error();
	EVP_MD_CTX_free(verifier);
	EVP_PKEY_free(imported);
	return verdict == 1;
}

/* Encryption */

/* The label that gives the id is shorter than a salt, so the id is no message's key. */
static void derive(const struct encryption_key *key, struct str label, uint8_t derived[SECRET_SIZE])
{
	hmac(key->secret, label, derived);
}

static bool parse_secret(struct str text, uint8_t secret[SECRET_SIZE])
{
	char digits[2 * SECRET_SIZE + 1] = {0};
	size_t size = 0;

	if (text.len != sizeof(digits) - 1)
		return false;
	memcpy(digits, text.ptr, text.len);
	bool is_hex = OPENSSL_hexstr2buf_ex(secret, SECRET_SIZE, &size, digits, '\0') == 1;
	OPENSSL_cleanse(digits, sizeof(digits));
	ERR_clear_error();
	return is_hex && size == SECRET_SIZE;
}

static void release_ring(void *resource)
{
	struct keyring *ring = resource;

	OPENSSL_cleanse(ring->keys, ring->count * sizeof(*ring->keys));
}

struct keyring *keyring_new(struct arena *arena, size_t capacity)
{
	struct keyring *ring = ARENA_NEW(arena, struct keyring);

	ring->keys = arena_array(arena, capacity, sizeof(*ring->keys));
	arena_defer(arena, release_ring, ring);
	return ring;
}

bool keyring_add(struct keyring *ring, struct str hex)
{
	struct encryption_key *key = &ring->keys[ring->count++];
	uint8_t digest[SECRET_SIZE];

	if (!parse_secret(hex, key->secret))
		return false;
	derive(key, STR("holdfast key id"), digest);
	memcpy(key->id.bytes, digest, sizeof(key->id.bytes));
	return true;
}

struct key_id keyring_current(const struct keyring *ring)
{
	return ring->keys[0].id;
}

static const struct encryption_key *find_key(const struct keyring *ring, const struct key_id *id)
{
	for (size_t i = 0; ring && i < ring->count; i++)
		if (key_equal(&ring->keys[i].id, id))
			return &ring->keys[i];
	return NULL;
}

bool keyring_has(const struct keyring *ring, const struct key_id *id)
{
	return find_key(ring, id) != NULL;
}

void key_list_add_missing(key_list *list, const struct keyring *ring, struct key_id id)
{
	ARRAY_EACH (listed, list)
		if (key_equal(listed, &id))
			return;
	if (key_is_set(&id) && !keyring_has(ring, &id))
		*array_add(list) = id;
}

/* Encrypts or decrypts `in` to `out`, and leaves the tag to the caller. The nonce is constant,
 * since each salt gives a key that encrypts one message. */
static EVP_CIPHER_CTX *run_cipher(const struct encryption_key *key, struct str salt,
				  bool is_sealing, struct str context, struct str in, char *out)
{
	static const uint8_t nonce[NONCE_SIZE];
	EVP_CIPHER_CTX *cipher = mem_check(EVP_CIPHER_CTX_new());
	uint8_t message_key[SECRET_SIZE];
	int length;

	derive(key, salt, message_key);
	must(EVP_CipherInit_ex(cipher, EVP_aes_256_gcm(), NULL, message_key, nonce, is_sealing) ==
	     1);
	OPENSSL_cleanse(message_key, sizeof(message_key));
	must(context.len <= INT_MAX && in.len <= INT_MAX);
	if (context.len)
		must(EVP_CipherUpdate(cipher, NULL, &length, bytes_of(context), (int)context.len));
	if (in.len)
		must(EVP_CipherUpdate(cipher, (uint8_t *)out, &length, bytes_of(in), (int)in.len));
	return cipher;
}

void keyring_seal(const struct keyring *ring, struct buf *out, struct str context, struct str plain)
{
	const struct encryption_key *key = &ring->keys[0];
	char *id = buf_reserve(out, plain.len + SEAL_OVERHEAD);
	char *salt = id + KEY_ID_SIZE;
	char *text = salt + SALT_SIZE;
	char *tag = text + plain.len;
	int length;

	memcpy(id, key->id.bytes, KEY_ID_SIZE);
	random_fill(salt, SALT_SIZE);
	EVP_CIPHER_CTX *cipher =
		run_cipher(key, str_of(salt, SALT_SIZE), true, context, plain, text);
	must(EVP_CipherFinal_ex(cipher, (uint8_t *)tag, &length) == 1 &&
	     EVP_CIPHER_CTX_ctrl(cipher, EVP_CTRL_AEAD_GET_TAG, TAG_SIZE, tag) == 1);
	EVP_CIPHER_CTX_free(cipher);
	out->len += plain.len + SEAL_OVERHEAD;
}

int keyring_open(const struct keyring *ring, struct buf *out, struct str context, struct str sealed,
		 struct err *err)
{
	struct key_id id;
	uint8_t tag[TAG_SIZE];
	int length;

	if (sealed.len < SEAL_OVERHEAD || sealed.len > INT_MAX)
		return err_set(err, -EBADMSG, "encrypted data has an impossible length");
	memcpy(id.bytes, sealed.ptr, KEY_ID_SIZE);
	const struct encryption_key *key = find_key(ring, &id);
	if (!key)
		return err_set(
			err, -ENOKEY,
			"it is encrypted with key %s, which is not among spool.encryption_keys",
			key_id_name(&id).text);

	struct str salt = str_of(sealed.ptr + KEY_ID_SIZE, SALT_SIZE);
	struct str text = str_of(salt.ptr + SALT_SIZE, sealed.len - SEAL_OVERHEAD);
	char *plain = buf_reserve(out, text.len);
	memcpy(tag, text.ptr + text.len, TAG_SIZE);
	EVP_CIPHER_CTX *cipher = run_cipher(key, salt, false, context, text, plain);
	must(EVP_CIPHER_CTX_ctrl(cipher, EVP_CTRL_AEAD_SET_TAG, TAG_SIZE, tag) == 1);
	bool is_genuine = EVP_CipherFinal_ex(cipher, (uint8_t *)plain + text.len, &length) == 1;
	EVP_CIPHER_CTX_free(cipher);
	if (!is_genuine)
		return err_set(err, -EBADMSG, "encrypted data was changed after it was sealed");
	out->len += text.len;
	return 0;
}
