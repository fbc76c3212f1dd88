#include "spool/write/commit.h"

#include "spool/disk/block_file.h"
#include "spool/disk/marker.h"
#include "spool/disk/plain_file.h"
#include "spool/format/mac.h"
#include "spool/write/encode.h"

#define PAGE (4 * KIB)

/* Dead letters go first, so that they are on disk before any cursor that has passed them. */
static int write_letter_file(struct commit *commit)
{
	struct writer *writer = commit->writer;
	struct letter_file *file = &writer->letters;
	struct buf *bytes = &writer->scratch;
	size_t next = commit->letters_written;

	if (!file->file.id || file->size >= commit->letter_file_limit) {
		writer->last_letter_file = block_file_next_id(writer->last_letter_file);
		*file = (struct letter_file){.file = {writer->last_letter_file,
						      commit->letters.items[next]->header.link,
						      .has_letters = true}};
	}
	scratch_reset(bytes);
	for (; next < commit->letters.count && file->size + bytes->len < commit->letter_file_limit;
	     next++) {
		const struct block *letter = commit->letters.items[next];
		struct block_header header = letter->header;

		header.file = file->file.id;
		header.part = (uint32_t)(header.link - file->file.first);
		block_encode(&writer->block_context, bytes, &header, buf_str(&letter->clear),
			     buf_str(&letter->plain));
		file->key = header.key;
		file->classes |= UINT64_C(1) << header.class_id;
	}

	int rc = plain_file_append(&commit->allocator, block_file_name(&file->file).text,
				   file->size, file->size, buf_str(bytes), &commit->err);
	if (rc != 0) {
		file->file.id = 0;
		return rc;
	}
	file->size += bytes->len;
	file->count = next - commit->letters_written;
	*array_add(&commit->letter_files) = *file;
	commit->letters_written = next;
	return 0;
}

static int write_catalog(struct commit *commit, segment_list *segments)
{
	const struct folder *folder = commit->allocator.folder;

	ARRAY_EACH (segment, segments) {
		if (segment->is_described && commit->signing_key)
			segment->code = mac_of_segment(commit->signing_key, segment);
		if (segment->checksum)
			continue;

		uint64_t allocated = folder_file_size(folder, block_file_name(&segment->file).text);
		int rc = segment_close(folder, segment, &commit->err);
		if (rc != 0)
			return rc;
		commit->allocator.budget += sub_or_zero(allocated, segment->size);
	}
	if (segments->count == 0 && !commit->catalog.needs_rewrite)
		return 0;
	return catalog_write(&commit->allocator, &commit->catalog, segments, &commit->err);
}

static void place_index(struct segment *segment, uint64_t offset)
{
	ARRAY_EACH (location, &segment->index)
		location->offset += offset;
	segment->commits++;
}

/* Each commit starts a page, so that a torn write cannot reach what was committed before. */
static int append_class(struct commit *commit, struct class_commit *part)
{
	struct segment *segment = &part->segment;
	uint64_t offset = roundup(segment->size, PAGE);
	const struct buf *bytes = &commit->writer->final;

	encode_appended(commit, part);
	if (bytes->len == 0)
		return 0;
	int rc = plain_file_append(&commit->allocator, block_file_name(&segment->file).text,
				   segment->size, offset, buf_str(bytes), &commit->err);
	if (rc != 0)
		return rc;
	part->has_appended = true;
	part->previous_size = segment->size;
	segment->size = offset + bytes->len;
	place_index(segment, offset);
	return 0;
}

/* The commit will be tried again, and other blocks will then get these links. */
static int undo_appends(struct commit *commit)
{
	int rc = 0;

	ARRAY_EACH (part, &commit->classes)
		if (rc == 0 && part->has_appended)
			rc = plain_file_cut(commit->allocator.folder,
					    block_file_name(&part->segment.file).text,
					    part->previous_size, &commit->err);
	return rc;
}

static int open_lmdb(struct commit *commit)
{
	if (folder_check_path(commit->allocator.folder, &commit->err) != 0)
		return -ESTALE; /* LMDB opens its file by the path */
	commit->writer->provisional_size = 0;
	return lmdb_writer_create(&commit->writer->lmdb, &commit_default(commit)->segment.file,
				  &commit->allocator, &commit->err);
}

static int write_transaction(struct commit *commit)
{
	struct writer *writer = commit->writer;
	struct segment *segment = &commit_default(commit)->segment;
	uint64_t offset = 0;

	encode_transaction(commit);

	struct lmdb_write write = {
		.final = buf_str(&writer->final),
		.provisional = buf_str(&writer->provisional),
		.removes_provisional = commit->has_final_state,
		.growth = commit->allocator.reserve < commit->reserve_target ? 0 : commit->growth,
	};
	ARRAY_EACH (part, &commit->classes)
		write.removes_provisional &= part->final_count >= part->tail_count;
	int rc =
		lmdb_writer_commit(writer->lmdb, &write, &commit->allocator, &offset, &commit->err);
	if (rc != 0)
		return rc;
	place_index(segment, offset);
	segment->size = lmdb_writer_allocated(writer->lmdb);
	if (write.removes_provisional)
		writer->provisional_size = 0;
	writer->provisional_size += write.provisional.len;
	return 0;
}

