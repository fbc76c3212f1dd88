/* How far another shipper had read its files. Limit: 256 MiB for each file that says so. */
#pragma once

#include "core/base/arena.h"
#include "core/base/array.h"
#include "core/base/err.h"

#define MAX_OFFSETS_FILE (256 * MIB)

enum { MAX_MARKER_LENGTH = 1024 };

enum saved_identity {
	SAVED_BY_PATH,
	SAVED_BY_INODE,
	SAVED_BY_FINGERPRINT,	    /* the SHA-256 of some of its first bytes */
	SAVED_BY_SHORT_FINGERPRINT, /* of a file that had too few: the SHA-256 of their hex text */
};

struct saved_offset {
	const char *path;     /* where the file was last seen */
	const char *input_id; /* or NULL */
	uint64_t offset;      /* of the next byte to read */
	enum saved_identity identity;
	uint64_t inode;
	const char *fingerprint; /* in hex */
	uint64_t short_length;
	uint64_t marker;	/* the XXH3 of the bytes before the offset */
	uint64_t marker_length; /* of those; 0 if there is none */
};

/* Set the arena, in which the saved offsets live, and zero the rest. */
struct saved_offsets {
	struct arena *arena;
	struct saved_offset *items;
	size_t count;
	size_t capacity;
	bool is_incomplete; /* a registry's log was broken, and its rest left out */
	int64_t saved_at;   /* when the shipper last wrote any of them, in seconds since 1970 */
};

static inline void saved_offsets_free(struct saved_offsets *offsets)
{
	free(offsets->items);
	*offsets = (struct saved_offsets){.arena = offsets->arena};
}

/* Adds the saved offsets in a pos_file of Fluentd, a database of Fluent Bit, or Filebeat's
 * registry: its folder, or the data or registry folder above that. */
int saved_offsets_read(struct saved_offsets *offsets, const char *path, struct err *err);

/* SQLite may write to the database and beside it, so pass a copy. */
int saved_offsets_query_fluent_bit(struct saved_offsets *offsets, const char *path,
				   struct err *err);

/* The other two formats, as text. An error names the line. */
int saved_offsets_parse_fluentd(struct saved_offsets *offsets, struct str text, struct err *err);

struct filebeat_registry {
	struct str checkpoint; /* may be empty */
	uint64_t checkpoint_id;
	struct str log;
};

/* Like Filebeat, stops at a broken record in the log, and keeps what came before. It then sets
 * *broken_line, which is otherwise 0. */
int saved_offsets_parse_filebeat(struct saved_offsets *offsets,
				 const struct filebeat_registry *registry, size_t *broken_line,
				 struct err *err);
