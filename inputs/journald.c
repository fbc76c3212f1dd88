/* Reads the systemd journal. Each path is a source of its own, whose position commits with its
 * events. A source that cannot be read is closed, and opened again at that position.
 *
 * A source follows one boot. At the end of that, it goes on to any other that has grown.
 * To select by boot, libsystemd needs a file's index, and it drops a file whose index is damaged,
 * as after a power cut. So that is done with a second handle, and only where it must be. */
#include "core/base/log.h"
#include "core/base/report.h"
#include "core/base/units.h"
#include "core/net/socket.h"
#include "inputs/journald_boots.h"
#include "inputs/journald_entry.h"

#include <sys/stat.h>

enum { POLL_MS = 250, REOPEN_MS = 1000, BATCH_BYTES = 1024 * 1024 };

enum { REST_PER_SURVEY = 100 }; /* so that they take a hundredth of the time */

#define LOCAL_JOURNAL "the local journal"
#define LOCAL_KEY STR("local") /* of its position; the others are under their paths */
#define BOOTS_SUFFIX "\nboots"

struct source {
	const char *path; /* NULL for this machine's journal */
	const char *name;
	sd_journal *journal;
	sd_journal *by_boot; /* the second handle, or NULL */
	bool is_selecting;   /* entries are read from that */
	ino_t inode;	     /* of a path that names one file */
	struct journald_position position;
	bool has_position; /* false until the first start has chosen one */
	struct journald_boots boots;
	bool has_boots;	  /* the first release saved only the position */
	bool has_changed; /* since the latest survey of them */
	uint64_t survey_at_ms;
	bool may_be_at_position;
	bool is_behind; /* entries may have been left unread for a while */
	uint64_t reopen_at_ms;
	uint64_t entries;
	struct log_fault fault;
	struct err error; /* empty while it can be read */
};

struct journald {
	struct text_list paths;
	int seek;
	const char *since;
	struct journald_filter filter;

	uint64_t since_ms;
	struct intake *intake;
	struct source *sources;
	size_t source_count;
	struct batch batch;
	bool has_ended;
	uv_timer_t *timer;
};

#define JOURNALD(key, as, member, ...) SETTING(key, as, struct journald, member, __VA_ARGS__)

static const struct setting settings[] = {
	JOURNALD("paths", as_list, paths, NULL,
		 "Journal folders or files to read in place of this machine's journal."),
	JOURNALD("seek", as_choice, seek, "head",
		 "Where to begin when no position is saved: the oldest entry, after the newest, or "
		 "as \"since\" says.",
		 .choices = CHOICES("head", "tail", "since")),
	JOURNALD("since", as_text, since, NULL, "How far back seek: since begins, such as -24h."),
	JOURNALD("units", as_list, filter.units, NULL,
		 "Only entries from or about one of these units; a bare name is a service."),
	JOURNALD("syslog_identifiers", as_list, filter.identifiers, NULL,
		 "Only entries with one of these identifiers."),
	JOURNALD("transports", as_list, filter.transports, NULL,
		 "Only entries that came one of these ways, such as kernel or stdout."),
	JOURNALD("facilities", as_list, filter.facilities, NULL,
		 "Only entries with one of these syslog facility numbers."),
	JOURNALD("include_matches.match", as_list, filter.matches, NULL,
		 "Only entries with these FIELD=value pairs, by the journal's names. Of pairs for "
		 "the same field, one is enough."),
	SETTINGS_END,
};

static int check_journald(void *self, struct conf_node *node, struct err *err)
{
	struct journald *journald = self;
	const char *since = journald->since;
	uint64_t facility;

	if (shared_library_load(&libsystemd.library, err) != 0)
		return conf_error(node, err, "%s", err->text);
	if ((journald->seek == JOURNALD_SINCE) != (since != NULL))
		return conf_error(node, err, "\"since\" and seek: since go together");
	if (since && !units_parse_duration(str_from(since + (*since == '-')), &journald->since_ms))
		return conf_error(conf_at(node, "since"), err, "expected a duration such as -24h");
	CONF_EACH (item, conf_find(node, "units")) {
		if (strpbrk(item->text, "*?["))
			return conf_error(item, err, "expected a unit's name, not a pattern");
	}
	CONF_EACH (item, conf_find(node, "facilities")) {
		if (!str_to_u64(str_from(item->text), &facility))
			return conf_error(item, err, "expected a facility's number, such as 4");
	}
	CONF_EACH (item, conf_find(node, "include_matches.match")) {
		size_t length = strspn(item->text, "ABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_");

		if (length == 0 || item->text[length] != '=' || strncmp(item->text, "__", 2) == 0)
			return conf_error(item, err,
					  "expected a journal field and a value, such as "
					  "_SYSTEMD_UNIT=ssh.service");
	}
	return 0;
}

