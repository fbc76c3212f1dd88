#include "agent/control/changes.h"

#include "ack/pauses.h"
#include "agent/config/config.h"
#include "core/base/clock.h"
#include "core/base/report.h"
#include "inputs/holdfast/device_table.h"
#include "inputs/holdfast/fetch_list.h"
#include "spool/manage.h"

enum { LONGEST_REASON = 500 };

struct change {
	struct spool *spool;
	const cJSON *request;
	const char *user;
	const char *class_name; /* NULL if the request names none */
	cJSON *result;
	struct arena arena;
};

static int get_text(const struct change *change, const char *name, const char **text,
		    struct err *err)
{
	*text = report_get_text(change->request, name);
	return *text && **text ? 0 : err_set(err, -EINVAL, "the request needs a \"%s\"", name);
}

static int get_count(const struct change *change, const char *name, uint64_t *count,
		     struct err *err)
{
	double number = cJSON_GetNumberValue(report_get(change->request, name));

	*count = report_get_count(change->request, name);
	return number == (double)*count
		       ? 0
		       : err_set(err, -EINVAL, "the request needs a whole number in \"%s\"", name);
}

static int get_selection(struct change *change, struct selection *selection, struct err *err)
{
	return selection_from_json(selection, &change->arena,
				   report_get(change->request, "selection"), err);
}

/* The class whose sequence numbers a request means. */
static int find_cursor_class(struct spool *spool, const cJSON *request, unsigned *class_id,
			     struct err *err)
{
	const char *name = report_get_text(request, "class");

	return spool_find_class(spool, name ? name : DEFAULT_CLASS_NAME, class_id, err);
}

static int set_cursor(struct change *change, struct err *err)
{
	const char *output;
	unsigned class_id;
	int rc = find_cursor_class(change->spool, change->request, &class_id, err);

	if (rc != 0)
		return rc;

	uint64_t seq = spool_end(change->spool, class_id);
	if (get_text(change, "output", &output, err) != 0 ||
	    (!report_get_flag(change->request, "to_end") &&
	     get_count(change, "seq", &seq, err) != 0))
		return -EINVAL;
	return spool_cursor_set(change->spool, output, change->class_name, seq, change->user, err);
}

/* The pauses go first, so that no commit has a paused backlog at an output that may send it. */
static int move_cursor(struct change *change, struct err *err)
{
	struct pauses pauses = {0};
	const char *from;
	const char *to;

	if (get_text(change, "output", &from, err) != 0 || get_text(change, "to", &to, err) != 0)
		return -EINVAL;
	pauses_load(&pauses, change->spool);
	int rc = pauses_pass_on(&pauses, from, to, change->class_name, err);
	if (rc == 0)
		rc = spool_cursor_move(change->spool, from, to, change->class_name, change->user,
				       err);
	if (rc == 0)
		pauses_save(&pauses, change->spool);
	pauses_free(&pauses);
	return rc;
}

static int drop_cursor(struct change *change, struct err *err)
{
	const char *output;
	int rc = get_text(change, "output", &output, err);

	return rc != 0 ? rc
		       : spool_cursor_drop(change->spool, output, change->class_name, change->user,
					   err);
}

static int add_replay(struct change *change, struct err *err)
{
	struct selection selection;
	const char *output;
	uint64_t id = 0;

	if (get_text(change, "output", &output, err) != 0 ||
	    get_selection(change, &selection, err) != 0)
		return -EINVAL;
	int rc = spool_replay_add(change->spool, output, &selection,
				  report_get_flag(change->request, "dead_letters"), change->user,
				  &id, err);
	report_count(change->result, "id", id);
	return rc;
}

static int cancel_replay(struct change *change, struct err *err)
{
	uint64_t id;
	int rc = get_count(change, "id", &id, err);

	return rc != 0 ? rc : spool_replay_cancel(change->spool, id, change->user, err);
}

static int purge_dead_letters(struct change *change, struct err *err)
{
	const char *output = NULL;

	if (cJSON_HasObjectItem(change->request, "output") &&
	    get_text(change, "output", &output, err) != 0)
		return -EINVAL;
	return spool_purge_dead(change->spool, output, change->class_name, change->user, err);
}

static int add_hold(struct change *change, struct err *err)
{
	struct selection range;
	const char *reason;
	uint64_t id = 0;

	if (get_text(change, "reason", &reason, err) != 0 ||
	    get_selection(change, &range, err) != 0)
		return -EINVAL;
	if (strlen(reason) > LONGEST_REASON)
		return err_set(err, -EINVAL, "a reason may have %d bytes", LONGEST_REASON);
	int rc = spool_hold_add(change->spool, &range, reason, change->user, &id, err);
	report_count(change->result, "id", id);
	return rc;
}

