#include "spool/write/commit.h"

#include "core/base/clock.h"
#include "core/base/file.h"
#include "spool/disk/block_file.h"
#include "spool/disk/marker.h"

#include <fcntl.h>
#include <stdio.h>
#include <unistd.h>

/* Dead letters go first, so that they are on disk before any cursor that has passed them. */

static int append_letters(struct commit *commit, struct str bytes)
{
	struct letter_file *file = &commit->writer->letters;
	const struct folder *folder = commit->allocator.folder;
	struct block_file_name name = block_file_name(&file->file);
	uint64_t start = file->size;
	int fd = folder_open_file(folder, name.text, O_RDWR | O_CREAT, &commit->err);

	if (fd < 0)
		return fd;
	int rc = allocator_extend(&commit->allocator, fd, &file->size, start + bytes.len, 0,
				  &commit->err);
	if (rc == 0 && (lseek(fd, (off_t)start, SEEK_SET) < 0 || file_write_all(fd, bytes) != 0 ||
			fdatasync(fd) != 0))
		rc = err_errno(&commit->err, "write %s/%s", folder->path, name.text);
	close(fd);
	if (rc == 0 && start == 0)
		rc = folder_sync(folder, &commit->err);
	if (rc != 0 && start == 0)
		unlinkat(folder->fd, name.text, 0);
	return rc;
}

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
						      true}};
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
	}

	int rc = append_letters(commit, buf_str(bytes));
	if (rc != 0) {
		file->file.id = 0;
		return rc;
	}
	file->count = next - commit->letters_written;
	*array_add(&commit->letter_files) = *file;
	commit->letters_written = next;
	return 0;
}

/* Encoding */

struct encoding {
	struct commit *commit;
	uint32_t part;
};

static void add_block(struct encoding *encoding, struct block_header header, struct str clear,
		      struct str plain)
{
	struct writer *writer = encoding->commit->writer;
	struct segment *segment = &encoding->commit->segment;
	struct buf *out = header.flags & BLOCK_PROVISIONAL ? &writer->provisional : &writer->final;
	size_t offset = out->len;

	header.file = segment->file.id;
	header.commit = writer->commits + 1;
	header.part = encoding->part++;
	header.link = segment->end.link;
	header.previous = segment->end.hash;

	struct hash hash = block_encode(&writer->block_context, out, &header, clear, plain);
	segment_note(segment, &header);
	if (block_is_chained(&header)) {
		segment->end = (struct chain_position){header.link + 1, hash};
		*array_add(&segment->index) = (struct block_location){offset, header, true};
	}
}

static void add_events(struct encoding *encoding, size_t first, size_t end, uint8_t flags)
{
	struct block *const *blocks = encoding->commit->blocks.items + first;
	struct block *block = blocks[0];

	if (end - first > 1) {
		block = &encoding->commit->writer->joined;
		columns_join(block, blocks, end - first);
	}
	struct block_header header = block->header;
	header.flags = flags;
	add_block(encoding, header, buf_str(&block->clear), buf_str(&block->plain));
}

/* Where the blocks end that make one final block together with the one at `first`. */
static size_t group_end(const block_list *blocks, size_t first)
{
	size_t size = blocks->items[first]->plain.len;
	size_t end = first + 1;

	while (end < blocks->count && (size += blocks->items[end]->plain.len) <= BLOCK_TARGET &&
	       columns_can_join(blocks->items[end - 1], blocks->items[end]))
		end++;
	return end;
}

/* Joins small blocks into final ones. The last may still grow, and so stays provisional. */
static void add_final_events(struct encoding *encoding)
{
	struct commit *commit = encoding->commit;
	const block_list *blocks = &commit->blocks;

	while (commit->final_count < blocks->count) {
		size_t end = group_end(blocks, commit->final_count);

		if (end == blocks->count && !commit->finalises)
			break;
		add_events(encoding, commit->final_count, end, 0);
		commit->final_count = end;
	}
	commit->segment.end_seq = commit->final_count < blocks->count
					  ? blocks->items[commit->final_count]->header.first_seq
					  : commit->end_seq;
}

static struct block_header stamped(const struct commit *commit, uint8_t kind, uint8_t flags)
{
	return (struct block_header){.kind = kind,
				     .flags = flags,
				     .first_seq = commit->end_seq,
				     .arrivals = {commit->now_ns, commit->now_ns}};
}