static struct str key_of(const struct source *source)
{
	return source->path ? str_from(source->path) : LOCAL_KEY;
}

static void save_position(const struct journald *journald, struct source *source)
{
	struct buf encoded = {0};

	journald_position_encode(&encoded, &source->position);
	intake_save(journald->intake, key_of(source), buf_str(&encoded));
	buf_free(&encoded);
	source->has_position = true;
}

static struct buf boots_key(const struct source *source)
{
	struct buf key = {0};

	buf_printf(&key, "%.*s" BOOTS_SUFFIX, STR_ARG(key_of(source)));
	return key;
}

static void save_boots(const struct journald *journald, struct source *source)
{
	struct buf key = boots_key(source);
	struct buf encoded = {0};

	journald_boots_encode(&encoded, &source->boots);
	intake_save(journald->intake, buf_str(&key), buf_str(&encoded));
	buf_free(&encoded);
	buf_free(&key);
	source->has_boots = true;
	save_position(journald, source);
}

static void close_by_boot(struct source *source)
{
	libsystemd.sd_journal_close(source->by_boot);
	source->by_boot = NULL;
}

static void close_source(struct source *source)
{
	close_by_boot(source);
	libsystemd.sd_journal_close(source->journal);
	source->journal = NULL;
}

static void fail_source(const struct journald *journald, struct source *source, int rc)
{
	err_set(&source->error, rc, "read %s: %s", source->name,
		rc == -ENODATA ? "it has no entries that this user may read" : strerror(-rc));
	if (!journald->intake->once)
		log_fault(&source->fault, "input %s: %s; trying again", journald->intake->id,
			  source->error.text);
	close_source(source);
	source->reopen_at_ms = uv_now(journald->intake->loop) + REOPEN_MS;
}

static int open_handle(const struct source *source, sd_journal **journal)
{
	const char *files[] = {source->path, NULL};
	int rc;

	if (*journal)
		return 0;
	if (!source->path)
		rc = libsystemd.sd_journal_open(journal, SD_JOURNAL_LOCAL_ONLY);
	else if (source->inode)
		rc = libsystemd.sd_journal_open_files(journal, files, 0);
	else
		rc = libsystemd.sd_journal_open_directory(journal, source->path, 0);
	return rc < 0 ? rc : libsystemd.sd_journal_set_data_threshold(*journal, 0);
}

static int open_journal(struct source *source)
{
	struct stat info;

	if (source->path && stat(source->path, &info) != 0)
		return -errno;
	source->inode = source->path && !S_ISDIR(info.st_mode) ? info.st_ino : 0;

	int rc = open_handle(source, &source->journal);
	if (rc >= 0 && !source->path && !libsystemd.sd_journal_has_runtime_files(source->journal) &&
	    !libsystemd.sd_journal_has_persistent_files(source->journal))
		return -ENODATA;
	/* From here on, libsystemd notes files that come and go. */
	return rc < 0 || source->inode ? rc : libsystemd.sd_journal_get_fd(source->journal);
}

static int resume_source(const struct journald *journald, struct source *source, bool must_select)
{
	const char *cursor = journald_boots_cursor(&source->boots, &source->position);

	source->may_be_at_position = true;
	source->is_selecting = must_select || !cursor;
	if (!source->is_selecting)
		return journald_select(source->journal, &journald->filter, NULL, cursor);

	int rc = open_handle(source, &source->by_boot);
	return rc < 0 ? rc
		      : journald_select(source->by_boot, &journald->filter, &source->position.boot,
					source->position.cursor);
}

static int begin_boots(const struct journald *journald, struct source *source)
{
	struct journald_start start = {(enum journald_seek)journald->seek, journald->since_ms,
				       NULL};
	int rc = 0;

	/* The cursor of a boot that is gone cannot be compared with what came after it. */
	if (source->has_position) {
		rc = journald_seek_before(source->by_boot, source->position.boot,
					  &(struct journald_start){.seek = JOURNALD_TAIL});
		start = (struct journald_start){.cursor = rc > 0 ? source->position.cursor : NULL};
	}
	if (rc >= 0)
		rc = journald_boots_begin(&source->boots, source->by_boot, &start);
	if (rc >= 0)
		save_boots(journald, source);
	return rc;
}

static bool has_lost_position(const struct source *source)
{
	return source->position.cursor &&
	       !(journald_select(source->journal, &(struct journald_filter){0}, NULL,
				 source->position.cursor) >= 0 &&
		 libsystemd.sd_journal_next(source->journal) > 0 &&
		 journald_is_at(source->journal, &source->position));
}

