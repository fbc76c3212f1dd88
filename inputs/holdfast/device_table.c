/* A key is | kind:1 | sized device |, and for a stream | sized class | sized output |. */
#include "inputs/holdfast/device_table.h"

#include "core/base/clock.h"
#include "core/base/random.h"
#include "inputs/position.h"

#include <inttypes.h>

enum key_kind {
	KEY_ID = 'i',
	KEY_COUNTS = 'c',
	KEY_LAST_RANGE = 'r',
	KEY_PAST_RANGES = 'p',
	KEY_LAST_GAP = 'g',
	KEY_PAST_GAPS = 'q',
	KEY_FIRST_TEXT = '0',
};

static char *copy_text(struct str text)
{
	return text.ptr ? memcpy(mem_alloc(text.len + 1), text.ptr, text.len) : NULL;
}

static struct device *add_device(struct device_table *table, struct str name)
{
	struct device *device = mem_alloc(sizeof(*device) + name.len + 1);

	device->name = str_of(memcpy(device + 1, name.ptr, name.len), name.len);
	device->table = table;
	map_put(&table->devices, name, device);
	return device;
}

static bool stream_is(const struct device_stream *stream, struct str class_name, struct str output)
{
	return str_equal(str_from(stream->class_name), class_name) &&
	       (stream->output ? output.ptr && str_equal(str_from(stream->output), output)
			       : !output.ptr);
}

static struct device_stream *find_stream(const struct device *device, struct str class_name,
					 struct str output)
{
	ARRAY_EACH (stream, &device->streams)
		if (stream_is(*stream, class_name, output))
			return *stream;
	return NULL;
}

static struct device_stream *reach_stream(struct device *device, struct str class_name,
					  struct str output)
{
	struct device_stream *stream = find_stream(device, class_name, output);

	if (stream)
		return stream;
	stream = *array_add(&device->streams) = mem_alloc(sizeof(*stream));
	stream->device = device;
	stream->class_name = copy_text(class_name);
	stream->output = copy_text(output);
	return stream;
}

static void free_stream(struct device_stream *stream)
{
	free(stream->class_name);
	free(stream->output);
	free(stream->ranges.items);
	free(stream);
}

static void free_device(void *released)
{
	struct device *device = released;

	ARRAY_EACH (stream, &device->streams)
		free_stream(*stream);
	free(device->streams.items);
	for (size_t i = 0; i < DEVICE_TEXT_COUNT; i++)
		buf_free(&device->texts[i]);
	free(device);
}

/* Saving */

/* Returns where the value goes. */
static struct buf *begin_position(struct buf *key, struct buf *value, unsigned kind,
				  struct str device)
{
	key->len = value->len = 0;
	buf_add_le(key, kind, 1);
	buf_add_sized(key, device);
	position_begin(value);
	return value;
}

static struct buf *begin_entry(struct device_table *table, unsigned kind, struct str device)
{
	return begin_position(&table->key, &table->value, kind, device);
}

static struct buf *begin_stream_entry(struct device_table *table,
				      const struct device_stream *stream, bool is_past)
{
	static const unsigned kinds[2][2] = {{KEY_LAST_GAP, KEY_PAST_GAPS},
					     {KEY_LAST_RANGE, KEY_PAST_RANGES}};
	struct buf *value =
		begin_entry(table, kinds[stream->output != NULL][is_past], stream->device->name);

	buf_add_sized(&table->key, str_from(stream->class_name));
	buf_add_sized(&table->key, str_from(stream->output ? stream->output : ""));
	return value;
}

static void save_entry(struct device_table *table)
{
	intake_save(table->intake, buf_str(&table->key), buf_str(&table->value));
}

static void save_ranges(struct device_table *table, const struct device_stream *stream,
			bool is_past)
{
	struct buf *value = begin_stream_entry(table, stream, is_past);
	size_t last = stream->ranges.count - 1;

	buf_add_varint(value, stream->used);
	buf_add_varint(value, is_past ? last : 1);
	for (size_t i = is_past ? 0 : last; i < last + !is_past; i++)
		relay_add_range(value, &stream->ranges.items[i]);
	save_entry(table);
}

