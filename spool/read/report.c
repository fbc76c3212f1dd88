#include "spool/read/report.h"
#include "spool/format/on_request.h"

#include "core/base/clock.h"
#include "core/base/known_error.h"
#include "core/base/report.h"
#include "spool/read/clock.h"
#include "spool/read/events.h"
#include "spool/read/letters.h"
#include "spool/read/quota.h"

enum { OLDEST_SEARCH_BLOCKS = 256 };

static void report_if_known(cJSON *json, const char *name, uint64_t count, bool is_known)
{
	if (is_known)
		report_count(json, name, count);
	else
		cJSON_AddNullToObject(json, name);
}

cJSON *gap_to_json(const struct ledger *ledger, const struct gap *gap)
{
	static const char *const causes[GAP_CAUSE_COUNT] = {
		"damage", "lost_end",	  "drop_oldest", "not_required",
		"cursor", "dead_letters", "unread",	 "lost_key"};
	bool is_unread = gap->cause == GAP_UNREAD;
	cJSON *json = cJSON_CreateObject();

	report_if_known(json, "first_seq", gap->first_seq, !is_unread);
	report_if_known(json, "last_seq", sub_or_zero(gap->end_seq, 1), !is_unread);
	report_if_known(json, "count", gap->count, !is_unread && gap->cause != GAP_LOST_END);
	report_text(json, "class", is_unread ? NULL : ledger->classes.items[gap->class_id].name);
	report_text(json, "cause", causes[gap->cause]);
	report_text(json, "output", *gap->output ? gap->output : NULL);
	if (is_unread) {
		report_text(json, "input", gap->input);
		report_text(json, "path", gap->path);
		report_if_known(json, "bytes", gap->bytes, gap->bytes > 0);
	}
	return json;
}

/* Without the key, the first arrival in its block stands in. */
static int64_t oldest_waiting(struct spool_view *view, const struct account *account)
{
	uint64_t seq = account->cursor;
	struct spool_page page = {0};
	struct block_ref ref;
	struct err ignored;

	if (account->waiting == 0)
		return 0;
	for (int i = 0; i < OLDEST_SEARCH_BLOCKS && seq < account->cls->end.seq; i++) {
		int rc = view_find(view, account->cls, seq, &ref, &ignored);

		if (rc == 0 && ref.first_seq < account->cls->end.seq)
			rc = view_load(view, &ref, account, seq, UINT64_MAX, &page, &ignored);
		int64_t found = page.batch.count ? page.arrivals_ns[0] : 0;
		spool_page_free(&page);
		if (found || rc == -ENOKEY || i + 1 == OLDEST_SEARCH_BLOCKS)
			return found ? found : ref.location.header.arrivals.first_ns;
		seq = ref.end_seq;
	}
	return 0;
}

static void report_replay(const struct spool_class *cls, const struct replay *replay, cJSON *entry)
{
	report_count(entry, "id", replay->id);
	report_text(entry, "class", cls->name);
	cJSON_AddBoolToObject(entry, "of_dead_letters", replay->of_letters);
	report_count(entry, "next", replay->next);
	report_count(entry, "end", replay->end);
	report_count(entry, "delivered", replay->delivered);
	cJSON_AddItemToObject(entry, "selection", cJSON_Parse(replay->selection));
}

static void report_counts(const struct account *account, int64_t oldest_ns, cJSON *entry)
{
	report_count(entry, "cursor", account->cursor);
	report_count(entry, "delivered", account->delivered);
	report_count(entry, "waiting", account->waiting);
	report_count(entry, "dead", account->dead);
	report_count(entry, "gap", account->lost);
	report_time(entry, "oldest_waiting_at", oldest_ns);
}

static void count_reason(cJSON *reasons, const char *reason, uint64_t count)
{
	cJSON *item;

	cJSON_ArrayForEach (item, reasons) {
		if (strcmp(report_get_text(item, "reason"), reason) == 0) {
			cJSON_SetNumberValue(report_get(item, "count"),
					     (double)(report_get_count(item, "count") + count));
			return;
		}
	}
	item = report_item(reasons);
	report_text(item, "reason", reason);
	report_count(item, "count", count);
}

