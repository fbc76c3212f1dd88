/* What a receiver knows of each device. It is saved as the input's positions, so it commits with
 * the events, and a commit costs only what changed. */
#pragma once

#include "core/base/map.h"
#include "core/wire/relay.h"
#include "inputs/input.h"

#define DEVICE_TABLE_KEY ((struct str){"i\0", 2}) /* a position that every table has */

enum { DEVICE_KEY_FETCHES = 'f' };  /* the kind of key that fetch_list.c uses */
enum { DEVICE_MOST_STREAMS = 128 }; /* past it, the one that was used least recently is forgotten */

/* The numbers of one class of a device: those that one of its outputs has sent, or its gaps. */
struct device_stream {
	struct device *device;
	char *class_name;
	char *output; /* empty for events that were not routed to their output; NULL for gaps */
	struct relay_ranges ranges; /* those of gaps have a writer of zeroes */
	uint64_t used;		    /* the table's clock */
	bool is_unsaved;
	bool has_unsaved_past; /* all but the last range, which are saved apart */
};

/* What a device has told of itself. Each is empty until then. */
enum device_text {
	DEVICE_LIFE, /* the body of its latest sign of life, for relay_read_life */
	DEVICE_VERSION,
	DEVICE_HEAD,
	DEVICE_CERTIFICATE, /* SHA-256, in hex */
	DEVICE_VIA,	    /* the relay that it sends to */
	DEVICE_FORGOTTEN,   /* not empty from `devices --forget` until it is heard again */
	DEVICE_TEXT_COUNT,
};

struct device {
	struct str name; /* followed by a NUL */
	const struct device_table *table;
	int64_t last_seen_ns;
	uint64_t events;     /* taken in, without repeats */
	uint64_t twins;	     /* times that two senders were found to run under its name */
	uint64_t renumbered; /* times that a new writer used numbers again: a backup, or a twin */
	bool is_silent;
	bool told_silent; /* what the latest events about it have said */
	uint64_t told_twins;
	struct buf texts[DEVICE_TEXT_COUNT];
	ARRAY(struct device_stream *) streams;
	bool is_unsaved;

	/* Not saved. The times are monotonic. */
	uint64_t heard_ms;
	uint64_t news; /* the number of its sign of life; see struct relay_news */
	uint64_t tell_twins_at_ms;
	uint8_t run[RELAY_ID_SIZE]; /* of the latest hello; zeroes if none since the start */
};

struct device_table {
	struct intake *intake;
	uint64_t most_devices;
	uint8_t id[RELAY_ID_SIZE];
	struct map devices; /* by name */
	uint64_t clock;
	uint64_t news; /* the highest of its devices */
	ARRAY(struct device *) unsaved;
	struct buf key;
	struct buf value;
};

/* Reads what the intake has saved. Close the table even if this fails. */
int device_table_open(struct device_table *table, struct intake *intake, uint64_t most_devices,
		      struct err *err);
void device_table_close(struct device_table *table);

/* Call it in the callback of the loop that made the changes and emitted their events. */
void device_table_save(struct device_table *table);

/* NULL if it is not known. A device lasts as long as the table. */
static inline struct device *device_table_find(const struct device_table *table, struct str name)
{
	return map_get(&table->devices, name);
}

/* Finds or adds the device, and has its counts saved. -EUSERS if there are too many. */
int device_table_reach(struct device_table *table, struct str name, struct device **device,
		       struct err *err);

/* Notes that it was heard so long ago. */
void device_hear(struct device_table *table, struct device *device, uint64_t quiet_ms);
uint64_t device_quiet_ms(const struct device *device);

/* Gives its sign of life the next number. */
void device_note_news(struct device_table *table, struct device *device);

/* A forgotten device is not listed, counted, watched or told of. Its ranges stay, or its return
 * would look like a restore of this receiver. */
static inline bool device_is_forgotten(const struct device *device)
{
	return device->texts[DEVICE_FORGOTTEN].len > 0;
}

/* The position that forgets a device. A running input then needs the second call. */
void device_add_forgetting(struct buf *key, struct buf *position, struct str name);
void device_table_load_forgotten(struct device_table *table);

/* Has the device's counts saved with the next device_table_save. */
void device_mark_unsaved(struct device_table *table, struct device *device);

void device_set_text(struct device_table *table, struct device *device, enum device_text kind,
		     struct str text);

/* Whether the device's event with this number need not be stored again. `source` gives its class,
 * writer and output. Lowers *until as relay_ranges_hold does. */
bool device_has(const struct device *device, const struct event_source *source, uint64_t seq,
		uint64_t *until);

/* Compares an event that has this number at the source with the one that arrived. That can be done
 * only where a range ends. Sets *other to a range that ends otherwise. */
enum likeness device_compare(const struct device *device, const struct event_source *source,
			     uint64_t seq, const struct event *event,
			     const struct relay_range **other);

/* The range of the source's own output that holds the number, or NULL. */
const struct relay_range *device_find_range(const struct device *device,
					    const struct event_source *source, uint64_t seq);

/* The lowest number in the ranges of the source's output, or UINT64_MAX if it has none. But 0 if
 * the class has come by no other way. */
uint64_t device_output_start(const struct device *device, const struct event_source *source);

/* The first number from `first` on that has not arrived from any writer, for a gap of `output`. */
uint64_t device_first_missing(const struct device *device, struct str class_name, struct str output,
			      uint64_t first, uint64_t end);

/* Whether another writer of the device has sent this number, and this one nothing so far. */
bool device_is_renumbering(const struct device *device, const struct event_source *source,
			   uint64_t seq);

/* With an output whose ptr is NULL, the range is a gap. */
void device_add_range(struct device_table *table, struct device *device, struct str class_name,
		      struct str output, struct relay_range range);