static void save_device(struct device_table *table, struct device *device)
{
	struct buf *value = begin_entry(table, KEY_COUNTS, device->name);

	buf_add_varint(value, zigzag_encode(device->last_seen_ns / NS_PER_MS));
	buf_add_varint(value, device->events);
	buf_add_varint(value, device->twins);
	buf_add_varint(value, device->renumbered);
	buf_add_varint(value, device->is_silent);
	buf_add_varint(value, device->told_silent);
	buf_add_varint(value, device->told_twins);
	save_entry(table);
	ARRAY_EACH (stream, &device->streams) {
		if ((*stream)->is_unsaved)
			save_ranges(table, *stream, false);
		if ((*stream)->has_unsaved_past)
			save_ranges(table, *stream, true);
		(*stream)->is_unsaved = (*stream)->has_unsaved_past = false;
	}
	device->is_unsaved = false;
}

void device_table_save(struct device_table *table)
{
	ARRAY_EACH (device, &table->unsaved)
		save_device(table, *device);
	table->unsaved.count = 0;
}

void device_mark_unsaved(struct device_table *table, struct device *device)
{
	if (!device->is_unsaved)
		*array_add(&table->unsaved) = device;
	device->is_unsaved = true;
}

/* Restoring */

struct restoring {
	struct device_table *table;
	bool has_id;
	bool has_failed;
};

/* The two entries of a stream come in either order. */
static void restore_ranges(struct device_table *table, struct device *device, unsigned kind,
			   struct byte_reader *key, struct byte_reader *in)
{
	struct str class_name = bytes_sized(key);
	struct str output = bytes_sized(key);
	bool is_gaps = kind == KEY_LAST_GAP || kind == KEY_PAST_GAPS;
	struct device_stream *stream =
		reach_stream(device, class_name, is_gaps ? STR_NONE : output);
	size_t at = kind == KEY_PAST_GAPS || kind == KEY_PAST_RANGES ? 0 : stream->ranges.count;
	uint64_t used = bytes_varint(in);

	stream->used = MAX(stream->used, used);
	table->clock = MAX(table->clock, used);
	for (uint64_t left = bytes_varint(in); left > 0 && !in->failed; left--, at++)
		*array_insert(&stream->ranges, at) = relay_take_range(in);
}

static void restore_entry(void *context, struct str saved_key, struct str position)
{
	struct restoring *restoring = context;
	struct device_table *table = restoring->table;
	struct byte_reader key = {.rest = saved_key};
	struct byte_reader in = position_open(position);
	unsigned kind = (unsigned)bytes_le(&key, 1);
	struct str name = bytes_sized(&key);

	/* An input of another type may have had this id. */
	if (key.failed || (kind != KEY_ID && !relay_is_name(name)))
		return;

	struct device *device = device_table_find(table, name);
	if (!device && kind != KEY_ID)
		device = add_device(table, name);
	if (kind == KEY_ID) {
		bytes_copy(&in, table->id, RELAY_ID_SIZE);
		restoring->has_id = true;
	} else if (kind == KEY_COUNTS) {
		device->last_seen_ns = zigzag_decode(bytes_varint(&in)) * NS_PER_MS;
		device->events = bytes_varint(&in);
		device->twins = bytes_varint(&in);
		device->renumbered = bytes_varint(&in);
		device->is_silent = bytes_varint(&in) != 0;
		device->told_silent = bytes_varint(&in) != 0;
		device->told_twins = bytes_varint(&in);
	} else if (kind == KEY_LAST_RANGE || kind == KEY_PAST_RANGES || kind == KEY_LAST_GAP ||
		   kind == KEY_PAST_GAPS) {
		restore_ranges(table, device, kind, &key, &in);
	} else if (kind - KEY_FIRST_TEXT < DEVICE_TEXT_COUNT) {
		buf_add_str(&device->texts[kind - KEY_FIRST_TEXT], bytes_sized(&in));
	}
	restoring->has_failed = restoring->has_failed || in.failed || key.failed;
}

int device_table_open(struct device_table *table, struct intake *intake, uint64_t most_devices,
		      struct err *err)
{
	struct restoring restoring = {.table = table};

