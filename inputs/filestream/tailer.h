/* The state of a filestream input.
 *
 * A *file* is an inode that a scan has found. A *source* is a log, known by its content, with the
 * mark up to which it has been read; sources are what is saved. Rotation moves a source from one
 * file to another, and in between it is an *orphan*. A *family* is a name and its rotated names.
 *
 * A new file is first identified, which needs no room in the spool. Then families take turns at
 * being read, and within one the oldest file goes first. The match between file and source is
 * checked after every read. In doubt, a file is read from its start: a line may be repeated, but is
 * never skipped.
 *
 * Each part calls only those before it:
 *
 *	queue      families, and the states of files
 *	source     the states of sources, and their saving
 *	file       descriptors, and changes of size and name
 *	harvest    one turn of reading
 *	match      which source a file's content continues or copies
 *	identify   what follows from that
 *	scan       the disk against the known files
 *	orphans    gaps and forgetting; upkeep: timeouts, polling and closing
 *	schedule   when all these run; filestream: the input as the agent sees it */
#pragma once

#include "core/base/clock.h"
#include "inputs/filestream/index.h"
#include "inputs/filestream/settings.h"
#include "inputs/filestream/watch.h"
#include "inputs/input.h"

/* How long a writer may go on with a file after it has been rotated or deleted. */
enum { SETTLE_MS = 3000 };

TAILQ_HEAD(file_list, file);
TAILQ_HEAD(source_list, source);
TAILQ_HEAD(family_list, family);

struct family {
	char *base;
	char *alias; /* by which the globs reach it: a symbolic link, or a former name; or NULL */
	char *successor;   /* the base of the log that its files were rotated from, or NULL */
	struct file *live; /* the one at the base, or NULL */
	unsigned references;
	bool is_followed; /* the globs match its base or alias, so its rotated files count too */
	bool has_rotated; /* a source has left it for another family */
	bool is_unsorted; /* its queue */
	bool takes_turns;
	int64_t followed_since_ns; /* as saved, if all its positions have one; else 0 */

	struct source_list sources; /* those that have left their names come first */
	unsigned source_count;
	unsigned changes;	   /* counts moves and losses, which waiting files wait for */
	struct file_id renamed_id; /* of the latest file that left for another family, or zeroed */
	struct source *last_read;  /* if it was left in the middle of an event; or NULL */

	struct file_list queue;
	unsigned blocking; /* files that are unidentified or blocked */
	unsigned waiting;  /* files that wait for it, and not for ever */
	TAILQ_ENTRY(family) in_turns;
};

enum file_state {
	FILE_IDLE,	   /* until it changes */
	FILE_FAILED,	   /* until the next scan */
	FILE_UNIDENTIFIED, /* in line to be matched with a source, or checked against its own */
	FILE_BLOCKED, /* until the next scan or retry_ms; the newer files of its family wait too */
	FILE_WAITING, /* until it or the awaited family changes, or until retry_ms */
	FILE_QUEUED,  /* for a turn at being read */
};

/* The order of identification. Originals come before their copies, and a file that is looked at
 * again comes after all that could have a better claim to an orphan. */
enum rank { RANK_BOUND, RANK_DETACHED, RANK_LIVE, RANK_ROTATED, RANK_ARCHIVE, RANK_AGAIN, RANKS };

/* Where a file starts if it turns out to be a new source. A spare, all of which is in another
 * file, is a new one from its end. */
enum start { START_AT_BEGINNING, START_AT_END, START_AT_END_IF_OLDEST, START_AS_SPARE };