static void add_signature(struct encoding *encoding)
{
	struct commit *commit = encoding->commit;
	struct head head = {.chain = commit->segment.end,
			    .end_seq = commit->end_seq,
			    .missing_hash = commit->missing_hash,
			    .time_ns = commit->now_ns / NS_PER_MS * NS_PER_MS};

	commit->head = head_sign(&head, commit->signing_key);
	add_block(encoding, stamped(commit, BLOCK_SIGNATURE, 0), str_from(commit->head), STR(""));
}

/* `lowest` is the last layer of positions to include; LAYER_STAGED includes none. */
static void add_state(struct encoding *encoding, uint8_t flags, enum layer lowest)
{
	struct commit *commit = encoding->commit;
	struct writer *writer = commit->writer;
	struct state state = {commit->segment.start, commit->segment.end_seq,
			      commit->segment.kept_from_ns, .current = buf_str(&commit->current)};
	struct buf clear = {0};

	if (!(flags & BLOCK_PROVISIONAL)) {
		state.history = buf_str(&commit->history);
		state.catalog = buf_str(&commit->catalog);
	}
	scratch_reset(&writer->scratch);
	state_encode(&state, &writer->scratch);
	block_compress(&writer->block_context, &clear, buf_str(&writer->scratch));
	scratch_reset(&writer->scratch);
	positions_encode(commit->positions, lowest, &writer->scratch);
	add_block(encoding, stamped(commit, BLOCK_STATE, flags), buf_str(&clear),
		  buf_str(&writer->scratch));
	buf_free(&clear);
}

/* With final blocks the current state is written twice, on different pages, so that one damaged
 * page does not lose it. The history has the previous signature, so the new one comes after it. */
static void encode(struct commit *commit)
{
	struct encoding encoding = {.commit = commit};
	struct writer *writer = commit->writer;

	scratch_reset(&writer->final);
	scratch_reset(&writer->provisional);
	add_final_events(&encoding);
	ARRAY_EACH (record, &commit->records)
		add_block(&encoding, stamped(commit, BLOCK_RECORD, 0), str_from(*record), STR(""));
	commit->has_final_state = writer->final.len || commit->history.len || commit->finalises;
	if (writer->commits == 0)
		add_state(&encoding, BLOCK_SNAPSHOT, LAYER_FINAL);
	else if (commit->has_final_state)
		add_state(&encoding, 0, LAYER_PROVISIONAL);
	if (commit->signing_key)
		add_signature(&encoding);
	for (size_t i = MAX(commit->final_count, commit->tail_count); i < commit->blocks.count; i++)
		add_events(&encoding, i, i + 1, BLOCK_PROVISIONAL);
	add_state(&encoding, BLOCK_PROVISIONAL,
		  commit->has_final_state ? LAYER_STAGED : LAYER_WRITING);
}

/* Writing */

static int open_segment(struct commit *commit)
{
	struct writer *writer = commit->writer;
	struct segment *previous = &commit->previous;

	if (previous->file.id && !previous->checksum) {
		uint64_t allocated = folder_file_size(commit->allocator.folder,
						      block_file_name(&previous->file).text);
		int rc = segment_close(commit->allocator.folder, previous, &commit->err);

		if (rc != 0)
			return rc;
		commit->allocator.budget += sub_or_zero(allocated, previous->size);
	}
	if (previous->file.id)
		catalog_encode(previous, &commit->catalog);
	if (folder_check_path(commit->allocator.folder, &commit->err) != 0)
		return -ESTALE; /* LMDB opens its file by the path */
	writer->commits = 0;
	writer->provisional_size = 0;
	return lmdb_writer_create(&writer->lmdb, &commit->segment.file, &commit->allocator,
				  &commit->err);
}

static int write_segment(struct commit *commit)
{
	struct writer *writer = commit->writer;
	uint64_t first_seq = commit->segment.end_seq;
	uint64_t offset = 0;

	encode(commit);

	struct lmdb_write write = {
		.first_seq = first_seq,
		.final = buf_str(&writer->final),
		.provisional = buf_str(&writer->provisional),
		.removes_provisional =
			commit->has_final_state && commit->final_count >= commit->tail_count,
		.growth = commit->allocator.reserve < commit->reserve_target ? 0 : commit->growth,
	};
	int rc =
		lmdb_writer_commit(writer->lmdb, &write, &commit->allocator, &offset, &commit->err);
	if (rc != 0)
		return rc;
	ARRAY_EACH (location, &commit->segment.index)
		location->offset += offset;
	commit->segment.size = lmdb_writer_allocated(writer->lmdb);
	writer->commits++;
	if (write.removes_provisional)
		writer->provisional_size = 0;
	writer->provisional_size += write.provisional.len;
	return 0;
}

