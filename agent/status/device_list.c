#include "agent/status/device_list.h"

#include "core/base/report.h"

enum { ROWS = 25 };

/* A device's place in the order is that of its key, which is this digit, its name, a tab and its
 * input's id. */
enum rank { RANK_SILENT = '0', RANK_GAPS, RANK_OTHER };

struct row {
	char *key;
	cJSON *shown;
};

struct listing {
	const char *search;
	const char *after;
	struct buf key;
	uint64_t matches;
	uint64_t before;
	struct row rows[ROWS]; /* in order: the first of those seen so far */
	size_t count;
};

static cJSON *describe(const char *input_id, const struct device_figures *device)
{
	cJSON *shown = cJSON_CreateObject();

	report_text(shown, "id", device->id);
	report_text(shown, "input", input_id);
	report_time(shown, "last_seen", device->last_seen_ns);
	report_count(shown, "events", device->events);
	cJSON_AddBoolToObject(shown, "silent", device->is_silent);
	report_count(shown, "gaps", device->gaps);
	if (device->has_reported)
		report_count(shown, "waiting", device->waiting);
	else
		cJSON_AddNullToObject(shown, "waiting");
	return shown;
}

static void insert(struct listing *listing, struct row row)
{
	if (listing->count == ROWS) {
		free(listing->rows[--listing->count].key);
		cJSON_Delete(listing->rows[listing->count].shown);
	}
	size_t place = listing->count++;

	for (; place > 0 && strcmp(row.key, listing->rows[place - 1].key) < 0; place--)
		listing->rows[place] = listing->rows[place - 1];
	listing->rows[place] = row;
}

static void consider(void *context, const char *input_id, const struct device_figures *device)
{
	struct listing *listing = context;

	if (*listing->search && !strcasestr(device->id, listing->search))
		return;
	listing->matches++;
	listing->key.len = 0;
	buf_add_char(&listing->key, (char)(device->is_silent ? RANK_SILENT
					   : device->gaps    ? RANK_GAPS
							     : RANK_OTHER));
	buf_add_str(&listing->key, str_from(device->id));
	buf_add_char(&listing->key, '\t');
	buf_add_str(&listing->key, str_from(input_id));

	const char *key = buf_cstr(&listing->key);
	if (strcmp(key, listing->after) <= 0)
		listing->before++;
	else if (listing->count < ROWS || strcmp(key, listing->rows[ROWS - 1].key) < 0)
		insert(listing, (struct row){mem_strdup(key), describe(input_id, device)});
}

cJSON *device_list(struct control_ops *ops, const char *search, const char *after)
{
	struct listing listing = {.search = search, .after = after};
	cJSON *list = cJSON_CreateObject();

	ops->each_device(ops, consider, &listing);
	report_count(list, "matches", listing.matches);
	report_count(list, "before", listing.before);
	report_text(list, "next",
		    listing.before + listing.count < listing.matches ? listing.rows[ROWS - 1].key
								     : NULL);

	cJSON *devices = cJSON_AddArrayToObject(list, "devices");
	for (size_t i = 0; i < listing.count; i++) {
		cJSON_AddItemToArray(devices, listing.rows[i].shown);
		free(listing.rows[i].key);
	}
	buf_free(&listing.key);
	return list;
}
