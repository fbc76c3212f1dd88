#include "ack/pauses.h"

#include "core/base/bytes.h"
#include "core/base/log.h"
#include "core/base/report.h"
#include "core/base/units.h"
#include "spool/manage.h"

enum {
	MOST_RULES = 64,
	/* Timers stand still while the machine is suspended, and do not follow the clock. */
	POLL_MS = 1000,
	/* While the clock is behind, how often to save the time that is left. */
	RECOUNT_MS = 10 * 60 * 1000,
};

/* Time */

static bool is_same_boot(const struct pause *rule, const struct spool_time *now)
{
	return rule->boot_id == now->machine.boot_id && rule->counted_ms <= now->machine.uptime_ms;
}

static uint64_t left_by_uptime(const struct pause *rule, const struct spool_time *now)
{
	uint64_t passed_ms =
		now->machine.uptime_ms - (is_same_boot(rule, now) ? rule->counted_ms : 0);

	return rule->left_ms - MIN(passed_ms, rule->left_ms);
}

static uint64_t time_left_ms(const struct pause *rule, const struct spool_time *now)
{
	if (!rule->until_ns)
		return NEVER;
	if (is_same_boot(rule, now) && !rule->has_rebooted)
		return left_by_uptime(rule, now);
	return MIN(left_by_uptime(rule, now),
		   (uint64_t)(MAX(rule->until_ns - now->believed_ns, 0) / NS_PER_MS));
}

/* A machine that starts in 1970 each time would else begin the pause anew each time. */
static bool recount(struct pause *rule, const struct spool_time *now)
{
	bool is_clock_behind = now->machine.wall_ns < rule->since_ns;

	if (!rule->until_ns || !is_clock_behind ||
	    (is_same_boot(rule, now) && now->machine.uptime_ms - rule->counted_ms < RECOUNT_MS))
		return false;
	rule->left_ms = left_by_uptime(rule, now);
	rule->has_rebooted = rule->has_rebooted || !is_same_boot(rule, now);
	rule->boot_id = now->machine.boot_id;
	rule->counted_ms = now->machine.uptime_ms;
	return true;
}

/* Rules */

static bool name_covers(const char *wide, const char *narrow)
{
	return !wide || (narrow && strcmp(wide, narrow) == 0);
}

static bool covers(const struct pause *rule, const char *output_id, const char *class_name)
{
	return name_covers(rule->output_id, output_id) && name_covers(rule->class_name, class_name);
}

static bool overlap(const struct pause *a, const struct pause *b)
{
	return (!b->output_id || name_covers(a->output_id, b->output_id)) &&
	       (!b->class_name || name_covers(a->class_name, b->class_name));
}

bool pauses_cover(const struct pauses *pauses, const char *output_id, const char *class_name)
{
	bool is_paused = false;

	ARRAY_EACH (rule, &pauses->rules)
		if (covers(rule, output_id, class_name))
			is_paused = !rule->is_exception;
	return is_paused;
}

static void remove_rule(struct pauses *pauses, size_t index)
{
	free(pauses->rules.items[index].output_id);
	free(pauses->rules.items[index].class_name);
	array_remove(&pauses->rules, index, 1);
}

/* Whether one of the first `count` rules pauses a part of what this one covers. */
static bool meets_pause(const struct pauses *pauses, size_t count, const struct pause *rule)
{
	for (size_t i = 0; i < count; i++)
		if (!pauses->rules.items[i].is_exception && overlap(&pauses->rules.items[i], rule))
			return true;
	return false;
}

static void remove_idle_exceptions(struct pauses *pauses)
{
	for (size_t i = pauses->rules.count; i-- > 0;)
		if (pauses->rules.items[i].is_exception &&
		    !meets_pause(pauses, i, &pauses->rules.items[i]))
			remove_rule(pauses, i);
}

/* A narrower pause outlasts a wider one that is added later, since that may end first. */
static int add_rule(struct pauses *pauses, struct pause added, struct err *err)
{
	for (size_t i = pauses->rules.count; i-- > 0;) {
		const struct pause *rule = &pauses->rules.items[i];

		if (covers(&added, rule->output_id, rule->class_name) &&
		    (added.is_exception || covers(rule, added.output_id, added.class_name)))
			remove_rule(pauses, i);
	}
	*array_add(&pauses->rules) = added;
	remove_idle_exceptions(pauses);
	if (pauses->rules.count > MOST_RULES)
		return err_set(err, -ENOSPC, "there can be at most %d pauses", MOST_RULES);
	return 0;
}

