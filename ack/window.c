#include "ack/window.h"

/* A timestamp, an id, an offset and the punctuation around them. */
enum { EVENT_FRAME_WEIGHT = 112 };

struct window_page {
	STAILQ_ENTRY(window_page) entry;
	struct spool_page read;
	size_t weight;
	struct slot slots[];
};

void send_batch_add(struct send_batch *batch, const struct event *event, struct slot *slot)
{
	if (batch->count == batch->capacity) {
		batch->events = mem_grow(batch->events, &batch->capacity, batch->count + 1,
					 sizeof(struct event));
		batch->slots = mem_resize(batch->slots, batch->capacity, sizeof(struct slot *));
	}
	batch->events[batch->count] = *event;
	batch->slots[batch->count++] = slot;
	batch->weight += slot->weight;
}

void send_batch_free(struct send_batch *batch)
{
	free(batch->events);
	free(batch->slots);
	*batch = (struct send_batch){0};
}

void window_init(struct window *window, uint64_t position)
{
	*window = (struct window){.passed_to = position, .read_to = position};
	STAILQ_INIT(&window->pages);
}

static void drop_first_page(struct window *window)
{
	struct window_page *page = STAILQ_FIRST(&window->pages);

	STAILQ_REMOVE_HEAD(&window->pages, entry);
	window->page_count--;
	window->head = 0;
	if (window->scan.page == page)
		window->scan = (struct window_place){STAILQ_FIRST(&window->pages), 0};
	spool_page_free(&page->read);
	free(page);
}

void window_free(struct window *window)
{
	while (!STAILQ_EMPTY(&window->pages))
		drop_first_page(window);
}

uint32_t window_weigh(const struct event *event)
{
	return (uint32_t)(EVENT_FRAME_WEIGHT + event->message.len + event_fields_weight(event));
}

void window_add(struct window *window, struct spool_page *read)
{
	size_t count = read->batch.count;
	struct window_page *page = mem_alloc(sizeof(*page) + count * sizeof(struct slot));
	const struct origin *weighed = NULL;
	size_t shared_weight = 0;

	spool_page_continue(read, window->read_to, window->skipped);
	window->skipped = read->skipped;
	page->read = *read;
	for (size_t i = 0; i < count; i++) {
		const struct event *event = &read->batch.events[i];

		if (event_has_own_fields(event) || event->origin != weighed) {
			weighed = event_has_own_fields(event) ? NULL : event->origin;
			shared_weight = window_weigh(event) - event->message.len;
		}
		page->slots[i].weight = (uint32_t)(shared_weight + event->message.len);
		page->weight += page->slots[i].weight;
	}
	window->weight += page->weight;
	STAILQ_INSERT_TAIL(&window->pages, page, entry);
	window->page_count++;
	window->count += count;
	window->read_to = read->next_seq;
	if (!window->scan.page)
		window->scan = (struct window_place){page, 0};
}

static struct window_place head_place(const struct window *window)
{
	return (struct window_place){STAILQ_FIRST(&window->pages), window->head};
}

/* The first slot in this state at or after the place, which moves to it; NULL at the end. */
static inline struct slot *seek(struct window_place *place, enum slot_state state)
{
	for (; place->page; *place = (struct window_place){STAILQ_NEXT(place->page, entry), 0})
		for (; place->index < place->page->read.batch.count; place->index++)
			if (place->page->slots[place->index].state == state)
				return &place->page->slots[place->index];
	return NULL;
}

static const struct event *event_at(struct window_place place)
{
	return &place.page->read.batch.events[place.index];
}

static bool fits_in_batch(const struct send_batch *batch, const struct slot *slot,
			  struct batch_limits limits)
{
	return batch->count == 0 || (slot->group == batch->slots[0]->group &&
				     batch->weight + slot->weight <= limits.weight);
}

