#include "spool/write/records.h"

#include "core/base/bytes.h"
#include "core/base/clock.h"
#include "core/base/report.h"
#include "core/base/units.h"
#include "core/event/json.h"
#include "spool/read/audit.h"
#include "spool/read/report.h"
#include "spool/state.h"

#include <inttypes.h>

enum { KEPT_RECORDS = 128, KEPT_GAPS = 64, RECORDS_SENT_AT_ONCE = 64 };

/* The ledger's value that says which link of the audit chain is the next to be sent. */
#define SENT_RECORDS_KEY "holdfast.audit"

static void keep_copy(struct spool *spool, const char *text)
{
	struct ledger *ledger = &spool->view.ledger;

	if (ledger->records.count >= KEPT_RECORDS) {
		free(ledger->records.items[0]);
		array_remove(&ledger->records, 0, 1);
	}
	*array_add(&ledger->records) = mem_strdup(text);
	spool->staged.has_new_history = true;
}

/* What people did, and what changes the rules or admits a loss, is kept for good. */
static bool is_lasting(const char *action, const char *user)
{
	return user || strcmp(action, "retention") == 0 || strcmp(action, "keys") == 0 ||
	       strcmp(action, "repair") == 0 || strcmp(action, "takeover") == 0;
}

static void stage_record(struct spool *spool, uint8_t class_id, char *text)
{
	*array_add(&spool->staged.classes[class_id].records) = text;
	signer_note_unsigned(&spool->signer, uv_now(spool->loop));
	staging_note_change(&spool->staged);
}

void records_upgrade(struct spool *spool)
{
	ARRAY_EACH (text, &spool->view.ledger.records) {
		cJSON *record = cJSON_Parse(*text);
		const char *action = report_get_text(record, "action");

		if (action && is_lasting(action, report_get_text(record, "user")))
			stage_record(spool, CLASS_AUDIT, mem_strdup(*text));
		cJSON_Delete(record);
	}
}

void spool_record(struct spool *spool, const char *action, const char *user, cJSON *details)
{
	cJSON *record = cJSON_CreateObject();

	report_count(record, "number", ++spool->view.ledger.last_record);
	report_time(record, "time", clock_wall_ns());
	report_text(record, "action", action);
	report_text(record, "user", user);
	while (details && details->child) {
		cJSON *member = cJSON_DetachItemViaPointer(details, details->child);

		cJSON_AddItemToObject(record, member->string, member);
	}

	char *text = mem_check(cJSON_PrintUnformatted(record));
	stage_record(spool, is_lasting(action, user) ? CLASS_AUDIT : CLASS_DEFAULT, text);
	/* Routine deletions would soon push all other records out of the history. */
	if (!is_lasting(action, user) && strcmp(action, "reclaim") != 0)
		keep_copy(spool, text);
	cJSON_Delete(record);
	cJSON_Delete(details);
}

/* Stages an event of the spool's own for every output. Takes `details`. */
static void announce(struct spool *spool, const char *kind, const char *message, cJSON *details)
{
	const char *host = spool->config.host_name;
	struct batch batch = {0};
	struct origin origin = {.tag = str_from(arena_printf(&batch.arena, "holdfast.%s", kind))};
	cJSON *fields = cJSON_CreateObject();
	struct err ignored;

	if (host)
		report_text(cJSON_AddObjectToObject(fields, "host"), "name", host);
	cJSON_AddItemToObject(cJSON_AddObjectToObject(fields, "holdfast"), kind, details);

	char *text = mem_check(cJSON_PrintUnformatted(fields));
	if (json_parse(&origin.fields, &batch.arena, str_from(text), &ignored) != 0)
		origin.fields = VALUE_EMPTY_OBJECT;
	struct event *event = batch_add(&batch, &origin, event_read_time(), str_from(message));
	for (size_t i = 0; i < spool->staged.outputs.count; i++)
		event->outputs |= UINT64_C(1) << i;
	event->class_index = CLASS_HOLDFAST;
	staging_add_events(&spool->staged, event, 1);
	free(text);
	cJSON_Delete(fields);
	batch_free(&batch);
}

static void describe_gap(const struct ledger *ledger, const struct gap *gap, struct buf *text)
{
	static const char *const causes[GAP_CAUSE_COUNT] = {
		[GAP_DAMAGE] = "lost to damage",
		[GAP_DROP_OLDEST] = "dropped because the spool was full",
		[GAP_NOT_REQUIRED] =
			"dropped because the spool was full and the output is not required",
		[GAP_CURSOR] = "skipped by command",
		[GAP_LOST_KEY] = "given up with the encryption key",
		[GAP_DEAD_LETTERS] = "dropped or lost from the dead letters",
	};
	struct class_phrase in_class = of_class(ledger->classes.items[gap->class_id].name);

	if (gap->cause == GAP_UNREAD) {
		buf_printf(text,
			   "gap: %s%s of %s was deleted or overwritten before input %s read it",
			   gap->bytes ? "at least " : "the rest",
			   gap->bytes ? units_size(gap->bytes).text : "", gap->path, gap->input);
		return;
	}
	if (gap->cause == GAP_LOST_END) {
		buf_printf(text,
			   "gap: the end of the spool was lost to damage, with any events%s from "
			   "%" PRIu64 " on",
			   in_class.text, gap->first_seq);
		return;
	}
	buf_printf(text, "gap: %s event%s%s", units_count(gap->count).text,
		   gap->count == 1 ? "" : "s", in_class.text);
	if (gap->first_seq < gap->end_seq)
		buf_printf(text, " from %" PRIu64 " to %" PRIu64, gap->first_seq, gap->end_seq - 1);
	if (*gap->output)
		buf_printf(text, " for output %s", gap->output);
	buf_printf(text, " %s %s", gap->count == 1 ? "was" : "were", causes[gap->cause]);
}