static char *copy_name(struct str name)
{
	return name.len ? mem_check(strndup(name.ptr, name.len)) : NULL;
}

static struct str name_of(const char *name)
{
	return str_from(name ? name : "");
}

static struct pause new_rule(const char *output_id, const char *class_name,
			     const struct spool_time *now)
{
	return (struct pause){.output_id = copy_name(name_of(output_id)),
			      .class_name = copy_name(name_of(class_name)),
			      .since_ns = now->machine.wall_ns};
}

int pauses_add(struct pauses *pauses, const char *output_id, const char *class_name,
	       uint64_t length_ms, const struct spool_time *now, struct err *err)
{
	if (length_ms != NEVER && length_ms > LONGEST_PAUSE_MS)
		return err_set(err, -EINVAL, "a pause with an end lasts a year at most");
	struct pause rule = new_rule(output_id, class_name, now);

	if (length_ms != NEVER) {
		rule.until_ns = now->believed_ns + (int64_t)length_ms * NS_PER_MS;
		rule.boot_id = now->machine.boot_id;
		rule.counted_ms = now->machine.uptime_ms;
		rule.left_ms = length_ms;
	}
	return add_rule(pauses, rule, err);
}

int pauses_resume(struct pauses *pauses, const char *output_id, const char *class_name,
		  const struct spool_time *now, struct err *err)
{
	struct pause rule = new_rule(output_id, class_name, now);
	bool was_paused = meets_pause(pauses, pauses->rules.count, &rule);

	rule.is_exception = true;
	int rc = add_rule(pauses, rule, err);
	return rc == 0 && !was_paused ? -EALREADY : rc;
}

static struct pause copy_rule(const struct pause *rule, const char *output_id,
			      const char *class_name)
{
	struct pause copy = *rule;

	copy.output_id = copy_name(name_of(output_id));
	copy.class_name = copy_name(name_of(class_name));
	return copy;
}

int pauses_pass_on(struct pauses *pauses, const char *from_id, const char *to_id,
		   const char *class_name, struct err *err)
{
	struct pauses before = *pauses;
	int rc = 0;

	pauses->rules = (struct pauses){0}.rules;
	ARRAY_EACH (rule, &before.rules) {
		const char *moved_class = class_name ? class_name : rule->class_name;

		if (rc == 0)
			rc = add_rule(pauses, copy_rule(rule, rule->output_id, rule->class_name),
				      err);
		if (rc == 0 && rule->output_id && covers(rule, from_id, moved_class))
			rc = add_rule(pauses, copy_rule(rule, to_id, moved_class), err);
	}
	pauses_free(&before);
	return rc;
}

void pauses_free(struct pauses *pauses)
{
	while (pauses->rules.count)
		remove_rule(pauses, pauses->rules.count - 1);
	free(pauses->rules.items);
	*pauses = (struct pauses){0};
}

/* In the spool. For each rule:
 * | output:sized | class:sized | is_exception:1 | since_ns:8 | until_ns:8 |
 * | boot_id:8 | counted_ms:8 | left_ms:8 | has_rebooted:1 | */

void pauses_encode(const struct pauses *pauses, struct buf *out)
{
	ARRAY_EACH (rule, &pauses->rules) {
		buf_add_sized(out, name_of(rule->output_id));
		buf_add_sized(out, name_of(rule->class_name));
		buf_add_le(out, rule->is_exception, 1);
		buf_add_le(out, (uint64_t)rule->since_ns, 8);
		buf_add_le(out, (uint64_t)rule->until_ns, 8);
		buf_add_le(out, rule->boot_id, 8);
		buf_add_le(out, rule->counted_ms, 8);
		buf_add_le(out, rule->left_ms, 8);
		buf_add_le(out, rule->has_rebooted, 1);
	}
}

void pauses_save(const struct pauses *pauses, struct spool *spool)
{
	struct buf value = {0};

	pauses_encode(pauses, &value);
	spool_set_value(spool, PAUSES_KEY, value.len ? buf_str(&value) : (struct str){0});
	buf_free(&value);
}