/* The commit is on disk by now, and a marker that is behind does no harm. */
static int write_marker(struct commit *commit)
{
	struct segment *segment = &commit_default(commit)->segment;
	struct marker marker = {.newest = segment->file};
	int rc = 0;

	if (commit->is_last) {
		segment->size = lmdb_writer_used(commit->writer->lmdb);
		rc = segment_close(commit->allocator.folder, segment, &commit->err);
		marker = (struct marker){segment->file, commit_default(commit)->end.seq,
					 segment->size, segment->checksum};
	}
	if (rc == 0)
		rc = marker_write(commit->allocator.folder, &marker, &commit->err);
	return error_is_transient(rc) ? 0 : rc;
}

/* What finds no room in the catalog is read at the next start. */
static int close_appended(struct commit *commit)
{
	segment_list open = {0};

	ARRAY_EACH (part, &commit->classes)
		if (file_is_appended(&part->segment.file) && part->segment.size)
			*array_add(&open) = part->segment;
	int rc = write_catalog(commit, &open);
	free(open.items);
	return error_is_transient(rc) ? 0 : rc;
}

static int remove_files(struct commit *commit, uint64_t spared_id)
{
	for (; commit->removed_count < commit->removals.count; commit->removed_count++) {
		const struct listed_file *listed = &commit->removals.items[commit->removed_count];

		if (listed->file.id == spared_id)
			break;
		int rc = folder_remove(commit->allocator.folder,
				       block_file_name(&listed->file).text, &commit->err);
		if (rc != 0)
			return rc;
		commit->allocator.budget += listed->size;
	}
	return 0;
}

static int write_all(struct commit *commit)
{
	struct writer *writer = commit->writer;
	int rc = 0;

	if (writer->letters.file.id == commit->rewrite->file.id)
		writer->letters.file.id = 0; /* nothing is added to a file that is to be replaced */
	if (!commit->allocator.may_use_reserve)
		rc = allocator_fill_reserve(&commit->allocator, commit->reserve_target,
					    &commit->err);
	while (rc == 0 && commit->letters_written < commit->letters.count)
		rc = write_letter_file(commit);
	if (rc == 0)
		rc = write_catalog(commit, &commit->closed);
	commit->has_cataloged = rc == 0;
	for (size_t id = CLASS_DEFAULT + 1; rc == 0 && id < commit->classes.count; id++)
		rc = append_class(commit, &commit->classes.items[id]);
	if (rc == 0 && !writer->lmdb)
		rc = open_lmdb(commit);
	if (rc == 0)
		rc = write_transaction(commit);
	if (rc == 0 && (commit_default(commit)->is_new || commit->is_last))
		rc = write_marker(commit);
	if (rc == 0 && commit->is_last)
		rc = close_appended(commit);
	return rc;
}

void commit_run(struct commit *commit)
{
	struct writer *writer = commit->writer;
	struct err ignored;

	commit->rc = write_all(commit);
	/* What was staged is kept even in a folder that has moved, but is not acknowledged. */
	if (folder_check_path(commit->allocator.folder, &commit->err) != 0)
		commit->rc = -ESTALE;
	if (commit->rc == 0) {
		int rc = remove_files(commit, 0);

		/* The commit stands, and what could not be deleted yet is left for the next. */
		commit->rc = error_is_transient(rc) ? 0 : rc;
		if (commit->rc == 0 && commit->merge->sources.count)
			commit->rc = merged_file_write(commit->merge, &commit->allocator,
						       &commit->catalog, &commit->err);
		if (commit->rc == 0 && commit->rewrite->file.id)
			commit->rewrite_rc = plain_file_replace(
				&commit->allocator, block_file_name(&commit->rewrite->file).text,
				buf_str(&commit->rewrite->bytes), &commit->err);
		if (commit->removed_count || commit->rewrite->file.id ||
		    commit->merge->sources.count)
			allocator_fill_reserve(&commit->allocator, commit->reserve_target,
					       &ignored);
		return;
	}
	if (error_is_transient(commit->rc) && undo_appends(commit) != 0)
		commit->rc = -EIO;
	if (writer->lmdb && commit_default(commit)->segment.commits == 0) {
		lmdb_writer_close(writer->lmdb);
		writer->lmdb = NULL;
	}
	/* Not even the reserve had room to record the deletions, so delete without a record. A
	 * crash before the next commit then shows a gap, of events that no output was waiting for.
	 */
	if (error_is_no_room(commit->rc) && commit->allocator.may_use_reserve)
		remove_files(commit, commit->newest_id);
}

void commit_free(struct commit *commit)
{
	ARRAY_EACH (part, &commit->classes) {
		free(part->blocks.items);
		free(part->records.items);
		free(part->segment.index.items);
	}
	free(commit->classes.items);
	free(commit->closed.items);
	free(commit->letters.items);
	free(commit->removals.items);
	free(commit->letter_files.items);
	free(commit->head);
	buf_free(&commit->current);
	buf_free(&commit->history);
	*commit = (struct commit){0};
}

void writer_free(struct writer *writer)
{
	lmdb_writer_close(writer->lmdb);
	block_context_free(&writer->block_context);
	buf_free(&writer->joined.clear);
	buf_free(&writer->joined.plain);
	frames_free(&writer->joined.frames);
	buf_free(&writer->final);
	buf_free(&writer->provisional);
	buf_free(&writer->scratch);
}
