#include "tools/cli/authority.h"

#include "core/base/array.h"
#include "core/base/file.h"
#include "core/base/random.h"
#include "core/net/certificate.h"
#include "spool/keys.h"

#include <ctype.h>
#include <inttypes.h>
#include <stdio.h>
#include <unistd.h>

struct planned {
	struct certificate_subject subject;
	const char *certificate_path;
	const char *key_path;
};

/* It is part of a file's name, and is typed in commands. */
static bool is_device_name(const char *name)
{
	for (const char *next = name; *next; next++)
		if (!isalnum((unsigned char)*next) && !strchr("._-:", *next))
			return false;
	return isalnum((unsigned char)name[0]) && strlen(name) <= LONGEST_COMMON_NAME;
}

int authority_check_names(const struct certificate_request *request, struct err *err)
{
	for (size_t i = 0; i < request->centre_hosts.count; i++)
		if (!certificate_is_host(request->centre_hosts.items[i]))
			return err_set(err, -EINVAL,
				       "--centre takes a host name or an IP address, without a "
				       "port, and not \"%.100s\"",
				       request->centre_hosts.items[i]);
	for (size_t i = 0; i < request->devices.count; i++) {
		const char *name = request->devices.items[i];

		if (!is_device_name(name))
			return err_set(
				err, -EINVAL,
				"--device takes up to %d ASCII letters and digits, with any of "
				". _ - : after the first, and not \"%.100s\"",
				LONGEST_COMMON_NAME, name);
		for (size_t earlier = 0; earlier < i; earlier++)
			if (strcmp(request->devices.items[earlier], name) == 0)
				return err_set(err, -EINVAL, "--device %s is given twice", name);
	}
	return 0;
}

static struct planned plan(const struct certificate_request *request, struct arena *arena,
			   enum certificate_role role, const char *name)
{
	static const char *const prefixes[] = {[CERTIFICATE_AUTHORITY] = "",
					       [CERTIFICATE_SERVER] = "centre-",
					       [CERTIFICATE_CLIENT] = "device-"};
	const char *stem = arena_printf(arena, "%s/%s%s", request->folder, prefixes[role], name);

	return (struct planned){.subject = {role, name, .valid_ms = request->valid_ms},
				.certificate_path = arena_printf(arena, "%s.pem", stem),
				.key_path = arena_printf(arena, "%s.key", stem)};
}

static int check_absent(const struct planned *planned, struct err *err)
{
	const char *paths[] = {planned->key_path, planned->certificate_path};

	for (size_t i = 0; i < ARRAY_SIZE(paths); i++)
		if (access(paths[i], F_OK) == 0)
			return err_set(err, -EEXIST, "%s exists, and is never overwritten",
				       paths[i]);
	return 0;
}

static int write_pair(const struct planned *planned, const struct certified_key *pair,
		      struct err *err)
{
	struct buf certificate = {0};
	struct buf key = {0};

	certificate_add_pem(&certificate, &key, pair);
	int rc = key_file_create(planned->key_path, 0600, buf_str(&key), err);
	if (rc == 0 && (rc = key_file_create(planned->certificate_path, 0644, buf_str(&certificate),
					     err)) != 0)
		unlink(planned->key_path);
	secret_wipe(&key);
	buf_free(&certificate);
	return rc;
}

static void describe(const struct planned *planned, const X509 *certificate)
{
	if (planned->subject.role == CERTIFICATE_AUTHORITY) {
		printf("Wrote %s: name it in ssl.certificate_authorities, at both ends.\n"
		       "Wrote %s: it can make any name, so keep it off the devices and the "
		       "centre.\n",
		       planned->certificate_path, planned->key_path);
		return;
	}
	printf("Wrote %s and %s: name them in the %s's ssl.certificate and ssl.key.\n",
	       planned->certificate_path, planned->key_path,
	       planned->subject.role == CERTIFICATE_CLIENT ? "output" : "input");
	if (planned->subject.role == CERTIFICATE_CLIENT)
		printf("Its fingerprint, for ssl.revoked: %s\n", tls_fingerprint(certificate).hex);
}

static int issue(const struct planned *planned, const struct certified_key *issuer, struct err *err)
{
	struct certified_key pair = {0};
	int rc = certificate_make(&pair, &planned->subject, issuer, err);

	if (rc == 0)
		rc = write_pair(planned, &pair, err);
	if (rc == 0)
		describe(planned, pair.certificate);
	certified_key_free(&pair);
	return rc;
}

static int read_authority(struct certified_key *authority, const struct planned *files,
			  const char *folder, struct err *err)
{
	struct buf certificate = {0};
	struct buf key = {0};
	int rc = tls_read_pem(&certificate, files->certificate_path, err);

	if (rc == -ENOENT)
		err_set(err, rc,
			"it has no ca.pem; `holdfast keygen --authority FOLDER` makes one");
	if (rc == 0)
		rc = key_file_read(files->key_path, &key, err);
	if (rc == 0)
		rc = certificate_read_issuer(authority, buf_str(&certificate), buf_str(&key), err);
	secret_wipe(&key);
	buf_free(&certificate);
	return rc == 0 ? 0 : err_prefix(err, rc, "the authority in %s", folder);
}

/* Its name is unlike any other's, so that two can be trusted while one replaces the other. */
static int make_authority(struct planned files, const char *folder, struct arena *arena,
			  struct err *err)
{
	uint32_t mark;
	int rc = check_absent(&files, err);

	random_fill(&mark, sizeof(mark));
	files.subject.name = arena_printf(arena, "Holdfast authority %08" PRIx32, mark);
	if (rc == 0)
		rc = file_make_folders(folder, 0700, err);
	return rc != 0 ? rc : issue(&files, NULL, err);
}

int authority_issue(const struct certificate_request *request, struct arena *arena, struct err *err)
{
	const struct planned own = plan(request, arena, CERTIFICATE_AUTHORITY, "ca");
	struct certified_key authority = {0};
	ARRAY(struct planned) all = {0};

	if (request->centre_hosts.count) {
		struct planned *centre = array_add(&all);

		*centre = plan(request, arena, CERTIFICATE_SERVER, request->centre_hosts.items[0]);
		centre->subject.name = "Holdfast centre"; /* a host may be too long for it */
		centre->subject.hosts = request->centre_hosts;
	}
	for (size_t i = 0; i < request->devices.count; i++)
		*array_add(&all) =
			plan(request, arena, CERTIFICATE_CLIENT, request->devices.items[i]);
	if (all.count == 0)
		return make_authority(own, request->folder, arena, err);

	int rc = read_authority(&authority, &own, request->folder, err);
	for (size_t i = 0; rc == 0 && i < all.count; i++)
		rc = check_absent(&all.items[i], err);
	for (size_t i = 0; rc == 0 && i < all.count; i++)
		rc = issue(&all.items[i], &authority, err);
	certified_key_free(&authority);
	free(all.items);
	return rc;
}