/* The commit is on disk by now, and a marker that is behind does no harm. */
static int write_marker(struct commit *commit)
{
	struct segment *segment = &commit->segment;
	struct marker marker = {.newest = segment->file};
	int rc = 0;

	if (commit->is_last) {
		segment->size = lmdb_writer_used(commit->writer->lmdb);
		rc = segment_close(commit->allocator.folder, segment, &commit->err);
		marker = (struct marker){segment->file, commit->end_seq, segment->size,
					 segment->checksum};
	}
	if (rc == 0)
		rc = marker_write(commit->allocator.folder, &marker, &commit->err);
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

/* It needs room only for a moment, so it may borrow the reserve. */
static int rewrite_letters(struct commit *commit)
{
	const struct rewrite *rewrite = commit->rewrite;
	const struct folder *folder = commit->allocator.folder;
	struct block_file_name name = block_file_name(&rewrite->file);
	uint64_t old_size = folder_file_size(folder, name.text);
	uint64_t size = 0;

	if (rewrite->bytes.len == 0)
		return folder_remove(folder, name.text, &commit->err);
	int fd = folder_open_file(folder, LETTERS_DRAFT_NAME, O_RDWR | O_CREAT | O_TRUNC,
				  &commit->err);
	if (fd < 0)
		return fd;
	commit->allocator.may_use_reserve = true;
	int rc = allocator_extend(&commit->allocator, fd, &size, rewrite->bytes.len, 0,
				  &commit->err);
	if (rc == 0 && (file_write_all(fd, buf_str(&rewrite->bytes)) != 0 || fsync(fd) != 0 ||
			renameat(folder->fd, LETTERS_DRAFT_NAME, folder->fd, name.text) != 0))
		rc = err_errno(&commit->err, "rewrite %s/%s", folder->path, name.text);
	close(fd);
	if (rc != 0)
		unlinkat(folder->fd, LETTERS_DRAFT_NAME, 0);
	else
		commit->allocator.budget += old_size;
	return rc;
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
	if (rc == 0 && !writer->lmdb)
		rc = open_segment(commit);
	if (rc == 0)
		rc = write_segment(commit);
	if (rc == 0 && (writer->commits == 1 || commit->is_last))
		rc = write_marker(commit);
	/* What was staged is kept even in a folder that has moved, but is not acknowledged. */
	if (rc == 0)
		rc = folder_check_path(commit->allocator.folder, &commit->err);
	return rc;
}

void commit_run(struct commit *commit)
{
	struct writer *writer = commit->writer;
	struct err ignored;

	commit->rc = write_all(commit);
	if (commit->rc == 0) {
		int rc = remove_files(commit, 0);

		/* The commit stands, and what could not be deleted yet is left for the next. */
		commit->rc = error_is_transient(rc) ? 0 : rc;
		if (commit->rc == 0 && commit->rewrite->file.id) {
			commit->rewrite_rc = rewrite_letters(commit);
			if (commit->rewrite_rc == 0)
				commit->rewrite_rc =
					folder_sync(commit->allocator.folder, &commit->err);
		}
		if (commit->removed_count || commit->rewrite->file.id)
			allocator_fill_reserve(&commit->allocator, commit->reserve_target,
					       &ignored);
		return;
	}
	if (writer->lmdb && writer->commits == 0) {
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
	free(commit->blocks.items);
	free(commit->letters.items);
	free(commit->records.items);
	free(commit->removals.items);
	free(commit->letter_files.items);
	free(commit->segment.index.items);
	free(commit->head);
	buf_free(&commit->current);
	buf_free(&commit->history);
	buf_free(&commit->catalog);
	*commit = (struct commit){0};
}

void writer_free(struct writer *writer)
{
	lmdb_writer_close(writer->lmdb);
	block_context_free(&writer->block_context);
	buf_free(&writer->joined.clear);
	buf_free(&writer->joined.plain);
	buf_free(&writer->final);
	buf_free(&writer->provisional);
	buf_free(&writer->scratch);
}
