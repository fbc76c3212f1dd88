/* Opening a spool, and bringing it in line with the configuration. */
#include "spool/state.h"

#include "core/base/clock.h"
#include "core/base/file.h"
#include "core/base/report.h"
#include "spool/disk/block_file.h"
#include "spool/disk/marker.h"
#include "spool/read/report.h"
#include "spool/upkeep/damage.h"
#include "spool/upkeep/lost_keys.h"
#include "spool/upkeep/takeover.h"
#include "spool/write/records.h"

#include <fcntl.h>
#include <unistd.h>

const struct setting spool_settings[] = {
	SETTING("path", as_text, struct spool_config, path, "/var/lib/holdfast",
		"The folder that holds the spool. It is made if it does not exist."),
	SETTING("max_size", as_size, struct spool_config, max_size, "1GiB",
		"The most that the whole folder may take on disk. An eighth of it is kept for dead "
		"letters.",
		.min = 4 * MIB),
	SETTING("when_full", as_choice, struct spool_config, when_full, "block",
		"What happens when the quota or the disk is full: intake waits, or the oldest "
		"events that neither retention nor a hold keeps are dropped and recorded as a gap.",
		.choices = CHOICES("block", "drop_oldest")),
	SETTING("flush_interval", as_duration, struct spool_config, flush_interval_ms, "1s",
		"Commit at least this often while there is something to commit. Events are "
		"delivered once they are committed.",
		.min = 1),
	SETTING("retain", as_duration, struct spool_config, retain_ms, "0",
		"Keep events this long after their commit, delivered or not. The period is stored "
		"in the spool, and a shorter one takes effect only once it is confirmed by "
		"command.",
		.max = UINT64_C(100) * 365 * 24 * 3600 * 1000),
	SETTING("signing_key", as_text, struct spool_config, signing_key, NULL,
		"A file from `keygen --sign`. The head of the chain is then signed at each new "
		"segment, at each deletion, every 15 minutes and at a clean stop."),
	SETTING("send_heads", as_bool, struct spool_config, send_heads, "false",
		"Send each signed head to every output as an event with the tag holdfast.head, for "
		"`verify --head`."),
	SETTING("encryption_keys", as_list, struct spool_config, encryption_keys, NULL,
		"Files from `keygen --encrypt`. The first encrypts events, dead letters and source "
		"positions; the others decrypt what was written before it."),
	SETTINGS_END,
};

/* A change without the key could not be told from a forger's. */
static int require_signing_key(const struct spool *spool, const struct spool_config *config,
			       struct err *err)
{
	if (!config->is_offline || spool->signer.key ||
	    !key_is_set(&spool->view.ledger.signing_key))
		return 0;
	return err_set(err, -EPERM,
		       "the spool %s is signed, and no agent runs that could sign the change: give "
		       "-c with a configuration that has spool.signing_key",
		       config->path);
}

/* A full disk does not keep the agent from starting: the first commit makes the marker too. */
static int create(const struct spool_view *view, struct err *err)
{
	int rc = marker_write(&view->folder, &(struct marker){0}, err);

	if (rc == 0)
		rc = folder_sync(&view->folder, err);
	return error_is_no_room(rc) ? 0 : rc;
}

/* Up to here nothing is written to a spool that exists. */
static int load(struct spool *spool, const struct spool_config *config, struct err *err)
{
	struct spool_view *view = &spool->view;
	int rc = view_init(view, &(struct spool_config){.path = config->path}, err);

	if (rc == 0)
		rc = keys_load(spool, config, err);
	if (rc == 0 && !config->is_offline)
		rc = file_make_folders(config->path, 0700, err);
	if (rc == 0)
		rc = folder_open(&view->folder, view->folder.path, err);
	if (rc == 0)
		rc = folder_lock(&view->folder, err);
	if (rc != 0)
		return rc;
	if (faccessat(view->folder.fd, ".", W_OK, AT_EACCESS) != 0)
		return err_errno(err, "write to the spool %s", config->path);
	rc = view_recover(view, true, err);
	if (rc == -ENOENT && !config->is_offline)
		return create(view, err);
	if (rc == 0)
		rc = lost_keys_check(view, config, err);
	if (rc == 0)
		rc = require_signing_key(spool, config, err);
	return rc != 0 ? rc : spool_check_classes(spool, config, err);
}

static int close_segments(struct spool_view *view, struct spool_class *cls, bool *has_closed,
			  struct err *err)
{
	int rc = 0;

	ARRAY_EACH (segment, &cls->segments) {
		if (rc == 0 && !segment->checksum && segment->size) {
			rc = segment_close(&view->folder, segment, err);
			*has_closed = true;
		}
	}
	class_recount(cls);
	return rc;
}

