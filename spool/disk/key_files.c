#include "spool/keys.h"

#include "core/base/file.h"
#include "core/base/log.h"
#include "core/base/random.h"
#include "core/base/utf8.h"

#include <fcntl.h>
#include <libgen.h>
#include <openssl/crypto.h>
#include <sys/stat.h>
#include <unistd.h>

#define LARGEST_KEY_FILE (8 * KIB)

void secret_wipe(struct buf *secret)
{
	if (secret->data)
		OPENSSL_cleanse(secret->data, secret->capacity);
	buf_free(secret);
}

/* What an editor may have put around a key is left out. */
static struct str key_text(const struct buf *contents)
{
	return str_trim(utf8_without_bom(buf_str(contents)));
}

int key_file_read(const char *path, struct buf *contents, struct err *err)
{
	struct stat info;

	/* Room for all that is read, so that growing leaves no copy behind. */
	buf_reserve(contents, 64 * KIB);
	int rc = file_read(path, LARGEST_KEY_FILE, contents, err);
	if (rc == 0 && stat(path, &info) == 0 && (info.st_mode & S_IROTH))
		log_warn("every user can read the key %s; restrict it with chmod o-r", path);
	return rc;
}

int key_file_create(const char *path, mode_t mode, struct str contents, struct err *err)
{
	int fd = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, mode);

	if (fd < 0 && errno == EEXIST)
		return err_set(err, -EEXIST, "%s exists, and a key is never overwritten", path);
	if (fd < 0)
		return err_errno(err, "create %s", path);
	int rc = 0;
	if (file_write_all(fd, contents) != 0 || fsync(fd) != 0)
		rc = err_errno(err, "write %s", path);
	close(fd);

	char *copy = mem_strdup(path);
	if (rc == 0)
		rc = file_sync_folder(dirname(copy), err);
	free(copy);
	if (rc != 0)
		unlink(path);
	return rc;
}

int signing_key_generate(const char *path, const char *public_path, struct err *err)
{
	struct buf private_pem = {0};
	struct buf public_pem = {0};

	signing_key_add_new(&private_pem, &public_pem);
	int rc = key_file_create(path, 0600, buf_str(&private_pem), err);
	if (rc == 0 && (rc = key_file_create(public_path, 0644, buf_str(&public_pem), err)) != 0)
		unlink(path);
	secret_wipe(&private_pem);
	buf_free(&public_pem);
	return rc;
}

int encryption_key_generate(const char *path, struct err *err)
{
	uint8_t secret[SECRET_SIZE];
	struct buf contents = {0};

	random_fill(secret, sizeof(secret));
	buf_reserve(&contents, 2 * sizeof(secret) + 1);
	buf_add_hex(&contents, str_of(secret, sizeof(secret)));
	buf_add_char(&contents, '\n');
	int rc = key_file_create(path, 0600, buf_str(&contents), err);
	OPENSSL_cleanse(secret, sizeof(secret));
	secret_wipe(&contents);
	return rc;
}

int signing_key_load(struct signing_key **key, struct arena *arena, const char *path,
		     struct err *err)
{
	struct buf contents = {0};
	int rc = key_file_read(path, &contents, err);

	*key = rc == 0 ? signing_key_parse(arena, key_text(&contents)) : NULL;
	secret_wipe(&contents);
	if (rc != 0)
		return err_prefix(err, rc, "signing key");
	if (!*key)
		return err_set(err, -EINVAL,
			       "%s is not an Ed25519 private key in PEM without a passphrase; "
			       "make one with `holdfast keygen --sign FILE`",
			       path);
	return 0;
}

int public_key_load(struct public_key *key, const char *path, struct err *err)
{
	struct buf contents = {0};
	int rc = file_read(path, LARGEST_KEY_FILE, &contents, err);
	bool is_key = rc == 0 && public_key_parse(key, key_text(&contents));

	secret_wipe(&contents); /* it may have been the private key by mistake */
	if (rc != 0)
		return err_prefix(err, rc, "public key");
	if (!is_key)
		return err_set(err, -EINVAL,
			       "%s is not an Ed25519 public key in PEM, such as the .pub file that "
			       "`holdfast keygen --sign` writes",
			       path);
	return 0;
}

int keyring_load(struct keyring **ring, struct arena *arena, struct text_list paths,
		 struct err *err)
{
	struct keyring *loaded = paths.count ? keyring_new(arena, paths.count) : NULL;

	*ring = NULL;
	for (size_t i = 0; i < paths.count; i++) {
		struct buf contents = {0};
		int rc = key_file_read(paths.items[i], &contents, err);
		bool is_key = rc == 0 && keyring_add(loaded, key_text(&contents));

		secret_wipe(&contents);
		if (rc != 0)
			return err_prefix(err, rc, "encryption key");
		if (!is_key)
			return err_set(err, -EINVAL,
				       "%s is not an encryption key, which is 64 hex digits; make "
				       "one with `holdfast keygen --encrypt FILE`",
				       paths.items[i]);
	}
	*ring = loaded;
	return 0;
}

bool key_is_listed(struct text_list names, const struct key_id *key)
{
	ARRAY_EACH (name, &names)
		if (strcmp(key_id_name(key).text, *name) == 0)
			return true;
	return false;
}