/* A survey must follow. */
static int open_source(const struct journald *journald, struct source *source)
{
	int rc = open_journal(source);

	if (rc >= 0)
		rc = open_handle(source, &source->by_boot);
	if (rc >= 0 && has_lost_position(source) &&
	    (rc = journald_mend_position(source->by_boot, &source->position)) > 0)
		log_warn(
			"input %s: the last entry that was read is no longer in %s; later ones may "
			"have been deleted unread too",
			journald->intake->id, source->name);
	if (rc >= 0 && !source->has_boots)
		rc = begin_boots(journald, source);
	source->is_selecting = false;
	source->has_changed = true;
	source->survey_at_ms = 0;
	return rc;
}

/* An entry that a power cut has torn may show any boot, but then has no fields. */
static bool is_of_other_boot(const struct source *source)
{
	uint64_t monotonic_us;
	sd_id128_t boot;
	const void *field;
	size_t size;

	if (source->is_selecting ||
	    libsystemd.sd_journal_get_monotonic_usec(source->journal, &monotonic_us, &boot) < 0)
		return false;
	return !sd_id128_equal(boot, source->position.boot) &&
	       libsystemd.sd_journal_get_data(source->journal, "_BOOT_ID", &field, &size) >= 0;
}

/* Returns 1 if there may be more, 0 at the end of the boot, or -errno. */
static int read_entries(struct journald *journald, struct source *source)
{
	sd_journal *journal = source->is_selecting ? source->by_boot : source->journal;
	struct batch *batch = &journald->batch;
	uint64_t entries_before = source->entries;
	int rc = 1;

	while ((rc = libsystemd.sd_journal_next(journal)) > 0) {
		if (is_of_other_boot(source)) {
			journald_boots_meet(&source->boots, journal);
			rc = resume_source(journald, source, true);
			rc = rc < 0 ? rc : 1;
			break;
		}

		bool is_known =
			source->may_be_at_position && journald_is_at(journal, &source->position);
		source->may_be_at_position = false;
		if (is_known)
			continue;
		if ((rc = journald_tell(journal, &source->position)) < 0)
			break;
		source->entries++;
		if (journald_add_entry(journal, journald->intake, batch) < 0)
			log_fault(&source->fault,
				  "input %s: an entry in %s is damaged; it is flagged as truncated",
				  journald->intake->id, source->name);
		rc = 1;
		if (!intake_process(journald->intake, batch) || batch->arena.size >= BATCH_BYTES)
			break;
	}
	if (source->entries > entries_before) {
		intake_emit(journald->intake, batch);
		save_position(journald, source);
	}
	return rc;
}

static bool was_replaced(const struct source *source)
{
	struct stat info;

	return source->inode && stat(source->path, &info) == 0 && info.st_ino != source->inode;
}

static bool follows_running_boot(const struct source *source)
{
	sd_id128_t running;

	return !source->path && libsystemd.sd_id128_get_boot(&running) >= 0 &&
	       sd_id128_equal(source->position.boot, running);
}

/* libsystemd passes over deleted files without a word; opening again finds out about them. */
static int note_changes(const struct journald *journald, struct source *source)
{
	int rc = source->inode ? SD_JOURNAL_APPEND : libsystemd.sd_journal_process(source->journal);

	if (rc == SD_JOURNAL_NOP && libsystemd.sd_journal_reliable_fd(source->journal) <= 0)
		rc = SD_JOURNAL_APPEND;
	if (rc == SD_JOURNAL_INVALIDATE ||
	    (rc == SD_JOURNAL_APPEND && !follows_running_boot(source)))
		source->has_changed = true;
	if (rc != SD_JOURNAL_INVALIDATE || !source->is_behind)
		return rc;
	close_source(source);
	return open_source(journald, source);
}

static int survey(const struct journald *journald, struct source *source)
{
	uint64_t began_ns = uv_hrtime();

	close_by_boot(source); /* it knows only the files of its time */

	int rc = open_handle(source, &source->by_boot);
	if (rc >= 0)
		rc = journald_boots_survey(&source->boots, source->by_boot);
	source->has_changed = false;
	source->survey_at_ms = uv_now(journald->intake->loop) +
			       (uv_hrtime() - began_ns) * REST_PER_SURVEY / NS_PER_MS;
	if (source->boots.has_lost)
		log_warn("input %s: a boot in %s was deleted unread", journald->intake->id,
			 source->name);
	if (source->boots.is_incomplete)
		log_fault(&source->fault,
			  "input %s: %s has a damaged file, so entries may be skipped",
			  journald->intake->id, source->name);
	return rc < 0 ? rc : resume_source(journald, source, false);
}

/* Goes on to the next boot at the end of one. Returns as read_entries. */
static int read_boots(struct journald *journald, struct source *source)
{
	int rc = read_entries(journald, source);

	if (rc != 0 || !journald_boots_next(&source->boots, &source->position))
		return rc;
	save_boots(journald, source);
	rc = resume_source(journald, source, false);
	return rc < 0 ? rc : 1;
}

