/* How to reach the API server: by a kubeconfig, or as a pod's service account. */
#pragma once

#include "core/net/tls.h"

/* A variable that is empty leaves its setting out. */
static inline const char *unless_empty(const char *text)
{
	return text && *text ? text : NULL;
}

struct access_settings {
	bool in_cluster;
	const char *kube_config;
	const char *api_server;
	const char *ca_file;
	const char *token_file;
};

extern const struct setting access_settings[];

/* Completes the settings from the environment, and reads no file. `node` holds them, or is NULL. */
void access_complete(struct access_settings *settings, struct arena *arena,
		     const struct conf_node *node);

static inline bool access_is_configured(const struct access_settings *settings)
{
	return settings->kube_config || settings->api_server || settings->in_cluster;
}

struct access {
	const char *server; /* a URL that does not end in a slash */
	const char *proxy;  /* "" for none */
	const char *token;  /* or NULL */
	struct tls_config tls;
};

/* Reads the files. Do so for each request: the kubelet renews a token every hour. */
int access_load(struct access *access, struct arena *arena, const struct access_settings *settings,
		struct err *err);

/* The namespace of the pod in which the agent runs, or NULL if it runs in none. */
const char *access_own_namespace(const struct access_settings *settings, struct arena *arena);
