#include "inputs/journald_boots.h"

#include "inputs/position.h"

/* | version:1 | a sized position for each boot | */
void journald_boots_encode(struct buf *out, const struct journald_boots *boots)
{
	struct buf position = {0};

	position_begin(out);
	ARRAY_EACH (boot, &boots->all) {
		position.len = 0;
		journald_position_encode(&position, &boot->read);
		buf_add_sized(out, buf_str(&position));
	}
	buf_free(&position);
}

bool journald_boots_decode(struct journald_boots *boots, struct str bytes)
{
	struct byte_reader saved = position_open(bytes);

	while (saved.rest.len > 0 && !saved.failed)
		if (!journald_position_decode(&array_add(&boots->all)->read, bytes_sized(&saved)))
			return false;
	return !saved.failed;
}

static void clear_boot(struct journald_boot *boot)
{
	journald_position_clear(&boot->read);
	journald_position_clear(&boot->first);
	journald_position_clear(&boot->last);
}

void journald_boots_free(struct journald_boots *boots)
{
	ARRAY_EACH (boot, &boots->all)
		clear_boot(boot);
	free(boots->all.items);
}

static struct journald_boot *find_boot(const struct journald_boots *boots, sd_id128_t id)
{
	ARRAY_EACH (boot, &boots->all)
		if (sd_id128_equal(boot->read.boot, id))
			return boot;
	return NULL;
}

static struct journald_boot *note_present(struct journald_boots *boots, sd_id128_t id)
{
	struct journald_boot *boot = find_boot(boots, id);

	if (!boot) {
		boot = array_add(&boots->all);
		boot->read.boot = id;
	}
	boot->is_present = true;
	return boot;
}

void journald_boots_meet(struct journald_boots *boots, sd_journal *journal)
{
	uint64_t monotonic_us;
	sd_id128_t id;

	if (libsystemd.sd_journal_get_monotonic_usec(journal, &monotonic_us, &id) < 0)
		return;

	struct journald_boot *boot = note_present(boots, id);
	bool is_news = boot->read.cursor
			       ? monotonic_us > MAX(boot->read.monotonic_us, boot->met_us)
			       : !boot->first.cursor || monotonic_us < boot->first.monotonic_us;
	if (!is_news || (!boot->read.cursor && journald_tell(journal, &boot->first) < 0))
		return;
	boot->met_us = monotonic_us;
	boot->has_unread = true;
	if (!boot->last.cursor)
		libsystemd.sd_journal_get_realtime_usec(journal, &boot->last_wall_us);
}

const char *journald_boots_cursor(const struct journald_boots *boots,
				  const struct journald_position *position)
{
	const struct journald_boot *boot = find_boot(boots, position->boot);

	return position->cursor || !boot ? position->cursor : boot->first.cursor;
}

/* A damaged file ends the listing. */
static int list_by_field(struct journald_boots *boots, sd_journal *journal)
{
	const void *data;
	size_t size;
	sd_id128_t id;
	int rc = libsystemd.sd_journal_query_unique(journal, "_BOOT_ID");

	while (rc >= 0 && (rc = libsystemd.sd_journal_enumerate_unique(journal, &data, &size)) > 0)
		if (str_from_hex(str_skip(str_of(data, size), strlen("_BOOT_ID=")), id.bytes,
				 sizeof(id.bytes)))
			note_present(boots, id);
	return rc;
}

static void meet_first(struct journald_boots *boots, sd_journal *journal, const sd_id128_t *boot)
{
	if (journald_select(journal, &(struct journald_filter){0}, boot, NULL) >= 0 &&
	    libsystemd.sd_journal_next(journal) > 0)
		journald_boots_meet(boots, journal);
}

/* A boot that is absent may come back, as with a mount. So each is forgotten only for a new one. */
static void forget_absent(struct journald_boots *boots, size_t count)
{
	for (size_t i = 0; count > 0 && i < boots->all.count;) {
		if (boots->all.items[i].is_present) {
			i++;
			continue;
		}
		clear_boot(&boots->all.items[i]);
		array_remove(&boots->all, i, 1);
		count--;
	}
}

static void list_boots(struct journald_boots *boots, sd_journal *journal)
{
	size_t known = boots->all.count;
	sd_id128_t running;

	ARRAY_EACH (boot, &boots->all)
		boot->is_present = false;
	boots->is_incomplete = list_by_field(boots, journal) < 0;
	meet_first(boots, journal, NULL);
	if (boots->is_incomplete && libsystemd.sd_id128_get_boot(&running) >= 0)
		note_present(boots, running);
	boots->has_lost = false;
	ARRAY_EACH (boot, &boots->all) {
		boot->is_present = boot->is_present || boots->is_incomplete;
		boots->has_lost = boots->has_lost || (boot->has_unread && !boot->is_present);
		boot->has_unread = boot->has_unread && boot->is_present;
	}
	forget_absent(boots, boots->all.count - known);
}

int journald_boots_begin(struct journald_boots *boots, sd_journal *journal,
			 const struct journald_start *start)
{
	int rc = 0;

	list_boots(boots, journal);
	ARRAY_EACH (boot, &boots->all)
		if (rc >= 0 && (rc = journald_seek_before(journal, boot->read.boot, start)) > 0)
			rc = journald_tell(journal, &boot->read);
	return MIN(rc, 0);
}

static int survey_boot(struct journald_boots *boots, struct journald_boot *boot,
		       sd_journal *journal)
{
	int rc = journald_seek_before(journal, boot->read.boot,
				      &(struct journald_start){.seek = JOURNALD_TAIL});

	boots->is_incomplete = boots->is_incomplete || rc == 0;
	if (rc <= 0 || journald_is_at(journal, &boot->last) || journald_is_at(journal, &boot->read))
		return rc;
	boot->has_unread = true;
	rc = libsystemd.sd_journal_get_realtime_usec(journal, &boot->last_wall_us);
	return rc < 0 ? rc : journald_tell(journal, &boot->last);
}

int journald_boots_survey(struct journald_boots *boots, sd_journal *journal)
{
	int rc = 0;

	list_boots(boots, journal);
	for (size_t i = 0; rc >= 0 && i < boots->all.count; i++) {
		const struct journald_position read = boots->all.items[i].read;

		if (!boots->all.items[i].is_present)
			continue;
		if (!read.cursor)
			meet_first(boots, journal, &read.boot);
		rc = survey_boot(boots, &boots->all.items[i], journal);
	}
	return MIN(rc, 0);
}

bool journald_boots_next(struct journald_boots *boots, struct journald_position *position)
{
	struct journald_boot *ended = find_boot(boots, position->boot);
	struct journald_boot *oldest = NULL;

	if (ended) {
		journald_position_copy(&ended->read, position);
		ended->has_unread = false;
	}
	ARRAY_EACH (boot, &boots->all)
		if (boot->has_unread && (!oldest || boot->last_wall_us < oldest->last_wall_us))
			oldest = boot;
	if (oldest)
		journald_position_copy(position, &oldest->read);
	return oldest != NULL;
}
