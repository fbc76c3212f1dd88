#include "archive/bucket/layout.h"

#include <inttypes.h>

struct writer_name {
	char text[2 * WRITER_ID_SIZE + 1];
};

static struct writer_name writer_name(const uint8_t *writer)
{
	struct writer_name name = {{0}};
	struct buf hex = {0};

	buf_add_hex(&hex, str_of(writer, WRITER_ID_SIZE));
	memcpy(name.text, hex.data, hex.len);
	buf_free(&hex);
	return name;
}

static const char *day_folder(struct arena *arena, const char *class_folder, int64_t time_ns)
{
	struct tm civil;

	time_to_civil(time_ns, &civil);
	return arena_printf(arena, "%sevents/%04d/%02d/%02d/", class_folder, civil.tm_year + 1900,
			    civil.tm_mon + 1, civil.tm_mday);
}

const char *object_key(struct arena *arena, const char *class_folder, const struct object_id *id,
		       int64_t time_ns)
{
	struct tm civil;
	int64_t ms = time_to_civil(time_ns, &civil) / NS_PER_MS;

	return arena_printf(arena, "%s%02d%02d%02d%03" PRId64 "-%s-%010" PRIu64 ".jsonl.zst",
			    day_folder(arena, class_folder, time_ns), civil.tm_hour, civil.tm_min,
			    civil.tm_sec, ms, writer_name(id->writer).text, id->number);
}

const char *manifest_folder(struct arena *arena, const char *class_folder, const uint8_t *writer)
{
	return arena_printf(arena, "%smanifests/%s/", class_folder, writer_name(writer).text);
}

const char *manifest_key(struct arena *arena, const char *class_folder, const struct object_id *id)
{
	return arena_printf(arena, "%s%010" PRIu64 ".jsonl",
			    manifest_folder(arena, class_folder, id->writer), id->number);
}

/* Moves the last `count` parts of a key, with the slash before them, from *rest to the result. */
static struct str take_last_parts(struct str *rest, size_t count)
{
	struct str whole = *rest;
	struct str part;

	while (count-- > 0)
		str_cut_last(rest, '/', &part);
	return str_skip(whole, rest->len);
}

static void parse_class(struct key_parts *parts, struct arena *arena, struct str folder)
{
	struct str name = folder;

	parts->class_folder = arena_printf(arena, "%.*s/", STR_ARG(folder));
	str_cut_last(&folder, '/', &name);
	parts->class_name = arena_copy(arena, name).ptr;
}

static int take_number(struct str *text, size_t digits)
{
	int number;

	str_take_digits(text, digits, &number);
	str_take_char(text, '/');
	return number;
}

static bool parse_id(struct object_id *id, struct str text, char separator)
{
	struct str writer;
	struct str number;

	str_cut(&text, separator, &writer);
	str_cut(&text, '.', &number);
	return str_from_hex(writer, id->writer, WRITER_ID_SIZE) &&
	       (!number.len || str_to_u64(number, &id->number));
}

/* These two read loosely, and then compare the key with the one that its parts would make. */

static enum key_kind parse_under_events(struct key_parts *parts, struct arena *arena,
					const char *key)
{
	struct str folder = str_from(key);
	struct str rest = take_last_parts(&folder, 5);
	struct tm civil = {0};

	if (!str_take(&rest, STR("/events/")))
		return KEY_FOREIGN;
	parse_class(parts, arena, folder);
	civil.tm_year = take_number(&rest, 4) - 1900;
	civil.tm_mon = take_number(&rest, 2) - 1;
	civil.tm_mday = take_number(&rest, 2);
	civil.tm_hour = take_number(&rest, 2);
	civil.tm_min = take_number(&rest, 2);
	civil.tm_sec = take_number(&rest, 2);
	if (!time_from_civil(&civil, &parts->time_ns))
		return KEY_FOREIGN;
	parts->time_ns += take_number(&rest, 3) * NS_PER_MS;
	if (strcmp(key, day_folder(arena, parts->class_folder, parts->time_ns)) == 0)
		return KEY_DAY_FOLDER;
	if (str_take_char(&rest, '-') && parse_id(&parts->id, rest, '-') &&
	    strcmp(key, object_key(arena, parts->class_folder, &parts->id, parts->time_ns)) == 0)
		return KEY_OBJECT;
	return KEY_FOREIGN;
}

static enum key_kind parse_under_manifests(struct key_parts *parts, struct arena *arena,
					   const char *key)
{
	struct str folder = str_from(key);
	struct str rest = take_last_parts(&folder, 3);

	if (!str_take(&rest, STR("/manifests/")) || !parse_id(&parts->id, rest, '/'))
		return KEY_FOREIGN;
	parse_class(parts, arena, folder);
	if (strcmp(key, manifest_folder(arena, parts->class_folder, parts->id.writer)) == 0)
		return KEY_MANIFEST_FOLDER;
	return strcmp(key, manifest_key(arena, parts->class_folder, &parts->id)) == 0 ? KEY_MANIFEST
										      : KEY_FOREIGN;
}

struct key_parts key_parse(struct arena *arena, const char *key)
{
	struct key_parts parts = {0};

	parts.kind = parse_under_manifests(&parts, arena, key);
	if (parts.kind == KEY_FOREIGN)
		parts.kind = parse_under_events(&parts, arena, key);
	return parts;
}