	*table = (struct device_table){.intake = intake, .most_devices = most_devices};
	intake_restore(intake, restore_entry, &restoring);
	if (restoring.has_failed)
		return err_set(
			err, -EBADMSG,
			"its table of devices was saved by a later release; run that one, or "
			"give the input another id");
	for (const struct map_entry *next = NULL; (next = map_next(&table->devices, next));)
		device_note_news(table, next->value);
	if (!restoring.has_id) {
		random_fill(table->id, RELAY_ID_SIZE);
		buf_add(begin_entry(table, KEY_ID, STR("")), table->id, RELAY_ID_SIZE);
		save_entry(table);
	}
	return 0;
}

void device_table_close(struct device_table *table)
{
	map_free(&table->devices, free_device);
	free(table->unsaved.items);
	buf_free(&table->key);
	buf_free(&table->value);
	*table = (struct device_table){0};
}

/* Asking and changing */

static bool is_full(const struct device_table *table)
{
	size_t count = table->devices.count;

	for (const struct map_entry *next = NULL;
	     count >= table->most_devices && (next = map_next(&table->devices, next));)
		count -= device_is_forgotten(next->value);
	return count >= table->most_devices;
}

int device_table_reach(struct device_table *table, struct str name, struct device **device,
		       struct err *err)
{
	*device = device_table_find(table, name);
	if (!*device && is_full(table))
		return err_set(err, -EUSERS,
			       "the receiver already knows max_devices (%" PRIu64 ") devices",
			       table->most_devices);
	if (!*device)
		*device = add_device(table, name);
	device_mark_unsaved(table, *device);
	return 0;
}

void device_hear(struct device_table *table, struct device *device, uint64_t quiet_ms)
{
	uint64_t wall_ms = (uint64_t)MAX(event_read_time(), 0) / NS_PER_MS;
	uint64_t now_ms = clock_monotonic_ms();

	device->last_seen_ns = (int64_t)(wall_ms - MIN(quiet_ms, wall_ms)) * NS_PER_MS;
	device->heard_ms = now_ms - MIN(quiet_ms, now_ms);
	device->is_silent = false;
	device_set_text(table, device, DEVICE_FORGOTTEN, STR(""));
}

/* Only the wall clock reaches back before the input's start. */
uint64_t device_quiet_ms(const struct device *device)
{
	if (device->heard_ms)
		return clock_monotonic_ms() - device->heard_ms;
	return (uint64_t)MAX(event_read_time() - device->last_seen_ns, 0) / NS_PER_MS;
}

/* All inputs of an agent count together, and across reloads. */
void device_note_news(struct device_table *table, struct device *device)
{
	static _Thread_local uint64_t latest;

	table->news = device->news = ++latest;
}

void device_add_forgetting(struct buf *key, struct buf *position, struct str name)
{
	buf_add_sized(begin_position(key, position, KEY_FIRST_TEXT + DEVICE_FORGOTTEN, name),
		      STR("1"));
}

void device_table_load_forgotten(struct device_table *table)
{
	for (const struct map_entry *next = NULL; (next = map_next(&table->devices, next));) {
		device_add_forgetting(&table->key, &table->value, next->key);
		if (str_equal(intake_load(table->intake, buf_str(&table->key)),
			      buf_str(&table->value)))
			device_set_text(table, next->value, DEVICE_FORGOTTEN, STR("1"));
	}
}

void device_set_text(struct device_table *table, struct device *device, enum device_text kind,
		     struct str text)
{
	struct buf *kept = &device->texts[kind];

	if (str_equal(buf_str(kept), text))
		return;
	kept->len = 0;
	buf_add_str(kept, text);
	buf_add_sized(begin_entry(table, KEY_FIRST_TEXT + kind, device->name), text);
	save_entry(table);
}

static bool is_of_output(const struct device_stream *stream, struct str output)
{
	struct str rest = str_from(stream->output);
	struct str own;

	str_cut(&rest, RELAY_PART_SEPARATOR, &own);
	return str_equal(own, output);
}

/* A hole in one output's range may be an event for another, so holes count only for their own. */
bool device_has(const struct device *device, const struct event_source *source, uint64_t seq,
		uint64_t *until)
{
	ARRAY_EACH (item, &device->streams) {
		const struct device_stream *stream = *item;

		if (stream->output && str_equal(str_from(stream->class_name), source->class_name) &&
		    relay_ranges_hold(&stream->ranges, source->writer, seq,
				      is_of_output(stream, source->output), until))
			return true;
	}
	return false;
}

