/* Finding damage: whatever should be stored, is in no recorded hole, and is not there intact. */
#include "spool/read/contents.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>

void findings_add(struct findings *findings, const char *format, ...)
{
	va_list args;

	va_start(args, format);
	if (vasprintf(array_add(&findings->faults), format, args) < 0)
		mem_exhausted();
	va_end(args);
}

void findings_free(struct findings *findings)
{
	ARRAY_EACH (fault, &findings->faults)
		free(*fault);
	free(findings->faults.items);
	free(findings->seqs.items);
	free(findings->links.items);
	*findings = (struct findings){0};
}

static void note_missing(struct findings *findings, hole_list *found, const hole_list *recorded,
			 struct hole range, const char *where)
{
	hole_list parts = {0};

	range.is_lost = true;
	holes_subtract(&parts, range, recorded);
	ARRAY_EACH (part, &parts) {
		const struct hole *known = holes_find(found, part->first);

		if (known && known->end >= part->end)
			continue;
		findings_add(findings, "%s: %s %" PRIu64 " to %" PRIu64 " are damaged or missing",
			     where, found == &findings->seqs ? "events" : "links of the chain",
			     part->first, part->end - 1);
		holes_add(found, *part);
	}
	free(parts.items);
}

/* Follows the numbers of events and of links, and notes each jump. */
struct trail {
	const struct ledger *ledger;
	struct findings *findings;
	const char *where;
	uint64_t seq;
	struct chain chain;
};

static void reach_seq(struct trail *trail, uint64_t seq)
{
	if (seq > trail->seq)
		note_missing(trail->findings, &trail->findings->seqs, &trail->ledger->seq_holes,
			     (struct hole){.first = trail->seq, .end = seq}, trail->where);
	trail->seq = MAX(trail->seq, seq);
}

static void reach_link(struct trail *trail, struct chain chain)
{
	if (chain.link > trail->chain.link)
		note_missing(trail->findings, &trail->findings->links, &trail->ledger->link_holes,
			     (struct hole){trail->chain.link, chain.link, true, trail->chain.hash,
					   chain.hash},
			     trail->where);
	trail->chain = chain;
}

int inspect_segment(struct spool_view *view, struct segment *segment, struct findings *findings,
		    block_fn visit, void *context, struct err *err)
{
	struct file_name name = file_name(&segment->file);
	struct trail trail = {&view->ledger, findings, name.text, segment->file.first,
			      segment->start};
	struct buf bytes = {0};
	int rc = view_index(view, segment, err);

	for (size_t i = 0; rc == 0 && i < segment->index.count; i++) {
		const struct place *place = &segment->index.items[i];
		const struct block_header *header = &place->header;

		rc = file_fetch(&view->folder, &segment->file, place, &bytes, err);
		if (rc != 0) {
			rc = rc == -EBADMSG ? 0 : rc;
			continue;
		}
		reach_link(&trail, (struct chain){header->link, header->previous});
		trail.chain = (struct chain){header->link + 1, block_stated_hash(buf_str(&bytes))};
		if (header->kind == BLOCK_EVENTS) {
			reach_seq(&trail, header->first_seq);
			trail.seq = block_end_seq(header);
		}
		if (visit)
			visit(context, header, buf_str(&bytes));
	}
	if (rc == 0) {
		reach_link(&trail, segment->end);
		reach_seq(&trail, segment->end_seq);
	}
	buf_free(&bytes);
	return rc;
}

int inspect_file(struct spool_view *view, struct segment *segment, struct findings *findings,
		 block_fn visit, void *context, struct err *err)
{
	size_t known = findings->faults.count;
	uint64_t checksum;
	int rc = inspect_segment(view, segment, findings, visit, context, err);

	if (rc != 0 || !segment->checksum || findings->faults.count > known)
		return rc;
	rc = file_checksum(&view->folder, &segment->file, &checksum, err);
	if (rc != 0 && rc != -EBADMSG)
		return rc;
	if (checksum != segment->checksum && segment_has_events(segment))
		findings_add(findings,
			     "%s, with events %" PRIu64 " to %" PRIu64
			     ", has changed since it was closed",
			     file_name(&segment->file).text, segment->file.first,
			     segment->end_seq - 1);
	else if (checksum != segment->checksum)
		findings_add(findings, "%s has changed since it was closed",
			     file_name(&segment->file).text);
	return 0;
}

void inspect_seams(const struct spool_view *view, struct findings *findings)
{
	struct trail trail = {&view->ledger, findings, "a segment is missing", .seq = 1};

	ARRAY_EACH (segment, &view->segments) {
		reach_seq(&trail, segment->file.first);
		reach_link(&trail, segment->start);
		trail.seq = MAX(trail.seq, segment->end_seq);
		trail.chain = segment->end;
	}
	trail.where = "the newest segment";
	ARRAY_EACH (block, &view->tail) {
		reach_seq(&trail, (*block)->header.first_seq);
		trail.seq = block_end_seq(&(*block)->header);
	}
	reach_seq(&trail, view->end_seq);
}
