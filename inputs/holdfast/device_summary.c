#include "inputs/holdfast/device_summary.h"

#include "core/base/report.h"

bool device_reports(const struct device *device)
{
	return device->texts[DEVICE_LIFE].len > 0 && device->texts[DEVICE_VIA].len == 0;
}

static bool read_life(const struct device *device, struct relay_life *life)
{
	struct err ignored;

	return device_reports(device) &&
	       relay_read_life(life, buf_str(&device->texts[DEVICE_LIFE]), &ignored) == 0;
}

static const struct relay_ranges *gaps_in(const struct device *device, struct str class_name)
{
	static const struct relay_ranges none;

	ARRAY_EACH (stream, &device->streams)
		if (!(*stream)->output && str_equal(str_from((*stream)->class_name), class_name))
			return &(*stream)->ranges;
	return &none;
}

struct device_figures device_figures(const struct device *device)
{
	struct relay_life life;
	struct device_figures figures = {.id = device->name.ptr,
					 .last_seen_ns = device->last_seen_ns,
					 .events = device->events,
					 .is_silent = device->is_silent,
					 .has_reported = read_life(device, &life)};

	ARRAY_EACH (stream, &device->streams)
		if (!(*stream)->output)
			figures.gaps += (*stream)->ranges.count;
	if (!figures.has_reported)
		return figures;
	figures.gaps += life.unread_files;
	for (const struct relay_progress *cls = life.classes; cls < life.classes + life.class_count;
	     cls++) {
		figures.waiting += cls->waiting;
		/* Dead letters are told only as a count. */
		figures.gaps += cls->lost > 0 && gaps_in(device, cls->name)->count == 0;
	}
	return figures;
}

static void report_bytes(cJSON *object, const char *name, struct str bytes)
{
	struct buf text = {0};

	buf_add_str(&text, bytes);
	report_text(object, name, bytes.len ? buf_cstr(&text) : NULL);
	buf_free(&text);
}

static void describe_class(const struct device *device, const struct relay_progress *cls,
			   cJSON *entry)
{
	const struct relay_ranges *gaps = gaps_in(device, cls->name);

	report_bytes(entry, "name", cls->name);
	report_count(entry, "cursor", cls->cursor);
	report_count(entry, "waiting", cls->waiting);
	report_count(entry, "lost", cls->lost);
	cJSON_AddBoolToObject(entry, "complete", cls->lost == 0 && gaps->count == 0);

	cJSON *list = cJSON_AddArrayToObject(entry, "gaps");
	ARRAY_EACH (range, gaps) {
		cJSON *gap = report_item(list);

		report_count(gap, "first_seq", range->first);
		report_count(gap, "last_seq", range->end - 1);
	}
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
	bool knows_gaps = figures.has_reported || figures.gaps > 0;
	struct relay_life life;

	report_text(entry, "id", figures.id);
	report_time(entry, "last_seen", figures.last_seen_ns);
	add_if_known(entry, "silent", cJSON_CreateBool(figures.is_silent), figures.has_reported);
	report_count(entry, "events", figures.events);
	add_if_known(entry, "waiting", cJSON_CreateNumber((double)figures.waiting),
		     figures.has_reported);
	add_if_known(entry, "gaps", cJSON_CreateNumber((double)figures.gaps), knows_gaps);
	add_if_known(entry, "complete", cJSON_CreateBool(figures.gaps == 0), knows_gaps);
	cJSON_AddItemToObject(entry, "head", parse_head(&device->texts[DEVICE_HEAD]));
	report_bytes(entry, "version", buf_str(&device->texts[DEVICE_VERSION]));
	report_bytes(entry, "via", buf_str(&device->texts[DEVICE_VIA]));
	report_bytes(entry, "certificate", buf_str(&device->texts[DEVICE_CERTIFICATE]));
	cJSON_AddBoolToObject(entry, "shared_name", device->twins > 0);

	cJSON *classes = cJSON_AddArrayToObject(entry, "classes");
	if (read_life(device, &life))
		for (size_t i = 0; i < life.class_count; i++)
			describe_class(device, &life.classes[i], report_item(classes));
}
