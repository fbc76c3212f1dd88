#include "spool/format/head.h"

#include "core/base/clock.h"
#include "core/base/report.h"

#include <inttypes.h>
#include <openssl/crypto.h>

static void report_hex(cJSON *object, const char *name, const uint8_t *bytes, size_t size)
{
	struct buf text = {0};

	buf_add_hex(&text, str_of(bytes, size));
	report_text(object, name, buf_cstr(&text));
	buf_free(&text);
}

static bool get_hex(const cJSON *object, const char *name, uint8_t *bytes, size_t size)
{
	const char *text = report_get_text(object, name);

	return text && strlen(text) == 2 * size &&
	       OPENSSL_hexstr2buf_ex(bytes, size, NULL, text, '\0');
}

void report_hash(cJSON *object, const char *name, const struct hash *hash)
{
	report_hex(object, name, hash->bytes, HASH_SIZE);
}

cJSON *head_describe(const struct chain_position *chain, uint64_t end_seq)
{
	cJSON *json = cJSON_CreateObject();

	report_count(json, "link", chain->link);
	report_hash(json, "hash", &chain->hash);
	report_count(json, "end_seq", end_seq);
	return json;
}

static struct buf statement(const struct head *head)
{
	struct buf text = {0};

	buf_printf(&text, "holdfast head 1\n%" PRIu64 "\n", head->chain.link);
	buf_add_hex(&text, str_of(head->chain.hash.bytes, HASH_SIZE));
	buf_printf(&text, "\n%" PRIu64 "\n", head->end_seq);
	buf_add_hex(&text, str_of(head->missing_hash.bytes, HASH_SIZE));
	buf_printf(&text, "\n%" PRId64 "\n", head->time_ns / NS_PER_MS);
	return text;
}

char *head_sign(struct head *head, const struct signing_key *key)
{
	struct buf text = statement(head);
	cJSON *json = head_describe(&head->chain, head->end_seq);

	head->key = public_key_id(signing_key_public(key));
	signing_key_sign(key, buf_str(&text), head->signature);
	buf_free(&text);
	report_hash(json, "holes", &head->missing_hash);
	report_time(json, "time", head->time_ns);
	report_hex(json, "key", head->key.bytes, KEY_ID_SIZE);
	report_hex(json, "signature", head->signature, SIGNATURE_SIZE);

	char *printed = mem_check(cJSON_PrintUnformatted(json));
	cJSON_Delete(json);
	return printed;
}

bool head_from_json(struct head *head, const cJSON *json)
{
	head->chain.link = report_get_count(json, "link");
	head->end_seq = report_get_count(json, "end_seq");
	head->time_ns = report_get_time(json, "time");
	return cJSON_IsNumber(report_get(json, "link")) &&
	       cJSON_IsNumber(report_get(json, "end_seq")) &&
	       get_hex(json, "hash", head->chain.hash.bytes, HASH_SIZE) &&
	       get_hex(json, "holes", head->missing_hash.bytes, HASH_SIZE) &&
	       get_hex(json, "key", head->key.bytes, KEY_ID_SIZE) &&
	       get_hex(json, "signature", head->signature, SIGNATURE_SIZE);
}

bool head_parse(struct head *head, struct str text)
{
	cJSON *json = cJSON_ParseWithLength(text.ptr, text.len);
	bool is_head = head_from_json(head, json);

	cJSON_Delete(json);
	return is_head;
}

bool head_is_signed_by(const struct head *head, const struct public_key *key)
{
	struct buf text = statement(head);
	bool is_valid = public_key_verify(key, buf_str(&text), head->signature);

	buf_free(&text);
	return is_valid;
}
