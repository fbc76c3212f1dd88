#include "inputs/journald_seek.h"

#include "core/base/clock.h"
#include "core/base/mem.h"
#include "inputs/position.h"

/* | version:1 | boot id:16 | monotonic time:8 | sized cursor, empty before the first entry | */
void journald_position_encode(struct buf *out, const struct journald_position *position)
{
	position_begin(out);
	buf_add(out, position->boot.bytes, sizeof(position->boot.bytes));
	buf_add_le(out, position->monotonic_us, 8);
	buf_add_sized(out, position->cursor ? str_from(position->cursor) : STR(""));
}

bool journald_position_decode(struct journald_position *position, struct str bytes)
{
	struct byte_reader saved = position_open(bytes);

	bytes_copy(&saved, position->boot.bytes, sizeof(position->boot.bytes));
	position->monotonic_us = bytes_le(&saved, 8);
	struct str cursor = bytes_sized(&saved);
	position->cursor = cursor.len ? mem_check(strndup(cursor.ptr, cursor.len)) : NULL;
	return !saved.failed;
}

void journald_position_clear(struct journald_position *position)
{
	free(position->cursor);
	position->cursor = NULL;
}

int journald_tell(sd_journal *journal, struct journald_position *position)
{
	sd_id128_t boot;
	uint64_t monotonic_us;
	char *cursor;
	int rc = libsystemd.sd_journal_get_monotonic_usec(journal, &monotonic_us, &boot);

	if (rc < 0 || (rc = libsystemd.sd_journal_get_cursor(journal, &cursor)) < 0)
		return rc;
	free(position->cursor);
	position->cursor = cursor;
	position->boot = boot;
	position->monotonic_us = monotonic_us;
	return 0;
}

bool journald_is_at(sd_journal *journal, const struct journald_position *position)
{
	return position->cursor && libsystemd.sd_journal_test_cursor(journal, position->cursor) > 0;
}

int journald_first_position(sd_journal *journal, enum journald_seek seek, uint64_t since_ms,
			    struct journald_position *position)
{
	uint64_t now_ms = (uint64_t)(clock_wall_ns() / NS_PER_MS);
	int rc = 0;

	if (seek == JOURNALD_TAIL)
		rc = libsystemd.sd_journal_seek_tail(journal);
	else if (seek == JOURNALD_SINCE)
		rc = libsystemd.sd_journal_seek_realtime_usec(
			journal, (now_ms - MIN(since_ms, now_ms)) * 1000);
	if (rc >= 0 && seek != JOURNALD_HEAD)
		rc = libsystemd.sd_journal_previous(journal);
	return rc > 0 ? journald_tell(journal, position) : rc;
}

static int add_match(sd_journal *journal, const char *field, const char *value, const char *suffix)
{
	struct buf match = {0};

	buf_printf(&match, "%s%s%s", field, value, suffix);
	int rc = libsystemd.sd_journal_add_match(journal, match.data, match.len);
	buf_free(&match);
	return rc;
}

static int match_boot(sd_journal *journal, sd_id128_t boot)
{
	char text[SD_ID128_STRING_MAX];

	libsystemd.sd_journal_flush_matches(journal);
	return add_match(journal, "_BOOT_ID=", libsystemd.sd_id128_to_string(boot, text), "");
}

/* The position's entry is gone. If the end of its boot went with it, read on from what is left of
 * that boot; if all of the boot went, from the head. */
static int find_substitute(sd_journal *journal, struct journald_position *position, bool *is_gone)
{
	sd_id128_t boot;
	uint64_t last_us;
	int rc = match_boot(journal, position->boot);

	if (rc < 0 || (rc = libsystemd.sd_journal_seek_tail(journal)) < 0 ||
	    (rc = libsystemd.sd_journal_previous(journal)) < 0)
		return rc;
	*is_gone = true;
	if (rc == 0) {
		journald_position_clear(position);
		return 0;
	}
	rc = libsystemd.sd_journal_get_monotonic_usec(journal, &last_us, &boot);
	if (rc < 0 || last_us > position->monotonic_us)
		return rc;
	*is_gone = false;
	return journald_tell(journal, position);
}