static void report_letters(const struct ledger *ledger, const char *output_id, cJSON *entry)
{
	cJSON *reasons = cJSON_CreateArray();
	uint64_t total = 0;
	int64_t since_ns = 0;

	ARRAY_EACH (cls, &ledger->classes) {
		ARRAY_EACH (set, &cls->letter_sets) {
			if (!set->seqs.count ||
			    !letters_belong(cls, str_from(set->name), output_id))
				continue;
			since_ns = total ? MIN(since_ns, set->since_ns) : set->since_ns;
			total += set->seqs.count;
			count_reason(reasons,
				     set->error ? set->error->summary : "not known without the key",
				     set->seqs.count);
		}
	}
	report_count(entry, "dead_letters", total);
	report_time(entry, "dead_letters_since", since_ns);
	cJSON_AddItemToObject(entry, "dead_letter_reasons", reasons);
}

/* `first` is the output's account in `default`. */
static void report_output(struct spool_view *view, const struct account *first, cJSON *entry)
{
	struct account sum = {.cursor = first->cursor};
	cJSON *classes = cJSON_CreateArray();
	cJSON *replays = cJSON_CreateArray();
	int64_t oldest_ns = 0;

	ARRAY_EACH (cls, &view->ledger.classes) {
		const struct account *account = class_account(cls, first->id);

		if (!account)
			continue;

		int64_t own_ns = oldest_waiting(view, account);
		cJSON *part = report_item(classes);
		report_text(part, "name", cls->name);
		report_counts(account, own_ns, part);
		sum.delivered += account->delivered;
		sum.waiting += account->waiting;
		sum.dead += account->dead;
		sum.lost += account->lost;
		if (own_ns && (!oldest_ns || own_ns < oldest_ns))
			oldest_ns = own_ns;
		ARRAY_EACH (replay, &cls->replays)
			if (strcmp(replay->output, first->id) == 0)
				report_replay(cls, replay, report_item(replays));
	}
	report_text(entry, "id", first->id);
	cJSON_AddBoolToObject(entry, "configured", first->is_configured);
	cJSON_AddBoolToObject(entry, "required", first->is_required);
	report_count(entry, "owed", sum.delivered + sum.waiting + sum.dead + sum.lost);
	report_counts(&sum, oldest_ns, entry);
	report_letters(&view->ledger, first->id, entry);
	cJSON_AddItemToObject(entry, "replays", replays);
	cJSON_AddItemToObject(entry, "classes", classes);
}

void hold_report(const struct hold *hold, cJSON *entry)
{
	report_count(entry, "id", hold->id);
	report_time(entry, "since", hold->since_ns == INT64_MIN ? 0 : hold->since_ns);
	report_time(entry, "until", hold->until_ns == INT64_MAX ? 0 : hold->until_ns);
	report_text(entry, "class", hold->class_name);
	report_text(entry, "tag", hold->tag);
	report_text(entry, "reason", hold->reason);
}

bool spool_view_is_encrypted(const struct spool_view *view)
{
	bool is_encrypted = key_is_set(&view->ledger.encryption_key);

	ARRAY_EACH (cls, &view->ledger.classes)
		ARRAY_EACH (segment, &cls->segments)
			is_encrypted |= key_is_set(&segment->key);
	return is_encrypted;
}

static void report_events(const struct spool_class *cls, cJSON *entry)
{
	report_count(entry, "first_seq", class_first_seq(cls));
	report_count(entry, "end_seq", cls->end.seq);
	report_count(entry, "retain_ms", cls->config.retain_ms);
	report_count(entry, "configured_retain_ms", cls->configured_retain_ms);
}

