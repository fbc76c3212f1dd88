#include "core/net/tls.h"

#include "core/base/file.h"
#include "core/base/log.h"
#include "core/base/utf8.h"

#include <openssl/err.h>
#include <openssl/ssl.h>
#include <openssl/x509v3.h>
#include <stdio.h>
#include <strings.h>

#define LONGEST_PEM (8 * MIB)

/* A listener says little, and each client in a handshake holds a buffer for one record. */
enum { SERVER_RECORD_SIZE = 2048 };

enum { TICKET_SECONDS = 7 * 24 * 3600 }; /* the most that TLS 1.3 allows */

/* For OpenSSL's interfaces that take a pointer to change, and only read through it. */
static void *without_const(const void *pointer)
{
	union {
		const void *in;
		void *out;
	} both = {pointer};

	return both.out;
}

int tls_refusal(long verify_result, struct err *err)
{
	const char *cause = verify_result == X509_V_ERR_APPLICATION_VERIFICATION
				    ? "no key in its chain matches ssl.ca_sha256"
				    : X509_verify_cert_error_string(verify_result);

	return err_set(err, -EPROTO, "the peer's certificate is refused: %s%s", cause,
		       verify_result == X509_V_ERR_CERT_NOT_YET_VALID
			       ? "; is this machine's clock set?"
			       : "");
}

int tls_error(const SSL *session, const char *what, struct err *err)
{
	unsigned long code = ERR_peek_error();
	const char *cause = ERR_reason_error_string(code);

	ERR_clear_error();
	if (session && ERR_GET_REASON(code) == SSL_R_CERTIFICATE_VERIFY_FAILED)
		return tls_refusal(SSL_get_verify_result(session), err);
	if (ERR_GET_REASON(code) == SSL_R_WRONG_VERSION_NUMBER)
		cause = "the peer seems not to use TLS";
	return err_set(err, -EPROTO, "%s: %s", what, cause ? cause : "unknown TLS error");
}

bool tls_is_pem_text(const char *setting)
{
	return strstr(setting, "-----BEGIN") != NULL;
}

int tls_read_pem(struct buf *text, const char *setting, struct err *err)
{
	struct buf file = {0};

	if (tls_is_pem_text(setting)) {
		buf_add_str(text, str_from(setting));
		return 0;
	}
	int rc = file_read(setting, LONGEST_PEM, &file, err);
	buf_add_str(text, utf8_without_bom(buf_str(&file)));
	OPENSSL_cleanse(file.data, file.len);
	buf_free(&file);
	return rc;
}

/* The caller frees *pem. */
static int open_pem(BIO **pem, const char *setting, struct err *err)
{
	struct buf text = {0};
	int rc = tls_read_pem(&text, setting, err);

	*pem = mem_check(BIO_new(BIO_s_mem()));
	BIO_set_mem_eof_return(*pem, 0);
	if (text.len && BIO_write(*pem, text.data, (int)text.len) <= 0)
		mem_exhausted();
	OPENSSL_cleanse(text.data, text.len);
	buf_free(&text);
	return rc;
}

/* Adds one certificate at least. */
static int read_certificates(STACK_OF(X509) * certificates, const char *setting, struct err *err)
{
	const char *name = tls_is_pem_text(setting) ? "the text" : setting;
	int before = sk_X509_num(certificates);
	BIO *pem;
	int rc = open_pem(&pem, setting, err);

	for (X509 *one; rc == 0 && (one = PEM_read_bio_X509_AUX(pem, NULL, NULL, NULL));) {
		if (!sk_X509_push(certificates, one))
			mem_exhausted();
	}
	BIO_free(pem);
	if (rc != 0)
		return rc;
	if (ERR_GET_REASON(ERR_peek_last_error()) != PEM_R_NO_START_LINE)
		return tls_error(NULL, name, err);
	ERR_clear_error();
	if (sk_X509_num(certificates) == before)
		return err_set(err, -EINVAL, "%s holds no certificate in PEM form", name);
	return 0;
}

