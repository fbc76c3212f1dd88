#include "test/unit/support/spool_rig.h"

#include "core/base/file.h"
#include "core/base/log.h"
#include "core/base/report.h"
#include "spool/read/integrity.h"
#include "spool/verify.h"
#include "test/unit/support/unit.h"

#include <dirent.h>
#include <fcntl.h>
#include <ftw.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

static void on_committed(struct spool_listener *listener, uint64_t ticket)
{
	struct rig *rig = CONTAINER_OF(listener, struct rig, listener);

	rig->committed = ticket;
	uv_stop(&rig->loop);
}

static void on_failed(struct spool_listener *listener, const struct err *err)
{
	CONTAINER_OF(listener, struct rig, listener)->failure = *err;
}

static void on_closed(struct spool_listener *listener)
{
	CONTAINER_OF(listener, struct rig, listener)->spool = NULL;
}

int rig_setup(void **state)
{
	struct rig *rig = mem_alloc(sizeof(*rig));

	log_configure(LOG_LEVEL_ERROR, LOG_FORMAT_COMMAND);
	/* Syncing is the system tests' subject; here it would only take time. */
	snprintf(rig->folder, sizeof(rig->folder), "%s/holdfast-XXXXXX",
		 access("/dev/shm", W_OK) == 0 ? "/dev/shm" : "/tmp");
	assert_non_null(mkdtemp(rig->folder));
	snprintf(rig->path, sizeof(rig->path), "%s/spool", rig->folder);
	rig->config = (struct spool_config){
		.path = rig->path, .max_size = 4 * MIB, .flush_interval_ms = 3600000};
	rig->listener = (struct spool_listener){on_committed, on_failed, on_closed};
	*state = rig;
	return uv_loop_init(&rig->loop);
}

static int remove_entry(const char *path, const struct stat *info, int type, struct FTW *walk)
{
	return remove(path);
}

void rig_remove_folder(const char *path)
{
	assert_int_equal(nftw(path, remove_entry, 4, FTW_DEPTH | FTW_PHYS), 0);
}

int rig_teardown(void **state)
{
	struct rig *rig = *state;

	if (rig->spool)
		rig_close(rig);
	rig_remove_folder(rig->folder);
	int rc = uv_loop_close(&rig->loop);
	free(rig);
	return rc;
}

void rig_open(struct rig *rig)
{
	static const struct spool_output outputs[] = {{"a", true}, {"b", true}};
	struct err err;

	if (spool_open(&rig->spool, &rig->loop, &rig->config, &rig->listener, &err) != 0)
		fail_msg("%s", err.text);
	rig->committed = 0;
	spool_set_outputs(rig->spool, outputs, ARRAY_SIZE(outputs));
}

void rig_close(struct rig *rig)
{
	spool_close(rig->spool);
	uv_run(&rig->loop, UV_RUN_DEFAULT);
	assert_null(rig->spool);
}

void rig_copy_folder(const char *from, const char *to)
{
	DIR *folder = opendir(from);
	struct arena arena = {0};
	struct buf bytes = {0};
	struct err err;

	assert_int_equal(mkdir(to, 0700), 0);
	for (const struct dirent *entry; folder && (entry = readdir(folder));) {
		if (entry->d_name[0] == '.')
			continue;
		int fd = creat(arena_printf(&arena, "%s/%s", to, entry->d_name), 0600);
		bytes.len = 0;
		assert_int_equal(file_read(arena_printf(&arena, "%s/%s", from, entry->d_name),
					   64 * MIB, &bytes, &err),
				 0);
		assert_int_equal(file_write_all(fd, buf_str(&bytes)), 0);
		close(fd);
	}
	assert_int_equal(folder ? closedir(folder) : -1, 0);
	buf_free(&bytes);
	arena_free(&arena);
}

void rig_crash(struct rig *rig)
{
	char copy[sizeof(rig->path)];

	snprintf(copy, sizeof(copy), "%s/copy", rig->folder);
	rig_copy_folder(rig->path, copy);
	rig_close(rig);
	rig_remove_folder(rig->path);
	assert_int_equal(rename(copy, rig->path), 0);
	rig->failure.text[0] = '\0';
	rig_open(rig);
}

void rig_message(const struct rig *rig, uint64_t number, struct buf *message)
{
	buf_add_str(message, STR("event "));
	buf_add_u64(message, number);
	for (size_t i = 0; i < rig->noise; i += sizeof(uint64_t)) {
		uint64_t seed = number * 100003 + i;
		uint64_t noise = unit_random(&seed);

		buf_add(message, &noise, sizeof(noise));
	}
}

