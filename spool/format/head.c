#include "spool/format/head.h"

#include "core/base/clock.h"
#include "core/base/report.h"
#include "spool/format/state.h"

#include <inttypes.h>
#include <openssl/crypto.h>
#include <stdio.h>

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

/* The signed text has no lines for the spool and its classes: they are hashed with the ledger. */
static struct hash holes_of(const struct head *head)
{
	struct buf text = {0};

	if (head->format < 2)
		return head->ledger_hash;
	buf_add_hex(&text, str_of(head->ledger_hash.bytes, HASH_SIZE));
	buf_add_char(&text, ' ');
	buf_add_hex(&text, str_of(head->spool.bytes, sizeof(head->spool.bytes)));
	ARRAY_EACH (end, &head->classes) {
		buf_printf(&text, "\n%s %" PRIu64 " ", end->name, end->chain.link);
		buf_add_hex(&text, str_of(end->chain.hash.bytes, HASH_SIZE));
		buf_printf(&text, " %" PRIu64, end->end_seq);
	}
	struct hash hash = hash_of(buf_str(&text));
	buf_free(&text);
	return hash;
}

static struct buf statement(const struct head *head)
{
	struct hash holes = holes_of(head);
	struct buf text = {0};

	buf_printf(&text, "holdfast head 1\n%" PRIu64 "\n", head->chain.link);
	buf_add_hex(&text, str_of(head->chain.hash.bytes, HASH_SIZE));
	buf_printf(&text, "\n%" PRIu64 "\n", head->end_seq);
	buf_add_hex(&text, str_of(holes.bytes, HASH_SIZE));
	buf_printf(&text, "\n%" PRId64 "\n", head->time_ns / NS_PER_MS);
	return text;
}

char *head_sign(struct head *head, const struct signing_key *key)
{
	struct buf text = statement(head);
	struct hash holes = holes_of(head);
	cJSON *json = head_describe(&head->chain, head->end_seq);

	head->key = public_key_id(signing_key_public(key));
	signing_key_sign(key, buf_str(&text), head->signature);
	buf_free(&text);

	cJSON *classes = cJSON_AddArrayToObject(json, "classes");
	ARRAY_EACH (end, &head->classes) {
		cJSON *entry = head_describe(&end->chain, end->end_seq);

		report_text(entry, "name", end->name);
		cJSON_AddItemToArray(classes, entry);
	}
	report_hex(json, "spool", head->spool.bytes, sizeof(head->spool.bytes));
	report_hash(json, "missing", &head->ledger_hash);
	report_hash(json, "holes", &holes);
	report_time(json, "time", head->time_ns);
	report_hex(json, "key", head->key.bytes, KEY_ID_SIZE);
	report_hex(json, "signature", head->signature, SIGNATURE_SIZE);

	char *printed = mem_check(cJSON_PrintUnformatted(json));
	cJSON_Delete(json);
	return printed;
}

static bool get_end(const cJSON *json, struct chain_position *chain, uint64_t *end_seq)
{
	chain->link = report_get_count(json, "link");
	*end_seq = report_get_count(json, "end_seq");
	return cJSON_IsNumber(report_get(json, "link")) &&
	       cJSON_IsNumber(report_get(json, "end_seq")) &&
	       get_hex(json, "hash", chain->hash.bytes, HASH_SIZE);
}

static bool get_classes(struct head *head, const cJSON *list)
{
	const cJSON *entry;

	cJSON_ArrayForEach (entry, list) {
		const char *name = report_get_text(entry, "name");
		struct class_head *end = array_add(&head->classes);

		if (head->classes.count >= MAX_CLASSES || !name ||
		    !class_name_is_valid(str_from(name)) ||
		    !get_end(entry, &end->chain, &end->end_seq))
			return false;
		snprintf(end->name, sizeof(end->name), "%s", name);
	}
	return true;
}

bool head_from_json(struct head *head, const cJSON *json)
{
	bool has_classes = report_get(json, "missing");

	*head = (struct head){has_classes ? 2 : 1, .time_ns = report_get_time(json, "time")};
	if (get_end(json, &head->chain, &head->end_seq) &&
	    get_hex(json, has_classes ? "missing" : "holes", head->ledger_hash.bytes, HASH_SIZE) &&
	    get_hex(json, "key", head->key.bytes, KEY_ID_SIZE) &&
	    get_hex(json, "signature", head->signature, SIGNATURE_SIZE) &&
	    (!has_classes ||
	     (get_hex(json, "spool", head->spool.bytes, sizeof(head->spool.bytes)) &&
	      get_classes(head, report_get(json, "classes")))))
		return true;
	head_free(head);
	return false;
}

void head_free(struct head *head)
{
	free(head->classes.items);
	*head = (struct head){0};
}

struct class_head head_of_class(const struct head *head, const char *name)
{
	if (strcmp(name, DEFAULT_CLASS_NAME) == 0)
		return (struct class_head){DEFAULT_CLASS_NAME, head->chain, head->end_seq};
	ARRAY_EACH (end, &head->classes)
		if (strcmp(end->name, name) == 0)
			return *end;
	return (struct class_head){0};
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

bool head_covers_ledger(const struct head *head, struct ledger *ledger)
{
	struct hash hash = ledger_hash_signed(ledger, head->format);

	return hash_equal(&hash, &head->ledger_hash);
}

bool heads_are_of_different_spools(const struct head *a, const struct head *b)
{
	return a->format >= 2 && b->format >= 2 &&
	       memcmp(a->spool.bytes, b->spool.bytes, sizeof(a->spool.bytes)) != 0;
}
