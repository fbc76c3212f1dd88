/* The `ssl.*` settings, under Filebeat's names. None has a default in the table: a default would be
 * written into the tree, and the mere presence of the section turns TLS on. */
#include "core/net/tls.h"

#include "core/config/suggest.h"

#include <openssl/prov_ssl.h>
#include <strings.h>

static const struct setting shared_settings[] = {
	SETTING("enabled", as_bool, struct tls_config, enabled, NULL,
		"Whether to use TLS. True once the ssl section exists."),
	SETTING("certificate", as_text, struct tls_config, certificate, NULL,
		"The certificate to present, then any intermediates: a PEM file or PEM text."),
	SETTING("key", as_text, struct tls_config, key, NULL,
		"The certificate's private key: a PEM file or PEM text.", .secret = true),
	SETTING("key_passphrase", as_text, struct tls_config, key_passphrase, NULL,
		"Decrypts the key.", .secret = true),
	SETTING("supported_protocols", as_list, struct tls_config, protocols, NULL,
		"TLSv1.2, TLSv1.3, or by default both."),
	SETTING("cipher_suites", as_list, struct tls_config, cipher_suites, NULL,
		"The suites allowed under TLS 1.2, by Filebeat's or OpenSSL's names."),
	SETTING("curve_types", as_list, struct tls_config, curves, NULL,
		"The curves allowed for key exchange: P-256, P-384, P-521 or X25519."),
	SETTING("ca_sha256", as_list, struct tls_config, pins, NULL,
		"Base64 SHA-256 hashes of public keys, one of which must be in the peer's verified "
		"chain."),
	SETTINGS_END,
};

const struct setting tls_client_settings[] = {
	{.name = "", .group = shared_settings},
	SETTING("certificate_authorities", as_list, struct tls_config, authorities, NULL,
		"PEM files or PEM text of the authorities to trust, in place of the system's."),
	SETTING("ca_trusted_fingerprint", as_text, struct tls_config, trusted_fingerprint, NULL,
		"Also trust the authority in the server's chain whose certificate has this "
		"SHA-256, "
		"in hex."),
	SETTING("verification_mode", as_choice, struct tls_config, verification, NULL,
		"full, the default, checks the chain and the host name; strict also wants the name "
		"as a subject alternative name; certificate checks only the chain; none checks "
		"nothing.",
		.choices = CHOICES("full", "strict", "certificate", "none")),
	SETTINGS_END,
};

const struct setting tls_server_settings[] = {
	{.name = "", .group = shared_settings},
	SETTING("certificate_authorities", as_list, struct tls_config, authorities, NULL,
		"PEM files or PEM text of the authorities whose clients are accepted."),
	SETTING("client_authentication", as_choice, struct tls_config, client_check, NULL,
		"Whether clients must present a certificate. The default is required if "
		"certificate_authorities is set, and none otherwise.",
		.choices = CHOICES("none", "optional", "required")),
	SETTING("revoked", as_list, struct tls_config, revoked, NULL,
		"The SHA-256 fingerprints, in hex, of certificates to refuse although their "
		"authority is trusted."),
	SETTINGS_END,
};

static int unknown_name(const struct conf_node *at, const char *what, const char *typed,
			const char *const *valid, struct err *err)
{
	struct suggestion suggestion = {.typed = typed};

	for (; *valid; valid++)
		suggest_consider(&suggestion, *valid);
	return suggest_error(&suggestion, at, what, err);
}

static int index_of(const char *name, const char *const *names)
{
	for (int i = 0; names[i]; i++) {
		if (strcasecmp(name, names[i]) == 0)
			return i;
	}
	return -1;
}

static int check_protocols(struct tls_config *config, const struct conf_node *ssl, struct err *err)
{
	const char *const *names = CHOICES("TLSv1.2", "TLSv1.3");
	bool wanted[2] = {config->protocols.count == 0, config->protocols.count == 0};

	for (size_t i = 0; i < config->protocols.count; i++) {
		int index = index_of(config->protocols.items[i], names);

		if (index < 0)
			return conf_error(conf_at(ssl, "supported_protocols"), err,
					  "\"%s\" is not supported: use TLSv1.2 or TLSv1.3",
					  config->protocols.items[i]);
		wanted[index] = true;
	}
	config->min_version = wanted[0] ? TLS1_2_VERSION : TLS1_3_VERSION;
	config->max_version = wanted[1] ? TLS1_3_VERSION : TLS1_2_VERSION;
	return 0;
}

static const char *join(struct arena *arena, const char *list, const char *item)
{
	return list ? arena_printf(arena, "%s:%s", list, item) : item;
}

static int check_curves(struct tls_config *config, const struct conf_node *ssl, struct err *err)
{
	static const char *const names[] = {"P-256", "P-384", "P-521", "X25519", NULL};

	config->curve_list = NULL;
	for (size_t i = 0; i < config->curves.count; i++) {
		int index = index_of(config->curves.items[i], names);

		if (index < 0)
			return unknown_name(conf_at(ssl, "curve_types"), "curve",
					    config->curves.items[i], names, err);
		config->curve_list = join(ssl->arena, config->curve_list, names[index]);
	}
	return 0;
}

