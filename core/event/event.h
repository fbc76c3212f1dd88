/* Events and batches of them.
 *
 * A plain line is a slice of the buffer that it was read into, and a pointer to what it shares
 * with its neighbours: no allocation, no tree. An event gets fields of its own only when something
 * changes them; they start as a copy-on-write view of the shared ones. When they are read
 * from the spool they mostly stay packed, since JSON can be written straight from that form. */
#pragma once

#include "core/base/buf.h"
#include "core/base/clock.h"
#include "core/base/instance.h"
#include "core/event/path.h"

enum { EVENT_MAX_OUTPUTS = 64, WRITER_ID_SIZE = 10 };

/* The classes that always exist. Those of the configuration follow, in its order. */
enum { CLASS_DEFAULT, CLASS_HOLDFAST, FIRST_CONFIGURED_CLASS };
enum { MAX_CONFIGURED_CLASSES = 16, LONGEST_CLASS_NAME = 32 };

#define DEFAULT_CLASS_NAME "default"
#define EVENT_NO_OFFSET UINT64_MAX
#define EVENT_CONFLICTS "_conflicts" /* see merge.h */

/* Where events that came from another Holdfast were first stored. */
struct event_source {
	struct str device;
	struct str class_name;		/* there; it need not exist here */
	uint8_t writer[WRITER_ID_SIZE]; /* zeros for what a relay split off the device's event */
	struct str output; /* the device's, which they were routed to; empty if they were not */
};

/* What a run of events from one source has in common. It is stored and rendered once a run. */
struct origin {
	struct str tag;
	struct value fields;	/* an object: host.name, log.file.path, configured fields */
	const uint8_t *writer;	/* WRITER_ID_SIZE bytes once read from the spool; NULL before */
	const char *class_name; /* likewise */
	const struct event_source *source; /* NULL for this agent's own events */
	bool is_verbatim;		 /* its input's setting, until it is stored; see merge.h */
	bool lacks_pod;			 /* until it is stored; see pod_fields.h */
	const struct original *original; /* NULL unless they came in frames.h's frames */
};

struct event {
	int64_t time_ns;
	struct str message; /* ptr is NULL if there is none */
	const struct origin *origin;
	struct value *fields; /* if not NULL, it stands for origin->fields and offset both */
	const struct packed_fields *packed; /* or this does; never both */
	uint64_t offset;		    /* log.offset, or EVENT_NO_OFFSET */
	uint64_t outputs;    /* set by routing: bit i is the configuration's output i */
	uint64_t seq;	     /* set by the spool, from 1 in each class */
	uint64_t source_seq; /* its number at origin->source */

	/* So many numbers just before this one were not routed to the output that reads it; and the
	 * same at its source. Either may be too small. */
	uint32_t skipped;
	uint32_t source_skipped;

	uint8_t class_index; /* set by routing */
	bool is_unrouted;    /* it goes to an output by a command, and not by its routes */
	bool has_read_time;  /* time_ns is not its own; stored only if event_is_undated */
};

/* A zeroed batch is empty and ready. */
struct batch {
	struct event *events;
	size_t count;
	size_t processed; /* the first so many have been through the pipeline */
	size_t capacity;
	struct arena arena; /* for whatever its events do not borrow */
};

/* To copy from. Compilers clear a struct of this size with an instruction that is slow to start. */
extern const struct event blank_event;

/* The new event is valid until the next one is added. */
static inline struct event *batch_add_copy(struct batch *batch, const struct event *event)
{
	if (batch->count == batch->capacity)
		batch->events = mem_grow(batch->events, &batch->capacity, batch->count + 1,
					 sizeof(struct event));
	batch->events[batch->count] = *event;
	return &batch->events[batch->count++];
}

/* The same for a blank one, whose time is that of reading. */
static inline struct event *batch_add(struct batch *batch, const struct origin *origin,
				      int64_t time_ns, struct str message)
{
	struct event *event = batch_add_copy(batch, &blank_event);

	event->time_ns = time_ns;
	event->message = message;
	event->origin = origin;
	return event;
}

