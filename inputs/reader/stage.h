/* What the stages of the reader chain share. Each takes lines and passes lines on. */
#pragma once

#include "core/base/log.h"
#include "inputs/reader/reader.h"
#include "inputs/reader/split.h"

/* All but the last are named in log.flags. */
enum line_flag {
	LINE_MULTILINE = 1 << 0,
	LINE_SPLIT = 1 << 1,	 /* one of the events that a long one became */
	LINE_CONTINUED = 1 << 2, /* and not the first of them */
	LINE_TRUNCATED = 1 << 3,
	LINE_UNTERMINATED = 1 << 4,
	LINE_PIECE = 1 << 5, /* part of a line, which cannot be parsed or joined */
};

/* An event in the making. Its bytes last as long as the batch. */
struct line {
	struct str text; /* what patterns see, and the message unless it has been decoded */
	uint64_t offset; /* in all that the reader has been fed */
	enum stdio_stream stdio;
	unsigned flags;
	bool is_decoded;
	const struct path *text_field; /* the decoded field that text came from, or NULL */
	struct event event;
};

struct stage;

struct stage_type {
	const char *name;    /* of a parser; the other stages have none */
	const char *summary; /* one sentence, for help */
	const struct setting *settings;
	size_t config_size;
	size_t size; /* of a struct that starts with a struct stage, and is zeroed at first */

	/* Optional. */
	int (*check)(void *config, struct conf_node *node, struct err *err);

	void (*push)(struct stage *stage, struct line *line);

	/* For stages that join lines: passes on a pending event, and frees its memory. */
	void (*release)(struct stage *stage, enum stdio_stream stdio);
	void (*free)(struct stage *stage);
};

/* The lines that a stage is joining in one stdio stream. */
struct pending_event {
	bool is_active;
	uint64_t offset;
	struct joined *joined;
	uint64_t deadline_ms; /* 0 for none */
};

struct stage {
	const struct stage_type *type;
	const void *config;
	struct reader *reader;
	struct stage *next;
	struct pending_event pending[STDIO_COUNT];
};

extern const struct stage_type container_stage, ndjson_stage, syslog_stage, multiline_stage,
	include_message_stage, line_filter_stage, limit_stage;

/* What `parsers` may list. */
extern const struct stage_type *const parser_types[];
extern const size_t parser_type_count;

enum long_lines { LONG_LINES_SPLIT, LONG_LINES_TRUNCATE };

struct planned_stage {
	const struct stage_type *type;
	const void *config;
};

struct reader_plan {
	struct framing framing;
	struct planned_stage *stages; /* the last is limit_stage */
	size_t stage_count;

	uint64_t hole_bytes;
	uint64_t filtered_lines;
	uint64_t truncated_bytes;
	struct log_fault not_json;
	struct log_fault lone_returns;
	struct encoding_warnings *encoding_warnings;
};

struct reader {
	struct reader_plan *plan;
	size_t limit; /* of an event's text */
	bool has_offsets;
	enum { TEXT_ASCII, TEXT_NOT_ASCII, TEXT_REPORTED } text; /* of the present stream so far */
	struct splitter splitter;
	struct stage *stages;
	uint64_t base; /* where the present stream starts in all that the reader has been fed */
	struct reader_position resumed; /* counted as a line's offset is */

	/* Set for the length of one call. */
	struct batch *batch;
	const struct origin *origins[STDIO_COUNT]; /* use reader_origin */
	int64_t time_ns;
	uint64_t now_ms;
};

static inline void stage_pass(struct stage *stage, struct line *line)
{
	stage->next->type->push(stage->next, line);
}

static inline struct arena *stage_arena(const struct stage *stage)
{
	return &stage->reader->batch->arena;
}

/* What the events of a stdio stream share: for a container's streams, that includes `stream`. */
const struct origin *reader_origin(struct reader *reader, enum stdio_stream stdio);

/* Lines being joined, kept from one batch to the next. A zeroed one is empty. */
struct joined {
	struct line first;
	struct buf text;
	struct arena arena; /* for the first line's fields */
};

/* Starts with this line and makes the stage keep a pending event for its stdio stream. */
void joined_open(struct joined *joined, struct stage *stage, const struct line *line);

/* Has it keep this origin, because the stream that it began in is over. */
void joined_keep_origin(struct joined *joined, const struct origin *origin);

/* Passes the whole on with these further flags, and leaves nothing pending. */
void joined_pass(struct joined *joined, struct stage *stage, unsigned flags);

void joined_free(struct joined *joined);