struct file {
	struct file_stat stat;
	char *path;
	char *symlink; /* the name that matched, if that is a symbolic link to the path; or NULL */
	struct family *family;
	struct source *source;
	struct content content;
	char *problem; /* why it cannot be read, or NULL */
	int64_t problem_since_ns;
	uint64_t size_when_found;
	enum start start;
	bool is_matched;  /* by the globs, and not only as a rotated name */
	bool is_detached; /* no scan finds it any more; only its descriptor is left */
	bool is_archive;
	bool has_waited;      /* as a possible copy */
	bool ends_in_nuls;    /* which a writer may fill without changing its size or time */
	bool was_left_behind; /* it was rotated before the agent started, and is unchanged since */
	uint8_t failed_opens;

	unsigned found_in_scan;
	unsigned seen_in_scan;
	unsigned sighting;

	enum file_state state;
	unsigned family_changes;   /* of the awaited family, when it began to wait */
	struct file_list *list;	   /* that its state puts it in, or NULL */
	struct family *counted_in; /* the family that its state concerns, or NULL */
	uint64_t retry_ms;

	uint64_t goal; /* at this size it lets the rest of its family go first; 0 if not set */
	uint64_t unread;
	uint64_t holes_end; /* NULs before this are a true hole if they last until holes_ms */
	uint64_t holes_ms;

	uint64_t found_ms; /* when it was first seen with its present content */
	uint64_t changed_ms;
	uint64_t rotated_ms; /* or 0 */
	uint64_t opened_ms;
	uint64_t poll_ms;
	uint64_t backoff_ms;

	TAILQ_ENTRY(file) in_all;
	TAILQ_ENTRY(file) in_list;
	TAILQ_ENTRY(file) in_open;
};

/*	PROVISIONAL -> BOUND <-> MISSING, TRUNCATED, DELETED -> forgotten, with a gap if unread
 *
 * A restored source starts as an orphan. A provisional one can become an orphan too, and is
 * forgotten if its file turns out to hold another source. */
enum source_state {
	SOURCE_PROVISIONAL, /* nothing is read yet, and its file may still prove to be a known log
			     */
	SOURCE_BOUND,
	SOURCE_MISSING,	  /* its file was not found; it may only be out of sight */
	SOURCE_TRUNCATED, /* its file holds something else now */
	SOURCE_DELETED,
};

struct source {
	uint64_t key;
	enum source_state state;
	unsigned made_in_scan; /* 0 if restored */
	struct file *file;     /* NULL for an orphan */
	struct family *family;
	struct file_id id; /* with the path, of its file or the last one it had */
	char *path;
	struct mark mark;
	struct checkpoints *checkpoints; /* NULL if there are none, as for most quiet logs */
	uint64_t known_end;		 /* as in struct saved */
	uint64_t saved_known_end;
	uint64_t seal;
	uint32_t known_hash;
	uint32_t first_line_hash;
	uint16_t first_line_len; /* 0 if it is not known, or longer than the head */
	bool is_complete;
	bool is_from_earlier_run;
	bool is_restored;      /* and not yet seen in a file in this run */
	bool is_unsaved;       /* see is_starting */
	bool is_in_long_event; /* the latest read only added to what its reader holds */

	struct reader *reader;
	uint64_t read_at;
	uint64_t hole; /* NULs after read_at; they are passed once something follows them */
	uint64_t active_ms;

	/* An event that a rotation divides is finished by the reader of the later source. Until
	 * then the two are linked, and the earlier one's position stays at the event's start. */
	struct source *earlier;
	struct source *later;
	uint64_t reader_base;	     /* where it starts in all that its reader has been fed */
	struct family *last_read_in; /* whose last_read it has been, or NULL */

	/* Once it has left its name. */
	uint64_t left_ms;
	unsigned settles_in_scan; /* by which any copy of it has been found */
	uint64_t review_ms;
	int64_t missing_since_ns;

	struct index_entry by_content;
	struct index_entry by_name_and_content;
	TAILQ_ENTRY(source) in_family;
	TAILQ_ENTRY(source) in_orphans;
	TAILQ_ENTRY(source) in_reading;
};

enum { MOST_INFLATING = 8 };