static int load_authorities(SSL_CTX *context, const struct tls_config *config, struct err *err)
{
	STACK_OF(X509) *certificates = mem_check(sk_X509_new_null());
	X509_STORE *store = mem_check(X509_STORE_new());
	int rc = 0;

	for (size_t i = 0; rc == 0 && i < config->authorities.count; i++)
		rc = read_certificates(certificates, config->authorities.items[i], err);
	for (int i = 0; i < sk_X509_num(certificates); i++) {
		if (!X509_STORE_add_cert(store, sk_X509_value(certificates, i)))
			mem_exhausted();
	}
	if (config->authorities.count == 0 && !X509_STORE_set_default_paths(store))
		rc = tls_error(NULL, "the system's authorities", err);
	/* Whatever is listed is trusted, an intermediate too. */
	X509_STORE_set_flags(store, X509_V_FLAG_PARTIAL_CHAIN);
	/* This store overrides the context's own, which libcurl may fill. */
	SSL_CTX_set0_verify_cert_store(context, store);
	sk_X509_pop_free(certificates, X509_free);
	return rc == 0 ? 0 : err_prefix(err, rc, "ssl.certificate_authorities");
}

static int read_key(EVP_PKEY **key, const struct tls_config *config, struct err *err)
{
	/* Never NULL, or OpenSSL would ask at the terminal. */
	void *passphrase = without_const(config->key_passphrase ? config->key_passphrase : "");
	BIO *pem;
	int rc = open_pem(&pem, config->key, err);

	/* The setting is not repeated: what is taken for a path may be a key without its armour. */
	if (rc != 0)
		err_set(err, rc, "ssl.key: cannot read the file: %s", strerror(-rc));
	else if (!(*key = PEM_read_bio_PrivateKey(pem, NULL, NULL, passphrase)))
		rc = err_set(
			err, -EINVAL,
			"ssl.key is not a private key in PEM form, or ssl.key_passphrase is wrong");
	ERR_clear_error();
	BIO_free(pem);
	return rc;
}

static int load_identity(SSL_CTX *context, const struct tls_config *config, struct err *err)
{
	STACK_OF(X509) *chain = mem_check(sk_X509_new_null());
	EVP_PKEY *key = NULL;
	int rc = read_certificates(chain, config->certificate, err);
	X509 *own = sk_X509_shift(chain);

	rc = rc == 0 ? read_key(&key, config, err) : err_prefix(err, rc, "ssl.certificate");
	if (rc == 0 && !SSL_CTX_use_cert_and_key(context, own, key, chain, 1))
		rc = tls_error(NULL, "ssl.certificate and ssl.key", err);
	X509_free(own);
	EVP_PKEY_free(key);
	sk_X509_pop_free(chain, X509_free);
	return rc;
}

struct tls_fingerprint tls_fingerprint(const X509 *certificate)
{
	unsigned char digest[SHA256_DIGEST_LENGTH];
	struct tls_fingerprint fingerprint;

	if (!X509_digest(certificate, EVP_sha256(), digest, NULL))
		mem_exhausted();
	for (size_t i = 0; i < sizeof(digest); i++)
		snprintf(&fingerprint.hex[2 * i], 3, "%02x", digest[i]);
	return fingerprint;
}

static bool has_fingerprint(const X509 *certificate, const char *wanted)
{
	return strcasecmp(tls_fingerprint(certificate).hex, wanted) == 0;
}

static bool has_revoked(STACK_OF(X509) * chain, const struct text_list *revoked)
{
	for (int i = 0; revoked->count && i < sk_X509_num(chain); i++) {
		struct tls_fingerprint own = tls_fingerprint(sk_X509_value(chain, i));

		for (size_t j = 0; j < revoked->count; j++)
			if (strcasecmp(own.hex, revoked->items[j]) == 0)
				return true;
	}
	return false;
}

static void add_text(struct buf *out, const ASN1_STRING *text)
{
	unsigned char *utf8 = NULL;
	int len = ASN1_STRING_to_UTF8(&utf8, text);

	buf_add(out, utf8, (size_t)MAX(len, 0));
	OPENSSL_free(utf8);
}

