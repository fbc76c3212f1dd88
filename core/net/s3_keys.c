#include "core/net/s3_keys.h"

#include "core/base/file.h"
#include "core/base/secret.h"
#include "core/base/utf8.h"

#include <ctype.h>
#include <strings.h>

static const char **member_named(struct s3_keys *keys, const char *name)
{
	if (strcasecmp(name, "aws_access_key_id") == 0)
		return &keys->id;
	if (strcasecmp(name, "aws_secret_access_key") == 0)
		return &keys->secret;
	return strcasecmp(name, "aws_session_token") == 0 ? &keys->token : NULL;
}

/* No key has a space or a quote, so a comment or quotes around it are not part of it. */
static struct str value_of(struct str text)
{
	struct str value;

	text = str_trim(text);
	if (str_take_char(&text, '"'))
		str_cut(&text, '"', &value);
	else
		value = str_take_while(&text, isgraph);
	return value;
}

static void parse_profile(struct s3_keys *keys, struct str rest, const char *profile)
{
	bool is_in_profile = false;

	while (rest.len) {
		struct str line;
		struct str name;

		str_cut(&rest, '\n', &line);
		line = str_trim(line);
		if (str_take_char(&line, '[')) {
			str_cut(&line, ']', &name);
			is_in_profile = str_equal(str_trim(name), str_from(profile));
		} else if (is_in_profile && str_cut(&line, '=', &name) && value_of(line).len) {
			const char **member =
				member_named(keys, arena_copy(&keys->arena, str_trim(name)).ptr);

			if (member)
				*member = arena_copy(&keys->arena, value_of(line)).ptr;
		}
	}
}

static int read_file(struct s3_keys *keys, const struct s3_config *config, struct err *err)
{
	struct buf text = {0};
	int rc = file_read(config->credentials_file, MIB, &text, err);

	if (rc == 0)
		parse_profile(keys, utf8_without_bom(buf_str(&text)), config->profile);
	buf_free(&text);
	if (rc != 0)
		return err_prefix(err, -EACCES,
				  "no keys are given, as in AWS_ACCESS_KEY_ID and "
				  "AWS_SECRET_ACCESS_KEY, nor in a file");
	if (!keys->id || !keys->secret)
		return err_set(err, -EACCES,
			       "%s has no section [%s] with aws_access_key_id and "
			       "aws_secret_access_key",
			       config->credentials_file, config->profile);
	return 0;
}

/* They go into headers. */
static bool accept_key(const char *key)
{
	struct str rest = key ? str_from(key) : STR("");

	secret_register(rest);
	str_take_while(&rest, isgraph);
	return rest.len == 0;
}

int s3_keys_refresh(struct s3_keys *keys, const struct s3_config *config, struct err *err)
{
	uint64_t stamp = config->access_key_id ? 0 : file_stamp(config->credentials_file, 0);

	if (keys->id && stamp == keys->file_stamp)
		return 0;
	arena_free(&keys->arena);
	*keys = (struct s3_keys){.file_stamp = stamp};

	int rc = 0;
	if (config->access_key_id)
		*keys = (struct s3_keys){.id = config->access_key_id,
					 .secret = config->secret_access_key,
					 .token = config->session_token};
	else
		rc = read_file(keys, config, err);
	if (rc == 0 &&
	    !(accept_key(keys->id) && accept_key(keys->secret) && accept_key(keys->token)))
		rc = err_set(err, -EACCES,
			     "a key or session token has a space or a control character in it");
	if (rc != 0)
		keys->id = NULL;
	return rc;
}
