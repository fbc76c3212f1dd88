/* The keys in a bucket. Each class has a folder, such as "site-4/audit/", with
 *
 *	events/2026/03/01/235959999-<writer>-0000000001.jsonl.zst
 *	manifests/<writer>/0000000001.jsonl
 *
 * An object holds events of one writer id and of one day, by their own times in UTC, and is named
 * for the time of its first. A writer's objects are numbered from 1, and each has the manifest of
 * its number. Since a writer id belongs to one run of one agent, any number of agents can share
 * a prefix. */
#pragma once

#include "core/base/clock.h"
#include "core/event/event.h"

#define MOST_OBJECTS_OF_WRITER UINT64_C(9999999999) /* so that their keys are in order */

struct object_id {
	uint8_t writer[WRITER_ID_SIZE];
	uint64_t number;
};

static inline bool is_same_writer(const uint8_t *a, const uint8_t *b)
{
	return memcmp(a, b, WRITER_ID_SIZE) == 0;
}

static inline bool object_id_equal(const struct object_id *a, const struct object_id *b)
{
	return a->number == b->number && is_same_writer(a->writer, b->writer);
}

static inline int64_t day_of(int64_t time_ns)
{
	return time_ns / NS_PER_DAY - (time_ns % NS_PER_DAY < 0);
}

const char *object_key(struct arena *arena, const char *class_folder, const struct object_id *id,
		       int64_t time_ns);
const char *manifest_folder(struct arena *arena, const char *class_folder, const uint8_t *writer);
const char *manifest_key(struct arena *arena, const char *class_folder, const struct object_id *id);

enum key_kind { KEY_FOREIGN, KEY_OBJECT, KEY_MANIFEST, KEY_DAY_FOLDER, KEY_MANIFEST_FOLDER };

/* What a key says. Each kind has only the parts that it spells. */
struct key_parts {
	enum key_kind kind;
	const char *class_folder;
	const char *class_name;
	struct object_id id;
	int64_t time_ns; /* of a day's folder, its start */
};

/* Keys are read from their end, so the prefix may be any. */
struct key_parts key_parse(struct arena *arena, const char *key);
