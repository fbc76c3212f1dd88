#include "core/net/s3_settings.h"

#include "core/net/proxy.h"
#include "core/net/url_parts.h"

#include <ctype.h>

/* A key may have 1,024 bytes, and the rest of ours take under 200. */
enum { LONGEST_PREFIX = 800 };

#define S3(key, member, ...) SETTING(key, as_text, struct s3_config, member, NULL, __VA_ARGS__)

const struct setting s3_settings[] = {
	S3("url", url, "The bucket and a prefix in it: s3://BUCKET/PREFIX.", .required = true),
	S3("endpoint", endpoint,
	   "The URL of a server other than Amazon's. The default is AWS_ENDPOINT_URL_S3 or "
	   "AWS_ENDPOINT_URL."),
	S3("region", region,
	   "The bucket's region. The default is AWS_REGION, AWS_DEFAULT_REGION or us-east-1."),
	S3("access_key_id", access_key_id,
	   "Without it, credentials_file or profile, the keys are AWS_ACCESS_KEY_ID, "
	   "AWS_SECRET_ACCESS_KEY and AWS_SESSION_TOKEN, if those are set.",
	   .secret = true),
	S3("secret_access_key", secret_access_key, "Goes with access_key_id.", .secret = true),
	S3("session_token", session_token, "Goes with temporary keys.", .secret = true),
	S3("credentials_file", credentials_file,
	   "A file with the keys, which is read again when it changes. The default is "
	   "AWS_SHARED_CREDENTIALS_FILE or ~/.aws/credentials."),
	S3("profile", profile,
	   "The section of that file. The default is AWS_PROFILE or `default`."),
	S3("proxy_url", proxy_url,
	   "An http, https, socks5 or socks5h proxy, or \"\" for none. Without it, HTTP_PROXY, "
	   "HTTPS_PROXY and NO_PROXY in the environment apply, except to loopback.",
	   .secret = true),
	SETTING_GROUP("ssl", struct s3_config, tls, tls_client_settings),
	SETTINGS_END,
};

/* An empty variable counts as one that is not set. */
static const char *variable_or(const char *name, const char *fallback)
{
	const char *value = getenv(name);

	return value && *value ? value : fallback;
}

static int is_name_char(int byte)
{
	return isalnum(byte) || byte == '-' || byte == '.' || byte == '_';
}

static bool is_name(struct str text)
{
	return str_take_while(&text, is_name_char).len && text.len == 0;
}

static int check_url(struct s3_config *config, const struct conf_node *node, struct err *err)
{
	struct str prefix = str_from(config->url);
	struct str bucket = STR_NONE;

	if (str_take(&prefix, STR(S3_SCHEME)))
		str_cut(&prefix, '/', &bucket);
	if (!is_name(bucket))
		return conf_error(node, err, "expected s3://BUCKET or s3://BUCKET/PREFIX");
	if (prefix.len > LONGEST_PREFIX)
		return conf_error(node, err, "the prefix is longer than %d bytes", LONGEST_PREFIX);
	for (struct str rest = prefix, part; rest.len;) {
		str_cut(&rest, '/', &part);
		if (str_starts_with(STR(".."), part))
			return conf_error(node, err, "a part of the prefix is empty, . or ..");
	}
	config->bucket = arena_copy(node->arena, bucket).ptr;
	config->prefix = arena_printf(node->arena, "%.*s%s", STR_ARG(prefix),
				      prefix.len && !str_ends_with(prefix, STR("/")) ? "/" : "");
	return 0;
}

/* Amazon's certificate does not cover a bucket's name with dots in it. */
static const char *amazon_url(const struct s3_config *config, struct arena *arena)
{
	bool is_in_china = str_starts_with(str_from(config->region), STR("cn-"));
	const char *host = arena_printf(arena, "s3.%s.amazonaws.com%s", config->region,
					is_in_china ? ".cn" : "");

	return strchr(config->bucket, '.')
		       ? arena_printf(arena, "https://%s/%s", host, config->bucket)
		       : arena_printf(arena, "https://%s.%s", config->bucket, host);
}

