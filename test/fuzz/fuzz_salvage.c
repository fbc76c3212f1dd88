/* The input is a list of harms to the files of a small spool: bytes changed, pieces zeroed, copied
 * and cut. Whatever is then read must be an event that was written, once and in order. */
#include "core/base/bytes.h"
#include "core/base/file.h"
#include "core/base/log.h"
#include "core/base/report.h"
#include "spool/disk/block_file.h"
#include "spool/disk/lmdb_meta.h"
#include "spool/disk/marker.h"
#include "spool/read/integrity.h"
#include "spool/verify.h"
#include "test/fuzz/fuzz.h"

#include <fcntl.h>
#include <stdio.h>
#include <unistd.h>

/* Enough runs for the first few to be merged. Each commit adds an event to both classes. */
enum { RUNS = 7, COMMITS = 6, CLASSES = 2 };

static char path[] = "/tmp/holdfast-fuzz-XXXXXX";
static struct class_config alarm_class = {"alarm", .priority = 1};
static struct spool_config config = {
	.path = path, .max_size = 64 * MIB, .flush_interval_ms = 1, .classes = {&alarm_class, 1}};
static struct folder folder;
static struct block_file_id newest;

struct saved_file {
	struct block_file_name name;
	struct buf bytes;
};

static ARRAY(struct saved_file) originals;

static void on_committed(struct spool_listener *listener, uint64_t ticket)
{
	uv_stop(uv_default_loop());
}

static void on_closed(struct spool_listener *listener)
{
}

static void write_events(struct spool *spool)
{
	struct origin origin = {.tag = STR("t"), .fields = VALUE_EMPTY_OBJECT};
	struct batch batch = {0};
	uint64_t seq = spool_end(spool, CLASS_DEFAULT);

	batch_add(&batch, &origin, 0, str_of(&seq, sizeof(seq)))->outputs = 1;
	batch_add(&batch, &origin, 0, str_of(&seq, sizeof(seq)))->outputs = 1;
	batch.events[1].class_index = FIRST_CONFIGURED_CLASS;
	spool_append(spool, &batch);
	batch_free(&batch);
	while (spool_end(spool, CLASS_DEFAULT) == seq)
		uv_run(uv_default_loop(), UV_RUN_DEFAULT);
}

static void keep_original(struct block_file_name name)
{
	struct saved_file *original = array_add(&originals);
	struct err err;

	original->name = name;
	require(block_file_read_whole(&folder, name.text, &original->bytes, &err) == 0);
}

static void keep_originals(void)
{
	file_list files = {0};
	struct err err;

	require(folder_list(&folder, &files, &err) == 0);
	ARRAY_EACH (listed, &files) {
		keep_original(block_file_name(&listed->file));
		if (!file_is_appended(&listed->file))
			newest = listed->file;
	}
	keep_original((struct block_file_name){CATALOG_NAME});
	free(files.items);
}

/* The last run's files are copied before its stop, so that they have provisional blocks. */
static void write_run(bool is_last)
{
	struct spool_listener listener = {.committed = on_committed, .closed = on_closed};
	struct spool *spool;
	struct err err;

	require(spool_open(&spool, uv_default_loop(), &config, &listener, &err) == 0);
	spool_set_outputs(spool, &(struct spool_output){"out", true}, 1);
	for (int i = 0; i < COMMITS; i++)
		write_events(spool);
	if (is_last)
		keep_originals();
	spool_close(spool);
	uv_run(uv_default_loop(), UV_RUN_DEFAULT);
}

static void remove_block_files(void)
{
	file_list files = {0};
	struct err err;

	require(folder_list(&folder, &files, &err) == 0);
	ARRAY_EACH (listed, &files)
		unlinkat(folder.fd, block_file_name(&listed->file).text, 0);
	free(files.items);
}