/* True if there may be more. */
static bool read_source(struct journald *journald, struct source *source)
{
	if (!source->journal && uv_now(journald->intake->loop) < source->reopen_at_ms)
		return false;

	bool is_replaced = source->journal && was_replaced(source);
	int rc = source->journal ? note_changes(journald, source) : open_source(journald, source);

	if (rc >= 0 && source->has_changed &&
	    (is_replaced || uv_now(journald->intake->loop) >= source->survey_at_ms))
		rc = survey(journald, source);
	if (rc >= 0)
		rc = read_boots(journald, source);
	source->is_behind = rc > 0;
	if (rc < 0) {
		fail_source(journald, source, rc);
		return false;
	}
	if (*source->error.text && log_fault_clear(&source->fault))
		log_info("input %s: reading %s", journald->intake->id, source->name);
	source->error.text[0] = '\0';
	if (rc == 0 && !source->is_selecting)
		close_by_boot(source);
	if (rc == 0 && is_replaced)
		close_source(source);
	return rc > 0;
}

static void end_input(struct journald *journald)
{
	const struct err *failure = NULL;

	for (size_t i = 0; i < journald->source_count; i++)
		if (*journald->sources[i].error.text)
			failure = &journald->sources[i].error;
	journald->has_ended = true;
	intake_ended(journald->intake, failure);
}

static void on_timer(uv_timer_t *timer)
{
	struct journald *journald = timer->data;
	bool has_more = false;

	if (!intake_has_room(journald->intake)) {
		for (size_t i = 0; i < journald->source_count; i++)
			journald->sources[i].is_behind = true;
		return;
	}
	for (size_t i = 0; i < journald->source_count; i++)
		has_more = read_source(journald, &journald->sources[i]) || has_more;
	if (!has_more && journald->intake->once)
		end_input(journald);
	else /* a timeout of 0 would run again before the loop has polled */
		uv_timer_start(timer, on_timer, has_more ? 1 : POLL_MS, 0);
}

static void resume_journald(void *self)
{
	struct journald *journald = self;

	if (!journald->has_ended && !uv_is_active((uv_handle_t *)journald->timer))
		uv_timer_start(journald->timer, on_timer, 0, 0);
}

static void restore_source(const struct journald *journald, struct source *source)
{
	struct buf key = boots_key(source);
	struct str position = intake_load(journald->intake, key_of(source));

	source->has_position = position.len > 0;
	bool is_sound =
		!source->has_position || journald_position_decode(&source->position, position);

	struct str boots = intake_load(journald->intake, buf_str(&key));
	source->has_boots = boots.len > 0;
	if (!is_sound || (source->has_boots && !journald_boots_decode(&source->boots, boots)))
		log_warn("input %s: the saved position in %s cannot be read, so entries may be "
			 "read again",
			 journald->intake->id, source->name);
	buf_free(&key);
}

static int start_journald(void *self, struct intake *intake, struct err *err)
{
	struct journald *journald = self;

	journald->intake = intake;
	journald->source_count = MAX(journald->paths.count, 1);
	journald->sources = mem_alloc(journald->source_count * sizeof(struct source));
	journald->sources[0].name = LOCAL_JOURNAL;
	for (size_t i = 0; i < journald->paths.count; i++)
		journald->sources[i].name = journald->sources[i].path = journald->paths.items[i];
	for (size_t i = 0; i < journald->source_count; i++)
		restore_source(journald, &journald->sources[i]);
	journald->timer = timer_new(intake->loop, journald);
	resume_journald(journald);
	return 0;
}

static void stop_journald(void *self)
{
	struct journald *journald = self;

	for (size_t i = 0; i < journald->source_count; i++) {
		close_source(&journald->sources[i]);
		journald_position_clear(&journald->sources[i].position);
		journald_boots_free(&journald->sources[i].boots);
	}
	free(journald->sources);
	journald->source_count = 0;
	journald->has_ended = true;
	batch_free(&journald->batch);
	handle_free(journald->timer);
	intake_closed(journald->intake);
}

static void report_journald(void *self, cJSON *entry)
{
	const struct journald *journald = self;
	cJSON *journals = cJSON_AddArrayToObject(entry, "journals");

	for (size_t i = 0; i < journald->source_count; i++) {
		const struct source *source = &journald->sources[i];
		cJSON *item = report_item(journals);

		report_text(item, "path", source->path);
		report_count(item, "entries", source->entries);
		report_text(item, "error", *source->error.text ? source->error.text : NULL);
	}
}

const struct input_type journald_input = {
	.name = "journald",
	.summary = "Reads the systemd journal.",
	.settings = settings,
	.size = sizeof(struct journald),
	.has_end = true,
	.check = check_journald,
	.start = start_journald,
	.resume = resume_journald,
	.stop = stop_journald,
	.report = report_journald,
};
