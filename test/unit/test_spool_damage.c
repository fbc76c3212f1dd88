/* Every page of every file of a small spool is cut at, zeroed and changed in turn. The spool must
 * open, deliver nothing garbled, lose no more than the blocks on that page, and say what it lost.
 */
#include "spool/disk/folder.h"
#include "spool/read/contents.h"
#include "test/unit/support/spool_rig.h"
#include "test/unit/support/unit.h"

#include <fcntl.h>
#include <stdio.h>
#include <unistd.h>

enum { PAGE = 4096, BIG = 150, SMALL = 3, TO_BOTH = 3 };
enum harm { CUT, ZERO, CHANGE, REMOVE };

struct trial {
	struct rig *rig;
	char original[sizeof(((struct rig *)0)->path)];
	uint64_t count; /* of events */
	uint64_t seed;
	bool was_stopped;
};

/* Two segments, with blocks that span pages, provisional blocks, stale pages and a dead letter. */
static void build(struct trial *trial)
{
	struct rig *rig = trial->rig;
	struct spool_page page;
	struct err err;

	rig->noise = 100;
	for (int run = 0; run < 2; run++) {
		if (run > 0)
			rig_close(rig);
		rig_open(rig);
		for (int i = 0; i < 8; i++) {
			uint64_t count = i % 4 == 0 ? BIG : SMALL;

			rig_append(rig, trial->count + 1, count, TO_BOTH);
			trial->count += count;
			rig_commit(rig);
		}
	}
	assert_int_equal(spool_read(rig->spool, CLASS_DEFAULT, "b", 1, &page, &err), 0);
	assert_int_equal(spool_dead_letter(rig->spool, CLASS_DEFAULT, "b", page.batch.events, "no"),
			 0);
	spool_page_free(&page);
	rig_commit(rig);
	if (trial->was_stopped)
		rig_close(rig);
	snprintf(trial->original, sizeof(trial->original), "%s/original", rig->folder);
	rig_copy_folder(rig->path, trial->original);
	if (rig->spool)
		rig_close(rig);
}

static void harm_file(struct trial *trial, const char *path, enum harm harm, off_t offset)
{
	static const char zeroes[PAGE];
	int fd = open(path, O_RDWR);
	char byte = 0;

	assert_true(fd >= 0);
	if (harm == CUT)
		assert_int_equal(ftruncate(fd, offset), 0);
	if (harm == ZERO)
		assert_int_equal(pwrite(fd, zeroes, PAGE, offset), PAGE);
	if (harm == CHANGE && pread(fd, &byte, 1, offset) == 1) {
		byte ^= 2;
		assert_int_equal(pwrite(fd, &byte, 1, offset), 1);
	}
	if (harm == REMOVE)
		assert_int_equal(unlink(path), 0);
	close(fd);
}

/* Returns how many of the original events arrive. Each of the others must be in a gap. */
static uint64_t deliver(struct trial *trial)
{
	struct rig *rig = trial->rig;
	bool *has_arrived = mem_alloc((size_t)trial->count + 1);
	struct spool_view *view;
	struct spool_page page;
	uint64_t count = 0;
	struct err err;

	for (uint64_t seq; (seq = spool_cursor(rig->spool, CLASS_DEFAULT, "a")) <
			   spool_end(rig->spool, CLASS_DEFAULT);) {
		assert_int_equal(spool_read(rig->spool, CLASS_DEFAULT, "a", seq, &page, &err), 0);
		rig_check_page(rig, &page);
		for (size_t i = 0; i < page.batch.count; i++) {
			const struct event *event = &page.batch.events[i];

			if (str_equal(event->origin->tag, STR("test")))
				has_arrived[event->seq] = true;
			else
				assert_true(event->seq > trial->count);
		}
		spool_acknowledge(rig->spool, CLASS_DEFAULT, "a", page.next_seq, page.batch.count);
		spool_page_free(&page);
	}
	assert_int_equal(spool_repair(rig->spool, "test", &err), 0);
	rig_finish_job(rig);
	rig_close(rig);
	assert_int_equal(spool_view_open(&view, &rig->config, &err), 0);
	for (uint64_t seq = 1; seq <= trial->count; seq++) {
		bool is_in_gap = false;

		ARRAY_EACH (gap, &view->ledger.gaps)
			is_in_gap |= seq >= gap->first_seq && seq < gap->end_seq;
		assert_int_not_equal(has_arrived[seq], is_in_gap);
		count += has_arrived[seq];
	}
	spool_view_close(view);
	free(has_arrived);
	return count;
}

static void try_harm(struct trial *trial, const char *name, enum harm harm, off_t offset)
{
	struct rig *rig = trial->rig;
	char path[200];

	rig_remove_folder(rig->path);
	rig_copy_folder(trial->original, rig->path);
	snprintf(path, sizeof(path), "%s/%s", rig->path, name);
	harm_file(trial, path, harm, offset);
	if (trial->was_stopped && harm == CHANGE)
		assert_int_not_equal(rig_count_faults(rig), 0);
	rig_open(rig);

	uint64_t lost = trial->count - deliver(trial);
	if ((harm == ZERO || harm == CHANGE) && lost > BIG + 3 * SMALL)
		fail_msg("harm %d to %s at %ld cost %lu events", harm, name, (long)offset,
			 (unsigned long)lost);
	rig_assert_sound(rig);
}

static void try_file(struct trial *trial, const char *name, uint64_t size)
{
	try_harm(trial, name, REMOVE, 0);
	for (uint64_t page = 0; page < size; page += PAGE) {
		uint64_t anywhere = page + unit_random(&trial->seed) % MIN(PAGE, size - page);

		try_harm(trial, name, CUT, (off_t)page);
		try_harm(trial, name, ZERO, (off_t)page);
		try_harm(trial, name, CHANGE, (off_t)anywhere);
	}
}

static void try_all(struct trial *trial)
{
	struct folder folder;
	file_list files = {0};
	struct err err;

	build(trial);
	assert_int_equal(folder_open(&folder, trial->original, &err), 0);
	assert_int_equal(folder_list(&folder, &files, &err), 0);
	assert_int_equal(files.count, 3);
	ARRAY_EACH (listed, &files)
		try_file(trial, block_file_name(&listed->file).text, listed->size);
	try_file(trial, MARKER_NAME, folder_file_size(&folder, MARKER_NAME));
	try_harm(trial, RESERVE_NAME, REMOVE, 0);

	/* LMDB's count of commits, in both meta pages and for both word sizes. */
	const struct listed_file *newest = array_last(&files);
	for (off_t offset = 72; offset < 152 && !trial->was_stopped; offset += 4) {
		try_harm(trial, block_file_name(&newest->file).text, CHANGE, offset);
		try_harm(trial, block_file_name(&newest->file).text, CHANGE,
			 offset + sysconf(_SC_PAGESIZE));
	}
	free(files.items);
	folder_close(&folder);
}

static void damage_after_a_clean_stop(void **state)
{
	try_all(&(struct trial){.rig = *state, .was_stopped = true});
}

static void damage_after_a_crash(void **state)
{
	try_all(&(struct trial){.rig = *state});
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		RIG_TEST(damage_after_a_clean_stop),
		RIG_TEST(damage_after_a_crash),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