static void clean_up(void)
{
	remove_block_files();
	unlinkat(folder.fd, CATALOG_NAME, 0);
	unlinkat(folder.fd, MARKER_NAME, 0);
	unlinkat(folder.fd, RESERVE_NAME, 0);
	rmdir(path);
}

static void set_up(void)
{
	struct err err;

	log_configure(LOG_LEVEL_ERROR, LOG_FORMAT_COMMAND);
	require(mkdtemp(path) && folder_open(&folder, path, &err) == 0 && atexit(clean_up) == 0);
	for (int run = 1; run <= RUNS; run++)
		write_run(run == RUNS);
	remove_block_files();
	require(marker_write(&folder, &(struct marker){.newest = newest}, &err) == 0);
}

static void harm(struct buf *file, struct byte_reader *in)
{
	uint64_t kind = bytes_le(in, 1);
	size_t at = (size_t)bytes_le(in, 2) % file->len;
	size_t from = (size_t)bytes_le(in, 2) % file->len;
	size_t wanted = (size_t)bytes_le(in, 2);
	size_t len = MIN(wanted, file->len - MAX(at, from));

	if (kind % 8 < 3)
		file->data[at] = (char)from;
	else if (kind % 8 < 5)
		memset(file->data + at, 0, len);
	else if (kind % 8 < 7)
		memmove(file->data + at, file->data + from, len);
	else
		file->len = at + 1;
}

struct progress {
	uint64_t last_seqs[CLASSES];
	uint64_t count;
};

static int check_events(void *context, const struct spool_page *page, uint64_t done, uint64_t total)
{
	struct progress *progress = context;

	for (size_t i = 0; i < page->batch.count; i++) {
		const struct event *event = &page->batch.events[i];
		uint64_t *last_seq = &progress->last_seqs[strcmp(event->origin->class_name,
								 DEFAULT_CLASS_NAME) != 0];

		require(event->seq > *last_seq &&
			str_equal(event->message, str_of(&event->seq, sizeof(event->seq))));
		*last_seq = event->seq;
		progress->count++;
	}
	return 0;
}

static void write_harmed(struct byte_reader *in)
{
	struct buf *files = mem_alloc(originals.count * sizeof(*files));
	struct err err;

	require(originals.count > 0);
	for (size_t i = 0; i < originals.count; i++)
		buf_add_str(&files[i], buf_str(&originals.items[i].bytes));
	while (in->rest.len)
		harm(&files[bytes_le(in, 1) % originals.count], in);
	for (size_t i = 0; i < originals.count; i++) {
		int fd = folder_open_file(&folder, originals.items[i].name.text, O_WRONLY | O_CREAT,
					  &err);

		require(fd >= 0 && file_write_all(fd, buf_str(&files[i])) == 0 &&
			ftruncate(fd, (off_t)files[i].len) == 0);
		close(fd);
		buf_free(&files[i]);
	}
	free(files);
}

/* Meta pages that were changed to agree on an earlier commit are just what a crash leaves. */
static bool looks_like_an_earlier_crash(void)
{
	struct lmdb_meta meta;
	struct err err;

	require(lmdb_meta_read(&folder, &newest, &meta, &err) == 0);
	return meta.commits > 0 && meta.commits < COMMITS;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	struct verification verification = {0};
	struct spool_view *view;
	struct progress progress = {0};
	struct err err;

	if (!folder.path)
		set_up();
	write_harmed(&(struct byte_reader){.rest = str_head(str_of(data, size), 256)});
	require(spool_view_open(&view, &config, &err) == 0);
	require(spool_view_scan(view,
				&(struct spool_scan){.context = &progress, .events = check_events},
				&err) == 0);
	require(spool_verify(view, &verification, &err) == 0);
	require(verification.damage.faults.count > 0 ||
		progress.count == (uint64_t)RUNS * COMMITS * CLASSES ||
		looks_like_an_earlier_crash());
	damage_free(&verification.damage);
	spool_view_close(view);
	return 0;
}
