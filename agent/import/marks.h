/* How far another shipper had read its files. Limit: 256 MiB for each file that says so. */
#pragma once

#include "core/base/arena.h"
#include "core/base/err.h"
#include "core/base/mem.h"

#define MAX_MARKS_FILE (256 * MIB)

enum mark_identity {
	MARK_BY_PATH,
	MARK_BY_INODE,
	MARK_BY_FINGERPRINT,	   /* the SHA-256 of some of its first bytes */
	MARK_BY_SHORT_FINGERPRINT, /* of a file that had too few: the SHA-256 of their hex text */
};

struct mark {
	const char *path;     /* where the file was last seen */
	const char *input_id; /* or NULL */
	uint64_t offset;      /* of the next byte to read */
	enum mark_identity identity;
	uint64_t inode;
	const char *fingerprint; /* in hex */
	uint64_t short_length;
};

/* Set the arena, in which the marks live, and zero the rest. */
struct marks {
	struct arena *arena;
	struct mark *items;
	size_t count;
	size_t capacity;
	int64_t saved_at; /* when the shipper last wrote any of them, in seconds since 1970 */
};

static inline void marks_add(struct marks *marks, const struct mark *mark)
{
	marks->items = mem_grow(marks->items, &marks->capacity, marks->count + 1, sizeof(*mark));
	marks->items[marks->count++] = *mark;
}

static inline void marks_free(struct marks *marks)
{
	free(marks->items);
	*marks = (struct marks){.arena = marks->arena};
}

/* Adds the marks in a pos_file of Fluentd, or in Filebeat's registry: its folder, or the data or
 * registry folder above that. */
int marks_read(struct marks *marks, const char *path, struct err *err);

/* The two formats, as text. An error names the line. */
int marks_parse_fluentd(struct marks *marks, struct str text, struct err *err);

struct filebeat_registry {
	struct str checkpoint; /* may be empty */
	uint64_t checkpoint_id;
	struct str log;
};

/* Like Filebeat, stops at a broken record in the log, and keeps what came before. It then sets
 * *broken_line, which is otherwise 0. */
int marks_parse_filebeat(struct marks *marks, const struct filebeat_registry *registry,
			 size_t *broken_line, struct err *err);
