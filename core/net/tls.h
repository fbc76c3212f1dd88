/* TLS for every connection, in and out: the `ssl.*` settings and what OpenSSL makes of them. */
#pragma once

#include "core/config/setting.h"

#include <openssl/types.h>

enum tls_verification { TLS_VERIFY_FULL, TLS_VERIFY_STRICT, TLS_VERIFY_CHAIN, TLS_VERIFY_NONE };
enum tls_client_check { TLS_CLIENT_NONE, TLS_CLIENT_OPTIONAL, TLS_CLIENT_REQUIRED };

struct tls_config {
	bool enabled;
	struct text_list authorities; /* these three hold paths or PEM text */
	const char *certificate;
	const char *key;
	const char *key_passphrase;
	struct text_list protocols;
	struct text_list cipher_suites;
	struct text_list curves;
	struct text_list pins;
	const char *trusted_fingerprint;
	struct text_list revoked; /* fingerprints */
	int verification;	  /* enum tls_verification */
	int client_check;	  /* enum tls_client_check */

	/* Set by a type whose peers reconnect often. A change to any file ends all sessions. */
	bool resumes_sessions;

	/* Worked out by the check. */
	bool is_server;
	int min_version;
	int max_version;
	const char *cipher_list; /* in OpenSSL's words; NULL for its default */
	const char *curve_list;
};

/* For SETTING_GROUP("ssl", ...). After loading, call the matching check with the map that holds
 * `ssl`: among other things it decides `enabled`. It reads no file. */
extern const struct setting tls_client_settings[];
extern const struct setting tls_server_settings[];

int tls_check_client(struct tls_config *config, struct conf_node *node, struct err *err);
int tls_check_server(struct tls_config *config, struct conf_node *node, struct err *err);

/* Calls `visit` with each section that is enabled among the settings of a table, once checked. */
typedef void (*tls_visit_fn)(void *context, const struct tls_config *config);
void tls_each_config(const struct setting *table, const void *owner, tls_visit_fn visit,
		     void *context);

/* Whether a setting holds PEM itself, rather than a path. */
bool tls_is_pem_text(const char *setting);

/* Adds the PEM that a setting holds or names. */
int tls_read_pem(struct buf *text, const char *setting, struct err *err);

/* Reads the files as a connection would. A certificate that has expired fails too. */
int tls_try_files(const struct tls_config *config, struct err *err);

/* Reads the files and sets up a context that a library has made. The config must outlive it.
 * Comparing the host name is left to that library. */
int tls_configure(SSL_CTX *context, const struct tls_config *config, struct err *err);

/* Makes sessions from one config, and reads its files again whenever they have changed.
 * Set `config` and zero the rest. OpenSSL is not touched before the first use. */
struct tls_source {
	const struct tls_config *config;
	SSL_CTX *context;
	uint64_t files_stamp;
	struct ssl_session_st *resumable; /* a client's latest, with its one server */
};

/* If files that were good turn bad, as halfway through a renewal, it warns and keeps the old. */
int tls_source_refresh(struct tls_source *source, struct err *err);

/* `host` is the name that the server must prove; NULL for the server's own side. */
int tls_source_session(struct tls_source *source, const char *host, SSL **session, struct err *err);
void tls_source_free(struct tls_source *source);

/* Adds the name in the source's own certificate, if it has one. */
int tls_add_own_name(struct buf *out, struct tls_source *source, struct err *err);

/* Adds the subject's common name, or without one its first DNS name; or nothing. */
void tls_add_name(struct buf *out, const X509 *certificate);

/* A certificate's SHA-256. */
struct tls_fingerprint {
	char hex[65];
};

struct tls_fingerprint tls_fingerprint(const X509 *certificate);

/* Empties OpenSSL's queue of errors into "<what>: <cause>". `session` may be NULL. */
int tls_error(const SSL *session, const char *what, struct err *err);

/* Says why verification failed, from its X509_V_ERR_ code. */
int tls_refusal(long verify_result, struct err *err);
