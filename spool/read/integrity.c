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
	free(damage->seqs.items);
	free(damage->links.items);
	*damage = (struct damage){0};
}

static void note_missing(struct damage *damage, range_list *found, const range_list *recorded,
			 struct missing_range range, const char *where)
{
	range_list parts = {0};

	range.is_lost = true;
	ranges_subtract(&parts, range, recorded);
	ARRAY_EACH (part, &parts) {
		const struct missing_range *known = ranges_find(found, part->first);

		if (known && known->end >= part->end)
			continue;
		damage_add(damage, "%s: %s %" PRIu64 " to %" PRIu64 " are damaged or missing",
			   where, found == &damage->seqs ? "events" : "links of the chain",
			   part->first, part->end - 1);
		ranges_add(found, *part);
	}
	free(parts.items);
}

/* Follows the numbers of events and of links, and notes each jump. */
struct continuity {
	const struct ledger *ledger;
	struct damage *damage;
	const char *where;
	uint64_t seq;
	struct chain_position chain;
};

static void reach_seq(struct continuity *continuity, uint64_t seq)
{
	if (seq > continuity->seq)
		note_missing(continuity->damage, &continuity->damage->seqs,
			     &continuity->ledger->missing_seqs,
			     (struct missing_range){.first = continuity->seq, .end = seq},
			     continuity->where);
	continuity->seq = MAX(continuity->seq, seq);
}

static void reach_link(struct continuity *continuity, struct chain_position chain)
{
	if (chain.link > continuity->chain.link)
		note_missing(continuity->damage, &continuity->damage->links,
			     &continuity->ledger->missing_links,
			     (struct missing_range){continuity->chain.link, chain.link, true,
						    continuity->chain.hash, chain.hash},
			     continuity->where);
	continuity->chain = chain;
}

int integrity_check_segment(struct spool_view *view, struct segment *segment, struct damage *damage,
			    block_fn visit, void *context, struct err *err)
{
	struct block_file_name name = block_file_name(&segment->file);
	struct continuity continuity = {&view->ledger, damage, name.text, segment->file.first,
					segment->start};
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
		}
		if (visit)
			visit(context, header, buf_str(&bytes));
	}
	if (rc == 0) {
		reach_link(&continuity, segment->end);
		reach_seq(&continuity, segment->end_seq);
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

void integrity_check_boundaries(const struct spool_view *view, struct damage *damage)
{
	struct continuity continuity = {&view->ledger, damage, "a segment is missing", .seq = 1};

	ARRAY_EACH (segment, &view->segments) {
		reach_seq(&continuity, segment->file.first);
		reach_link(&continuity, segment->start);
		continuity.seq = MAX(continuity.seq, segment->end_seq);
		continuity.chain = segment->end;
	}
	continuity.where = "the newest segment";
	ARRAY_EACH (block, &view->tail) {
		reach_seq(&continuity, (*block)->header.first_seq);
		continuity.seq = block_end_seq(&(*block)->header);
	}
	reach_seq(&continuity, view->end_seq);
}
