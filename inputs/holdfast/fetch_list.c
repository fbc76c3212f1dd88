#include "inputs/holdfast/fetch_list.h"

#include "core/base/random.h"
#include "core/base/report.h"
#include "core/base/utf8.h"
#include "inputs/holdfast/device_table.h"
#include "inputs/position.h"

#include <inttypes.h>

/* A device remembers several times as many as may be unfinished, so it begins none twice. */
enum { MOST_UNFINISHED = 4, MOST_LISTED = 16, LONGEST_REASON = 500 };

/* Ids are drawn, as a restored centre would count up to one that the device has answered. */
enum { HIGHEST_ID = 999999999 };

struct buf fetch_list_key(struct str device)
{
	struct buf key = {0};

	buf_add_le(&key, DEVICE_KEY_FETCHES, 1);
	buf_add_sized(&key, device);
	return key;
}

cJSON *fetch_list_decode(struct str position)
{
	struct byte_reader in = position_open(position.ptr ? position : STR(""));
	struct str text = bytes_sized(&in);
	cJSON *list = in.failed ? NULL : cJSON_ParseWithLength(text.ptr, text.len);

	return list ? list : cJSON_CreateArray();
}

struct buf fetch_list_encode(cJSON *list)
{
	char *text = cJSON_PrintUnformatted(list);
	struct buf position = {0};

	position_begin(&position);
	buf_add_sized(&position, str_from(text));
	cJSON_free(text);
	cJSON_Delete(list);
	return position;
}

static bool is_in_state(const cJSON *fetch, const char *wanted)
{
	const char *state = report_get_text(fetch, "state");

	return state && strcmp(state, wanted) == 0;
}

static bool is_unfinished(const cJSON *fetch)
{
	return is_in_state(fetch, "waiting") || is_in_state(fetch, "sending");
}

static cJSON *find(const cJSON *list, uint64_t id)
{
	cJSON *fetch = list->child;

	while (fetch && report_get_count(fetch, "id") != id)
		fetch = fetch->next;
	return fetch;
}

/* The answer is NULL if there has been none. */
static void set_outcome(cJSON *fetch, const char *state, const struct relay_fetch *answer)
{
	static const char *const members[] = {"state", "answered_at", "events", "reason"};
	struct buf reason = {0};

	for (size_t i = 0; i < ARRAY_SIZE(members); i++)
		cJSON_DeleteItemFromObjectCaseSensitive(fetch, members[i]);
	report_text(fetch, "state", state);
	report_time(fetch, "answered_at", answer ? event_read_time() : 0);
	if (answer && answer->state == RELAY_FETCH_DONE)
		report_count(fetch, "events", answer->events);
	else
		cJSON_AddNullToObject(fetch, "events");
	if (answer)
		utf8_add_printable(&reason, utf8_head(answer->text, LONGEST_REASON));
	report_text(fetch, "reason", reason.len ? buf_cstr(&reason) : NULL);
	buf_free(&reason);
}

static int check_room(const cJSON *list, const cJSON *selection, struct err *err)
{
	char *text = cJSON_PrintUnformatted(selection);
	size_t length = strlen(text);
	size_t unfinished = 0;

	cJSON_free(text);
	for (const cJSON *fetch = list->child; fetch; fetch = fetch->next)
		unfinished += is_unfinished(fetch);
	if (length > RELAY_LONGEST_TEXT)
		return err_set(err, -E2BIG, "a selection may have %d bytes", RELAY_LONGEST_TEXT);
	if (unfinished >= MOST_UNFINISHED)
		return err_set(err, -EBUSY,
			       "the device has %d fetches to answer already; `holdfast fetch "
			       "--list` shows them, and --cancel withdraws one",
			       MOST_UNFINISHED);
	return 0;
}

int fetch_list_add(cJSON *list, cJSON *selection, const char *user, const cJSON **fetch,
		   struct err *err)
{
	int rc = check_room(list, selection, err);
	cJSON *oldest = list->child;

	if (rc != 0) {
		cJSON_Delete(selection);
		return rc;
	}
	while (oldest && is_unfinished(oldest))
		oldest = oldest->next;
	if (cJSON_GetArraySize(list) >= MOST_LISTED)
		cJSON_Delete(cJSON_DetachItemViaPointer(list, oldest));

	cJSON *added = report_item(list);
	report_count(added, "id", 1 + random_below(HIGHEST_ID));
	report_time(added, "asked_at", event_read_time());
	report_text(added, "user", user);
	cJSON_AddItemToObject(added, "selection", selection);
	set_outcome(added, "waiting", NULL);
	*fetch = added;
	return 0;
}

int fetch_list_cancel(cJSON *list, uint64_t id, struct err *err)
{
	cJSON *fetch = find(list, id);

	if (!fetch || !is_unfinished(fetch))
		return err_set(err, -ENOENT, "the device has no unfinished fetch %" PRIu64, id);
	set_outcome(fetch, "cancelled", NULL);
	return 0;
}

static cJSON *load(struct intake *intake, struct str device)
{
	struct buf key = fetch_list_key(device);
	cJSON *list = fetch_list_decode(intake_load(intake, buf_str(&key)));

	buf_free(&key);
	return list;
}

void fetch_list_ask(struct intake *intake, struct str device, struct buf *out)
{
	cJSON *list = load(intake, device);

	for (const cJSON *fetch = list->child; fetch; fetch = fetch->next) {
		if (!is_unfinished(fetch))
			continue;

		char *selection = cJSON_PrintUnformatted(report_get(fetch, "selection"));
		relay_add_fetch(out, RELAY_FETCH,
				&(struct relay_fetch){.id = report_get_count(fetch, "id"),
						      .text = str_from(selection)});
		cJSON_free(selection);
	}
	cJSON_Delete(list);
}

static const char *state_after(const struct relay_fetch *answer)
{
	if (answer->state != RELAY_FETCH_DONE)
		return answer->state == RELAY_FETCH_BEGUN ? "sending" : "refused";
	if (!answer->is_partial)
		return "done";
	return answer->events ? "partial" : "dropped";
}

/* One that was cancelled too late takes its answer too. */
void fetch_list_note(struct intake *intake, struct str device, const struct relay_fetch *answer)
{
	cJSON *list = load(intake, device);
	cJSON *fetch = find(list, answer->id);

	if (!fetch || !(is_unfinished(fetch) ||
			(is_in_state(fetch, "cancelled") && answer->state != RELAY_FETCH_BEGUN))) {
		cJSON_Delete(list);
		return;
	}
	set_outcome(fetch, state_after(answer), answer);

	struct buf key = fetch_list_key(device);
	struct buf position = fetch_list_encode(list);
	intake_save(intake, buf_str(&key), buf_str(&position));
	intake_commit_soon(intake);
	buf_free(&key);
	buf_free(&position);
}
