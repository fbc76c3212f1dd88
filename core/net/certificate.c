#include "core/net/certificate.h"

#include "core/base/random.h"

#include <arpa/inet.h>
#include <openssl/pem.h>
#include <openssl/x509v3.h>

#define DIGITS "0123456789"
#define LABEL_CHARACTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ-_" DIGITS
#define NO_EXPIRY "99991231235959Z" /* RFC 5280, 4.1.2.5 */

enum { LONGEST_LABEL = 63, LONGEST_HOST = 253, SECONDS_PER_DAY = 24 * 3600 };

static const struct {
	const char *constraints;
	const char *usage;
	const char *purpose;
} roles[] = {
	[CERTIFICATE_AUTHORITY] = {"critical,CA:TRUE,pathlen:0", "critical,keyCertSign,cRLSign",
				   NULL},
	[CERTIFICATE_SERVER] = {"critical,CA:FALSE", "critical,digitalSignature", "serverAuth"},
	[CERTIFICATE_CLIENT] = {"critical,CA:FALSE", "critical,digitalSignature", "clientAuth"},
};

static bool is_ip_address(const char *text)
{
	struct in6_addr address;

	return inet_pton(AF_INET, text, &address) == 1 || inet_pton(AF_INET6, text, &address) == 1;
}

/* A name whose last label is a number is a mistyped address. */
static bool is_dns_name(const char *text)
{
	for (const char *label = text;; label++) {
		size_t len = strspn(label, LABEL_CHARACTERS);

		if (len == 0 || len > LONGEST_LABEL || label[0] == '-')
			return false;
		if (label[len] != '.')
			return !label[len] && strspn(label, DIGITS) < len &&
			       strlen(text) <= LONGEST_HOST;
		label += len;
	}
}

bool certificate_is_host(const char *text)
{
	return is_ip_address(text) || is_dns_name(text);
}

static bool add_extension(X509V3_CTX *context, X509 *certificate, int nid, const char *value)
{
	X509_EXTENSION *extension = X509V3_EXT_conf_nid(NULL, context, nid, value);
	bool is_added = extension && X509_add_ext(certificate, extension, -1);

	X509_EXTENSION_free(extension);
	return is_added;
}

static bool add_hosts(X509V3_CTX *context, X509 *certificate, struct text_list hosts)
{
	struct buf list = {0};

	for (size_t i = 0; i < hosts.count; i++)
		buf_printf(&list, "%s%s:%s", i ? "," : "",
			   is_ip_address(hosts.items[i]) ? "IP" : "DNS", hosts.items[i]);

	bool is_added = add_extension(context, certificate, NID_subject_alt_name, buf_cstr(&list));
	buf_free(&list);
	return is_added;
}

static bool add_extensions(X509 *certificate, const struct certificate_subject *subject,
			   X509 *issuer)
{
	const char *purpose = roles[subject->role].purpose;
	X509V3_CTX context = {0};

	X509V3_set_ctx(&context, issuer, certificate, NULL, NULL, 0);
	return add_extension(&context, certificate, NID_basic_constraints,
			     roles[subject->role].constraints) &&
	       add_extension(&context, certificate, NID_key_usage, roles[subject->role].usage) &&
	       (!purpose || add_extension(&context, certificate, NID_ext_key_usage, purpose)) &&
	       add_extension(&context, certificate, NID_subject_key_identifier, "hash") &&
	       add_extension(&context, certificate, NID_authority_key_identifier, "keyid") &&
	       (subject->hosts.count == 0 || add_hosts(&context, certificate, subject->hosts));
}

static bool set_validity(X509 *certificate, uint64_t valid_ms)
{
	ASN1_TIME *end = X509_getm_notAfter(certificate);
	uint64_t seconds = valid_ms / 1000;

	if (!ASN1_TIME_set(X509_getm_notBefore(certificate), 0))
		return false;
	if (valid_ms == 0)
		return ASN1_TIME_set_string_X509(end, NO_EXPIRY);
	return X509_time_adj_ex(end, (int)(seconds / SECONDS_PER_DAY),
				(long)(seconds % SECONDS_PER_DAY), NULL);
}

