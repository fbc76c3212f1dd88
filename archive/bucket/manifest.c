#include "archive/bucket/manifest.h"

#include "archive/common.h"
#include "core/base/report.h"
#include "spool/format/head.h"

static void report_id(cJSON *json, const struct object_id *id)
{
	struct buf hex = {0};

	buf_add_hex(&hex, str_of(id->writer, WRITER_ID_SIZE));
	report_text(json, "writer", buf_cstr(&hex));
	report_count(json, "number", id->number);
	buf_free(&hex);
}

static void report_object(cJSON *json, const struct manifest *manifest)
{
	const struct object_summary *object = &manifest->object;
	struct arena arena = {0};

	report_text(json, "key", object_key(&arena, "", &manifest->id, manifest->key_time_ns));
	report_hash(json, "sha256", &object->hash);
	report_count(json, "size", object->size);
	report_count(json, "events", object->events);
	report_count(json, "first_seq", object->first_seq);
	report_count(json, "last_seq", object->last_seq);
	archive_report_times(json, object->times);
	report_time(json, "retain_until", manifest->retain_until_ns);
	arena_free(&arena);
}

static void report_links(cJSON *list, const struct manifest_link *links)
{
	for (const struct manifest_link *link = links; link < links + MOST_LINKS; link++) {
		if (link->id.number == 0)
			continue;
		cJSON *item = report_item(list);

		report_id(item, &link->id);
		report_hash(item, "sha256", &link->hash);
		report_time(item, "needed_until", link->needed_until_ns);
	}
}

static void add_signature_line(struct buf *out, const struct public_key *key,
			       const uint8_t *signature)
{
	buf_add_str(out, STR("{\"public_key\":\""));
	buf_add_base64(out, str_of(key->bytes, PUBLIC_KEY_SIZE));
	buf_add_str(out, STR("\",\"signature\":\""));
	buf_add_base64(out, str_of(signature, SIGNATURE_SIZE));
	buf_add_str(out, STR("\"}\n"));
}

void manifest_encode(struct buf *out, const struct manifest *manifest,
		     const struct signing_key *key)
{
	cJSON *json = cJSON_CreateObject();
	uint8_t signature[SIGNATURE_SIZE];
	size_t start = out->len;

	report_count(json, "format", ARCHIVE_FORMAT);
	report_time(json, "created_at", manifest->created_ns);
	report_text(json, "host", manifest->host);
	report_text(json, "output", manifest->output);
	report_text(json, "class", manifest->class_name);
	report_id(json, &manifest->id);
	report_object(cJSON_AddObjectToObject(json, "object"), manifest);
	report_count(json, "end_seq", manifest->end_seq);
	cJSON_AddItemReferenceToObject(json, "gaps", manifest->gaps);
	report_links(cJSON_AddArrayToObject(json, "previous"), manifest->previous);

	char *text = cJSON_PrintUnformatted(json);
	buf_printf(out, "%s\n", text);
	free(text);
	cJSON_Delete(json);
	if (!key)
		return;
	signing_key_sign(key, str_skip(buf_str(out), start), signature);
	add_signature_line(out, signing_key_public(key), signature);
}

static struct str text_of(const cJSON *json, const char *name)
{
	const char *text = report_get_text(json, name);

	return text ? str_from(text) : STR("");
}

static bool read_id(struct object_id *id, const cJSON *json)
{
	id->number = report_get_count(json, "number");
	return id->number && str_from_hex(text_of(json, "writer"), id->writer, WRITER_ID_SIZE);
}

static bool read_hash(struct hash *hash, const cJSON *json)
{
	return str_from_hex(text_of(json, "sha256"), hash->bytes, HASH_SIZE);
}

static bool read_object(struct manifest *manifest, struct arena *arena, const cJSON *json)
{
	struct key_parts key =
		key_parse(arena, arena_printf(arena, "/%s", text_of(json, "key").ptr));

	manifest->key_time_ns = key.time_ns;
	manifest->retain_until_ns = report_get_time(json, "retain_until");
	manifest->object = (struct object_summary){.size = report_get_count(json, "size"),
						   .events = report_get_count(json, "events"),
						   .first_seq = report_get_count(json, "first_seq"),
						   .last_seq = report_get_count(json, "last_seq"),
						   .times = archive_get_times(json)};
	return key.kind == KEY_OBJECT && object_id_equal(&key.id, &manifest->id) &&
	       read_hash(&manifest->object.hash, json);
}

static bool read_links(struct manifest_link *links, const cJSON *json)
{
	struct manifest_link *link = links;

	REPORT_EACH (item, json, "previous") {
		if (link == links + MOST_LINKS || !read_id(&link->id, item) ||
		    !read_hash(&link->hash, item))
			return false;
		(link++)->needed_until_ns = report_get_time(item, "needed_until");
	}
	return true;
}

/* No signature covers this line, so it must be exactly what its two values make. */
static bool read_signature(struct manifest *manifest, struct str statement, struct str line)
{
	cJSON *json = cJSON_ParseWithLength(line.ptr, line.len);
	struct buf key = {0};
	struct buf signature = {0};
	struct buf expected = {0};

	if (buf_add_from_base64(&key, text_of(json, "public_key")) && key.len == PUBLIC_KEY_SIZE &&
	    buf_add_from_base64(&signature, text_of(json, "signature")) &&
	    signature.len == SIGNATURE_SIZE) {
		const uint8_t *bytes = (const uint8_t *)signature.data;

		memcpy(manifest->signer.bytes, key.data, PUBLIC_KEY_SIZE);
		add_signature_line(&expected, &manifest->signer, bytes);
		manifest->is_signed = str_equal(line, buf_str(&expected)) &&
				      public_key_verify(&manifest->signer, statement, bytes);
	}
	cJSON_Delete(json);
	buf_free(&key);
	buf_free(&signature);
	buf_free(&expected);
	return manifest->is_signed;
}

int manifest_decode(struct manifest *manifest, struct arena *arena, struct str bytes,
		    struct err *err)
{
	struct str rest = bytes;
	struct str line;
	bool is_whole = str_cut(&rest, '\n', &line);
	cJSON *json;
	int rc = archive_parse_manifest(&json, arena, line, err);

	*manifest = (struct manifest){.class_name = text_of(json, "class").ptr,
				      .host = text_of(json, "host").ptr,
				      .output = text_of(json, "output").ptr,
				      .created_ns = report_get_time(json, "created_at"),
				      .end_seq = report_get_count(json, "end_seq"),
				      .gaps = report_get(json, "gaps"),
				      .hash = hash_of(bytes)};
	if (rc != 0)
		return rc;
	if (rest.len && !read_signature(manifest, str_head(bytes, line.len + 1), rest))
		return err_set(err, -EBADMSG, "it was changed: it does not match its signature");
	if (!is_whole || !read_id(&manifest->id, json) ||
	    !read_object(manifest, arena, report_get(json, "object")) ||
	    !read_links(manifest->previous, json))
		return err_set(err, -EBADMSG, "it was changed or added: it is no manifest");
	return 0;
}

struct manifest_link manifest_link_to(const struct manifest *manifest)
{
	struct manifest_link link = {manifest->id, manifest->hash, manifest->retain_until_ns};

	for (size_t i = 0; link.needed_until_ns && i < MOST_LINKS; i++)
		link.needed_until_ns =
			MAX(link.needed_until_ns, manifest->previous[i].needed_until_ns);
	return link;
}