static int check_endpoint(struct s3_config *config, const struct conf_node *node, struct err *err)
{
	struct str endpoint = str_from(config->endpoint);
	bool is_plain = str_starts_with(endpoint, STR("http://"));

	if ((!is_plain && !str_starts_with(endpoint, STR("https://"))) ||
	    strpbrk(config->endpoint, "@?#") ||
	    libcurl.curl_url_set(url_new(node->arena), CURLUPART_URL, config->endpoint, 0) !=
		    CURLUE_OK)
		return conf_error(node, err,
				  "the endpoint must be a URL such as https://s3.example:9000, "
				  "without a user or a query");
	if (is_plain && config->tls.enabled)
		return conf_error(node, err,
				  "the endpoint would be used unencrypted although ssl is set: use "
				  "https://, or remove the ssl section");
	endpoint.len -= str_ends_with(endpoint, STR("/"));
	config->bucket_url =
		arena_printf(node->arena, "%.*s/%s", STR_ARG(endpoint), config->bucket);
	return 0;
}

static int check_server(struct s3_config *config, const struct conf_node *node, struct err *err)
{
	if (shared_library_load(&libcurl.library, err) != 0)
		return conf_error(node, err, "%s", err->text);
	if (!config->region)
		config->region =
			variable_or("AWS_REGION", variable_or("AWS_DEFAULT_REGION", "us-east-1"));
	if (!is_name(str_from(config->region)))
		return conf_error(conf_at(node, "region"), err,
				  "the region must be a name such as eu-west-1");
	if (!config->endpoint)
		config->endpoint =
			variable_or("AWS_ENDPOINT_URL_S3", variable_or("AWS_ENDPOINT_URL", NULL));
	if (config->endpoint)
		return check_endpoint(config, conf_at(node, "endpoint"), err);
	config->bucket_url = amazon_url(config, node->arena);
	return 0;
}

static int check_keys(struct s3_config *config, const struct conf_node *node, struct err *err)
{
	bool has_keys = config->access_key_id || config->secret_access_key || config->session_token;
	bool has_file = config->credentials_file || config->profile;

	if (has_keys && has_file)
		return conf_error(node, err, "give either keys, or credentials_file and profile");
	if (!has_keys && !has_file) {
		config->access_key_id = variable_or("AWS_ACCESS_KEY_ID", NULL);
		config->secret_access_key = variable_or("AWS_SECRET_ACCESS_KEY", NULL);
		config->session_token = variable_or("AWS_SESSION_TOKEN", NULL);
	}
	if (!config->access_key_id != !config->secret_access_key ||
	    (has_keys && !config->access_key_id))
		return conf_error(node, err, "both %s are needed",
				  has_keys ? "access_key_id and secret_access_key"
					   : "AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY");
	if (!config->credentials_file)
		config->credentials_file = variable_or(
			"AWS_SHARED_CREDENTIALS_FILE",
			arena_printf(node->arena, "%s/.aws/credentials", variable_or("HOME", "")));
	if (!config->profile)
		config->profile = variable_or("AWS_PROFILE", "default");
	return 0;
}

static int check_proxy(struct s3_config *config, const struct conf_node *node, struct err *err)
{
	int rc = 0;

	if (!config->proxy_url)
		rc = proxy_from_environment(&config->proxy_url, node->arena, config->bucket_url,
					    err);
	else if (*config->proxy_url)
		rc = proxy_parse(&config->proxy_url, node->arena, config->proxy_url, err);
	return rc == 0 ? 0 : conf_error(node, err, "%s", err->text);
}

int s3_check(struct s3_config *config, struct conf_node *node, struct err *err)
{
	const char *bundle = variable_or("AWS_CA_BUNDLE", NULL);
	int rc = tls_check_client(&config->tls, node, err);

	/* An https URL is still encrypted, but as if nothing had been said about how. */
	if (!config->tls.enabled)
		config->tls = (struct tls_config){0};
	if (bundle && config->tls.authorities.count == 0) {
		config->tls.authorities =
			(struct text_list){ARENA_NEW(node->arena, const char *), 1};
		config->tls.authorities.items[0] = bundle;
	}
	if (rc == 0)
		rc = check_url(config, conf_at(node, "url"), err);
	if (rc == 0)
		rc = check_server(config, node, err);
	if (rc == 0)
		rc = check_keys(config, node, err);
	return rc == 0 ? check_proxy(config, conf_at(node, "proxy_url"), err) : rc;
}

int s3_config_from_url(struct s3_config *config, struct arena *arena, const char *url,
		       struct err *err)
{
	struct conf_node *node = conf_new(arena, CONF_MAP, "bucket");

	*config = (struct s3_config){0};
	conf_set(conf_reach(node, "url"), url);
	int rc = settings_load(node, s3_settings, config, err);
	return rc == 0 ? s3_check(config, node, err) : rc;
}