/* A dot alone makes no type: php8.2-fpm is a service. */
static bool names_type(struct str unit)
{
	static const char *const types[] = {".service", ".socket",    ".target", ".device",
					    ".mount",	".automount", ".swap",	 ".timer",
					    ".path",	".slice",     ".scope"};

	for (size_t i = 0; i < ARRAY_SIZE(types); i++)
		if (str_ends_with(unit, str_from(types[i])))
			return true;
	return false;
}

/* As `journalctl --unit`: what the unit logs, and what is said about it. Anyone can set a field
 * that has no underscore before it, so those count only from an author who is trusted. */
static int add_unit(sd_journal *journal, const char *unit)
{
	static const struct {
		const char *field;
		const char *author;
	} ways[] = {{"_SYSTEMD_UNIT=", NULL},
		    {"_SYSTEMD_SLICE=", NULL},
		    {"UNIT=", "_PID=1"},
		    {"COREDUMP_UNIT=", "_UID=0"},
		    {"OBJECT_SYSTEMD_UNIT=", "_UID=0"}};
	const char *suffix = names_type(str_from(unit)) ? "" : ".service";
	int rc = 0;

	for (size_t i = 0; rc >= 0 && i < ARRAY_SIZE(ways); i++) {
		rc = add_match(journal, ways[i].field, unit, suffix);
		if (rc >= 0 && ways[i].author)
			rc = libsystemd.sd_journal_add_match(journal, ways[i].author, 0);
		if (rc >= 0)
			rc = libsystemd.sd_journal_add_disjunction(journal);
	}
	return rc;
}

static int add_filter(sd_journal *journal, const struct journald_filter *filter)
{
	const struct {
		const char *field;
		const struct text_list *values;
	} groups[] = {{"SYSLOG_IDENTIFIER=", &filter->identifiers},
		      {"_TRANSPORT=", &filter->transports},
		      {"SYSLOG_FACILITY=", &filter->facilities},
		      {"", &filter->matches}};
	int rc = 0;

	libsystemd.sd_journal_flush_matches(journal);
	for (size_t i = 0; rc >= 0 && i < filter->units.count; i++)
		rc = add_unit(journal, filter->units.items[i]);
	for (size_t group = 0; rc >= 0 && group < ARRAY_SIZE(groups); group++) {
		rc = libsystemd.sd_journal_add_conjunction(journal);
		for (size_t i = 0; rc >= 0 && i < groups[group].values->count; i++)
			rc = add_match(journal, groups[group].field, groups[group].values->items[i],
				       "");
	}
	return rc;
}

static int seek_position(sd_journal *journal, const struct journald_position *position)
{
	return position->cursor ? libsystemd.sd_journal_seek_cursor(journal, position->cursor)
				: libsystemd.sd_journal_seek_head(journal);
}

/* Files that share neither a boot nor a run of sequence numbers are merged by wall time, so a boot
 * that began with its clock behind can sort before the position. */
static bool hides_running_boot(sd_journal *journal, const struct journald_position *position)
{
	struct journald_position first = {0};
	sd_id128_t boot;

	if (!position->cursor || libsystemd.sd_id128_get_boot(&boot) < 0 ||
	    sd_id128_equal(position->boot, boot) || match_boot(journal, boot) < 0 ||
	    libsystemd.sd_journal_seek_head(journal) < 0 ||
	    libsystemd.sd_journal_next(journal) <= 0 || journald_tell(journal, &first) < 0)
		return false;
	bool is_reached = seek_position(journal, position) >= 0 &&
			  libsystemd.sd_journal_next(journal) > 0 &&
			  journald_is_at(journal, &first);
	journald_position_clear(&first);
	return !is_reached;
}

int journald_resume(sd_journal *journal, const struct journald_filter *filter,
		    struct journald_position *position, struct journald_losses *losses)
{
	int rc = seek_position(journal, position);

	*losses = (struct journald_losses){0};
	if (rc >= 0 && position->cursor &&
	    (libsystemd.sd_journal_next(journal) <= 0 || !journald_is_at(journal, position)))
		rc = find_substitute(journal, position, &losses->is_gone);
	losses->is_boot_hidden = rc >= 0 && hides_running_boot(journal, position);
	if (rc >= 0)
		rc = add_filter(journal, filter);
	if (rc >= 0)
		rc = seek_position(journal, position);
	return MIN(rc, 0);
}
