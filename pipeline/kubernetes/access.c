#include "pipeline/kubernetes/access.h"

#include "core/base/file.h"
#include "core/config/yaml.h"
#include "core/net/proxy.h"

#include <ctype.h>

#define ACCOUNT_FOLDER "/var/run/secrets/kubernetes.io/serviceaccount"
#define LONGEST_TOKEN (64 * KIB)

const struct setting access_settings[] = {
	SETTING("in_cluster", as_bool, struct access_settings, in_cluster, NULL,
		"Ask the API server as the service account of the agent's pod. By default, if "
		"KUBERNETES_SERVICE_HOST is set. With false and no kube_config, none is asked."),
	SETTING("kube_config", as_text, struct access_settings, kube_config, NULL,
		"A kubeconfig, whose current context is used. By default, the one in KUBECONFIG."),
	SETTING("api_server", as_text, struct access_settings, api_server, NULL,
		"The API server's URL, in place of the one that a pod is given."),
	SETTING("ca_file", as_text, struct access_settings, ca_file, ACCOUNT_FOLDER "/ca.crt",
		"Without a kubeconfig, the authority of the API server's certificate."),
	SETTING("token_file", as_text, struct access_settings, token_file, ACCOUNT_FOLDER "/token",
		"Without a kubeconfig, the token. It is read again for each request."),
	SETTINGS_END,
};

static const char *variable(const char *name)
{
	return unless_empty(getenv(name));
}

void access_complete(struct access_settings *settings, struct arena *arena,
		     const struct conf_node *node)
{
	const char *path = unless_empty(settings->kube_config);

	settings->api_server = unless_empty(settings->api_server);
	if (!conf_text(node, "in_cluster")) {
		settings->in_cluster = variable("KUBERNETES_SERVICE_HOST");
		if (!path && !settings->api_server)
			path = variable("KUBECONFIG");
	}
	if (path && strncmp(path, "~/", 2) == 0 && variable("HOME"))
		settings->kube_config = arena_printf(arena, "%s%s", variable("HOME"), path + 1);
	else
		settings->kube_config = path ? arena_copy(arena, str_from(path)).ptr : NULL;
}

static int read_word(const char **word, struct arena *arena, const char *path, struct err *err)
{
	struct buf text = {0};
	int rc = file_read(path, LONGEST_TOKEN, &text, err);

	*word = arena_copy(arena, str_trim(buf_str(&text))).ptr;
	buf_free(&text);
	return rc;
}

static void trust(struct access *access, struct arena *arena, const char *authority)
{
	const char **item = ARENA_NEW(arena, const char *);

	*item = authority;
	access->tls.authorities = (struct text_list){item, authority != NULL};
}

static int load_account(struct access *access, struct arena *arena,
			const struct access_settings *settings, struct err *err)
{
	const char *host = variable("KUBERNETES_SERVICE_HOST");
	const char *port = variable("KUBERNETES_SERVICE_PORT");

	if (!settings->api_server && !host)
		return err_set(err, -ENOENT,
			       "this is not a pod, as KUBERNETES_SERVICE_HOST is not set; outside "
			       "the cluster, set kube_config");
	access->server = settings->api_server;
	if (!access->server && strchr(host, ':'))
		host = arena_printf(arena, "[%s]", host);
	if (!access->server)
		access->server = arena_printf(arena, "https://%s:%s", host, port ? port : "443");
	trust(access, arena, settings->ca_file);
	return read_word(&access->token, arena, settings->token_file, err);
}

/* In a kubeconfig, {clusters: [{name: NAME, cluster: {...}}]} has the cluster NAME. */
static const struct conf_node *find_named(const struct conf_node *root, const char *kind,
					  const char *name)
{
	CONF_EACH (item, conf_find(root, arena_printf(root->arena, "%ss", kind)))
		if (name && conf_text(item, "name") && strcmp(conf_text(item, "name"), name) == 0)
			return conf_find(item, kind);
	return NULL;
}

/* A path counts from the kubeconfig's folder. */
static const char *path_at(const struct conf_node *map, const char *key)
{
	const char *path = unless_empty(conf_text(map, key));
	const char *slash = path && path[0] != '/' ? strrchr(map->file, '/') : NULL;

	return slash ? arena_printf(map->arena, "%.*s/%s", (int)(slash - map->file), map->file,
				    path)
		     : path;
}

