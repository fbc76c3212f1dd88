#include "spool/read/integrity.h"

#include "spool/disk/block_file.h"
#include "spool/read/events.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>

void damage_add(struct damage *damage, const char *format, ...)
{
	va_list args;

	va_start(args, format);
	if (vasprintf(array_add(&damage->faults), format, args) < 0)
		mem_exhausted();
	va_end(args);
}

void damage_free(struct damage *damage)
{
	ARRAY_EACH (fault, &damage->faults)
		free(*fault);
	free(damage->faults.items);
	for (size_t id = 0; id < MAX_CLASSES; id++) {
		free(damage->classes[id].seqs.items);
		free(damage->classes[id].links.items);
	}
	*damage = (struct damage){0};
}

/* Follows a class's numbers of events and of links, and notes each jump. */
struct continuity {
	const struct spool_class *cls;
	struct damage *damage;
	const char *where;
	uint64_t seq;
	struct chain_position chain;
	bool is_broken;
};

static void note_missing(struct continuity *continuity, const char *what, range_list *found,
			 const range_list *recorded, struct missing_range range)
{
	range_list parts = {0};

	range.is_lost = true;
	ranges_subtract(&parts, range, recorded);
	ARRAY_EACH (part, &parts) {
		const struct missing_range *known = ranges_find(found, part->first);

		if (known && known->end >= part->end)
			continue;
		damage_add(continuity->damage,
			   "%s: %s %" PRIu64 " to %" PRIu64 "%s are damaged or missing",
			   continuity->where, what, part->first, part->end - 1,
			   of_class(continuity->cls->name).text);
		ranges_add(found, *part);
	}
	free(parts.items);
}

static void reach_seq(struct continuity *continuity, uint64_t seq)
{
	const struct spool_class *cls = continuity->cls;

	if (seq > continuity->seq)
		note_missing(continuity, "events", &continuity->damage->classes[cls->id].seqs,
			     &cls->missing_seqs,
			     (struct missing_range){.first = continuity->seq, .end = seq});
	continuity->seq = MAX(continuity->seq, seq);
}

static void reach_link(struct continuity *continuity, struct chain_position chain)
{
	const struct spool_class *cls = continuity->cls;

	if (chain.link > continuity->chain.link)
		note_missing(continuity, "links of the chain",
			     &continuity->damage->classes[cls->id].links, &cls->missing_links,
			     (struct missing_range){continuity->chain.link, chain.link, true,
						    .before = continuity->chain.hash,
						    .after = chain.hash});
	continuity->is_broken |= chain.link != continuity->chain.link ||
				 !hash_equal(&chain.hash, &continuity->chain.hash);
	continuity->chain = chain;
}

int integrity_check_segment(struct spool_view *view, struct segment *segment, struct damage *damage,
			    block_fn visit, void *context, struct err *err)
{
	struct block_file_name name = block_file_name(&segment->file);
	struct continuity continuity = {ledger_class(&view->ledger, segment->file.class_id), damage,
					name.text, segment->file.first, .chain = segment->start};
	struct buf bytes = {0};
	int rc = view_index(view, segment, err);

	for (size_t i = 0; rc == 0 && i < segment->index.count; i++) {
		const struct block_location *location = &segment->index.items[i];
		const struct block_header *header = &location->header;

		rc = block_file_read(&view->folder, &segment->file, location, &bytes, err);
		if (rc != 0) {
			rc = rc == -EBADMSG ? 0 : rc;
			continue;
		}
		reach_link(&continuity, (struct chain_position){header->link, header->previous});
		continuity.chain = (struct chain_position){header->link + 1,
							   block_stated_hash(buf_str(&bytes))};
		if (header->kind == BLOCK_EVENTS) {
			reach_seq(&continuity, header->first_seq);
			continuity.seq = block_end_seq(header);
			continuity.is_broken |= !segment_spans(segment, header);
		}
		if (visit)
			visit(context, header, buf_str(&bytes));
	}
	if (rc == 0) {
		reach_link(&continuity, segment->end);
		reach_seq(&continuity, segment->end_seq);
		segment->is_described = !continuity.is_broken;
	}
	buf_free(&bytes);
	return rc;
}

int integrity_check_file(struct spool_view *view, struct segment *segment, struct damage *damage,
			 block_fn visit, void *context, struct err *err)
{
	size_t known = damage->faults.count;
	uint64_t checksum;
	int rc = integrity_check_segment(view, segment, damage, visit, context, err);

	if (rc != 0 || !segment->checksum || damage->faults.count > known)
		return rc;
	rc = block_file_checksum(&view->folder, &segment->file, &checksum, err);
	if (rc != 0 && rc != -EBADMSG)
		return rc;
	if (checksum != segment->checksum && segment_has_events(segment))
		damage_add(damage,
			   "%s, with events %" PRIu64 " to %" PRIu64
			   ", has changed since it was closed",
			   block_file_name(&segment->file).text, segment->file.first,
			   segment->end_seq - 1);
	else if (checksum != segment->checksum)
		damage_add(damage, "%s has changed since it was closed",
			   block_file_name(&segment->file).text);
	return 0;
}

void integrity_check_boundaries(const struct spool_class *cls, struct damage *damage)
{
	struct continuity continuity = {cls, damage, "a segment is missing", .seq = 1};

	ARRAY_EACH (segment, &cls->segments) {
		reach_seq(&continuity, segment->file.first);
		reach_link(&continuity, segment->start);
		continuity.seq = MAX(continuity.seq, segment->end_seq);
		continuity.chain = segment->end;
	}
	reach_link(&continuity, cls->end.chain);
	reach_seq(&continuity, cls->end.final_end);
	continuity.where = "the newest segment";
	ARRAY_EACH (block, &cls->tail) {
		reach_seq(&continuity, (*block)->header.first_seq);
		continuity.seq = block_end_seq(&(*block)->header);
	}
	reach_seq(&continuity, cls->end.seq);
}
