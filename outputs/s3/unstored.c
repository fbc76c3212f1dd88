#include "outputs/s3/unstored.h"

#include "core/base/map.h"

void unstored_init(struct unstored *unstored, struct arena *arena, const struct event *events,
		   size_t count)
{
	*unstored = (struct unstored){arena_array(arena, count, sizeof(struct event *)), count, 0};
	for (size_t i = 0; i < count; i++)
		unstored->events[i] = &events[i];
}

const struct event *unstored_first(struct unstored *unstored)
{
	while (unstored->first < unstored->count && !unstored->events[unstored->first])
		unstored->first++;
	return unstored->first < unstored->count ? unstored->events[unstored->first] : NULL;
}

struct object_summary unstored_summary(const struct unstored *unstored, const uint8_t *writer)
{
	struct object_summary summary = {0};

	for (size_t i = unstored->first; i < unstored->count; i++)
		if (unstored->events[i] &&
		    is_same_writer(unstored->events[i]->origin->writer, writer))
			object_summary_add(&summary, unstored->events[i]);
	return summary;
}

static bool goes_with(const struct event *first, const struct event *event)
{
	return event && day_of(event->time_ns) == day_of(first->time_ns) &&
	       is_same_writer(event->origin->writer, first->origin->writer);
}

struct object_summary unstored_encode_next(const struct unstored *unstored, struct buf *out)
{
	const struct event **chosen = mem_resize(NULL, unstored->count, sizeof(struct event *));
	struct object_summary summary = {0};

	for (size_t i = unstored->first; i < unstored->count; i++) {
		if (!goes_with(unstored->events[unstored->first], unstored->events[i]))
			continue;
		chosen[summary.events] = unstored->events[i];
		object_summary_add(&summary, unstored->events[i]);
	}
	object_encode(out, chosen, (size_t)summary.events);
	free(chosen);
	return summary;
}

void unstored_remove_next(struct unstored *unstored)
{
	const struct event *first = unstored_first(unstored);

	for (size_t i = unstored->first; i < unstored->count; i++)
		if (goes_with(first, unstored->events[i]))
			unstored->events[i] = NULL;
}

struct search {
	struct map places; /* in `unstored`, by sequence number */
	struct object_summary *summary;
};

static struct str seq_key(const struct event *event)
{
	return str_of(&event->seq, sizeof(event->seq));
}

/* The message is compared too, so that an object that merely claims an id does not cost an event.
 */
static int remove_equal(void *context, const struct spool_page *page)
{
	struct search *search = context;

	for (size_t i = 0; i < page->batch.count; i++) {
		const struct event *found = &page->batch.events[i];
		const struct event **place = map_get(&search->places, seq_key(found));

		object_summary_add(search->summary, found);
		if (place && *place &&
		    is_same_writer((*place)->origin->writer, found->origin->writer) &&
		    str_equal((*place)->message, found->message))
			*place = NULL;
	}
	return 0;
}

int unstored_remove_found(struct unstored *unstored, struct str object,
			  struct object_summary *summary, struct err *err)
{
	struct search search = {.summary = summary};
	struct object_reader reader = {.lines = {.visit = remove_equal, .context = &search}};

	for (size_t i = unstored->first; i < unstored->count; i++)
		if (unstored->events[i])
			map_put(&search.places, seq_key(unstored->events[i]), &unstored->events[i]);
	int rc = object_reader_end(&reader, object_reader_feed(&reader, object, err), err);
	map_free(&search.places, NULL);
	return rc;
}