static const char *openssl_suite(struct arena *arena, const char *name)
{
	static const char *const endings[][2] = {
		{"AES-128-GCM-SHA256", "AES128-GCM-SHA256"},
		{"AES-256-GCM-SHA384", "AES256-GCM-SHA384"},
		{"AES-128-CBC-SHA256", "AES128-SHA256"},
		{"AES-128-CBC-SHA", "AES128-SHA"},
		{"AES-256-CBC-SHA", "AES256-SHA"},
		{"CHACHA20-POLY1205", "CHACHA20-POLY1305"}, /* as Filebeat spells it */
	};
	struct str suite = str_from(name);

	if (str_starts_with(suite, STR("RSA-")))
		suite = str_skip(suite, strlen("RSA-"));
	for (size_t i = 0; i < ARRAY_SIZE(endings); i++) {
		if (str_ends_with(suite, str_from(endings[i][0])))
			return arena_printf(arena, "%.*s%s",
					    (int)(suite.len - strlen(endings[i][0])), suite.ptr,
					    endings[i][1]);
	}
	return name;
}

static int check_pins(const struct tls_config *config, const struct conf_node *ssl, struct err *err)
{
	for (size_t i = 0; i < config->pins.count; i++) {
		const char *pin = config->pins.items[i];

		if (strlen(pin) != 44 || pin[43] != '=')
			return conf_error(conf_at(ssl, "ca_sha256"), err,
					  "\"%s\" is not a SHA-256 hash in Base64", pin);
	}
	if (config->pins.count && config->verification == TLS_VERIFY_NONE)
		return conf_error(conf_at(ssl, "ca_sha256"), err,
				  "has no effect while verification_mode is none");
	return 0;
}

/* Tools print fingerprints in either case, with colons or without. */
static int check_fingerprint(const char **fingerprint, const struct conf_node *at, struct err *err)
{
	char *digits = arena_printf(at->arena, "%s", *fingerprint);
	size_t count = 0;

	for (const char *next = *fingerprint; *next; next++) {
		if (*next != ':')
			digits[count++] = *next;
	}
	digits[count] = '\0';
	*fingerprint = digits;
	if (count != 64 || strspn(digits, "0123456789abcdefABCDEF") != count)
		return conf_error(at, err, "expected a SHA-256 hash as 64 hex digits");
	return 0;
}

static int check_shared(struct tls_config *config, const struct conf_node *ssl, struct err *err)
{
	if (!config->certificate != !config->key)
		return conf_error(ssl, err, "certificate and key must be given together");
	config->cipher_list = NULL;
	for (size_t i = 0; i < config->cipher_suites.count; i++)
		config->cipher_list =
			join(ssl->arena, config->cipher_list,
			     openssl_suite(ssl->arena, config->cipher_suites.items[i]));

	int rc = check_protocols(config, ssl, err);
	if (rc == 0)
		rc = check_curves(config, ssl, err);
	if (rc == 0)
		rc = check_pins(config, ssl, err);
	if (rc == 0 && config->trusted_fingerprint)
		rc = check_fingerprint(&config->trusted_fingerprint,
				       conf_at(ssl, "ca_trusted_fingerprint"), err);
	for (size_t i = 0; rc == 0 && i < config->revoked.count; i++)
		rc = check_fingerprint(&config->revoked.items[i], conf_at(ssl, "revoked"), err);
	return rc;
}

int tls_check_client(struct tls_config *config, struct conf_node *node, struct err *err)
{
	const struct conf_node *ssl = conf_find(node, "ssl");

	if (!conf_text(ssl, "enabled"))
		config->enabled = ssl != NULL;
	return check_shared(config, ssl ? ssl : node, err);
}

int tls_check_server(struct tls_config *config, struct conf_node *node, struct err *err)
{
	const struct conf_node *ssl = conf_find(node, "ssl");
	int rc = tls_check_client(config, node, err);

	config->is_server = true;
	if (rc != 0 || !config->enabled)
		return rc;
	if (!config->certificate)
		return conf_error(ssl, err, "a listener needs certificate and key");
	if (!conf_text(ssl, "client_authentication") && config->authorities.count)
		config->client_check = TLS_CLIENT_REQUIRED;
	/* The system's authorities would let in anyone who owns a domain. */
	if (config->client_check != TLS_CLIENT_NONE && config->authorities.count == 0)
		return conf_error(conf_at(ssl, "client_authentication"), err,
				  "needs certificate_authorities, to check clients against");
	if (config->client_check == TLS_CLIENT_NONE &&
	    (config->pins.count || config->revoked.count))
		return conf_error(conf_at(ssl, config->pins.count ? "ca_sha256" : "revoked"), err,
				  "has no effect while client_authentication is none");
	return 0;
}

struct search {
	const char *owner;
	tls_visit_fn visit;
	void *context;
};

static int visit_if_section(void *context, const char *name, const struct setting *setting,
			    size_t offset)
{
	const struct search *search = context;

	if (setting != &shared_settings[0])
		return 0;
	const struct tls_config *config = (const void *)(search->owner + offset - setting->offset);
	if (config->enabled)
		search->visit(search->context, config);
	return 0;
}

void tls_each_config(const struct setting *table, const void *owner, tls_visit_fn visit,
		     void *context)
{
	settings_each(table, visit_if_section, &(struct search){owner, visit, context});
}
