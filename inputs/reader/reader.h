/* The reader chain turns a stream of bytes into events:
 *
 *	split -> decode -> parsers (container, ndjson, multiline, ...) -> line filter -> limit
 *
 * An input adds SETTING_GROUP("", ..., reader_settings) to its table, calls reader_config_check
 * from its `check`, and keeps one reader for each stream. A reader holds unfinished lines and
 * events itself, in bounded memory, and knows from where they could be read again. */
#pragma once

#include "core/base/cjson.h"
#include "core/config/setting.h"
#include "core/event/event.h"

struct intake;
struct reader;

/* Shared by all the readers of an input. */
struct reader_config {
	const char *encoding;
	int line_terminator;
	const char *line_delimiter;
	uint64_t message_max_bytes;
	int long_lines;
	struct conf_node *parsers;
	struct conf_node *multiline;
	struct regex_list include_lines;
	struct regex_list exclude_lines;

	struct reader_plan *plan; /* made by reader_config_check, in the configuration's arena */
};

extern const struct setting reader_settings[];

/* `node` is the input's section. */
int reader_config_check(struct reader_config *config, struct conf_node *node, struct err *err);

/* Adds what the input's readers have left out to its entry in `status`. */
void reader_config_report(const struct reader_config *config, cJSON *entry);

/* With `has_offsets`, events get log.offset. */
struct reader *reader_new(const struct reader_config *config, size_t max_event_size,
			  bool has_offsets);
void reader_free(struct reader *reader); /* drops what it holds; accepts NULL */

/* The next six add events to the batch. These borrow the bytes and the origin, and nothing from
 * the reader.
 *
 * Takes all the bytes, in pieces of any size. Fails, for good, only if the stream opens with a
 * byte order mark that `encoding` contradicts. */
int reader_feed(struct reader *reader, struct str bytes, const struct origin *origin,
		struct batch *batch, struct err *err);

/* The same, calling intake_process after each line. It stops there if the time is up, and leaves
 * the rest in *bytes. */
int reader_feed_some(struct reader *reader, struct intake *intake, struct str *bytes,
		     const struct origin *origin, struct batch *batch, struct err *err);

/* Releases the events that have waited long enough for a further line. Do not call it while
 * bytes are waiting to be fed: the line may be among them. */
void reader_expire(struct reader *reader, const struct origin *origin, struct batch *batch);

/* The first takes an unterminated line as whole, the second releases all open events, and the third
 * does both. More bytes may still be fed afterwards. */
void reader_finish_line(struct reader *reader, const struct origin *origin, struct batch *batch);
void reader_finish_events(struct reader *reader, const struct origin *origin, struct batch *batch);
void reader_finish(struct reader *reader, const struct origin *origin, struct batch *batch);

/* Emits a whole stream at once, for an input's `sample`. */
int reader_sample(const struct reader_config *config, struct intake *intake,
		  const struct origin *origin, bool has_offsets, struct str bytes, struct err *err);

/* Whether a line can take long enough for reader_feed_some to stop early. */
bool reader_may_be_slow(const struct reader *reader, const struct intake *intake);

/* When reader_expire will have something to do, by clock_monotonic_ms(); 0 for never. */
uint64_t reader_deadline(const struct reader *reader);

/* How much it holds of unfinished lines and events. */
size_t reader_unfinished_bytes(const struct reader *reader);

/* Whether it holds an unterminated line; and whether it holds that or an open event. */
bool reader_has_partial_line(const struct reader *reader);
bool reader_has_pending(const struct reader *reader);

/* The rest is for streams that can be read again. */

/* A container's two streams, and lines that belong to neither, are joined apart. */
enum stdio_stream { STDIO_NONE, STDIO_OUT, STDIO_ERR, STDIO_COUNT };

/* All before from[stdio] has been emitted, and nothing after. A zeroed one is the start. */
struct reader_position {
	uint64_t from[STDIO_COUNT];
	bool is_inside_line; /* between two pieces of a long line */
};

struct reader_position reader_position(const struct reader *reader);

/* Where feeding must resume. */
static inline uint64_t reader_position_offset(const struct reader_position *position)
{
	return MIN(position->from[STDIO_NONE],
		   MIN(position->from[STDIO_OUT], position->from[STDIO_ERR]));
}

static inline struct reader_position reader_position_at(uint64_t offset)
{
	return (struct reader_position){.from = {offset, offset, offset}};
}

/* Lets the open events go on in the stream that follows this one, as after a rotation. It must hold
 * no unterminated line, and the events keep this origin. Returns where the next stream starts in
 * all that the reader is fed. reader_resume follows, with a position whose offset is 0. */
uint64_t reader_next_stream(struct reader *reader, const struct origin *origin,
			    struct batch *batch);

/* The position in an earlier stream, which lay between two such starts. */
struct reader_position reader_position_within(const struct reader *reader, uint64_t start,
					      uint64_t end);

/* Makes a new reader go on from a position. `head` is how the stream starts, for its byte order
 * mark. Fails as reader_feed does. */
int reader_resume(struct reader *reader, const struct reader_position *position, struct str head,
		  struct err *err);

/* How many of these bytes, which are next to be fed, are a run of NULs at their end. */
size_t reader_trailing_hole(const struct reader *reader, struct str bytes);

/* Whether these bytes, after so many NULs, have text that follows a run of NULs which would be
 * skipped. If so, `len` bytes come before that text and end in the run. */
bool reader_find_hole(const struct reader *reader, struct str bytes, uint64_t nuls, size_t *len);

/* The same as feeding NULs that reader_trailing_hole counted, in constant time. */
void reader_feed_hole(struct reader *reader, uint64_t len);