/* Whether the page that begins here would fit in a batch, but not in this one. */
static bool would_cut_page(const struct send_batch *batch, struct window_place place,
			   struct batch_limits limits)
{
	size_t count = place.page->read.batch.count;
	size_t weight = place.page->weight;

	return limits.keeps_pages && place.index == 0 && count <= limits.events &&
	       weight <= limits.weight &&
	       (batch->count + count > limits.events || batch->weight + weight > limits.weight);
}

bool window_take(struct window *window, struct send_batch *batch, struct batch_limits limits,
		 struct span arrived)
{
	for (struct slot *slot; (slot = seek(&window->scan, SLOT_WAITING));) {
		const struct event *event = event_at(window->scan);

		if (span_contains(arrived, event->seq)) {
			slot->state = SLOT_DELIVERED;
			continue;
		}
		if (!fits_in_batch(batch, slot, limits) ||
		    would_cut_page(batch, window->scan, limits))
			return true;
		slot->state = SLOT_SENT;
		send_batch_add(batch, event, slot);
		if (batch->count == limits.events || batch->count == slot->group)
			return true;
	}
	return batch->count > 0 && batch->slots[0]->group;
}

void window_set_state(struct window *window, struct slot *slot, enum slot_state state)
{
	window->suspects -= slot->state == SLOT_SUSPECT;
	window->suspects += state == SLOT_SUSPECT;
	slot->state = state;
	if (state == SLOT_WAITING)
		window->scan = head_place(window);
}

const struct slot *window_first_waiting(struct window *window)
{
	return seek(&window->scan, SLOT_WAITING);
}

struct slot *window_first_suspect(const struct window *window, const struct event **event)
{
	struct window_place place = head_place(window);
	struct slot *slot = seek(&place, SLOT_SUSPECT);

	if (slot)
		*event = event_at(place);
	return slot;
}

void window_release_suspects(struct window *window, uint64_t seq, struct host *host,
			     uint64_t trusted_weight, bool follows_outage)
{
	struct window_place place = head_place(window);

	for (size_t left = window->suspects; left > 0; left--, place.index++) {
		struct slot *slot = seek(&place, SLOT_SUSPECT);

		if (event_at(place)->seq < seq) {
			if (slot->failures && slot->weight > trusted_weight)
				continue;
			slot->accepting_host = follows_outage && !slot->was_suspect ? NULL : host;
			slot->was_suspect = true;
			slot->failures = MIN(slot->failures, 1);
		}
		window_set_state(window, slot, SLOT_WAITING);
	}
}

bool window_can_pass(const struct window *window)
{
	const struct window_page *page = STAILQ_FIRST(&window->pages);

	return page && (window->head == page->read.batch.count ||
			page->slots[window->head].state >= SLOT_DELIVERED);
}

/* Moves the head over the settled events of the first page. True if that was all of them. */
static bool pass_settled(struct window *window, struct window_page *page, struct progress *progress)
{
	size_t index = window->head;
	size_t delivered = 0;
	size_t weight = 0;

	for (; index < page->read.batch.count && page->slots[index].state >= SLOT_DELIVERED;
	     index++) {
		delivered += page->slots[index].state == SLOT_DELIVERED;
		weight += page->slots[index].weight;
	}
	progress->delivered += delivered;
	progress->weight += weight;
	window->weight -= weight;
	window->count -= index - window->head;
	window->head = index;
	return index == page->read.batch.count;
}

bool window_pass(struct window *window, struct progress *progress)
{
	uint64_t before = window->passed_to;

	*progress = (struct progress){0};
	for (struct window_page *page; (page = STAILQ_FIRST(&window->pages));) {
		if (!pass_settled(window, page, progress)) {
			window->passed_to = page->read.positions
						    ? page->read.positions[window->head]
						    : event_at(head_place(window))->seq;
			break;
		}
		window->passed_to = page->read.next_seq;
		drop_first_page(window);
	}
	progress->position = window->passed_to;
	return window->passed_to != before;
}
