/* Filebeat's registry is a table: a checkpoint, which is an array of entries with their keys, and
 * a log of the changes since, each a line {"op","id"} and a line {"k","v"}. The keys for files are
 *   filebeat::logs::<identity>   and   filestream::<input id>::<identity>
 * where the identity is native::<inode>-<device>, fingerprint::<hex>, path::<path> or
 * inode_marker::<inode>-<marker>. */
#include "agent/import/saved_offsets.h"

#include "core/base/map.h"
#include "core/event/json.h"

struct log_reader {
	struct map table; /* from a key to its struct saved_offset */
	struct arena *arena;
	struct arena scratch;
};

static struct str text_at(const struct value *entry, const struct path *path)
{
	const struct value *value = path_get(entry, path);

	return value && value->type == VALUE_STRING ? value->text : STR("");
}

static bool number_at(const struct value *entry, const struct path *path, uint64_t *number)
{
	const struct value *value = path_get(entry, path);

	if (value && value->type == VALUE_NUMBER)
		return str_to_u64(value->text, number);
	if (!value || value->type != VALUE_INT || value->integer < 0)
		return false;
	*number = (uint64_t)value->integer;
	return true;
}

/* Splits "<input id>::<identity>"; the id may itself hold colons. */
static bool split_at(struct str text, struct str separator, struct str *id, struct str *identity)
{
	const char *found = str_find(text, separator);

	if (!found)
		return false;
	*id = str_head(text, (size_t)(found - text.ptr));
	*identity = str_skip(text, id->len + separator.len);
	return true;
}

static bool read_identity(struct saved_offset *saved, struct arena *arena, struct str key,
			  const struct value *entry)
{
	struct str id;
	struct str identity;
	struct str first_part; /* a container's stream may follow, after a dash */

	if (split_at(key, STR("::path::"), &id, &identity)) {
		saved->identity = SAVED_BY_PATH;
	} else if (split_at(key, STR("::fingerprint::"), &id, &identity)) {
		str_cut(&identity, '-', &first_part);
		saved->fingerprint = arena_copy(arena, first_part).ptr;
		number_at(entry, PATH("meta", "fingerprint_len"), &saved->short_length);
		saved->identity =
			saved->short_length ? SAVED_BY_SHORT_FINGERPRINT : SAVED_BY_FINGERPRINT;
	} else if (split_at(key, STR("::native::"), &id, &identity) ||
		   split_at(key, STR("::inode_marker::"), &id, &identity)) {
		str_cut(&identity, '-', &first_part);
		saved->identity = SAVED_BY_INODE;
		if (!str_to_u64(first_part, &saved->inode))
			return false;
	} else {
		return false;
	}
	saved->input_id = arena_copy(arena, id).ptr;
	return true;
}

/* False for an entry that is deleted, or is not about a file. */
static bool read_entry(struct saved_offset *saved, struct arena *arena, struct str key,
		       const struct value *entry)
{
	const struct str filestream = STR("filestream::");
	struct str path;
	uint64_t ttl;

	if (number_at(entry, PATH("ttl"), &ttl) && ttl == 0)
		return false;
	if (str_starts_with(key, filestream)) {
		path = text_at(entry, PATH("meta", "source"));
		number_at(entry, PATH("cursor", "offset"), &saved->offset); /* null until an ack */
		if (!read_identity(saved, arena, str_skip(key, filestream.len), entry))
			return false;
	} else if (str_starts_with(key, STR("filebeat::logs::"))) {
		path = text_at(entry, PATH("source"));
		number_at(entry, PATH("offset"), &saved->offset);
		if (!str_starts_with(key, STR("filebeat::logs::path::")) &&
		    number_at(entry, PATH("FileStateOS", "inode"), &saved->inode))
			saved->identity = SAVED_BY_INODE;
	} else {
		return false;
	}
	saved->path = arena_copy(arena, path).ptr;
	return path.len > 0;
}

/* `entry` is NULL for a removal. */
static void apply(struct log_reader *reader, struct str key, const struct value *entry)
{
	struct saved_offset *saved = ARENA_NEW(reader->arena, struct saved_offset);

	if (entry && read_entry(saved, reader->arena, key, entry))
		map_put(&reader->table, key, saved);
	else
		map_remove(&reader->table, key);
}

static int load_checkpoint(struct log_reader *reader, struct str text, struct err *err)
{
	struct value entries;

	if (json_parse(&entries, &reader->scratch, text, err) != 0 || entries.type != VALUE_ARRAY)
		return err_set(err, -EINVAL, "the checkpoint is damaged: expected a JSON array");
	for (uint32_t i = 0; i < entries.count; i++) {
		const struct value *entry = &entries.members[i].value;

		apply(reader, text_at(entry, PATH("_key")), entry);
	}
	return 0;
}

static bool take_object(struct log_reader *reader, struct str *text, size_t *line_number,
			struct value *object)
{
	struct str line;
	struct err ignored;

	do {
		++*line_number;
		str_cut(text, '\n', &line);
	} while (str_trim(line).len == 0 && text->len);
	return json_parse(object, &reader->scratch, line, &ignored) == 0 &&
	       object->type == VALUE_OBJECT;
}

/* Returns the line at which the log is broken, or 0. */
static size_t replay_log(struct log_reader *reader, struct str text, uint64_t checkpoint_id)
{
	uint64_t latest = checkpoint_id;
	size_t line = 0;

	for (text = str_trim(text); text.len; arena_reset(&reader->scratch)) {
		struct value action;
		struct value change;
		uint64_t id;

		if (!take_object(reader, &text, &line, &action) ||
		    !number_at(&action, PATH("id"), &id) ||
		    !take_object(reader, &text, &line, &change))
			return line;
		if (id <= checkpoint_id)
			continue;

		struct str operation = text_at(&action, PATH("op"));
		bool is_set = str_equal(operation, STR("set"));
		if (id != ++latest || (!is_set && !str_equal(operation, STR("remove"))))
			return line - 1;
		apply(reader, text_at(&change, PATH("k")),
		      is_set ? value_get(&change, STR("v")) : NULL);
	}
	return 0;
}

int saved_offsets_parse_filebeat(struct saved_offsets *offsets,
				 const struct filebeat_registry *registry, size_t *broken_line,
				 struct err *err)
{
	struct log_reader reader = {.arena = offsets->arena};
	int rc = registry->checkpoint_id ? load_checkpoint(&reader, registry->checkpoint, err) : 0;

	*broken_line = rc == 0 ? replay_log(&reader, registry->log, registry->checkpoint_id) : 0;
	for (struct map_entry *entry = NULL; rc == 0 && (entry = map_next(&reader.table, entry));)
		*array_add(offsets) = *(const struct saved_offset *)entry->value;
	map_free(&reader.table, NULL);
	arena_free(&reader.scratch);
	return rc;
}
