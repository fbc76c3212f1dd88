#include "core/wire/forward_handshake.h"

#include "core/base/utf8.h"
#include "core/event/msgpack.h"

#include <openssl/crypto.h>
#include <openssl/sha.h>
#include <sys/utsname.h>

enum { PING_HOST = 1, PING_SALT, PING_DIGEST, PING_USER, PING_PASSWORD, PING_PARTS };
enum { PONG_ACCEPTED = 1, PONG_REASON, PONG_HOST, PONG_DIGEST, PONG_PARTS };
enum { HELO_OPTIONS = 1, HELO_PARTS };

const struct setting forward_identity_settings[] = {
	SETTING("shared_key", as_text, struct forward_identity, shared_key, NULL,
		"Both ends prove that they hold this key before any event is sent. It does not "
		"encrypt: use ssl for that.",
		.secret = true),
	SETTING("self_hostname", as_text, struct forward_identity, hostname, NULL,
		"This end's name in the shared_key handshake, which must differ from the other "
		"end's. By default it is made from the machine's name."),
	SETTING("username", as_text, struct forward_identity, username, NULL,
		"The user that the sender logs in as during the shared_key handshake."),
	SETTING("password", as_text, struct forward_identity, password, NULL,
		"The password of that user.", .secret = true),
	SETTINGS_END,
};

int forward_identity_check(struct forward_identity *identity, struct conf_node *node,
			   const char *suffix, struct err *err)
{
	struct utsname machine;

	if (identity->shared_key && !identity->shared_key[0])
		return conf_error(conf_at(node, "shared_key"), err, "the key is empty");
	if (!identity->username != !identity->password)
		return conf_error(node, err, "set both username and password, or neither");
	if (identity->username && !identity->shared_key)
		return conf_error(conf_at(node, "username"), err, "a login needs shared_key too");
	if (identity->hostname)
		return 0;
	if (uname(&machine) != 0)
		return err_errno(err, "read the machine's name");
	identity->hostname = arena_printf(node->arena, "%s%s", machine.nodename, suffix);
	return 0;
}

static struct str text_or_empty(const char *text)
{
	return str_from(text ? text : "");
}

static struct str digest(struct arena *arena, struct str a, struct str b, struct str c,
			 struct str d)
{
	unsigned char hash[SHA512_DIGEST_LENGTH];
	struct buf text = {0};

	buf_add_str(&text, a);
	buf_add_str(&text, b);
	buf_add_str(&text, c);
	buf_add_str(&text, d);
	mem_check(SHA512((const unsigned char *)buf_cstr(&text), text.len, hash));
	text.len = 0;
	buf_add_hex(&text, str_of(hash, sizeof(hash)));
	return arena_take(arena, &text);
}

static bool same_digest(struct str a, struct str b)
{
	return a.len == b.len && CRYPTO_memcmp(a.ptr, b.ptr, a.len) == 0;
}

static struct str text_of(const struct value *value)
{
	return value && value->type == VALUE_STRING ? value->text : STR("");
}

static struct str part(const struct value *message, size_t index)
{
	return text_of(&message->members[index].value);
}

static bool parse(struct str bytes, struct str name, uint32_t parts, struct arena *arena,
		  struct value *message)
{
	struct err ignored;

	return msgpack_take_value(&(struct byte_reader){.rest = bytes}, arena, message, &ignored) ==
		       0 &&
	       message->type == VALUE_ARRAY && message->count >= parts &&
	       str_equal(part(message, 0), name);
}

void forward_add_helo(struct buf *out, const struct forward_challenge *challenge)
{
	msgpack_packer packer = msgpack_packer_into(out);

	msgpack_pack_array(&packer, HELO_PARTS);
	msgpack_add_text(&packer, STR("HELO"));
	msgpack_pack_map(&packer, 3);
	msgpack_add_text(&packer, STR("nonce"));
	msgpack_pack_bin_with_body(&packer, challenge->nonce, sizeof(challenge->nonce));
	msgpack_add_text(&packer, STR("auth"));
	msgpack_pack_bin_with_body(&packer, challenge->auth, sizeof(challenge->auth));
	msgpack_add_text(&packer, STR("keepalive"));
	msgpack_pack_true(&packer);
}

