/* The input is a list of harms to the files of a small spool: bytes changed, pieces zeroed, copied
 * and cut. Whatever is then read must be an event that was written, once and in order. */
#include "core/base/bytes.h"
#include "core/base/file.h"
#include "core/base/log.h"
#include "core/base/report.h"
#include "spool/disk/lmdb_meta.h"
#include "spool/disk/marker.h"
#include "spool/read/integrity.h"
#include "spool/verify.h"
#include "test/fuzz/fuzz.h"

#include <fcntl.h>
#include <stdio.h>
#include <unistd.h>

enum { SEGMENTS = 2, COMMITS = 12 };

static char path[] = "/tmp/holdfast-fuzz-XXXXXX";
static struct spool_config config = {.path = path, .max_size = 4 * MIB, .flush_interval_ms = 1};
static struct folder folder;
static struct block_file_name names[SEGMENTS];
static struct block_file_id newest;
static struct buf originals[SEGMENTS];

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
	spool_append(spool, &batch);
	batch_free(&batch);
	uv_run(uv_default_loop(), UV_RUN_DEFAULT);
}

/* Each segment is copied before the stop, so that it has provisional blocks. */
static void write_segment(size_t index)
{
	struct spool_listener listener = {.committed = on_committed, .closed = on_closed};
	struct spool *spool;
	file_list files = {0};
	struct buf name = {0};
	struct err err;

	require(spool_open(&spool, uv_default_loop(), &config, &listener, &err) == 0);
	spool_set_outputs(spool, &(struct spool_output){"out", true}, 1);
	for (int i = 0; i < COMMITS; i++)
		write_events(spool);
	require(folder_list(&folder, &files, &err) == 0 && files.count == index + 1);
	newest = files.items[index].file;
	names[index] = block_file_name(&newest);
	if (index + 1 < SEGMENTS) {
		spool_close(spool);
		uv_run(uv_default_loop(), UV_RUN_DEFAULT);
	}
	buf_printf(&name, "%s/%s", path, names[index].text);
	require(file_read(buf_cstr(&name), MIB, &originals[index], &err) == 0);
	if (index + 1 == SEGMENTS) {
		spool_close(spool);
		uv_run(uv_default_loop(), UV_RUN_DEFAULT);
		require(marker_write(&folder, &(struct marker){.newest = newest}, &err) == 0);
	}
	buf_free(&name);
	free(files.items);
}

static void clean_up(void)
{
	for (size_t i = 0; i < SEGMENTS; i++)
		unlinkat(folder.fd, names[i].text, 0);
	unlinkat(folder.fd, MARKER_NAME, 0);
	unlinkat(folder.fd, RESERVE_NAME, 0);
	rmdir(path);
}

static void set_up(void)
{
	struct err err;

	report_init();
	log_configure(LOG_LEVEL_ERROR, LOG_FORMAT_COMMAND);
	require(mkdtemp(path) && folder_open(&folder, path, &err) == 0 && atexit(clean_up) == 0);
	for (size_t i = 0; i < SEGMENTS; i++)
		write_segment(i);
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

static int check_events(void *context, const struct spool_page *page, uint64_t done, uint64_t total)
{
	uint64_t *last_seq = context;

	for (size_t i = 0; i < page->batch.count; i++) {
		const struct event *event = &page->batch.events[i];

		require(event->seq > *last_seq &&
			str_equal(event->message, str_of(&event->seq, sizeof(event->seq))));
		*last_seq = event->seq;
	}
	return 0;
}

static void write_harmed(struct byte_reader *in)
{
	struct buf files[SEGMENTS] = {0};
	struct err err;

	for (size_t i = 0; i < SEGMENTS; i++)
		buf_add_str(&files[i], buf_str(&originals[i]));
	while (in->rest.len)
		harm(&files[bytes_le(in, 1) % SEGMENTS], in);
	for (size_t i = 0; i < SEGMENTS; i++) {
		int fd = folder_open_file(&folder, names[i].text, O_WRONLY, &err);

		require(fd >= 0 && file_write_all(fd, buf_str(&files[i])) == 0 &&
			ftruncate(fd, (off_t)files[i].len) == 0);
		close(fd);
		buf_free(&files[i]);
	}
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
	uint64_t last_seq = 0;
	struct err err;

	if (!folder.path)
		set_up();
	write_harmed(&(struct byte_reader){.rest = str_head(str_of(data, size), 256)});
	require(spool_view_open(&view, &config, &err) == 0);
	require(spool_view_scan(view,
				&(struct spool_scan){.context = &last_seq, .events = check_events},
				&err) == 0);
	require(spool_verify(view, &verification, &err) == 0);
	require(verification.damage.faults.count > 0 || last_seq == SEGMENTS * COMMITS ||
		looks_like_an_earlier_crash());
	damage_free(&verification.damage);
	spool_view_close(view);
	return 0;
}
