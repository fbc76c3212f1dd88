#include "spool/keys.h"
#include "tools/cli/command.h"

#include <stdio.h>

struct flags {
	const char *sign;
	const char *encrypt;
};

static const struct setting flags[] = {
	SETTING("sign", as_text, struct flags, sign, NULL,
		"Write a new Ed25519 signing key to this file, and its public key to FILE.pub."),
	SETTING("encrypt", as_text, struct flags, encrypt, NULL,
		"Write a new encryption key to this file."),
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
	struct err err;
	int rc = 0;

	if (!given->sign && !given->encrypt)
		return usage_error("say which key to make: --sign FILE or --encrypt FILE");
	if (given->sign)
		rc = make_signing_key(invocation->arena, given->sign, &err);
	if (rc == 0 && given->encrypt)
		rc = make_encryption_key(given->encrypt, &err);
	return rc == 0 ? EXIT_DONE : command_fail(EXIT_FAILED, &err);
}

const struct command keygen_command = {
	.name = "keygen",
	.usage = "--sign FILE | --encrypt FILE",
	.summary = "Make a key that signs or encrypts a spool.",
	.flags = flags,
	.size = sizeof(struct flags),
	.run = run,
};