static void announce_gap(struct spool *spool, struct gap *gap)
{
	struct buf text = {0};

	describe_gap(&spool->view.ledger, gap, &text);
	announce(spool, "gap", buf_cstr(&text), gap_to_json(&spool->view.ledger, gap));
	buf_free(&text);
	gap->is_announced = spool->staged.has_new_history = true;
}

static int announce_record(void *spool, const cJSON *record)
{
	announce(spool, "audit", "record of the spool's audit chain",
		 cJSON_Duplicate(record, true));
	return 0;
}

/* They are read back from the disk, since a command may have added some while no agent ran. */
static void announce_records(struct spool *spool)
{
	struct byte_reader sent = {.rest = spool_value(spool, SENT_RECORDS_KEY)};
	const struct spool_class *audit = ledger_class(&spool->view.ledger, CLASS_AUDIT);
	uint64_t first =
		ranges_skip(&audit->missing_links, sent.rest.len ? bytes_varint(&sent) : 0);
	uint64_t end = MIN(first + RECORDS_SENT_AT_ONCE, audit->end.chain.link);
	struct buf value = {0};
	struct err err;

	if (first >= end)
		return;
	if (audit_each_in_links(&spool->view, first, end, announce_record, spool, &err) != 0) {
		log_warn("spool: %s; audit records will be sent later", err.text);
		return;
	}
	buf_add_varint(&value, end);
	spool_set_value(spool, SENT_RECORDS_KEY, buf_str(&value));
	buf_free(&value);
}

void records_announce(struct spool *spool)
{
	struct ledger *ledger = &spool->view.ledger;

	if (!spool->staged.has_outputs)
		return;
	ARRAY_EACH (gap, &ledger->gaps)
		if (!gap->is_announced)
			announce_gap(spool, gap);
	if (!spool->config.send_heads || !spool->signer.head.format || !spool->staged.outputs.count)
		return;
	announce_records(spool);
	if (ledger->sent_head_link != spool->signer.head.chain.link + 1) {
		ledger->sent_head_link = spool->signer.head.chain.link + 1;
		announce(spool, "head", "signed head of the spool's chain",
			 cJSON_Parse(ledger->head));
	}
}

/* A long outage drops one segment after another, including the events that announced the earlier
 * drops. So adjacent drops are one gap, which is announced again in full each time it grows. */
static bool extend_gap(struct ledger *ledger, const struct gap *gap)
{
	if (gap->cause != GAP_DROP_OLDEST && gap->cause != GAP_NOT_REQUIRED)
		return false;
	ARRAY_EACH (old, &ledger->gaps) {
		if (old->cause == gap->cause && old->class_id == gap->class_id &&
		    old->end_seq == gap->first_seq && strcmp(old->output, gap->output) == 0) {
			old->end_seq = gap->end_seq;
			old->count += gap->count;
			old->is_announced = false;
			return true;
		}
	}
	return false;
}

void records_add_gap(struct spool *spool, struct gap gap, const char *output_id, const char *user)
{
	struct ledger *ledger = &spool->view.ledger;
	struct buf text = {0};

	gap.output = mem_strdup(output_id ? output_id : "");
	gap.time_ns = clock_wall_ns();
	ledger->gap_events += gap.count;
	spool->staged.gaps += !user;
	spool_record(spool, "gap", user, gap_to_json(ledger, &gap));
	if (extend_gap(ledger, &gap)) {
		free(gap.output);
		records_announce(spool);
		return;
	}
	describe_gap(ledger, &gap, &text);
	log_warn("spool: %s", buf_cstr(&text));
	buf_free(&text);
	if (ledger->gaps.count >= KEPT_GAPS)
		ledger_remove_gap(ledger, ledger->gaps.items);
	*array_add(&ledger->gaps) = gap;
	ledger->gap_count++;
	records_announce(spool);
}

uint64_t spool_new_gaps(const struct spool *spool)
{
	return spool->staged.gaps;
}

void spool_add_unread_gap(struct spool *spool, const char *input_id, const char *path,
			  uint64_t bytes)
{
	records_add_gap(spool,
			(struct gap){.cause = GAP_UNREAD,
				     .input = mem_strdup(input_id),
				     .path = mem_strdup(path),
				     .bytes = bytes},
			NULL, NULL);
}
