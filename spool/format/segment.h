/* What is known of a segment without reading it: its entry in the catalog. */
#pragma once

#include "spool/format/block.h"

/* A file of blocks. Its id is a count of the files before it, above 32 random bits: so neither a
 * stale block nor one that a user's data imitates is taken for one of the file's own. */
struct block_file_id {
	uint64_t id;
	uint64_t first; /* sequence number, or number of a dead letter */
	bool has_letters;
	uint8_t class_id;
	char class_name[LONGEST_CLASS_NAME + 1]; /* of an appended segment; else empty */
};

/* Commits are made in the LMDB segments of the class `default`. All other segments are plain files
 * that blocks are appended to. */
static inline bool file_is_appended(const struct block_file_id *file)
{
	return file->class_name[0] != '\0';
}

struct block_location {
	uint64_t offset;
	struct block_header header;
	bool is_in_place; /* a final block, where its writer would have put it */
};

typedef ARRAY(struct block_location) location_list;

/* Where the chain stands: the number of the next block, and the hash of the one before it. */
struct chain_position {
	uint64_t link;
	struct hash hash;
};

/* How far it has been read without finding an event that a hold covers. */
struct segment_search {
	uint64_t round;
	uint64_t next_seq;
	bool has_failed;
};

struct segment {
	struct block_file_id file; /* `first` is where the previous segment's final blocks end */
	uint64_t end_seq;
	struct chain_position start;
	struct chain_position end;
	struct time_range times;
	struct time_range arrivals;
	int64_t kept_from_ns; /* retention counts from here, in the ledger's believed time */
	struct key_id key;    /* zeroes if nothing is encrypted */
	uint64_t size;
	uint64_t checksum; /* of the whole file once it is closed; 0 if unknown */
	uint64_t held_by;  /* a hold that was found to cover one of its events, or 0 */
	struct segment_code {
		uint8_t bytes[16];
	} code; /* see mac_of_segment; zeroes for none */

	/* Not stored. */
	bool is_described; /* this process wrote or read all its blocks, and the above is true of
			      them */
	uint32_t commits;  /* that this process made in it */
	bool cannot_merge;
	bool is_cataloged;   /* as it is now */
	location_list index; /* the chained blocks in order, if is_indexed */
	bool is_indexed;
	uint64_t used_at; /* for choosing which index to forget */
	struct segment_search searched;
};

typedef ARRAY(struct segment) segment_list;

static inline struct segment segment_empty(struct block_file_id file, struct chain_position chain)
{
	return (struct segment){
		file, file.first, chain, chain, .times = NO_TIME_RANGE, .arrivals = NO_TIME_RANGE};
}

static inline bool segment_has_events(const struct segment *segment)
{
	return segment->times.first_ns <= segment->times.last_ns;
}

static inline bool segment_spans(const struct segment *segment, const struct block_header *events)
{
	return events->first_seq >= segment->file.first &&
	       block_end_seq(events) <= segment->end_seq &&
	       events->times.first_ns >= segment->times.first_ns &&
	       events->times.last_ns <= segment->times.last_ns &&
	       events->arrivals.first_ns >= segment->arrivals.first_ns &&
	       events->arrivals.last_ns <= segment->arrivals.last_ns;
}

static inline bool segment_has_links(const struct segment *segment)
{
	return segment->start.link < segment->end.link;
}