struct tailer {
	struct tailer_config config;
	struct intake *intake;
	struct file_id spool_id; /* of its folder; zeroed if there is none */
	struct batch batch;
	struct buf encoded;
	enum { TAILER_READING, TAILER_DRAINING, TAILER_ENDED } phase;

	struct file_list files; /* in the order in which they were found */
	struct file_list open;	/* the least recently read first */
	size_t open_count;
	struct file *inflating[MOST_INFLATING]; /* the archives that were last read, or NULLs */
	struct map files_by_id;
	struct map rotated_by_path;
	struct file_list unidentified[RANKS];
	uint64_t retry_ms; /* no blocked or waiting file's is earlier */
	size_t blocked_count;

	struct map families;
	struct family_list turns;

	size_t source_count;
	uint64_t next_key; /* from a random start */
	struct source_list orphans;
	struct source_list reading; /* those with a reader */
	struct map missing_by_id;
	struct content_index in_place; /* the sources whose files have names */
	struct content_index departed; /* the others */

	struct watcher watcher;
	unsigned scan;	       /* counts from 1 */
	struct scan *scanning; /* or NULL */
	int64_t scan_cost_ns;  /* the processor time of that scan so far */
	bool is_scan_wanted;
	uint64_t earliest_scan_ms;
	bool *has_run_before; /* for each of the patterns */
	bool has_saved_patterns;
	bool is_imported; /* it has positions, but no saved patterns */
	bool is_reloaded;
	/* Files are being put at their ends. Nothing is read or saved until all are: after a kill,
	 * the rest would count as written since. */
	bool is_starting;
	int64_t first_start_ns;
	int64_t start_ns;

	struct {
		char *path; /* the first that the latest scan could not look at, or NULL */
		int code;
		int64_t since_ns;
		unsigned scan;
	} unreachable;
	struct map complaints;
	struct err failure; /* the first; empty if there was none */

	uv_idle_t work;
	uv_timer_t scan_timer;
	uv_timer_t upkeep_timer;
	uint64_t drain_until_ms;
	size_t spare_room; /* bytes that a stop may still read although the spool is full */
	void (*drained)(struct tailer *tailer);
	unsigned open_handles;
};

_Static_assert(offsetof(struct tailer, config) == 0, "the settings are filled in there");

static inline const char *file_shown_path(const struct file *file)
{
	return file->symlink ? file->symlink : file->path;
}

/* What rotation has added to its name. */
static inline const char *file_ending(const struct file *file)
{
	return file->path + strlen(file->family->base);
}

static inline bool file_has_rotated_name(const struct file *file)
{
	return *file_ending(file) != '\0';
}

static inline bool file_is_open(const struct file *file)
{
	return file->content.fd >= 0;
}

/* And a scan has seen that. */
static inline bool file_is_deleted(const struct file *file)
{
	return file->is_detached && file->stat.is_deleted;
}

/* Whether it is deleted, and open only in case its writer adds to it. */
static inline bool file_is_spare(const struct file *file)
{
	return file->start == START_AS_SPARE && file_is_deleted(file) &&
	       file->stat.size == file->size_when_found;
}

/* Up to here all has been emitted. */
static inline uint64_t source_offset(const struct source *source)
{
	return reader_position_offset(&source->mark.position);
}

static inline bool source_has_begun(const struct source *source)
{
	return source && (source->reader || source->later || source_offset(source) > 0);
}

/* Whether there is anything to know it by. */
static inline bool source_has_content(const struct source *source)
{
	return source->mark.end > 0 || source->seal;
}

/* Whether it has no file, or one without a name. */
static inline bool source_has_departed(const struct source *source)
{
	return !source->file || source->file->is_detached;
}

/* Replaces an owned string with a copy of text, which may be NULL. */
static inline void replace_text(char **owned, const char *text)
{
	char *copy = text ? mem_strdup(text) : NULL;

	free(*owned);
	*owned = copy;
}
