#include "spool/read/clock.h"

#define SMALLEST_JUMP_NS (2 * NS_PER_SECOND)
#define LONGEST_STOP_NS (30 * NS_PER_DAY)
#define LONGEST_UNSAVED_NS (7 * NS_PER_DAY)

/* Only what was stored before the stop grows older. The rest is at the end of each class. */
static void count_stop(struct spool_view *view, int64_t stop_ns, int64_t length_ns)
{
	view->ledger.clock.time_ns = time_add(view->ledger.clock.time_ns, length_ns);
	ARRAY_EACH (cls, &view->ledger.classes) {
		if (cls->end.kept_from_ns > stop_ns)
			cls->end.kept_from_ns = time_add(cls->end.kept_from_ns, length_ns);
		for (size_t i = cls->segments.count; length_ns && i-- > 0;) {
			struct segment *segment = &cls->segments.items[i];

			if (segment->kept_from_ns <= stop_ns)
				break;
			segment->kept_from_ns = time_add(segment->kept_from_ns, length_ns);
			view_recatalog(view, segment);
		}
	}
}

static bool is_leap(int64_t length_ns)
{
	return llabs(length_ns) > LONGEST_STOP_NS;
}

/* Time that passed unseen may have passed in either stop, and the earlier makes less expire. */
static struct clock_leap join(struct clock_leap first, struct clock_leap second)
{
	return (struct clock_leap){time_add(first.length_ns, second.length_ns),
				   first.stop_ns ? first.stop_ns : second.stop_ns};
}

/* A leap may bring the clock back to where it was before earlier ones. Gives what is left then. */
static struct clock_leap undo_leaps(struct ledger_clock *clock, struct clock_leap move)
{
	struct clock_leap sum = move;

	for (size_t i = clock->leaps.count; i-- > 0;) {
		sum = join(clock->leaps.items[i], sum);
		if (llabs(sum.length_ns) < llabs(move.length_ns)) {
			move = sum;
			clock->leaps.count = i;
		}
	}
	return move;
}

static void add_leap(struct ledger_clock *clock, struct clock_leap leap)
{
	struct clock_leap *leaps = clock->leaps.items;

	if (clock->leaps.count == MAX_LEAPS) {
		leaps[1] = join(leaps[0], leaps[1]);
		memmove(leaps, leaps + 1, --clock->leaps.count * sizeof(*leaps));
	}
	leaps[clock->leaps.count++] = leap;
}

static void take_move(struct spool_view *view, struct clock_leap move)
{
	struct ledger_clock *clock = &view->ledger.clock;

	if (is_leap(move.length_ns))
		move = undo_leaps(clock, move);
	if (is_leap(move.length_ns)) {
		add_leap(clock, move);
		return;
	}
	/* A clock that goes to and fro must not be counted each time it goes ahead. */
	int64_t ahead_ns = time_add(move.length_ns, -clock->behind_ns);
	clock->behind_ns = MIN(MAX(-ahead_ns, 0), LONGEST_STOP_NS);
	if (move.stop_ns && ahead_ns > 0)
		count_stop(view, move.stop_ns, ahead_ns);
}

/* The nanosecond parts what is stored from now on from what was before. */
static void note_stop(struct ledger_clock *clock)
{
	if (!clock->stop_ns)
		clock->stop_ns = clock->time_ns;
	clock->time_ns = time_add(clock->time_ns, 1);
}

static void count_uptime(struct ledger_clock *clock, uint64_t uptime_ms)
{
	int64_t passed_ns = (int64_t)(uptime_ms - clock->uptime_ms) * NS_PER_MS;

	clock->uptime_ms = uptime_ms;
	clock->time_ns = time_add(clock->time_ns, passed_ns);
	if (clock->wall_ns)
		clock->wall_ns = time_add(clock->wall_ns, passed_ns);
}

/* The kernel learns from the hardware clock how long the machine was suspended, so the uptime can
 * leap too. One that has gone back, as in a restored machine, gives a large difference as well. */
static bool has_slept_long(const struct ledger_clock *clock, const struct machine_time *now)
{
	return now->uptime_ms - clock->uptime_ms > LONGEST_STOP_NS / NS_PER_MS;
}

bool clock_is_unsaved(const struct spool_view *view)
{
	return view->ledger.clock.time_ns - view->saved_time_ns > LONGEST_UNSAVED_NS;
}

bool clock_follow(struct spool_view *view, const struct machine_time *now)
{
	struct ledger_clock *clock = &view->ledger.clock;

	if (has_slept_long(clock, now)) {
		note_stop(clock);
		clock->uptime_ms = now->uptime_ms;
	}
	count_uptime(clock, now->uptime_ms);
	if (!clock_is_set(now->wall_ns))
		return false;

	struct clock_leap move = {clock->wall_ns ? now->wall_ns - clock->wall_ns : 0,
				  clock->stop_ns};
	clock->wall_ns = now->wall_ns;
	clock->stop_ns = 0;
	if (!move.stop_ns && llabs(move.length_ns) < SMALLEST_JUMP_NS)
		return false;
	take_move(view, move);
	return !move.stop_ns || is_leap(move.length_ns) || clock_is_unsaved(view);
}

