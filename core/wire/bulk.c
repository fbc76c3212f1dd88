#include "core/wire/bulk.h"

#include "core/base/escape.h"
#include "core/base/report.h"
#include "core/base/utf8.h"
#include "core/event/identity.h"

#include <openssl/sha.h>

enum { LONGEST_ID = 512, LONGEST_REASON = 1000 };

/* An id that is too long would fail the whole request, and two that differ only in invalid bytes
 * would be taken for one. Their hashes do neither. */
static void add_id(struct buf *out, const struct event *event)
{
	unsigned char digest[SHA256_DIGEST_LENGTH];
	struct str trusted = event_trusted_id(event);

	if (trusted.len && trusted.len <= LONGEST_ID && utf8_is_valid(trusted)) {
		json_add_string(out, trusted);
		return;
	}
	buf_add_char(out, '"');
	if (trusted.len)
		buf_add_hex(out, str_of(mem_check(SHA256((const unsigned char *)trusted.ptr,
							 trusted.len, digest)),
					sizeof(digest)));
	else
		event_add_id(out, event);
	buf_add_char(out, '"');
}

void bulk_add_create(struct buf *out, const struct event *event, struct str index,
		     struct str pipeline)
{
	buf_add_str(out, STR("{\"create\":{\"_index\":"));
	json_add_string(out, index);
	buf_add_str(out, STR(",\"_id\":"));
	add_id(out, event);
	if (pipeline.len) {
		buf_add_str(out, STR(",\"pipeline\":"));
		json_add_string(out, pipeline);
	}
	buf_add_str(out, STR("}}\n"));
}

static const char *text_of(const cJSON *object, const char *name)
{
	const char *text = report_get_text(object, name);

	return text ? text : "";
}

/* Some faults of the cluster come as 400, like those of a document. Only the start of a reason is
 * compared, since the rest may quote the document. */
static bool blames_cluster(const char *type, const char *reason)
{
	static const char *const faults[][2] = {
		{"index_closed_exception", ""},
		{"cluster_block_exception", ""},
		{"validation_exception", ""}, /* the limit on shards */
		{"illegal_argument_exception", "Validation Failed"},
		{"illegal_argument_exception", "pipeline with id ["},
		{"illegal_argument_exception", "no write index is defined"},
	};

	for (size_t i = 0; i < ARRAY_SIZE(faults); i++) {
		if (strcmp(type, faults[i][0]) == 0 &&
		    str_starts_with(str_from(reason), str_from(faults[i][1])))
			return true;
	}
	return false;
}

static enum bulk_result classify(uint64_t status, const char *type, const char *reason)
{
	if ((status >= 200 && status < 300) || status == 409)
		return BULK_STORED;
	if (strcmp(type, "invalid_index_name_exception") == 0)
		return BULK_UNCLEAR;
	/* An ingest pipeline's `fail` comes as 500. */
	if (strcmp(type, "fail_processor_exception") == 0)
		return BULK_DOCUMENTS_FAULT;
	if ((status == 400 || status == 413 || status == 422) && !blames_cluster(type, reason))
		return BULK_DOCUMENTS_FAULT;
	return status == 429 || status == 503 ? BULK_BUSY : BULK_FAILED;
}

static struct bulk_item read_item(const cJSON *result, struct arena *arena)
{
	const cJSON *error = report_get(result, "error");
	const char *cause = text_of(report_get(error, "caused_by"), "reason");
	const char *type = text_of(error, "type");
	const char *reason = cJSON_IsString(error) ? error->valuestring : text_of(error, "reason");
	uint64_t status = report_get_count(result, "status");
	struct bulk_item item = {classify(status, type, reason), NULL};
	struct buf text = {0};

	/* The status is then that of the note about the failure, and the cause is not given. */
	if (strcmp(text_of(result, "failure_store"), "used") == 0)
		return (struct bulk_item){BULK_DOCUMENTS_FAULT,
					  "refused, and put in the data stream's failure store; "
					  "search STREAM::failures for the cause"};
	if (item.result == BULK_STORED)
		return item;
	buf_printf(&text, "status %u, %s: %s%s%s", (unsigned)status, *type ? type : "error", reason,
		   *cause ? ": " : "", cause);
	item.reason = arena_copy(arena, utf8_head(buf_str(&text), LONGEST_REASON)).ptr;
	buf_free(&text);
	return item;
}

/* The usual reply, whose tree would cost more than the request did. */
static bool says_all_created(struct str reply, size_t count)
{
	if (!str_take(&reply, STR("{\"items\":[")) &&
	    !str_take(&reply, STR("{\"errors\":false,\"items\":[")))
		return false;
	for (size_t i = 0; i < count; i++)
		if ((i > 0 && !str_take_char(&reply, ',')) ||
		    !str_take(&reply, STR("{\"create\":{\"status\":201}}")))
			return false;
	return str_equal(reply, STR("]}"));
}

static int parse_reply(struct bulk_item *items, size_t count, struct str reply, struct arena *arena,
		       struct err *err)
{
	cJSON *document = cJSON_ParseWithLength(reply.ptr, reply.len);
	const cJSON *list = report_get(document, "items");
	size_t found = (size_t)cJSON_GetArraySize(list);
	const cJSON *entry;
	int rc = 0;

	if (!cJSON_IsArray(list)) {
		rc = err_set(err, -EBADMSG, "not a reply to a bulk request");
	} else if (found != count) {
		rc = err_set(err, -EBADMSG, "the reply has %zu items for %zu events", found, count);
	} else {
		/* The one member of an entry is named after the action. */
		cJSON_ArrayForEach (entry, list)
			*items++ = read_item(entry->child, arena);
	}
	cJSON_Delete(document);
	return rc;
}

int bulk_read_reply(struct bulk_item *items, size_t count, struct str reply, struct arena *arena,
		    struct err *err)
{
	if (!says_all_created(reply, count))
		return parse_reply(items, count, reply, arena, err);
	for (size_t i = 0; i < count; i++)
		items[i] = (struct bulk_item){BULK_STORED, NULL};
	return 0;
}