void rig_append(struct rig *rig, uint64_t first, uint64_t count, uint64_t outputs)
{
	struct origin origin = {.tag = STR("test"), .fields = VALUE_EMPTY_OBJECT};
	struct batch batch = {0};
	struct buf message = {0};

	for (uint64_t number = first; number < first + count; number++) {
		message.len = 0;
		rig_message(rig, number, &message);

		struct event *event = batch_add(&batch, &origin, (int64_t)number,
						arena_copy(&batch.arena, buf_str(&message)));
		event->outputs = outputs;
		event->class_index = rig->class_index;
	}
	spool_append(rig->spool, &batch);
	batch_free(&batch);
	buf_free(&message);
}

/* Deleting may take a second commit, and must not be under way when a test looks. */
void rig_commit(struct rig *rig)
{
	time_t deadline = time(NULL) + 60;

	for (int pass = 0; pass < 2 || !spool_ledger_is_saved(rig->spool); pass++) {
		uint64_t ticket = spool_commit_soon(rig->spool);

		while (rig->committed < ticket) {
			assert_string_equal(rig->failure.text, "");
			assert_true(time(NULL) < deadline);
			uv_run(&rig->loop, UV_RUN_ONCE);
		}
	}
}

uint64_t rig_finish_job(struct rig *rig)
{
	uint64_t count = 0;
	struct err err;
	int rc;

	while ((rc = spool_job_result(rig->spool, &count, &err)) == -EINPROGRESS)
		uv_run(&rig->loop, UV_RUN_ONCE);
	assert_int_equal(rc, 0);
	return count;
}

void rig_check_page(const struct rig *rig, const struct spool_page *page)
{
	struct buf message = {0};

	for (size_t i = 0; i < page->batch.count; i++) {
		const struct event *event = &page->batch.events[i];

		if (!str_equal(event->origin->tag, STR("test")))
			continue;
		message.len = 0;
		rig_message(rig, (uint64_t)event->time_ns, &message);
		assert_true(str_equal(event->message, buf_str(&message)));
		assert_true(i == 0 || event[-1].seq < event->seq);
	}
	buf_free(&message);
}

uint64_t rig_deliver(struct rig *rig, const char *output_id)
{
	uint64_t count = 0;
	struct spool_page page;
	struct err err;

	while (spool_cursor(rig->spool, CLASS_DEFAULT, output_id) <
	       spool_end(rig->spool, CLASS_DEFAULT)) {
		assert_int_equal(spool_read(rig->spool, CLASS_DEFAULT, output_id,
					    spool_cursor(rig->spool, CLASS_DEFAULT, output_id),
					    &page, &err),
				 0);
		rig_check_page(rig, &page);
		spool_acknowledge(rig->spool, CLASS_DEFAULT, output_id, page.next_seq,
				  page.batch.count);
		count += page.batch.count;
		spool_page_free(&page);
	}
	return count;
}

uint64_t rig_status(struct rig *rig, const char *output_id, const char *name)
{
	cJSON *status = cJSON_CreateObject();
	const cJSON *entry;

	spool_report(rig->spool, status);

	const cJSON *found = output_id ? NULL : cJSON_GetObjectItem(status, "spool");
	cJSON_ArrayForEach (entry, cJSON_GetObjectItem(status, "outputs"))
		if (output_id && strcmp(report_get_text(entry, "id"), output_id) == 0)
			found = entry;
	assert_true(cJSON_IsNumber(cJSON_GetObjectItem(found, name)));
	uint64_t number = report_get_count(found, name);
	cJSON_Delete(status);
	return number;
}

uint64_t rig_allocated(const struct rig *rig)
{
	DIR *folder = opendir(rig->path);
	uint64_t size = 0;
	struct stat info;

	for (const struct dirent *entry; folder && (entry = readdir(folder));)
		if (entry->d_name[0] != '.' && fstatat(dirfd(folder), entry->d_name, &info, 0) == 0)
			size += (uint64_t)info.st_blocks * 512;
	assert_int_equal(folder ? closedir(folder) : -1, 0);
	return size;
}

static size_t verify(const struct rig *rig, bool must_be_sound)
{
	struct verification verification = {0};
	struct spool_view *view;
	struct err err;

	assert_int_equal(spool_view_open(&view, &rig->config, &err), 0);
	assert_int_equal(spool_verify(view, &verification, &err), 0);
	spool_view_close(view);

	size_t count = verification.damage.faults.count;
	if (count && must_be_sound)
		fail_msg("%s", verification.damage.faults.items[0]);
	damage_free(&verification.damage);
	return count;
}

size_t rig_count_faults(const struct rig *rig)
{
	return verify(rig, false);
}

void rig_assert_sound(const struct rig *rig)
{
	verify(rig, true);
}
