#include "spool/upkeep/retention.h"

#include "core/base/clock.h"
#include "core/base/report.h"
#include "core/base/units.h"
#include "spool/read/report.h"
#include "spool/state.h"

#include <inttypes.h>

#define SMALLEST_JUMP_NS (2 * NS_PER_SECOND)

static bool hold_covers(const struct hold *hold, struct time_range period)
{
	return period.first_ns < hold->until_ns && period.last_ns >= hold->since_ns;
}

bool retention_hold_keeps(const struct spool *spool, const struct segment *segment)
{
	ARRAY_EACH (hold, &spool->view.ledger.holds)
		if (segment_has_events(segment) &&
		    (hold_covers(hold, segment->times) || hold_covers(hold, segment->arrivals)))
			return true;
	return false;
}

bool retention_period_keeps(const struct spool *spool, const struct spool_class *cls,
			    const struct segment *segment)
{
	return cls->config.retain_ms && segment_has_links(segment) &&
	       (segment->kept_from_ns < CLOCK_IS_SET_NS ||
		(spool->clock.wall_ns - segment->kept_from_ns) / NS_PER_MS <
			(int64_t)cls->config.retain_ms);
}

bool spool_retains(const struct spool *spool, unsigned class_index)
{
	const struct ledger *ledger = &spool->view.ledger;

	return ledger->classes.items[spool->staged.class_ids[class_index]].config.retain_ms ||
	       ledger->holds.count;
}

static bool follow_jump(int64_t *kept_from_ns, int64_t wall_ns, int64_t jump_ns)
{
	int64_t before = *kept_from_ns;

	if (before >= CLOCK_IS_SET_NS)
		*kept_from_ns = jump_ns > 0 ? MAX(before, MIN(before, wall_ns - jump_ns) + jump_ns)
					    : before + jump_ns;
	else if (wall_ns >= CLOCK_IS_SET_NS)
		*kept_from_ns = wall_ns;
	return *kept_from_ns != before;
}

/* Retention counts time that has passed, not time that the clock has jumped. A jump back counts
 * only as far as it undoes one ahead: in doubt, events are kept longer. */
void retention_check_clock(struct spool *spool)
{
	struct timespec boot = {0};
	int64_t wall_ns = clock_wall_ns();

	clock_gettime(CLOCK_BOOTTIME, &boot);
	int64_t uptime_ns = (int64_t)boot.tv_sec * NS_PER_SECOND + boot.tv_nsec;
	int64_t jump_ns = (wall_ns - spool->clock.wall_ns) - (uptime_ns - spool->clock.uptime_ns);
	if (spool->clock.wall_ns < CLOCK_IS_SET_NS || llabs(jump_ns) < SMALLEST_JUMP_NS)
		jump_ns = 0;
	jump_ns = MAX(jump_ns, -spool->clock.jumped_ns);
	spool->clock.jumped_ns += jump_ns;
	spool->clock.wall_ns = wall_ns;
	spool->clock.uptime_ns = uptime_ns;

	ARRAY_EACH (cls, &spool->view.ledger.classes) {
		bool has_moved = false;

		follow_jump(&cls->end.kept_from_ns, wall_ns, jump_ns);
		ARRAY_EACH (segment, &cls->segments) {
			if (follow_jump(&segment->kept_from_ns, wall_ns, jump_ns)) {
				view_recatalog(&spool->view, segment);
				has_moved = true;
			}
		}
		if (has_moved && cls->config.retain_ms)
			staging_request_roll(&spool->staged, cls->id);
	}
}

void retention_set(struct spool *spool, struct spool_class *cls, uint64_t retain_ms,
		   const char *user)
{
	cJSON *details = cJSON_CreateObject();

	if (cls->id != CLASS_DEFAULT)
		report_text(details, "class", cls->name);
	report_count(details, "retain_ms", retain_ms);
	report_count(details, "previous_retain_ms", cls->config.retain_ms);
	cls->config.retain_ms = retain_ms;
	if (cls->id == CLASS_DEFAULT) {
		struct spool_class *own = ledger_class(&spool->view.ledger, CLASS_HOLDFAST);

		own->config.retain_ms = own->configured_retain_ms = retain_ms;
	}
	if (spool->committer.roll_at_ms[cls->id])
		spool->committer.roll_at_ms[cls->id] = uv_now(spool->loop);
	spool_record(spool, "retention", user, details);
}

int spool_confirm_retention(struct spool *spool, const char *class_name, uint64_t retain_ms,
			    const char *user, struct err *err)
{
	struct spool_class *cls;

	if (ledger_find_class(&spool->view.ledger, class_name ? class_name : DEFAULT_CLASS_NAME,
			      &cls, err) != 0)
		return -ENOENT;
	if (retain_ms != cls->configured_retain_ms)
		return err_set(err, -EINVAL,
			       "the agent was last started with retain%s: %s, not %s; change the "
			       "configuration and start it first",
			       of_class(cls->name).text,
			       units_duration(cls->configured_retain_ms).text,
			       units_duration(retain_ms).text);
	if (retain_ms != cls->config.retain_ms)
		retention_set(spool, cls, retain_ms, user);
	return 0;
}

int spool_hold_add(struct spool *spool, int64_t since_ns, int64_t until_ns, const char *reason,
		   const char *user, uint64_t *id, struct err *err)
{
	struct ledger *ledger = &spool->view.ledger;

	if (since_ns >= until_ns)
		return err_set(err, -EINVAL, "a hold must end after it starts");

	struct hold *hold = array_add(&ledger->holds);
	cJSON *details = cJSON_CreateObject();
	*id = ++ledger->last_hold;
	*hold = (struct hold){*id,
			      since_ns,
			      until_ns,
			      clock_wall_ns(),
			      mem_strdup(reason),
			      mem_strdup(user ? user : "")};
	hold_report(hold, details);
	spool_record(spool, "hold_add", user, details);
	return 0;
}

int spool_hold_release(struct spool *spool, uint64_t id, const char *user, struct err *err)
{
	ARRAY_EACH (hold, &spool->view.ledger.holds) {
		if (hold->id != id)
			continue;

		cJSON *details = cJSON_CreateObject();
		hold_report(hold, details);
		spool_record(spool, "hold_release", user, details);
		ledger_remove_hold(&spool->view.ledger, hold);
		return 0;
	}
	return err_set(err, -ENOENT, "there is no hold %" PRIu64, id);
}
