#include "ack/connect_check.h"
#include "agent/config/classes.h"
#include "core/base/url.h"
#include "core/base/utf8.h"
#include "core/config/yaml.h"
#include "core/net/tls.h"
#include "pipeline/kubernetes/lookup.h"
#include "spool/keys.h"
#include "tools/cli/command.h"

#include <stdio.h>

struct check_flags {
	struct config_choice config;
	bool connect;
	bool print;
};

static const struct setting check_flags[] = {
	SETTING_GROUP("", struct check_flags, config, config_flags),
	SETTING("connect", as_bool, struct check_flags, connect, NULL,
		"Also reach each host of each output, sending no events; exit status 1 if one "
		"fails."),
	SETTING("print", as_bool, struct check_flags, print, NULL,
		"Print the settings in force, defaults included, with secrets masked."),
	SETTINGS_END,
};

/* With --print, standard output is YAML, and these lines are its comments. */
static void say(const struct check_flags *flags, struct buf *line)
{
	struct buf masked = {0};
	struct buf printable = {0};

	secret_add_masked(&masked, buf_str(line));
	utf8_add_printable(&printable, buf_str(&masked));
	buf_free(&masked);
	printf("%s%s\n", flags->print ? "# " : "", buf_cstr(&printable));
	buf_free(&printable);
	buf_free(line);
}

struct attempt {
	const struct check_flags *flags;
	const char *output_id;
};

static void on_heard(void *context, const char *host, const char *failure)
{
	const struct attempt *attempt = context;
	struct buf line = {0};

	buf_printf(&line, "output %s: ", attempt->output_id);
	if (host) {
		url_add_masked(&line, str_from(host));
		buf_add_str(&line, STR(": "));
	}
	buf_add_str(&line, str_from(failure ? failure : "reached"));
	say(attempt->flags, &line);
}

/* Reading the certificates and keys, so that every fault is named in one run. */
struct file_check {
	const struct conf_node *section; /* whose files are being read */
	enum exit_status status;
};

static void note_result(struct file_check *check, int rc, struct err *err)
{
	if (rc == 0)
		return;
	conf_error(check->section, err, "%s%s", err->text,
		   rc == -EACCES ? "; to check it, run as the agent's user" : "");
	log_error("%s", err->text);
	if (check->status != EXIT_USAGE)
		check->status = rc == -EACCES ? EXIT_FAILED : EXIT_USAGE;
}

static void try_tls(void *context, const struct tls_config *tls)
{
	struct err err;

	note_result(context, tls_try_files(tls, &err), &err);
}

/* A service account's files are there only in the pod, and the agent can do without a KUBECONFIG
 * that nothing needs. */
static void try_kubeconfigs(struct file_check *check, const struct pod_needs *pods,
			    struct arena *arena)
{
	for (size_t i = 0; i < pods->lookup_count; i++) {
		const struct pod_lookup *lookup = pods->lookups[i];
		const struct access_settings *settings = &lookup->cluster_settings.access;
		struct access access;
		struct err err;

		if (!settings->kube_config ||
		    !(conf_text(lookup->node, "kube_config") || pods->fields || lookup->own_needs))
			continue;
		int rc = access_load(&access, arena, settings, &err);
		if (rc == 0 && access.tls.enabled)
			rc = tls_try_files(&access.tls, &err);
		check->section = lookup->node;
		note_result(check, rc, &err);
	}
}

static void try_spool_keys(struct file_check *check, const struct spool_config *spool,
			   struct arena *arena)
{
	struct signing_key *key;
	struct keyring *ring;
	struct err err;

	if (spool->signing_key)
		note_result(check, signing_key_load(&key, arena, spool->signing_key, &err), &err);
	note_result(check, keyring_load(&ring, arena, spool->encryption_keys, &err), &err);
}

static enum exit_status try_files(const struct config *config, struct arena *arena)
{
	struct file_check check = {conf_at(config->root, "spool"), EXIT_DONE};

	try_spool_keys(&check, &config->spool, arena);
	check.section = conf_at(config->root, "monitoring");
	tls_each_config(config_settings, config, try_tls, &check);
	for (size_t i = 0; i < config->input_count; i++) {
		const struct configured_input *input = &config->inputs[i];

		check.section = input->component.node;
		tls_each_config(input->type->settings, input->self, try_tls, &check);
		try_kubeconfigs(&check, &input->pods, arena);
	}
	for (size_t i = 0; i < config->output_count; i++) {
		const struct destination *destination = &config->outputs[i].destination;

		check.section = config->outputs[i].component.node;
		tls_each_config(destination->type->settings, destination->type_config, try_tls,
				&check);
	}
	return check.status;
}

static enum exit_status check(const struct invocation *invocation)
{
	const struct check_flags *flags = invocation->flags;
	struct buf text = {0};
	struct config *config;
	struct err err;
	size_t failures = 0;

	if (config_read(&config, flags->config.path, &err) != 0)
		return command_fail(EXIT_USAGE, &err);
	if (flags->print) {
		conf_print(&text, config->root, false);
		fputs(buf_cstr(&text), stdout);
		buf_free(&text);
	}

	enum exit_status status = try_files(config, invocation->arena);
	if (status != EXIT_DONE) {
		config_release(config);
		return status;
	}
	classes_warn_of_blocking(config);
	buf_printf(&text, "%s is valid: %zu input%s, %zu output%s", config->path,
		   config->input_count, config->input_count == 1 ? "" : "s", config->output_count,
		   config->output_count == 1 ? "" : "s");
	say(flags, &text);
	for (size_t i = 0; flags->connect && i < config->output_count; i++) {
		const struct destination *destination = &config->outputs[i].destination;

		failures += connect_check_run(destination, CHECK_CONNECT, on_heard,
					      &(struct attempt){flags, destination->id});
	}
	config_release(config);
	return failures ? EXIT_FAILED : EXIT_DONE;
}

const struct command check_command = {
	.name = "check",
	.usage = "[-c FILE] [--connect] [--print]",
	.summary =
		"Check a configuration with its certificates and keys, without touching its spool.",
	.flags = check_flags,
	.size = sizeof(struct check_flags),
	.run = check,
};