struct spool_time spool_view_time(const struct spool_view *view)
{
	struct ledger_clock clock = view->ledger.clock;
	struct spool_time now = {.machine = machine_time_now()};

	if (!has_slept_long(&clock, &now.machine))
		count_uptime(&clock, now.machine.uptime_ms);
	now.believed_ns = clock.time_ns;
	now.date_ns = clock.wall_ns ? clock.wall_ns : clock.time_ns;
	if (clock_is_set(now.machine.wall_ns))
		now.date_ns = now.machine.wall_ns;
	return now;
}

/* Format 1 has no clock, and its segments have the times of the wall clock. */
static void begin(struct ledger *ledger, const struct machine_time *now)
{
	int64_t newest_ns = 0;

	ARRAY_EACH (cls, &ledger->classes)
		ARRAY_EACH (segment, &cls->segments)
			newest_ns = MAX(newest_ns, segment->kept_from_ns);
	if (!clock_is_set(newest_ns)) {
		ledger->clock.time_ns = MAX(now->wall_ns, CLOCK_IS_SET_NS);
		return;
	}
	ledger->clock.wall_ns = newest_ns;
	ledger->clock.time_ns =
		clock_is_set(now->wall_ns) ? MIN(newest_ns, now->wall_ns) : newest_ns;
}

/* A time that a wrong clock left in format 1, or that was guessed after damage, counts from now. */
static bool mend(int64_t *kept_from_ns, int64_t time_ns)
{
	if (clock_is_set(*kept_from_ns) && *kept_from_ns <= time_ns)
		return false;
	*kept_from_ns = time_ns;
	return true;
}

bool clock_start(struct spool_view *view, const struct machine_time *now)
{
	struct ledger_clock *clock = &view->ledger.clock;
	bool has_mended = false;

	if (!clock->time_ns)
		begin(&view->ledger, now);
	view->saved_time_ns = clock->time_ns;
	if (clock->boot_id != now->boot_id)
		clock->uptime_ms = now->uptime_ms;
	clock->boot_id = now->boot_id;
	note_stop(clock);

	bool is_worth_saving = clock_follow(view, now);
	ARRAY_EACH (cls, &view->ledger.classes) {
		cls->end.kept_from_ns = MIN(cls->end.kept_from_ns, clock->time_ns);
		ARRAY_EACH (segment, &cls->segments) {
			if (mend(&segment->kept_from_ns, clock->time_ns)) {
				view_recatalog(view, segment);
				has_mended = true;
			}
		}
	}
	return is_worth_saving || has_mended;
}

/* What is left of a leap across a stop after those back that followed it. Go from the newest leap
 * to the oldest, with *back_ns zero at first. */
static int64_t countable_ns(const struct clock_leap *leap, int64_t *back_ns)
{
	int64_t left_ns = time_add(leap->length_ns, *back_ns);

	*back_ns = MIN(left_ns, 0);
	return leap->stop_ns ? MAX(left_ns, 0) : 0;
}

static bool retains_from_before(const struct ledger *ledger, int64_t stop_ns)
{
	ARRAY_EACH (cls, &ledger->classes)
		if (cls->config.retain_ms && cls->segments.count &&
		    cls->segments.items[0].kept_from_ns <= stop_ns)
			return true;
	return false;
}

int64_t clock_unconfirmed_ns(const struct ledger *ledger)
{
	int64_t back_ns = 0;
	int64_t sum_ns = 0;

	for (size_t i = ledger->clock.leaps.count; i-- > 0;) {
		const struct clock_leap *leap = &ledger->clock.leaps.items[i];
		int64_t length_ns = countable_ns(leap, &back_ns);

		if (retains_from_before(ledger, leap->stop_ns))
			sum_ns = time_add(sum_ns, length_ns);
	}
	return sum_ns;
}

void clock_confirm(struct spool_view *view)
{
	struct ledger_clock *clock = &view->ledger.clock;

	for (int64_t back_ns = 0; clock->leaps.count > 0;) {
		const struct clock_leap *leap = &clock->leaps.items[--clock->leaps.count];

		count_stop(view, leap->stop_ns, countable_ns(leap, &back_ns));
	}
}

static bool lies_between(int64_t stop_ns, const struct segment *older, const struct segment *newer)
{
	return older->kept_from_ns <= stop_ns && stop_ns < newer->kept_from_ns;
}

bool clock_doubts_between(const struct ledger *ledger, const struct segment *older,
			  const struct segment *newer)
{
	for (size_t i = 0; i < ledger->clock.leaps.count; i++)
		if (lies_between(ledger->clock.leaps.items[i].stop_ns, older, newer))
			return true;
	return lies_between(ledger->clock.stop_ns, older, newer);
}
