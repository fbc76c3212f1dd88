#include "spool/read/inventory.h"

#include "spool/disk/block_file.h"
#include "spool/read/integrity.h"

/* If the ledger was lost, files still tell their class's name. */
static struct spool_class *class_of(struct spool_view *view, const struct block_file_id *file)
{
	struct spool_class *cls = ledger_class(&view->ledger, file->class_id);

	if (file_is_appended(file) && !cls->is_configured)
		class_set_name(cls, str_from(file->class_name));
	return cls;
}

static struct listed_file *find_file(const file_list *files, const struct block_file_id *file)
{
	size_t low = 0;

	for (size_t high = files->count; low < high;) {
		size_t middle = low + (high - low) / 2;

		if (files->items[middle].file.id < file->id)
			low = middle + 1;
		else
			high = middle;
	}
	return low < files->count && files->items[low].file.id == file->id &&
			       files->items[low].file.first == file->first
		       ? &files->items[low]
		       : NULL;
}

static bool was_deleted(const struct spool_class *cls, const struct segment *segment, bool exists)
{
	if (!segment_has_links(segment) && segment->file.first >= segment->end_seq)
		return !exists;
	return ranges_were_deleted(&cls->missing_links, segment->start.link, segment->end.link) &&
	       ranges_were_deleted(&cls->missing_seqs, segment->file.first, segment->end_seq);
}

static void put_entries(struct inventory *inventory, struct spool_view *view, size_t old_count)
{
	uint64_t first_recovered =
		inventory->recovered.count ? inventory->recovered.items[0].file.id : UINT64_MAX;

	ARRAY_EACH (segment, &inventory->recovered)
		*array_add(&ledger_default(&view->ledger)->segments) = *segment;
	inventory->recovered.count = 0;
	ARRAY_EACH (entry, &inventory->entries) {
		struct spool_class *cls = class_of(view, &entry->file);
		const struct listed_file *listed = find_file(&inventory->files, &entry->file);

		entry->is_cataloged = array_index(&inventory->entries, entry) >= old_count;
		if (inventory->knows_ends && entry->end.link > cls->end.chain.link)
			view->catalog.needs_rewrite = true;
		else if ((file_is_appended(&entry->file) || entry->file.id < first_recovered) &&
			 (listed || !was_deleted(cls, entry, false)))
			class_put_segment(cls, entry);
	}
}

/* Makes a segment's entry from the headers of its blocks before `limit`. */
static int describe(struct spool_view *view, struct segment *segment,
		    const location_list *locations, struct chain_position limit, struct err *err)
{
	const struct block_location *last = NULL;

	ARRAY_EACH (location, locations) {
		const struct block_header *header = &location->header;

		if (!block_is_chained(header) || header->link >= limit.link)
			continue;
		segment_note(segment, header);
		if (header->kind == BLOCK_EVENTS)
			segment->end_seq = MAX(segment->end_seq, block_end_seq(header));
		last = location;
	}
	if (!last)
		return 0;
	segment->end = (struct chain_position){.link = last->header.link + 1};
	if (segment->end.link == limit.link) {
		segment->end = limit;
		if (file_is_appended(&segment->file))
			segment->size = last->offset + block_size(&last->header);
		return 0;
	}
	int rc = block_file_read(&view->folder, &segment->file, last, &view->scratch, err);
	if (rc == 0)
		segment->end.hash = block_stated_hash(buf_str(&view->scratch));
	return rc == -EBADMSG ? 0 : rc;
}

static const struct block_header *first_chained(const location_list *locations)
{
	ARRAY_EACH (location, locations)
		if (block_is_chained(&location->header))
			return &location->header;
	return NULL;
}

/* A file that the catalog does not list is still open, was to be deleted, holds a commit that was
 * cut short, has lost its entry, or is foreign. */
static int place_unlisted(const struct inventory *inventory, struct spool_view *view,
			  const struct listed_file *listed, const location_list *locations,
			  struct err *err)
{
	struct spool_class *cls = class_of(view, &listed->file);
	const struct block_header *first = first_chained(locations);
	const struct segment *next = first ? class_segment_from_link(cls, first->link) : NULL;
	bool is_appended = file_is_appended(&listed->file);
	struct chain_position limit = {.link = UINT64_MAX};
	bool is_left_over;

	if (next || inventory->knows_ends)
		limit = next ? next->start : cls->end.chain;
	if (!first)
		is_left_over = is_appended || locations->count || !listed->size;
	else if (ranges_were_deleted(&cls->missing_links, first->link, first->link + 1))
		is_left_over = true;
	else if (first->link >= limit.link && next)
		is_left_over = is_appended || file_is_appended(&next->file);
	else
		is_left_over = first->link >= limit.link && is_appended &&
			       array_last(locations)->header.commit == 1;
	if (is_left_over) {
		*array_add(&view->undeleted) = *listed;
		return 0;
	}
	if (!first || first->link >= limit.link) {
		damage_add(&view->damage, "%s is no part of this spool: move it elsewhere",
			   block_file_name(&listed->file).text);
		return 0;
	}
	if (next && !view->has_uncataloged)
		damage_add(&view->damage, "the file `" CATALOG_NAME "` is damaged or missing");
	view->has_uncataloged |= next != NULL;

