#include "spool/keys.h"
#include "tools/cli/authority.h"
#include "tools/cli/command.h"

#include <stdio.h>

struct flags {
	const char *sign;
	const char *encrypt;
	struct certificate_request certificates;
};

static const struct setting flags[] = {
	SETTING("sign", as_text, struct flags, sign, NULL,
		"Write a new Ed25519 signing key to this file, and its public key to FILE.pub."),
	SETTING("encrypt", as_text, struct flags, encrypt, NULL,
		"Write a new encryption key to this file."),
	SETTING("authority", as_text, struct flags, certificates.folder, NULL,
		"The folder of a fleet's certificates. Without --centre or --device, make a new "
		"authority there: ca.pem and ca.key."),
	SETTING("centre", as_list, struct flags, certificates.centre_hosts, NULL,
		"Make a receiver's certificate for this host name or IP address. Repeat it for "
		"each other one that devices connect to."),
	SETTING("device", as_list, struct flags, certificates.devices, NULL,
		"Make a sender's certificate with this name. Repeat it for more devices."),
	SETTING("valid-for", as_duration, struct flags, certificates.valid_ms, NULL,
		"Let the certificates expire after this long. By default they never do.",
		.min = 1000, .max = UINT64_C(36500) * 24 * 3600 * 1000),
	SETTINGS_END,
};

static int make_signing_key(struct arena *arena, const char *path, struct err *err)
{
	const char *public_path = arena_printf(arena, "%s.pub", path);
	int rc = signing_key_generate(path, public_path, err);

	if (rc == 0)
		printf("Wrote %s: name it in spool.signing_key.\n"
		       "Wrote %s: keep a copy off this machine, for `verify --public-key`.\n",
		       path, public_path);
	return rc;
}

static int make_encryption_key(const char *path, struct err *err)
{
	int rc = encryption_key_generate(path, err);

	if (rc == 0)
		printf("Wrote %s: name it first in spool.encryption_keys.\n"
		       "Keep a copy: what it encrypts cannot be read without it.\n",
		       path);
	return rc;
}

static enum exit_status run(const struct invocation *invocation)
{
	const struct flags *given = invocation->flags;
	const struct certificate_request *wanted = &given->certificates;
	struct err err;
	int rc = 0;

	if (!wanted->folder &&
	    (wanted->centre_hosts.count || wanted->devices.count || wanted->valid_ms))
		return usage_error("a certificate needs --authority FOLDER");
	if (!given->sign && !given->encrypt && !wanted->folder)
		return usage_error("say which key to make: --sign FILE, --encrypt FILE or "
				   "--authority FOLDER");
	if (authority_check_names(wanted, &err) != 0)
		return command_fail(EXIT_USAGE, &err);
	if (given->sign)
		rc = make_signing_key(invocation->arena, given->sign, &err);
	if (rc == 0 && given->encrypt)
		rc = make_encryption_key(given->encrypt, &err);
	if (rc == 0 && wanted->folder)
		rc = authority_issue(wanted, invocation->arena, &err);
	return rc == 0 ? EXIT_DONE : command_fail(EXIT_FAILED, &err);
}

const struct command keygen_command = {
	.name = "keygen",
	.usage =
		"--sign FILE | --encrypt FILE | --authority FOLDER [--centre HOST] [--device NAME]",
	.summary = "Make a key that signs or encrypts a spool, or a fleet's certificates.",
	.flags = flags,
	.size = sizeof(struct flags),
	.run = run,
};