/* The PEM under KEY-data, or else the path under KEY, or else NULL. */
static int take_pem(const char **pem, const struct conf_node *map, const char *key, struct err *err)
{
	const char *data_key = arena_printf(map->arena, "%s-data", key);
	const char *data = unless_empty(conf_text(map, data_key));
	struct buf text = {0};

	*pem = path_at(map, key);
	if (!data)
		return 0;
	bool is_base64 = buf_add_from_base64(&text, str_trim(str_from(data)));
	*pem = arena_take(map->arena, &text).ptr;
	if (!is_base64 || !tls_is_pem_text(*pem))
		return conf_error(conf_at(map, data_key), err, "is not PEM in Base64");
	return 0;
}

static int take_cluster(struct access *access, const struct conf_node *cluster, struct err *err)
{
	const char *proxy = unless_empty(conf_text(cluster, "proxy-url"));
	const char *authority;
	bool is_insecure = false;

	access->server = conf_text(cluster, "server");
	if (!access->server)
		return conf_error(cluster, err, "has no server");
	if (unless_empty(conf_text(cluster, "tls-server-name")))
		return conf_error(conf_at(cluster, "tls-server-name"), err,
				  "is not supported; put that name in `server`");
	int rc = take_pem(&authority, cluster, "certificate-authority", err);
	if (rc == 0)
		rc = conf_read_bool(conf_find(cluster, "insecure-skip-tls-verify"), &is_insecure,
				    err);
	if (rc == 0 && proxy)
		rc = proxy_parse(&access->proxy, cluster->arena, proxy, err);
	trust(access, cluster->arena, authority);
	access->tls.verification = is_insecure ? TLS_VERIFY_NONE : TLS_VERIFY_FULL;
	return rc;
}

static int take_user(struct access *access, const struct conf_node *user, struct err *err)
{
	const char *token_file = path_at(user, "tokenFile");

	CONF_EACH (child, user)
		if (child->key && (child->count || unless_empty(child->text)) &&
		    STR_IS_ONE_OF(str_from(child->key), "exec", "auth-provider", "username", "as"))
			return conf_error(child, err,
					  "is not supported; use token, tokenFile or a client "
					  "certificate");
	access->token = unless_empty(conf_text(user, "token"));
	int rc = take_pem(&access->tls.certificate, user, "client-certificate", err);
	if (rc == 0)
		rc = take_pem(&access->tls.key, user, "client-key", err);
	if (rc == 0 && !access->tls.certificate != !access->tls.key)
		rc = conf_error(user, err, "client-certificate and client-key belong together");
	return rc == 0 && token_file ? read_word(&access->token, user->arena, token_file, err) : rc;
}

static int load_kubeconfig(struct access *access, struct arena *arena, const char *path,
			   struct err *err)
{
	struct conf_node *root;
	int rc = conf_read(&root, arena, path, err);

	if (rc != 0)
		return rc;
	const struct conf_node *context =
		find_named(root, "context", conf_text(root, "current-context"));
	const struct conf_node *cluster =
		find_named(root, "cluster", conf_text(context, "cluster"));
	const char *user_name = unless_empty(conf_text(context, "user"));
	const struct conf_node *user = find_named(root, "user", user_name);

	if (!cluster || (user_name && !user))
		return err_set(err, -EINVAL, "%s: its current-context leads to no %s", path,
			       cluster ? "user" : "cluster");
	rc = take_cluster(access, cluster, err);
	return rc == 0 && user ? take_user(access, user, err) : rc;
}

int access_load(struct access *access, struct arena *arena, const struct access_settings *settings,
		struct err *err)
{
	*access = (struct access){0};
	int rc = settings->kube_config ? load_kubeconfig(access, arena, settings->kube_config, err)
				       : load_account(access, arena, settings, err);
	if (rc != 0)
		return rc;

	struct str token = str_from(access->token ? access->token : "");
	str_take_while(&token, isgraph);
	if (token.len)
		return err_set(err, -EINVAL, "the token holds spaces or other odd characters");

	struct str server = str_from(access->server);
	while (str_ends_with(server, STR("/")))
		server.len--;
	access->server = arena_printf(
		arena, "%s%.*s", str_find(server, STR("://")) ? "" : "https://", STR_ARG(server));
	access->tls.enabled = !str_starts_with(server, STR("http://"));
	return access->proxy ? 0
			     : proxy_from_environment(&access->proxy, arena, access->server, err);
}

const char *access_own_namespace(const struct access_settings *settings, struct arena *arena)
{
	struct str folder = str_from(settings->token_file);
	struct str file;
	const char *name;
	struct err ignored;

	if (settings->kube_config || !str_cut_last(&folder, '/', &file) ||
	    read_word(&name, arena, arena_printf(arena, "%.*s/namespace", STR_ARG(folder)),
		      &ignored) != 0)
		return NULL;
	return unless_empty(name);
}