/* Returns why the client is refused, or NULL and the server's own proof. */
static const char *check_ping(struct arena *arena, struct str bytes,
			      const struct forward_identity *server,
			      const struct forward_challenge *challenge, struct str *proof)
{
	struct str nonce = str_of(challenge->nonce, sizeof(challenge->nonce));
	struct str auth = str_of(challenge->auth, sizeof(challenge->auth));
	struct str key = str_from(server->shared_key);
	struct value ping;

	if (!parse(bytes, STR("PING"), PING_PARTS, arena, &ping))
		return "the sender must prove that it has the shared key";
	struct str salt = part(&ping, PING_SALT);
	if (!same_digest(part(&ping, PING_DIGEST),
			 digest(arena, salt, part(&ping, PING_HOST), nonce, key)))
		return "the shared key is wrong";
	if (server->username && !same_digest(part(&ping, PING_PASSWORD),
					     digest(arena, auth, str_from(server->username),
						    text_or_empty(server->password), STR(""))))
		return "the username or password is wrong";
	*proof = digest(arena, salt, str_from(server->hostname), nonce, key);
	return NULL;
}

int forward_answer_ping(struct buf *out, struct str ping, const struct forward_identity *server,
			const struct forward_challenge *challenge, struct err *err)
{
	msgpack_packer packer = msgpack_packer_into(out);
	struct arena arena = {0};
	struct str proof = STR("");
	const char *refusal = check_ping(&arena, ping, server, challenge, &proof);

	msgpack_pack_array(&packer, PONG_PARTS);
	msgpack_add_text(&packer, STR("PONG"));
	(refusal ? msgpack_pack_false : msgpack_pack_true)(&packer);
	msgpack_add_text(&packer, text_or_empty(refusal));
	msgpack_add_text(&packer, refusal ? STR("") : str_from(server->hostname));
	msgpack_add_text(&packer, proof);
	arena_free(&arena);
	return refusal ? err_set(err, -EACCES, "%s", refusal) : 0;
}

bool forward_is_helo(struct str bytes)
{
	struct byte_reader in = {.rest = bytes};

	return msgpack_take_token(&in).kind == TOKEN_ARRAY &&
	       str_equal(msgpack_take_token(&in).bytes, STR("HELO"));
}

int forward_answer_helo(struct buf *out, struct str helo, const struct forward_identity *client,
			struct str salt, struct buf *nonce, struct err *err)
{
	msgpack_packer packer = msgpack_packer_into(out);
	struct arena arena = {0};
	struct value message;

	if (!parse(helo, STR("HELO"), HELO_PARTS, &arena, &message)) {
		arena_free(&arena);
		return err_set(err, -EBADMSG, "the receiver did not begin the Forward handshake");
	}
	const struct value *options = &message.members[HELO_OPTIONS].value;
	struct str auth = text_of(value_get(options, STR("auth")));
	struct str host = str_from(client->hostname);
	struct str user = text_or_empty(auth.len ? client->username : NULL);
	struct str password = text_or_empty(client->password);

	nonce->len = 0;
	buf_add_str(nonce, text_of(value_get(options, STR("nonce"))));
	msgpack_pack_array(&packer, PING_PARTS);
	msgpack_add_text(&packer, STR("PING"));
	msgpack_add_text(&packer, host);
	msgpack_add_text(&packer, salt);
	msgpack_add_text(&packer,
			 digest(&arena, salt, host, buf_str(nonce), str_from(client->shared_key)));
	msgpack_add_text(&packer, user);
	msgpack_add_text(&packer,
			 user.len ? digest(&arena, auth, user, password, STR("")) : STR(""));
	arena_free(&arena);
	return 0;
}

static int refused(struct str reason, struct err *err)
{
	struct buf shown = {0};

	utf8_add_printable(&shown, str_head(reason, 200));
	err_set(err, -EACCES, "the receiver refused the handshake: %s", buf_cstr(&shown));
	buf_free(&shown);
	return -EACCES;
}

static bool is_true(const struct value *value)
{
	return value->type == VALUE_BOOL && value->boolean;
}

int forward_check_pong(struct str pong, const struct forward_identity *client, struct str salt,
		       struct str nonce, struct err *err)
{
	struct arena arena = {0};
	struct value message;
	int rc = 0;

	if (!parse(pong, STR("PONG"), PONG_PARTS, &arena, &message))
		rc = err_set(err, -EBADMSG, "the receiver did not finish the Forward handshake");
	else if (!is_true(&message.members[PONG_ACCEPTED].value))
		rc = refused(part(&message, PONG_REASON), err);
	/* Anyone can send our own proof back under our own name. */
	else if (str_equal(part(&message, PONG_HOST), str_from(client->hostname)))
		rc = err_set(err, -EACCES, "the receiver has our name: change self_hostname");
	else if (!same_digest(part(&message, PONG_DIGEST),
			      digest(&arena, salt, part(&message, PONG_HOST), nonce,
				     str_from(client->shared_key))))
		rc = err_set(err, -EACCES, "the receiver does not have the shared key");
	arena_free(&arena);
	return rc;
}