void tls_add_name(struct buf *out, const X509 *certificate)
{
	const X509_NAME *subject = X509_get_subject_name(certificate);
	int index = X509_NAME_get_index_by_NID(subject, NID_commonName, -1);

	if (index >= 0) {
		add_text(out, X509_NAME_ENTRY_get_data(X509_NAME_get_entry(subject, index)));
		return;
	}

	GENERAL_NAMES *names = X509_get_ext_d2i(certificate, NID_subject_alt_name, NULL, NULL);
	for (int i = 0; i < sk_GENERAL_NAME_num(names); i++) {
		const GENERAL_NAME *name = sk_GENERAL_NAME_value(names, i);

		if (name->type == GEN_DNS) {
			add_text(out, name->d.dNSName);
			break;
		}
	}
	GENERAL_NAMES_free(names);
}

static bool is_pinned(const X509 *certificate, const struct text_list *pins)
{
	unsigned char digest[SHA256_DIGEST_LENGTH];
	unsigned char *key = NULL;
	int size = i2d_X509_PUBKEY(X509_get_X509_PUBKEY(certificate), &key);
	struct buf pin = {0};
	bool matches = false;

	if (size > 0 && SHA256(key, (size_t)size, digest))
		buf_add_base64(&pin, str_of(digest, sizeof(digest)));
	for (size_t i = 0; i < pins->count; i++)
		matches = matches || str_equal(buf_str(&pin), str_from(pins->items[i]));
	OPENSSL_free(key);
	buf_free(&pin);
	return matches;
}

static bool names_a_host(const X509 *certificate)
{
	GENERAL_NAMES *names = X509_get_ext_d2i(certificate, NID_subject_alt_name, NULL, NULL);
	bool found = false;

	for (int i = 0; i < sk_GENERAL_NAME_num(names); i++) {
		int type = sk_GENERAL_NAME_value(names, i)->type;

		found = found || type == GEN_DNS || type == GEN_IPADD;
	}
	GENERAL_NAMES_free(names);
	return found;
}

static int refuse(X509_STORE_CTX *check, int reason)
{
	X509_STORE_CTX_set_error(check, reason);
	return 0;
}

static int verify_peer(X509_STORE_CTX *check, void *argument)
{
	const struct tls_config *config = argument;
	STACK_OF(X509) *presented = X509_STORE_CTX_get0_untrusted(check);

	for (int i = 0; config->trusted_fingerprint && i < sk_X509_num(presented); i++) {
		X509 *candidate = sk_X509_value(presented, i);

		if (has_fingerprint(candidate, config->trusted_fingerprint) &&
		    !X509_STORE_add_cert(X509_STORE_CTX_get0_store(check), candidate))
			mem_exhausted();
	}
	if (X509_verify_cert(check) <= 0)
		return 0;
	if (config->verification == TLS_VERIFY_STRICT &&
	    !names_a_host(X509_STORE_CTX_get0_cert(check)))
		return refuse(check, X509_V_ERR_HOSTNAME_MISMATCH);

	STACK_OF(X509) *chain = X509_STORE_CTX_get0_chain(check);
	if (has_revoked(chain, &config->revoked))
		return refuse(check, X509_V_ERR_CERT_REVOKED);
	for (int i = 0; config->pins.count && i < sk_X509_num(chain); i++) {
		if (is_pinned(sk_X509_value(chain, i), &config->pins))
			return 1;
	}
	return config->pins.count ? refuse(check, X509_V_ERR_APPLICATION_VERIFICATION) : 1;
}

static int verify_mode(const struct tls_config *config)
{
	if (!config->is_server)
		return config->verification == TLS_VERIFY_NONE ? SSL_VERIFY_NONE : SSL_VERIFY_PEER;
	if (config->client_check == TLS_CLIENT_REQUIRED)
		return SSL_VERIFY_PEER | SSL_VERIFY_FAIL_IF_NO_PEER_CERT;
	return config->client_check == TLS_CLIENT_OPTIONAL ? SSL_VERIFY_PEER : SSL_VERIFY_NONE;
}