	struct segment segment =
		segment_empty(listed->file, (struct chain_position){first->link, first->previous});
	segment.size = listed->size;
	segment.kept_from_ns = cls->end.kept_from_ns;
	int rc = describe(view, &segment, locations, limit, err);
	class_put_segment(cls, &segment);
	return rc;
}

/* The newest go first, as a file that was written again has the higher id. */
static int read_unlisted(struct inventory *inventory, struct spool_view *view, struct err *err)
{
	file_list *files = &inventory->files;
	bool *is_known = mem_alloc(files->count + 1);
	int rc = 0;

	ARRAY_EACH (cls, &view->ledger.classes) {
		ARRAY_EACH (segment, &cls->segments) {
			const struct listed_file *listed = find_file(files, &segment->file);

			is_known[listed ? array_index(files, listed) : files->count] = true;
		}
	}
	for (size_t i = files->count; rc == 0 && i-- > 0;) {
		location_list locations = {0};

		if (is_known[i] || files->items[i].file.has_letters)
			continue;
		rc = block_file_scan(&view->folder, &files->items[i].file, &locations, NULL, err);
		if (rc == 0)
			rc = place_unlisted(inventory, view, &files->items[i], &locations, err);
		free(locations.items);
	}
	free(is_known);
	return rc;
}

/* A newest segment that is lost cannot say where in the chain it stood: it comes after all others.
 */
static void put_newest_last(struct spool_view *view)
{
	segment_list *segments = &ledger_default(&view->ledger)->segments;

	for (size_t i = 0; i + 1 < segments->count; i++) {
		struct segment newest = segments->items[i];

		if (newest.file.id != view->newest_id || segment_has_links(&newest))
			continue;
		newest.start = newest.end = array_last(segments)->end;
		newest.end_seq = MAX(newest.end_seq, array_last(segments)->end_seq);
		array_remove(segments, i, 1);
		*array_add(segments) = newest;
		return;
	}
}

/* Without the latest state, the segments may know more than the ledger. */
static void extend_to_segments(struct spool_class *cls)
{
	const struct segment *last = cls->segments.count ? array_last(&cls->segments) : NULL;

	if (!last || last->end.link <= cls->end.chain.link)
		return;
	cls->end.chain = last->end;
	cls->end.final_end = MAX(cls->end.final_end, last->end_seq);
	cls->end.seq = MAX(cls->end.seq, last->end_seq);
	class_trim_tail(cls);
}

static int check_class(const struct inventory *inventory, struct spool_view *view,
		       struct spool_class *cls, struct err *err)
{
	int rc = 0;

	extend_to_segments(cls);
	for (size_t i = 0; rc == 0 && i < cls->segments.count; i++) {
		struct segment *segment = &cls->segments.items[i];
		const struct listed_file *listed = find_file(&inventory->files, &segment->file);
		uint64_t size = listed ? listed->size : 0;

		view->has_uncataloged |= !segment->is_cataloged;
		if (was_deleted(cls, segment, size > 0)) {
			if (listed)
				*array_add(&view->undeleted) = *listed;
			segment_forget_index(segment);
			array_remove(&cls->segments, i--, 1);
		} else if (size < segment->size || segment->file.id == view->newest_id ||
			   (file_is_appended(&segment->file) && !segment->is_cataloged)) {
			rc = integrity_check_segment(view, segment, &view->damage, NULL, NULL, err);
		}
	}
	class_recount(cls);
	integrity_check_boundaries(cls, &view->damage);
	return rc;
}

int inventory_take(struct inventory *inventory, struct spool_view *view, struct err *err)
{
	size_t old_count = inventory->entries.count; /* from a snapshot of format 1 */
	int rc = catalog_read(&view->folder, &view->catalog, &inventory->entries, err);

	if (rc != 0)
		return rc;
	put_entries(inventory, view, old_count);
	rc = read_unlisted(inventory, view, err);
	put_newest_last(view);
	ARRAY_EACH (cls, &view->ledger.classes)
		rc = rc ? rc : check_class(inventory, view, cls, err);
	return rc;
}

void inventory_free(struct inventory *inventory)
{
	ARRAY_EACH (segment, &inventory->recovered)
		segment_forget_index(segment);
	free(inventory->files.items);
	free(inventory->recovered.items);
	free(inventory->entries.items);
}