static int release_hold(struct change *change, struct err *err)
{
	uint64_t id;
	int rc = get_count(change, "id", &id, err);

	return rc != 0 ? rc : spool_hold_release(change->spool, id, change->user, err);
}

static int confirm_retention(struct change *change, struct err *err)
{
	uint64_t retain_ms;
	int rc = get_count(change, "retain_ms", &retain_ms, err);

	return rc != 0 ? rc
		       : spool_confirm_retention(change->spool, change->class_name, retain_ms,
						 change->user, err);
}

static int confirm_clock(struct change *change, struct err *err)
{
	return spool_confirm_clock(change->spool, change->user, err);
}

static int give_up_keys(struct change *change, struct err *err)
{
	return spool_check_given_up(change->spool, err);
}

static int repair(struct change *change, struct err *err)
{
	const cJSON *restore = report_get(change->request, "restore");
	int rc = spool_repair(change->spool, change->user, err);

	if (rc != 0 || !restore)
		return rc;
	cJSON *details = cJSON_CreateObject();
	report_count(details, "heads", report_get_count(restore, "heads"));
	report_time(details, "first_head", report_get_time(restore, "first_head"));
	report_time(details, "last_head", report_get_time(restore, "last_head"));
	spool_record(change->spool, "restore", change->user, details);
	return 0;
}

/* Serves `pause` and `resume`. A script may repeat either, which is no error. */
static int change_pauses(struct change *change, struct err *err)
{
	const char *command = report_get_text(change->request, "command");
	const char *output = report_get_text(change->request, "output");
	const char *class_name = report_get_text(change->request, "class");
	uint64_t length_ms = report_get_count(change->request, "length_ms");
	const struct spool_time now = spool_time(change->spool);
	struct pauses pauses = {0};
	unsigned class_id;

	if ((output && spool_find_output(change->spool, output, err) != 0) ||
	    (class_name && spool_find_class(change->spool, class_name, &class_id, err) != 0))
		return -ENOENT;
	pauses_load(&pauses, change->spool);
	int rc = strcmp(command, "pause") == 0
			 ? pauses_add(&pauses, output, class_name, length_ms ? length_ms : NEVER,
				      &now, err)
			 : pauses_resume(&pauses, output, class_name, &now, err);
	if (rc == 0) {
		cJSON *details = cJSON_CreateObject();

		report_text(details, "output", output);
		report_text(details, "class", class_name);
		if (length_ms)
			report_count(details, "length_ms", length_ms);
		spool_record(change->spool, command, change->user, details);
		pauses_save(&pauses, change->spool);
	}
	pauses_free(&pauses);
	cJSON_AddBoolToObject(change->result, "was_paused", rc == 0);
	return rc == -EALREADY ? 0 : rc;
}

static int record_import(struct change *change, struct err *err)
{
	const cJSON *details = report_get(change->request, "details");

	if (!cJSON_IsObject(details))
		return err_set(err, -EINVAL, "the request needs \"details\"");
	spool_record(change->spool, "import", change->user, cJSON_Duplicate(details, true));
	return 0;
}

static int add_fetch(struct change *change, cJSON *list, cJSON *details, struct err *err)
{
	struct selection selection;
	const cJSON *fetch;
	int rc = get_selection(change, &selection, err);

	if (rc == 0)
		rc = fetch_list_add(list, selection_to_json(&selection), change->user, &fetch, err);
	if (rc != 0)
		return rc;
	report_count(details, "request", report_get_count(fetch, "id"));
	cJSON_AddItemToObject(details, "selection", selection_to_json(&selection));
	return 0;
}

static int cancel_fetch(struct change *change, cJSON *list, cJSON *details, struct err *err)
{
	uint64_t id;
	int rc = get_count(change, "id", &id, err);

	report_count(details, "request", id);
	return rc != 0 ? rc : fetch_list_cancel(list, id, err);
}

/* What is known of a device is among its input's positions, which wait while events do. */
static int get_device(struct change *change, const char **owner, const char **device,
		      struct err *err)
{
	const char *input;

	if (get_text(change, "input", &input, err) != 0 ||
	    get_text(change, "device", device, err) != 0)
		return -EINVAL;
	*owner = arena_printf(&change->arena, INPUT_STATE_OWNER, input);
	if (!spool_takes_state(change->spool))
		return err_set(err, -ENOSPC, "the spool is full; make room, and ask again");
	return 0;
}