static void decode_all(struct pauses *pauses, struct str value)
{
	struct byte_reader in = {.rest = value};

	pauses_free(pauses);
	while (in.rest.len > 0) {
		struct pause *rule = array_add(&pauses->rules);

		rule->output_id = copy_name(bytes_sized(&in));
		rule->class_name = copy_name(bytes_sized(&in));
		rule->is_exception = bytes_le(&in, 1);
		rule->since_ns = (int64_t)bytes_le(&in, 8);
		rule->until_ns = (int64_t)bytes_le(&in, 8);
		rule->boot_id = bytes_le(&in, 8);
		rule->counted_ms = bytes_le(&in, 8);
		rule->left_ms = bytes_le(&in, 8);
		rule->has_rebooted = bytes_le(&in, 1);
	}
}

static void remove_ended(struct pauses *pauses, const struct spool_time *now)
{
	for (size_t i = pauses->rules.count; i-- > 0;)
		if (time_left_ms(&pauses->rules.items[i], now) == 0)
			remove_rule(pauses, i);
	remove_idle_exceptions(pauses);
}

void pauses_decode(struct pauses *pauses, struct str value, const struct spool_time *now)
{
	decode_all(pauses, value);
	remove_ended(pauses, now);
}

static void describe(const struct pause *rule, cJSON *object)
{
	report_text(object, "output", rule->output_id);
	report_text(object, "class", rule->class_name);
	report_time(object, "since", rule->since_ns);
}

static void record_end(struct spool *spool, const struct pause *rule, const struct spool_time *now)
{
	const char *output = rule->output_id ? rule->output_id : "every output";
	uint64_t unproved_ms = left_by_uptime(rule, now);
	cJSON *details = cJSON_CreateObject();

	if (unproved_ms)
		log_warn("the pause of %s has ended, as the clock is past its end after a reboot; "
			 "if the clock is wrong, that is up to %s early",
			 output, units_duration(unproved_ms).text);
	else
		log_info("the pause of %s has ended", output);
	describe(rule, details);
	report_time(details, "until",
		    now->machine.wall_ns - MAX(now->believed_ns - rule->until_ns, 0));
	spool_record(spool, "resume", NULL, details);
}

void pauses_load(struct pauses *pauses, struct spool *spool)
{
	bool has_changed = false;

	decode_all(pauses, spool_value(spool, PAUSES_KEY));
	pauses->wait_ms = NEVER;
	if (pauses->rules.count == 0)
		return;
	struct spool_time now = spool_time(spool);
	ARRAY_EACH (rule, &pauses->rules) {
		uint64_t left_ms = time_left_ms(rule, &now);

		if (left_ms == 0)
			record_end(spool, rule, &now);
		else if (left_ms != NEVER)
			pauses->wait_ms = MIN(pauses->wait_ms, MIN(left_ms, POLL_MS));
		has_changed |= left_ms == 0 || recount(rule, &now);
	}
	if (!has_changed)
		return;
	remove_ended(pauses, &now);
	pauses_save(pauses, spool);
}

/* A rule outlives its output's account, since the id may come back at the next start. */
static bool has_output(const cJSON *status, const struct pause *rule)
{
	REPORT_EACH (output, status, "outputs")
		if (name_covers(rule->output_id, report_get_text(output, "id")))
			return true;
	return !rule->output_id;
}

void pauses_report(struct str value, const struct spool_time *now, cJSON *status)
{
	cJSON *list = cJSON_AddArrayToObject(status, "pauses");
	struct pauses pauses = {0};

	pauses_decode(&pauses, value, now);
	ARRAY_EACH (rule, &pauses.rules) {
		if (!has_output(status, rule))
			continue;
		cJSON *entry = report_item(list);
		uint64_t left_ms = time_left_ms(rule, now);

		describe(rule, entry);
		report_time(entry, "until",
			    rule->until_ns ? now->machine.wall_ns + (int64_t)left_ms * NS_PER_MS
					   : 0);
		cJSON_AddBoolToObject(entry, "resumed", rule->is_exception);
	}
	pauses_free(&pauses);
}