static void report_class(const struct spool_view *view, const struct spool_class *cls, bool is_full,
			 cJSON *entry)
{
	report_text(entry, "name", cls->name);
	cJSON_AddBoolToObject(entry, "configured", cls->is_configured);
	report_count(entry, "priority", cls->config.priority);
	report_count(entry, "used_bytes", class_size(cls));
	report_count(entry, "max_bytes", view_class_limit(view, cls));
	report_count(entry, "reserve_bytes", view_class_reserve(view, cls, cls));
	report_text(entry, "when_full",
		    cls->config.when_full == SPOOL_DROP_OLDEST ? "drop_oldest" : "block");
	report_text(entry, "send", on_request_is_set(&view->ledger, cls) ? "on_request" : "always");
	cJSON_AddBoolToObject(entry, "full", is_full);
	report_count(entry, "segments", cls->segments.count);
	report_events(cls, entry);
}

/* A class that is sent on request lives at its limit, and its inputs wait only for the next drop.
 */
static uint64_t without_on_request(const struct ledger *ledger, uint64_t full_classes)
{
	ARRAY_EACH (cls, &ledger->classes)
		if (on_request_is_set(ledger, cls) && !class_is_awaited(cls) &&
		    !cls->config.retain_ms && !ledger_holds(ledger, cls))
			full_classes &= ~(UINT64_C(1) << cls->id);
	return full_classes;
}

static void report_spool(const struct spool_view *view, uint64_t full_classes, cJSON *spool)
{
	const struct ledger *ledger = &view->ledger;
	cJSON *head = cJSON_Parse(ledger->head);
	cJSON *classes = cJSON_CreateArray();
	size_t segments = 0;

	ARRAY_EACH (cls, &ledger->classes) {
		if (cls->id == CLASS_AUDIT)
			continue;
		segments += cls->segments.count;
		report_class(view, cls, full_classes >> cls->id & 1, report_item(classes));
	}
	report_text(spool, "path", view->folder.path);
	report_count(spool, "used_bytes", view_used(view));
	report_count(spool, "max_bytes", ledger->max_size);
	report_count(spool, "capacity_bytes", view->capacity);
	cJSON_AddBoolToObject(spool, "full", full_classes != 0);
	report_count(spool, "segments", segments);
	report_events(ledger_default(ledger), spool);
	report_count(spool, "unconfirmed_leap_seconds",
		     (uint64_t)(clock_unconfirmed_ns(ledger) / NS_PER_SECOND));
	report_time(spool, "full_at", view_full_at(view, clock_wall_ns()));
	report_time(spool, "backlog_full_at", view_backlog_full_at(view, clock_wall_ns()));
	cJSON_AddBoolToObject(spool, "encrypted", spool_view_is_encrypted(view));
	report_count(spool, "dead_letters", letters_total(view));
	report_count(spool, "dead_letter_bytes", letters_size(view));
	report_count(spool, "gap_count", ledger->gap_count);
	report_count(spool, "gap_events", ledger->gap_events);
	cJSON_AddItemToObject(spool, "head", head ? head : cJSON_CreateNull());
	cJSON_AddItemToObject(spool, "classes", classes);

	cJSON *holds = cJSON_AddArrayToObject(spool, "holds");
	ARRAY_EACH (hold, &ledger->holds) {
		cJSON *entry = report_item(holds);

		hold_report(hold, entry);
		report_text(entry, "user", hold->user);
		report_time(entry, "time", hold->time_ns);
	}
}

void view_report(struct spool_view *view, uint64_t full_classes, cJSON *status)
{
	report_spool(view, without_on_request(&view->ledger, full_classes),
		     cJSON_AddObjectToObject(status, "spool"));

	cJSON *gaps = cJSON_AddArrayToObject(status, "gaps");
	ARRAY_EACH (gap, &view->ledger.gaps) {
		cJSON *entry = gap_to_json(&view->ledger, gap);

		report_time(entry, "time", gap->time_ns);
		cJSON_AddItemToArray(gaps, entry);
	}

	cJSON *outputs = cJSON_AddArrayToObject(status, "outputs");
	ARRAY_EACH (account, &ledger_default(&view->ledger)->accounts)
		report_output(view, account, report_item(outputs));
}