/* Gives the event a time of its own. */
static inline void event_set_time(struct event *event, int64_t time_ns)
{
	event->time_ns = time_ns;
	event->has_read_time = false;
}

/* Whether it was stamped on this machine before the clock was set. */
static inline bool event_is_undated(const struct event *event)
{
	return !clock_is_set(event->time_ns) && event->has_read_time && !event->origin->source;
}

void batch_clear(struct batch *batch); /* keeps memory for the next use */
void batch_free(struct batch *batch);

/* Now, to the millisecond: the time of an event that brings none. */
int64_t event_read_time(void);

/* A copy of `base` whose tag and fields may be changed. `base` must outlive it. */
struct origin *origin_derive(struct arena *arena, const struct origin *base);

/* The event's own fields, an object, for changing. `@metadata` is one of its members;
 * `@timestamp` and a `message` that is text are not. */
struct value *event_fields(struct event *event, struct arena *arena);

static inline bool event_has_own_fields(const struct event *event)
{
	return event->fields || event->packed;
}

/* The fields for reading, without log.offset if the event has none of its own. Not for an event
 * that has come from the spool: its fields may be packed. */
static inline const struct value *event_view(const struct event *event)
{
	if (event->packed)
		instance_fail(-EINVAL, "an event's fields were read while packed");
	return event->fields ? event->fields : &event->origin->fields;
}

/* The same for any event. Members whose keys do not begin with the prefix may be left out. */
const struct value *event_peek(const struct event *event, struct arena *arena, struct str prefix);

/* `@metadata`, or NULL. */
static inline const struct value *event_metadata(const struct event *event)
{
	return event->packed ? NULL : value_get(event_view(event), STR("@metadata"));
}

size_t event_fields_weight(const struct event *event); /* as value_weight */

static inline bool event_is_numbered_at_source(const struct event *event)
{
	static const uint8_t none[WRITER_ID_SIZE];
	const struct event_source *source = event->origin->source;

	return source && memcmp(source->writer, none, WRITER_ID_SIZE) != 0;
}

/* The two parts of a stored event's id, which it keeps from one Holdfast to the next. */
static inline const uint8_t *event_id_writer(const struct event *event)
{
	return event_is_numbered_at_source(event) ? event->origin->source->writer
						  : event->origin->writer;
}

static inline uint64_t event_id_seq(const struct event *event)
{
	return event_is_numbered_at_source(event) ? event->source_seq : event->seq;
}

/* Adds "<writer in hex>-<sequence number>". The event must come from the spool. */
void event_add_id(struct buf *out, const struct event *event);

/* The next three reach any field by name, `message`, `@timestamp` and `log.offset` included.
 * A `host`, `log`, `event` or `error` in EVENT_CONFLICTS comes before the object of that name.
 * event_get also knows `@tag`, and `event.id` once the event is stored. What it finds is shared
 * with the event: store a value_copy of a container if both are to change. */
bool event_get(const struct event *event, struct arena *arena, const struct path *path,
	       struct value *found);

/* Borrows the value and the path's text. False if a field that is not an object is in the way,
 * or if `@timestamp` is given something that is not a time. */
bool event_set(struct event *event, struct arena *arena, const struct path *path,
	       struct value value);

bool event_remove(struct event *event, struct arena *arena, const struct path *path);

/* Adds text to a list such as `tags` or `log.flags`, unless it is there. */
void event_add_to_list(struct event *event, struct arena *arena, const struct path *list,
		       struct str text);

#define event_add_tag(event, arena, tag) event_add_to_list(event, arena, PATH("tags"), STR(tag))
#define event_add_flag(event, arena, flag) \
	event_add_to_list(event, arena, PATH("log", "flags"), STR(flag))

/* Adds a list, which is consumed, or a lone value to `tags`. */
void event_add_tags(struct event *event, struct arena *arena, struct value tags);
