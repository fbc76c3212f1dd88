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

void journald_position_copy(struct journald_position *to, const struct journald_position *from)
{
	free(to->cursor);
	*to = *from;
	to->cursor = from->cursor ? mem_strdup(from->cursor) : NULL;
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
	position->monotonic_us = monotonic_us;
	return 0;
}

bool journald_is_at(sd_journal *journal, const struct journald_position *position)
{
	return position->cursor && libsystemd.sd_journal_test_cursor(journal, position->cursor) > 0;
}

static int add_match(sd_journal *journal, const char *field, const char *value, const char *suffix)
{
	struct buf match = {0};

	buf_printf(&match, "%s%s%s", field, value, suffix);
	int rc = libsystemd.sd_journal_add_match(journal, match.data, match.len);
	buf_free(&match);
	return rc;
}

static int add_boot(sd_journal *journal, sd_id128_t boot)
{
	char text[SD_ID128_STRING_MAX];

	return add_match(journal, "_BOOT_ID=", libsystemd.sd_id128_to_string(boot, text), "");
}

static int seek_start(sd_journal *journal, const struct journald_start *start)
{
	uint64_t now_ms = (uint64_t)(clock_wall_ns() / NS_PER_MS);

	if (start->cursor)
		return libsystemd.sd_journal_seek_cursor(journal, start->cursor);
	if (start->seek == JOURNALD_TAIL)
		return libsystemd.sd_journal_seek_tail(journal);
	return libsystemd.sd_journal_seek_realtime_usec(
		journal, (now_ms - MIN(start->since_ms, now_ms)) * 1000);
}

int journald_seek_before(sd_journal *journal, sd_id128_t boot, const struct journald_start *start)
{
	if (!start->cursor && start->seek == JOURNALD_HEAD)
		return 0;
	libsystemd.sd_journal_flush_matches(journal);

	int rc = add_boot(journal, boot);
	if (rc >= 0)
		rc = seek_start(journal, start);
	return rc < 0 ? rc : libsystemd.sd_journal_previous(journal);
}

/* A power cut takes the end of a boot, and sequence numbers and wall time may then run backwards.
 * So the position moves to what is left of that boot. */
int journald_mend_position(sd_journal *journal, struct journald_position *position)
{
	sd_id128_t boot;
	uint64_t last_us;
	int rc = journald_seek_before(journal, position->boot,
				      &(struct journald_start){.seek = JOURNALD_TAIL});

	if (rc <= 0)
		return rc < 0 ? rc : 1;
	rc = libsystemd.sd_journal_get_monotonic_usec(journal, &last_us, &boot);
	if (rc < 0)
		return rc;
	return last_us > position->monotonic_us ? 1 : journald_tell(journal, position);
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

int journald_select(sd_journal *journal, const struct journald_filter *filter,
		    const sd_id128_t *boot, const char *cursor)
{
	int rc = add_filter(journal, filter);

	if (rc >= 0 && boot && (rc = libsystemd.sd_journal_add_conjunction(journal)) >= 0)
		rc = add_boot(journal, *boot);
	if (rc < 0)
		return rc;
	return cursor ? libsystemd.sd_journal_seek_cursor(journal, cursor)
		      : libsystemd.sd_journal_seek_head(journal);
}
