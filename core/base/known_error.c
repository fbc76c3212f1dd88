#include "core/base/known_error.h"

#include "core/base/macros.h"

#include <stdio.h>

#define MEND_FIELDS "Make the events' fields and the index's mapping agree."
#define MEND_TIMES "Check this machine's clock, and which times the destination takes."
#define RAISE_LIMIT "Raise the destination's limit on size."
#define CHECK_SERVER "Look at the destination's own log."
#define CHECK_RUNNING "Check that the server runs, and that its address is right."
#define CHECK_NETWORK "Check this machine's network, and any firewall on the way."
#define CHECK_TLS "Check the `ssl` settings at both ends."

/* The first match counts. "status" is that of one document in a reply of Elasticsearch. */
static const struct known_error known[] = {
	{"does not know the pod", "the API server does not know its pod",
	 "With `unknown_pods: read`, its lines go on without the pod's metadata."},
	{"the metadata of its pod", "it waits for the metadata of its pod",
	 "Its lines go on once the API server of Kubernetes answers."},
	{"may hold hints", "its hints need the API server of Kubernetes",
	 "Set kubernetes.kube_config, or `kubernetes.in_cluster: false` to do without them."},
	{"no room for another dead letter", "there is no room for another dead letter",
	 "`holdfast purge --dead` makes some."},
	{"_parsing_exception", "a field does not fit the index's mapping", MEND_FIELDS},
	{"strict_dynamic_mapping_exception", "a field is not in the index's mapping", MEND_FIELDS},
	{"Limit of total fields", "the index has too many fields", MEND_FIELDS},
	{"invalid_index_name_exception", "the index's name is not valid", NULL},
	{"fail_processor_exception", "an ingest pipeline failed", CHECK_SERVER},
	{"failure store", "it went to the data stream's failure store", NULL},
	{"cluster_block_exception", "the index is blocked",
	 "Check the cluster's disks and the index's blocks."},
	{"index_closed_exception", "the index is closed", "Open the index."},
	{"too far behind", "the event is too old for the destination", MEND_TIMES},
	{"timestamp too old", "the event is too old for the destination", MEND_TIMES},
	{"timestamp too new", "the event's time is in the future", MEND_TIMES},
	{"HTTP 400", "HTTP 400 Bad Request", NULL},
	{"status 400, ", "the cluster refuses the document", NULL},

	{"HTTP 3", "the destination redirects",
	 "Give the output the address that it redirects to."},
	{"captive portal", "a web page answers in place of the destination",
	 "Check the output's address, and whether the network wants a login."},
	{"HTTP 401", "HTTP 401 Unauthorized", "Check the output's credentials."},
	{"HTTP 403", "HTTP 403 Forbidden", "Check the output's credentials and their rights."},
	{"HTTP 404", "HTTP 404 Not Found", "Check the output's address."},
	{"HTTP 407", "HTTP 407 Proxy Authentication Required", "Check the proxy's credentials."},
	{"HTTP 413", "HTTP 413 Content Too Large", RAISE_LIMIT},
	{"HTTP 422", "HTTP 422 Unprocessable Content", NULL},
	{"HTTP 429", "HTTP 429 Too Many Requests", "Raise the destination's limit on rate."},
	{"HTTP 4", "an HTTP error of the client (4xx)", NULL},
	{"HTTP 500", "HTTP 500 Internal Server Error", CHECK_SERVER},
	{"HTTP 502", "HTTP 502 Bad Gateway", "Check the server behind the proxy."},
	{"HTTP 503", "HTTP 503 Service Unavailable", CHECK_SERVER},
	{"HTTP 504", "HTTP 504 Gateway Timeout", "Check the server behind the proxy."},
	{"HTTP 5", "an HTTP error of the server (5xx)", CHECK_SERVER},
	{"status 429, ", "the cluster is overloaded", CHECK_SERVER},
	{"status 403, ", "the cluster forbids it", "Check the rights of the output's user."},
	{"status 4", "the cluster refuses the request", NULL},
	{"status 5", "the cluster fails", CHECK_SERVER},
	{"not the expected reply", "the reply is not of the output's protocol",
	 "Check the output's address and type."},

	{"has no room for class", "the receiver's spool is full", "Run `holdfast status` there."},
	{"the receiver refused", "the receiver refuses this sender", CHECK_SERVER},
	{"the event has no field", "the event lacks a field that the output needs", NULL},
	{"larger than", "the event is too large", RAISE_LIMIT},
	{"too large", "the event is too large", RAISE_LIMIT},
	{"uthentication fail", "the credentials are refused", "Check the output's credentials."},
	{"Unknown topic", "the topic does not exist", "Create the topic."},

	{"Permission denied", "permission is denied", "Give the agent's user access."},
	{"No space left", "the disk is full", "Make room on it."},
	{"Read-only file system", "the file system is read-only", "Check the disk."},
	{"Input/output error", "the disk fails", "Check the disk."},
	{"Too many open files", "too many files are open", "Raise the limit on open files."},
	{"No such file", "a file or folder is missing", NULL},

	{"cannot look up", "the host's name cannot be looked up", "Check the name, and DNS."},
	{" resolve ", "the host's name cannot be looked up", "Check the name, and DNS."},
	{"onnection refused", "the connection is refused", CHECK_RUNNING},
	{"is unreachable", "the network is unreachable", CHECK_NETWORK},
	{"No route to host", "there is no route to the host", CHECK_NETWORK},
	{"timed out", "no answer comes in time", CHECK_NETWORK},
	{"acknowledged nothing", "no answer comes in time", CHECK_NETWORK},
	{"has expired", "a certificate has expired", "Renew it, or set this machine's clock."},
	{" certificate", "a certificate is not accepted", CHECK_TLS},
	{"TLS", "TLS fails", CHECK_TLS},
	{"SSL", "TLS fails", CHECK_TLS},
	{"onnection reset", "the connection is cut", CHECK_SERVER},
	{"closed the connection", "the connection is cut", CHECK_SERVER},
	{"Empty reply", "the connection is cut", CHECK_SERVER},
	{"Broken pipe", "the connection is cut", CHECK_SERVER},
	{"cannot connect", "no connection can be made", CHECK_RUNNING},
	{"Failed to connect", "no connection can be made", CHECK_RUNNING},
};

static const struct known_error other = {"", "another kind of error", NULL};

/* What follows a status is the peer's, and may name other errors. Only for 400 does it say more. */
static void drop_reply(char *text, const char *status_prefix)
{
	char *status = strstr(text, status_prefix);
	char *reply = status ? strstr(status, ": ") : NULL;

	if (reply && !str_starts_with(str_from(status + strlen(status_prefix)), STR("400")))
		*reply = '\0';
}

const struct known_error *known_error_of(struct str text)
{
	char start[512];

	snprintf(start, sizeof(start), "%.*s", STR_ARG(text));
	drop_reply(start, "HTTP ");
	drop_reply(start, "status ");
	for (size_t i = 0; i < ARRAY_SIZE(known); i++) {
		if (!strstr(start, known[i].sign))
			continue;
		/* Rows that say the same stand together, and are one kind. */
		while (i > 0 && strcmp(known[i - 1].summary, known[i].summary) == 0)
			i--;
		return &known[i];
	}
	return &other;
}
