#include "inputs/holdfast/device_summary.h"

#include "core/base/report.h"

bool device_reports(const struct device *device)
{
	return device->texts[DEVICE_LIFE].len > 0;
}

bool device_read_life(const struct device *device, struct relay_life *life)
{
	struct err ignored;

	return device_reports(device) &&
	       relay_read_life(life, buf_str(&device->texts[DEVICE_LIFE]), &ignored) == 0;
}

const struct relay_ranges *device_gaps(const struct device *device, struct str class_name)
{
	static const struct relay_ranges none;

	ARRAY_EACH (stream, &device->streams)
		if (!(*stream)->output && str_equal(str_from((*stream)->class_name), class_name))
			return &(*stream)->ranges;
	return &none;
}

/* Counts those that no replay or import has filled, and adds them to the list unless it is NULL. */
static uint64_t count_open_gaps(const struct device *device, struct str class_name,
				struct str output, cJSON *list)
{
	uint64_t count = 0;

	ARRAY_EACH (range, device_gaps(device, class_name)) {
		uint64_t first =
			device_first_missing(device, class_name, output, range->first, range->end);

		count += first < range->end;
		if (first < range->end && list) {
			cJSON *gap = report_item(list);

			report_count(gap, "first_seq", first);
			report_count(gap, "last_seq", range->end - 1);
		}
	}
	return count;
}

/* Some dead letters are told only as a count, and so are gaps that the device no longer lists. */
static bool has_unplaced_loss(const struct device *device, const struct relay_progress *cls)
{
	uint64_t numbers = 0;

	ARRAY_EACH (range, device_gaps(device, cls->name))
		numbers += range->end - range->first;
	return cls->dead > 0 || cls->lost > numbers;
}

struct device_figures device_figures(const struct device *device)
{
	struct relay_life life;
	struct device_figures figures = {.id = device->name.ptr,
					 .last_seen_ns = device->last_seen_ns,
					 .events = device->events,
					 .is_silent = device->is_silent,
					 .has_reported = device_read_life(device, &life)};

	ARRAY_EACH (stream, &device->streams)
		if (!(*stream)->output)
			figures.gaps +=
				count_open_gaps(device, str_from((*stream)->class_name),
						figures.has_reported ? life.output : STR(""), NULL);
	if (!figures.has_reported)
		return figures;
	figures.gaps += life.unread_files;
	for (const struct relay_progress *cls = life.classes; cls < life.classes + life.class_count;
	     cls++) {
		figures.waiting += cls->waiting;
		figures.gaps += has_unplaced_loss(device, cls);
	}
	return figures;
}

/* Of the relays on its way together, since they do not tell whose events those are. */
static struct device_figures relay_figures(const struct device *device)
{
	struct device_figures sum = {0};

	for (int hops = 0; hops < RELAY_MOST_HOPS; hops++) {
		device = device_table_find(device->table, buf_str(&device->texts[DEVICE_VIA]));
		if (!device)
			break;

		const struct device_figures figures = device_figures(device);
		sum.waiting += figures.waiting;
		sum.gaps += figures.gaps;
	}
	return sum;
}

static void report_bytes(cJSON *object, const char *name, struct str bytes)
{
	struct buf text = {0};

	buf_add_str(&text, bytes);
	report_text(object, name, bytes.len ? buf_cstr(&text) : NULL);
	buf_free(&text);
}

static void describe_class(const struct device *device, const struct relay_progress *cls,
			   struct str output, cJSON *entry)
{
	report_bytes(entry, "name", cls->name);
	report_count(entry, "cursor", cls->cursor);
	report_count(entry, "waiting", cls->waiting);
	report_count(entry, "lost", cls->lost);

	uint64_t gaps =
		count_open_gaps(device, cls->name, output, cJSON_AddArrayToObject(entry, "gaps"));
	cJSON_AddBoolToObject(entry, "complete", gaps == 0 && !has_unplaced_loss(device, cls));
}

static cJSON *parse_head(const struct buf *text)
{
	cJSON *head = cJSON_ParseWithLength(text->data, text->len);

	if (cJSON_IsObject(head))
		return head;
	cJSON_Delete(head);
	return cJSON_CreateNull();
}

static void add_if_known(cJSON *entry, const char *name, cJSON *value, bool is_known)
{
	if (!is_known)
		cJSON_Delete(value);
	cJSON_AddItemToObject(entry, name, is_known ? value : cJSON_CreateNull());
}

void device_describe(const struct device *device, cJSON *entry)
{
	const struct device_figures figures = device_figures(device);
	const struct device_figures relays = relay_figures(device);
	bool knows_gaps = figures.has_reported || figures.gaps > 0;
	struct relay_life life;

	report_text(entry, "id", figures.id);
	report_time(entry, "last_seen", figures.last_seen_ns);
	add_if_known(entry, "silent", cJSON_CreateBool(figures.is_silent), figures.has_reported);
	report_count(entry, "events", figures.events);
	add_if_known(entry, "waiting", cJSON_CreateNumber((double)figures.waiting),
		     figures.has_reported);
	add_if_known(entry, "gaps", cJSON_CreateNumber((double)figures.gaps), knows_gaps);
	add_if_known(entry, "complete", cJSON_CreateBool(figures.gaps + relays.gaps == 0),
		     knows_gaps);
	report_count(entry, "relay_waiting", relays.waiting);
	report_count(entry, "relay_gaps", relays.gaps);
	cJSON_AddItemToObject(entry, "head", parse_head(&device->texts[DEVICE_HEAD]));
	report_bytes(entry, "version", buf_str(&device->texts[DEVICE_VERSION]));
	report_bytes(entry, "via", buf_str(&device->texts[DEVICE_VIA]));
	report_bytes(entry, "certificate", buf_str(&device->texts[DEVICE_CERTIFICATE]));
	cJSON_AddBoolToObject(entry, "shared_name", device->twins > 0);

	cJSON *classes = cJSON_AddArrayToObject(entry, "classes");
	if (device_read_life(device, &life))
		for (size_t i = 0; i < life.class_count; i++)
			describe_class(device, &life.classes[i], life.output, report_item(classes));
}