int tls_configure(SSL_CTX *context, const struct tls_config *config, struct err *err)
{
	int mode = verify_mode(config);
	int rc = 0;

	ERR_clear_error();
	if (!SSL_CTX_set_min_proto_version(context, MAX(config->min_version, TLS1_2_VERSION)) ||
	    !SSL_CTX_set_max_proto_version(context, config->max_version))
		return tls_error(NULL, "ssl.supported_protocols", err);
	if (config->cipher_list && !SSL_CTX_set_cipher_list(context, config->cipher_list))
		return tls_error(NULL, "ssl.cipher_suites", err);
	if (config->curve_list &&
	    !SSL_CTX_set1_groups_list(context, without_const(config->curve_list)))
		return tls_error(NULL, "ssl.curve_types", err);
	SSL_CTX_set_verify(context, mode, NULL);
	if (mode != SSL_VERIFY_NONE) {
		SSL_CTX_set_cert_verify_callback(context, verify_peer, without_const(config));
		rc = load_authorities(context, config, err);
	}
	return rc == 0 && config->certificate ? load_identity(context, config, err) : rc;
}

static uint64_t stamp_file(const char *setting, uint64_t stamp)
{
	return setting && !tls_is_pem_text(setting) ? file_stamp(setting, stamp) : stamp;
}

static uint64_t stamp_files(const struct tls_config *config)
{
	uint64_t stamp = stamp_file(config->key, stamp_file(config->certificate, 0));

	for (size_t i = 0; i < config->authorities.count; i++)
		stamp = stamp_file(config->authorities.items[i], stamp);
	if (config->authorities.count == 0)
		stamp = stamp_file(X509_get_default_cert_file(), stamp);
	return stamp;
}

/* A resumed session is not verified again, and must not outlive the peer's certificate. */
static bool has_current_peer(SSL_SESSION *session)
{
	const X509 *peer = SSL_SESSION_get0_peer(session);

	return !peer || X509_cmp_current_time(X509_get0_notAfter(peer)) > 0;
}

static SSL_TICKET_RETURN check_ticket(SSL *connection, SSL_SESSION *session,
				      const unsigned char *key_name, size_t key_name_len,
				      SSL_TICKET_STATUS status, void *argument)
{
	bool is_good = status == SSL_TICKET_SUCCESS || status == SSL_TICKET_SUCCESS_RENEW;

	return is_good && has_current_peer(session) ? SSL_TICKET_RETURN_USE
						    : SSL_TICKET_RETURN_IGNORE_RENEW;
}

/* A copy, because OpenSSL disowns the session of a connection that was cut. */
static int keep_session(SSL *connection, SSL_SESSION *session)
{
	struct tls_source *source = SSL_get_app_data(connection);

	if (SSL_get_SSL_CTX(connection) == source->context) {
		SSL_SESSION_free(source->resumable);
		source->resumable = SSL_SESSION_dup(session);
	}
	return 0;
}

/* A server keeps no sessions. It gives them out as tickets, under a key that ends with the context.
 */
static void set_resumption(SSL_CTX *context, const struct tls_config *config)
{
	SSL_CTX_set_session_cache_mode(context, SSL_SESS_CACHE_OFF);
	SSL_CTX_set_num_tickets(context, config->resumes_sessions);
	if (!config->resumes_sessions) {
		SSL_CTX_set_options(context, SSL_OP_NO_TICKET);
	} else if (config->is_server) {
		SSL_CTX_set_timeout(context, TICKET_SECONDS);
		SSL_CTX_set_session_id_context(context, (const unsigned char *)"h", 1);
		SSL_CTX_set_session_ticket_cb(context, NULL, check_ticket, NULL);
	} else {
		SSL_CTX_set_session_cache_mode(context,
					       SSL_SESS_CACHE_CLIENT | SSL_SESS_CACHE_NO_INTERNAL);
		SSL_CTX_sess_set_new_cb(context, keep_session);
	}
}

