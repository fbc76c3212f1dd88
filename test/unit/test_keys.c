#include "core/base/file.h"
#include "spool/keys.h"
#include "test/unit/support/unit.h"

#include <stdio.h>
#include <unistd.h>

struct fixture {
	struct arena arena;
	char folder[32];
	struct buf sealed;
	struct buf plain;
	struct err err;
};

static int set_up(void **state)
{
	struct fixture *fixture = *state = mem_alloc(sizeof(*fixture));

	snprintf(fixture->folder, sizeof(fixture->folder), "/tmp/holdfast-keys-XXXXXX");
	return mkdtemp(fixture->folder) ? 0 : -1;
}

static int tear_down(void **state)
{
	struct fixture *fixture = *state;

	arena_free(&fixture->arena);
	int rc = rmdir(fixture->folder);
	buf_free(&fixture->sealed);
	buf_free(&fixture->plain);
	free(fixture);
	return rc;
}

static void remove_file(void *path)
{
	unlink(path);
}

static const char *path_of(struct fixture *fixture, const char *name)
{
	char *path = arena_printf(&fixture->arena, "%s/%s", fixture->folder, name);

	arena_defer(&fixture->arena, remove_file, path);
	return path;
}

static const char *new_key(struct fixture *fixture, const char *name)
{
	const char *path = path_of(fixture, name);

	assert_int_equal(encryption_key_generate(path, &fixture->err), 0);
	return path;
}

static struct keyring *ring_of(struct fixture *fixture, const char *first, const char *second)
{
	struct text_list paths = {(const char *[]){first, second}, second ? 2 : 1};
	struct keyring *ring;

	assert_int_equal(keyring_load(&ring, &fixture->arena, paths, &fixture->err), 0);
	return ring;
}

static int open_sealed(struct fixture *fixture, const struct keyring *ring, struct str context)
{
	return keyring_open(ring, &fixture->plain, context, buf_str(&fixture->sealed),
			    &fixture->err);
}

static void a_signature_holds_for_its_message_only(void **state)
{
	struct fixture *fixture = *state;
	const char *path = path_of(fixture, "sign");
	const char *public_path = path_of(fixture, "sign.pub");
	uint8_t signature[SIGNATURE_SIZE];
	struct signing_key *key;
	struct public_key public;

	assert_int_equal(signing_key_generate(path, public_path, &fixture->err), 0);
	assert_int_equal(signing_key_load(&key, &fixture->arena, path, &fixture->err), 0);
	assert_int_equal(public_key_load(&public, public_path, &fixture->err), 0);
	signing_key_sign(key, STR("head"), signature);
	assert_true(public_key_verify(&public, STR("head"), signature));
	assert_false(public_key_verify(&public, STR("heal"), signature));

	assert_int_equal(public_key_load(&public, path, &fixture->err), -EINVAL);
	assert_int_equal(signing_key_load(&key, &fixture->arena, public_path, &fixture->err),
			 -EINVAL);
}

static void an_older_key_still_opens_and_a_missing_one_is_not_damage(void **state)
{
	struct fixture *fixture = *state;
	const char *older = new_key(fixture, "older");
	const char *newer = new_key(fixture, "newer");

	keyring_seal(ring_of(fixture, older, NULL), &fixture->sealed, STR("block"), STR("text"));
	assert_int_equal(open_sealed(fixture, ring_of(fixture, newer, NULL), STR("block")),
			 -ENOKEY);
	assert_int_equal(open_sealed(fixture, NULL, STR("block")), -ENOKEY);
	assert_int_equal(open_sealed(fixture, ring_of(fixture, newer, older), STR("block")), 0);
	assert_str(buf_str(&fixture->plain), "text");
}

static void any_change_to_sealed_bytes_is_noticed(void **state)
{
	struct fixture *fixture = *state;
	struct keyring *ring = ring_of(fixture, new_key(fixture, "key"), NULL);

	keyring_seal(ring, &fixture->sealed, STR("block"), STR("text"));
	assert_int_equal(open_sealed(fixture, ring, STR("other")), -EBADMSG);
	for (size_t i = KEY_ID_SIZE; i < fixture->sealed.len; i++) {
		fixture->sealed.data[i] ^= 1;
		assert_int_equal(open_sealed(fixture, ring, STR("block")), -EBADMSG);
		fixture->sealed.data[i] ^= 1;
	}
	while (fixture->sealed.len > 0) {
		fixture->sealed.len--;
		assert_int_equal(open_sealed(fixture, ring, STR("block")), -EBADMSG);
	}
	assert_int_equal(fixture->plain.len, 0);
}

static void clones_never_encrypt_alike(void **state)
{
	struct fixture *fixture = *state;
	const char *path = new_key(fixture, "key");
	struct str text = STR("the same text on both devices");

	keyring_seal(ring_of(fixture, path, NULL), &fixture->sealed, STR(""), text);
	size_t size = fixture->sealed.len;
	keyring_seal(ring_of(fixture, path, NULL), &fixture->sealed, STR(""), text);
	const char *ciphertext = fixture->sealed.data + size - 16 - text.len;
	assert_memory_not_equal(ciphertext, ciphertext + size, text.len);
}

static void a_key_saved_by_an_editor_is_the_same_key(void **state)
{
	struct fixture *fixture = *state;
	const char *path = new_key(fixture, "key");
	struct key_id id = keyring_current(ring_of(fixture, path, NULL));

	assert_int_equal(file_read(path, KIB, &fixture->plain, &fixture->err), 0);
	FILE *file = fopen(path, "w");
	assert_true(fprintf(file, "\xef\xbb\xbf%.64s\r\n\r\n", fixture->plain.data) > 0);
	assert_int_equal(fclose(file), 0);
	assert_true(keyring_has(ring_of(fixture, path, NULL), &id));
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

int main(void)
{
	const struct CMUnitTest tests[] = {
		TEST(a_signature_holds_for_its_message_only),
		TEST(an_older_key_still_opens_and_a_missing_one_is_not_damage),
		TEST(any_change_to_sealed_bytes_is_noticed),
		TEST(clones_never_encrypt_alike),
		TEST(a_key_saved_by_an_editor_is_the_same_key),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