/* What a crash left in the page cache must be on disk before anything builds on it. */
static int sync_after_crash(struct spool *spool, struct err *err)
{
	struct spool_view *view = &spool->view;
	int rc = folder_remove(&view->folder, SEGMENT_DRAFT_NAME, err);
	bool may_be_unsynced = view->undeleted.count || view->letter_files.count;

	if (rc == 0)
		rc = folder_remove(&view->folder, PLAIN_DRAFT_NAME, err);
	if (rc == 0 && view->format < 2)
		rc = folder_remove(&view->folder, "dead.tmp", err);
	if (rc == 0 && view->letter_files.count)
		rc = folder_sync_file(&view->folder,
				      block_file_name(&array_last(&view->letter_files)->file).text,
				      err);
	ARRAY_EACH (cls, &view->ledger.classes)
		rc = rc ? rc : close_segments(view, cls, &may_be_unsynced, err);
	if (rc == 0 && may_be_unsynced && view->catalog.size)
		rc = folder_sync_file(&view->folder, CATALOG_NAME, err);
	if (rc == 0 && may_be_unsynced)
		rc = folder_sync(&view->folder, err);
	return rc;
}

static void free_spool(struct spool *spool)
{
	staging_free(&spool->staged);
	buf_free(&spool->purge.rewrite.bytes);
	free(spool->merge.sources.items);
	job_end(&spool->job);
	head_free(&spool->signer.head);
	writer_free(&spool->committer.writer);
	view_free(&spool->view);
	keys_free(&spool->keys);
	free(spool);
}

static void on_closed(struct spool *spool)
{
	struct spool_listener *listener = spool->listener;

	free_spool(spool);
	listener->closed(listener);
}

static void start(struct spool *spool)
{
	struct spool_view *view = &spool->view;
	struct writer *writer = &spool->committer.writer;

	staging_init(&spool->staged, view, spool->loop, spool->config.flush_interval_ms);
	if (view->letter_files.count)
		writer->last_letter_file = array_last(&view->letter_files)->file.id;
	signer_start(&spool->signer, view, uv_now(spool->loop));
	if (!view->ledger.max_size && spool->config.is_offline)
		view->ledger.max_size = spool->config.max_size;
	if (view->format < 2)
		records_upgrade(spool);
	takeover_check(spool);
	if (!spool->config.is_offline) {
		if (spool->config.max_size != view->ledger.max_size)
			staging_note_change(&spool->staged);
		view->ledger.max_size = spool->config.max_size;
		spool_set_classes(spool, &spool->config);
		keys_record(spool);
	}
	spool->config.classes = (struct class_list){0};
	space_init(&spool->space, view);
	lost_keys_give_up(spool);
	damage_record(spool, &view->damage, NULL);
	ARRAY_EACH (cls, &view->ledger.classes) {
		cls->counted_end = UINT64_MAX;
		if (cls->tail.count)
			staging_note_change(&spool->staged);
	}
	retention_start_clock(spool);
	space_measure_room(&spool->space, NULL);
	if (view->undeleted.count || signer_is_due(&spool->signer, uv_now(spool->loop)))
		staging_note_change(&spool->staged);
	scheduler_start(spool, on_closed);
}

int spool_open(struct spool **spool, uv_loop_t *loop, const struct spool_config *config,
	       struct spool_listener *listener, struct err *err)
{
	struct spool *opened = *spool = mem_alloc(sizeof(*opened));
	int rc = load(opened, config, err);

	if (rc == 0)
		rc = sync_after_crash(opened, err);
	if (rc != 0) {
		free_spool(opened);
		*spool = NULL;
		return rc;
	}
	opened->loop = loop;
	opened->listener = listener;
	opened->config = *config;
	opened->config.path = opened->view.folder.path;
	opened->config.signing_key = NULL;
	opened->config.encryption_keys = (struct text_list){0};
	if (config->host_name)
		opened->config.host_name =
			arena_copy(&opened->view.arena, str_from(config->host_name)).ptr;
	start(opened);
	return 0;
}

void spool_abandon(struct spool *spool)
{
	if (spool->view.folder.path)
		folder_close(&spool->view.folder);
}

/* The next tick finds the room, as it does when another program frees some. */
void spool_raise_max_size(struct spool *spool, uint64_t max_size)
{
	if (max_size <= spool->view.ledger.max_size)
		return;
	spool->view.ledger.max_size = spool->config.max_size = max_size;
	view_measure_capacity(&spool->view);
	staging_note_change(&spool->staged);
}

void spool_report(struct spool *spool, cJSON *status)
{
	view_report(&spool->view,
		    spool->space.state == SPACE_OK ? spool->space.full_classes : UINT64_MAX,
		    status);
	report_time(report_get(status, "spool"), "full_since", spool->space.full_since_ns);
}