int tls_source_refresh(struct tls_source *source, struct err *err)
{
	uint64_t stamp = stamp_files(source->config);

	if (source->context && stamp == source->files_stamp)
		return 0;
	SSL_CTX *context = SSL_CTX_new(TLS_method());
	if (!context)
		return tls_error(NULL, "cannot set up TLS", err);
	/* Many peers close without close_notify, which is harmless: every protocol here frames its
	 * own messages. */
	SSL_CTX_set_options(context, SSL_OP_IGNORE_UNEXPECTED_EOF | SSL_OP_NO_RENEGOTIATION);
	set_resumption(context, source->config);
	SSL_CTX_set_mode(context, SSL_MODE_ENABLE_PARTIAL_WRITE |
					  SSL_MODE_ACCEPT_MOVING_WRITE_BUFFER |
					  SSL_MODE_RELEASE_BUFFERS);
	if (source->config->is_server)
		SSL_CTX_set_max_send_fragment(context, SERVER_RECORD_SIZE);
	source->files_stamp = stamp;

	int rc = tls_configure(context, source->config, err);
	if (rc == 0) {
		tls_source_free(source);
		source->context = context;
		return 0;
	}
	SSL_CTX_free(context);
	if (!source->context)
		return rc;
	log_warn("%s; the files that were read before stay in use", err->text);
	return 0;
}

int tls_try_files(const struct tls_config *config, struct err *err)
{
	struct tls_source source = {.config = config};
	int rc = tls_source_refresh(&source, err);
	const X509 *own = rc == 0 ? SSL_CTX_get0_certificate(source.context) : NULL;

	if (own && X509_cmp_current_time(X509_get0_notAfter(own)) < 0)
		rc = err_set(err, -EKEYEXPIRED, "ssl.certificate has expired");
	tls_source_free(&source);
	return rc;
}

int tls_add_own_name(struct buf *out, struct tls_source *source, struct err *err)
{
	if (!source->config->enabled || !source->config->certificate)
		return 0;

	int rc = tls_source_refresh(source, err);
	if (rc == 0)
		tls_add_name(out, SSL_CTX_get0_certificate(source->context));
	return rc;
}

static bool expect_host(SSL *session, const struct tls_config *config, const char *host)
{
	ASN1_OCTET_STRING *ip = a2i_IPADDRESS(host);
	bool is_name = ip == NULL;
	unsigned flags = X509_CHECK_FLAG_NO_PARTIAL_WILDCARDS;
	char bare[TLSEXT_MAXLEN_host_name + 1];

	ASN1_OCTET_STRING_free(ip);
	/* The dot that ends an absolute name is in neither a greeting nor a certificate. */
	snprintf(bare, sizeof(bare), "%.*s",
		 (int)strlen(host) - str_ends_with(str_from(host), STR(".")), host);
	if (is_name && !SSL_set_tlsext_host_name(session, bare))
		return false;
	if (config->verification >= TLS_VERIFY_CHAIN)
		return true;
	if (config->verification == TLS_VERIFY_STRICT)
		flags |= X509_CHECK_FLAG_NEVER_CHECK_SUBJECT;
	SSL_set_hostflags(session, flags);
	return SSL_set1_host(session, bare);
}

int tls_source_session(struct tls_source *source, const char *host, SSL **session, struct err *err)
{
	int rc = tls_source_refresh(source, err);

	if (rc != 0)
		return rc;
	*session = mem_check(SSL_new(source->context));
	if (!host) {
		SSL_set_accept_state(*session);
		return 0;
	}
	SSL_set_connect_state(*session);
	SSL_set_app_data(*session, source);
	if (source->resumable && has_current_peer(source->resumable)) {
		SSL_SESSION *copy = mem_check(SSL_SESSION_dup(source->resumable));

		SSL_set_session(*session, copy);
		SSL_SESSION_free(copy);
	}
	return expect_host(*session, source->config, host) ? 0 : tls_error(NULL, host, err);
}

void tls_source_free(struct tls_source *source)
{
	SSL_CTX_free(source->context);
	SSL_SESSION_free(source->resumable);
	source->context = NULL;
	source->resumable = NULL;
}