static int forget_device(struct change *change, struct err *err)
{
	const char *owner;
	const char *device;
	int rc = get_device(change, &owner, &device, err);

	if (rc != 0)
		return rc;

	struct buf key = {0};
	struct buf position = {0};
	cJSON *details = cJSON_CreateObject();
	device_add_forgetting(&key, &position, str_from(device));
	spool_save_state(change->spool, owner, buf_str(&key), buf_str(&position));
	report_text(details, "device", device);
	spool_record(change->spool, "forget", change->user, details);
	buf_free(&key);
	buf_free(&position);
	return 0;
}

/* Serves `fetch` and `fetch_cancel`. */
static int change_fetches(struct change *change, struct err *err)
{
	const char *command = report_get_text(change->request, "command");
	const char *owner;
	const char *device;
	int rc = get_device(change, &owner, &device, err);

	if (rc != 0)
		return rc;

	struct buf key = fetch_list_key(str_from(device));
	cJSON *list = fetch_list_decode(spool_state(change->spool, owner, buf_str(&key)));
	cJSON *details = cJSON_CreateObject();
	rc = strcmp(command, "fetch") == 0 ? add_fetch(change, list, details, err)
					   : cancel_fetch(change, list, details, err);
	struct buf position = fetch_list_encode(list);

	if (rc == 0) {
		spool_save_state(change->spool, owner, buf_str(&key), buf_str(&position));
		report_count(change->result, "id", report_get_count(details, "request"));
		report_text(details, "device", device);
		spool_record(change->spool, command, change->user, details);
	} else {
		cJSON_Delete(details);
	}
	buf_free(&key);
	buf_free(&position);
	return rc;
}

static const struct handler {
	const char *command;
	int (*apply)(struct change *change, struct err *err);
	const char *job_count; /* if it starts a job: the name of that one's count in the result */
} handlers[] = {
	{"cursor_set", set_cursor, "events"},
	{"cursor_move", move_cursor, "events"},
	{"cursor_drop", drop_cursor, "events"},
	{"purge", purge_dead_letters, "events"},
	{"repair", repair, "faults"},
	{"replay", add_replay, NULL},
	{"replay_cancel", cancel_replay, NULL},
	{"hold_add", add_hold, NULL},
	{"hold_release", release_hold, NULL},
	{"retention", confirm_retention, NULL},
	{"confirm_clock", confirm_clock, "leap_ms"},
	{"give_up_key", give_up_keys, "events"},
	{"pause", change_pauses, NULL},
	{"resume", change_pauses, NULL},
	{"import", record_import, NULL},
	{"fetch", change_fetches, NULL},
	{"fetch_cancel", change_fetches, NULL},
	{"forget", forget_device, NULL},
};

static const struct handler *find_handler(const char *command)
{
	for (size_t i = 0; i < ARRAY_SIZE(handlers); i++)
		if (strcmp(handlers[i].command, command) == 0)
			return &handlers[i];
	return NULL;
}

int change_apply(struct spool *spool, const cJSON *request, const char *user, cJSON *result,
		 struct err *err)
{
	struct change change = {.spool = spool, .request = request, .user = user, .result = result};
	const char *command;

	if (get_text(&change, "command", &command, err) != 0 ||
	    (cJSON_HasObjectItem(request, "class") &&
	     get_text(&change, "class", &change.class_name, err) != 0))
		return -EINVAL;

	const struct handler *handler = find_handler(command);
	if (!handler)
		return err_set(err, -EINVAL, "this version of the agent has no command \"%.100s\"",
			       command);
	int rc = handler->apply(&change, err);
	arena_free(&change.arena);
	return rc == 0 && handler->job_count ? -EINPROGRESS : rc;
}

int change_poll(struct spool *spool, const cJSON *request, cJSON *result, struct err *err)
{
	const struct handler *handler = find_handler(report_get_text(request, "command"));
	const char *output = report_get_text(request, "output");
	uint64_t count;
	int rc = spool_job_result(spool, &count, err);

	if (rc != 0)
		return rc;
	report_count(result, handler->job_count, count);
	if (handler->apply == set_cursor) {
		unsigned class_id;

		rc = find_cursor_class(spool, request, &class_id, err);
		report_count(result, "cursor", spool_cursor(spool, class_id, output));
		report_count(result, "waiting", spool_waiting(spool, class_id, output));
	}
	return rc;
}
