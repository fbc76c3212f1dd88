#include "spool/upkeep/retention.h"

#include "core/base/clock.h"
#include "core/base/report.h"
#include "core/base/units.h"
#include "spool/read/clock.h"
#include "spool/state.h"

bool spool_retains(const struct spool *spool, unsigned class_index)
{
	const struct ledger *ledger = &spool->view.ledger;
	const struct spool_class *cls =
		&ledger->classes.items[spool->staged.class_ids[class_index]];

	return cls->config.retain_ms || ledger_holds(ledger, cls);
}

struct spool_time spool_time(const struct spool *spool)
{
	return spool_view_time(&spool->view);
}

/* Without a period, no decision needs the time, and it goes along with other changes. */
static void save_clock(struct spool *spool)
{
	int64_t leap_ns = clock_unconfirmed_ns(&spool->view.ledger);

	if (ledger_retains(&spool->view.ledger))
		staging_note_change(&spool->staged);
	if (leap_ns && !spool->config.is_offline && !spool->scheduler.closing)
		log_warn("spool: the clock moved %s ahead while the agent was not running, which "
			 "does not count toward expiry; if the clock is right, run `holdfast "
			 "retention --confirm-clock`",
			 units_duration((uint64_t)(leap_ns / NS_PER_MS)).text);
}

void retention_start_clock(struct spool *spool)
{
	struct machine_time now = machine_time_now();

	staging_follow_clock(&spool->staged, &now);
	if (clock_start(&spool->view, &now))
		save_clock(spool);
}

/* A running agent never commits only because time has passed; a stop may. */
void retention_check_clock(struct spool *spool)
{
	struct machine_time now = machine_time_now();

	staging_follow_clock(&spool->staged, &now);
	if (clock_follow(&spool->view, &now) ||
	    (spool->scheduler.closing && clock_is_unsaved(&spool->view)))
		save_clock(spool);
}

static int confirm_clock(struct spool *spool, struct job *job)
{
	retention_check_clock(spool);
	if (!clock_is_set(clock_wall_ns()))
		return err_set(&job->err, -EINVAL, "the clock has not been set");
	job->count = (uint64_t)(clock_unconfirmed_ns(&spool->view.ledger) / NS_PER_MS);
	if (job->count == 0)
		return 0;

	cJSON *details = cJSON_CreateObject();
	clock_confirm(&spool->view);
	report_count(details, "leap_ms", job->count);
	spool_record(spool, "confirm_clock", job->user, details);
	return 0;
}

/* A job, since the segments' times may change only between commits. */
int spool_confirm_clock(struct spool *spool, const char *user, struct err *err)
{
	return job_start(&spool->job, "retention --confirm-clock", confirm_clock, NULL, user, err);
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