enum likeness device_compare(const struct device *device, const struct event_source *source,
			     uint64_t seq, const struct event *event,
			     const struct relay_range **other)
{
	enum likeness found = LIKENESS_UNKNOWN;

	ARRAY_EACH (stream, &device->streams) {
		if (!str_equal(str_from((*stream)->class_name), source->class_name))
			continue;
		ARRAY_EACH (range, &(*stream)->ranges) {
			if (range->end - 1 != seq ||
			    memcmp(range->writer, source->writer, WRITER_ID_SIZE) != 0)
				continue;

			enum likeness likeness = relay_compare(range->fingerprint, event);
			if (likeness == LIKENESS_OTHER) {
				*other = range;
				return likeness;
			}
			if (likeness == LIKENESS_SAME)
				found = likeness;
		}
	}
	return found;
}

const struct relay_range *device_find_range(const struct device *device,
					    const struct event_source *source, uint64_t seq)
{
	const struct device_stream *stream =
		find_stream(device, source->class_name, source->output);

	if (!stream || source->output.len == 0)
		return NULL;
	ARRAY_EACH (range, &stream->ranges)
		if (range->first <= seq && seq < range->end &&
		    memcmp(range->writer, source->writer, WRITER_ID_SIZE) == 0)
			return range;
	return NULL;
}

uint64_t device_output_start(const struct device *device, const struct event_source *source)
{
	uint64_t start = UINT64_MAX;
	bool has_others = false;

	ARRAY_EACH (item, &device->streams) {
		const struct device_stream *stream = *item;

		if (!stream->output || !str_equal(str_from(stream->class_name), source->class_name))
			continue;
		if (!is_of_output(stream, source->output)) {
			has_others = true;
			continue;
		}
		ARRAY_EACH (range, &stream->ranges)
			start = MIN(start, range->first);
	}
	return has_others ? start : 0;
}

static const struct relay_range *range_at(const struct device *device, struct str class_name,
					  struct str output, uint64_t seq)
{
	ARRAY_EACH (item, &device->streams) {
		const struct device_stream *stream = *item;

		if (!stream->output || !str_equal(str_from(stream->class_name), class_name))
			continue;
		ARRAY_EACH (range, &stream->ranges)
			if (range->first <= seq && seq < range->end &&
			    (!range->has_holes || is_of_output(stream, output)))
				return range;
	}
	return NULL;
}

/* A gap names no writer. So once numbers were used twice, it cannot be known to be filled. */
uint64_t device_first_missing(const struct device *device, struct str class_name, struct str output,
			      uint64_t first, uint64_t end)
{
	for (const struct relay_range *range;
	     first < end && !device->renumbered &&
	     (range = range_at(device, class_name, output, first));)
		first = range->end;
	return MIN(first, end);
}

bool device_is_renumbering(const struct device *device, const struct event_source *source,
			   uint64_t seq)
{
	const struct device_stream *stream =
		find_stream(device, source->class_name, source->output);
	bool is_used = false;

	for (size_t i = stream ? stream->ranges.count : 0; i-- > 0;) {
		const struct relay_range *range = &stream->ranges.items[i];

		if (memcmp(range->writer, source->writer, WRITER_ID_SIZE) == 0)
			return false;
		is_used = is_used || (range->first <= seq && seq < range->end);
	}
	return is_used;
}

static void forget_least_used_stream(struct device_table *table, struct device *device)
{
	struct device_stream **least = device->streams.items;

	ARRAY_EACH (stream, &device->streams)
		if ((*stream)->used < (*least)->used)
			least = stream;
	for (int is_past = 0; is_past <= 1; is_past++) {
		begin_stream_entry(table, *least, is_past);
		intake_forget(table->intake, buf_str(&table->key));
	}
	free_stream(*least);
	array_remove(&device->streams, array_index(&device->streams, least), 1);
}

void device_add_range(struct device_table *table, struct device *device, struct str class_name,
		      struct str output, struct relay_range range)
{
	struct device_stream *stream = reach_stream(device, class_name, output);

	range.added_at = stream->used = ++table->clock;
	stream->is_unsaved = true;
	if (relay_ranges_add(&stream->ranges, range))
		stream->has_unsaved_past = true;
	device_mark_unsaved(table, device);
	if (device->streams.count > DEVICE_MOST_STREAMS)
		forget_least_used_stream(table, device);
}
