#include "inputs/holdfast/device_news.h"

#include "inputs/holdfast/device_summary.h"

/* The hops end the rounds of a report among relays that send to each other. */
static unsigned add_device(const struct device *device, struct buf *out)
{
	struct relay_life life;
	unsigned frames = 1;

	if (device_is_forgotten(device) || !device_read_life(device, &life) ||
	    life.hops == RELAY_MOST_HOPS)
		return 0;
	ARRAY_EACH (item, &device->streams) {
		const struct device_stream *stream = *item;

		for (size_t i = 0; !stream->output && i < stream->ranges.count; i++, frames++)
			relay_add_gap(out, &(struct relay_gap){device->name,
							       str_from(stream->class_name),
							       stream->ranges.items[i].first,
							       stream->ranges.items[i].end});
	}
	life.device = device->name;
	life.version = buf_str(&device->texts[DEVICE_VERSION]);
	life.head = buf_str(&device->texts[DEVICE_HEAD]);
	life.via = buf_str(&device->texts[DEVICE_VIA]);
	life.quiet_ms = device_quiet_ms(device);
	life.period_ms = MAX(life.period_ms, life.period_ms + UINT64_C(2) * RELAY_NEWS_EVERY_MS);
	relay_add_life(out, &life);
	return frames;
}

void devices_add_news(const struct device_table *table, struct relay_news *news)
{
	if (table->news <= news->since)
		return;
	for (const struct map_entry *next = NULL; (next = map_next(&table->devices, next));) {
		const struct device *device = next->value;

		if (device->news <= news->since)
			continue;
		if (device->news < news->below) {
			news->frames += add_device(device, news->out);
			news->last = MAX(news->last, device->news);
		} else if (!news->next || device->news < news->next) {
			news->next = device->news;
		}
	}
}