static bool set_serial(X509 *certificate)
{
	uint8_t bytes[16];

	random_fill(bytes, sizeof(bytes));

	BIGNUM *number = mem_check(BN_bin2bn(bytes, sizeof(bytes), NULL));
	bool is_set = BN_to_ASN1_INTEGER(number, X509_get_serialNumber(certificate));
	BN_free(number);
	return is_set;
}

int certificate_make(struct certified_key *made, const struct certificate_subject *subject,
		     const struct certified_key *issuer, struct err *err)
{
	X509 *certificate = made->certificate = mem_check(X509_new());

	made->key = EVP_PKEY_Q_keygen(NULL, NULL, "EC", "P-256");
	if (!issuer)
		issuer = made;
	if (made->key && X509_set_version(certificate, X509_VERSION_3) && set_serial(certificate) &&
	    X509_NAME_add_entry_by_NID(X509_get_subject_name(certificate), NID_commonName,
				       MBSTRING_UTF8, (const uint8_t *)subject->name, -1, -1, 0) &&
	    X509_set_issuer_name(certificate, X509_get_subject_name(issuer->certificate)) &&
	    set_validity(certificate, subject->valid_ms) &&
	    X509_set_pubkey(certificate, made->key) &&
	    add_extensions(certificate, subject, issuer->certificate) &&
	    X509_sign(certificate, issuer->key, EVP_sha256()))
		return 0;
	return tls_error(NULL, "make a certificate", err);
}

int certificate_read_issuer(struct certified_key *issuer, struct str certificate_pem,
			    struct str key_pem, struct err *err)
{
	BIO *in = BIO_new_mem_buf(certificate_pem.ptr, (int)certificate_pem.len);

	issuer->certificate = in ? PEM_read_bio_X509(in, NULL, NULL, NULL) : NULL;
	BIO_free(in);
	in = BIO_new_mem_buf(key_pem.ptr, (int)key_pem.len);
	issuer->key = in ? PEM_read_bio_PrivateKey(in, NULL, NULL, NULL) : NULL;
	BIO_free(in);
	if (!issuer->certificate || !issuer->key)
		return err_set(err, -EBADMSG, "its %s cannot be read as PEM",
			       issuer->certificate ? "key" : "certificate");
	if (X509_check_ca(issuer->certificate) != 1)
		return err_set(err, -EINVAL, "its certificate is not that of an authority");
	if (!X509_check_private_key(issuer->certificate, issuer->key))
		return err_set(err, -EINVAL, "its key does not belong to its certificate");
	if (X509_cmp_current_time(X509_get0_notAfter(issuer->certificate)) <= 0)
		return err_set(err, -EINVAL, "its certificate has expired");
	return 0;
}

static void move_pem(struct buf *out, BIO *written, int was_written)
{
	char *bytes;
	long len = BIO_get_mem_data(written, &bytes);

	if (!was_written)
		mem_exhausted();
	buf_add(out, bytes, (size_t)len);
	BIO_free(written);
}

void certificate_add_pem(struct buf *certificate_pem, struct buf *key_pem,
			 const struct certified_key *pair)
{
	BIO *out = mem_check(BIO_new(BIO_s_mem()));

	move_pem(certificate_pem, out, PEM_write_bio_X509(out, pair->certificate));
	out = mem_check(BIO_new(BIO_s_secmem()));
	move_pem(key_pem, out, PEM_write_bio_PrivateKey(out, pair->key, NULL, NULL, 0, NULL, NULL));
}

void certified_key_free(struct certified_key *pair)
{
	X509_free(pair->certificate);
	EVP_PKEY_free(pair->key);
}
