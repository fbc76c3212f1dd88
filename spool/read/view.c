#include "spool/read/contents.h"

#include "spool/disk/lmdb_meta.h"
#include "spool/disk/marker.h"
#include "spool/read/clock.h"
#include "spool/read/corrections.h"
#include "spool/read/quota.h"
#include "spool/read/report.h"

#include <sys/stat.h>

enum { OPEN_ATTEMPTS = 20, MERGE_WAIT_MS = 50 };

/* Changes with each commit, roll and deletion. */
struct activity {
	int64_t folder_changed_ns;
	uint32_t commits;
};

static struct activity observe(const struct folder *folder)
{
	struct lmdb_meta meta = {0};
	struct stat info = {0};
	struct marker marker;
	struct err ignored;

	if (fstat(folder->fd, &info) == 0 && marker_read(folder, &marker, &ignored) == 0)
		lmdb_meta_read(folder, &marker.newest, &meta, &ignored);
	return (struct activity){(int64_t)info.st_mtim.tv_sec * 1000000000 + info.st_mtim.tv_nsec,
				 meta.commits};
}

/* -EAGAIN if what looks like damage may be the work of a running agent, or it is merging. */
static int try_open(struct spool_view *view, const struct spool_config *config,
		    bool wants_positions, struct err *err)
{
	int rc = view_init(view, config, err);

	if (rc == 0)
		rc = folder_open(&view->folder, view->folder.path, err);
	if (rc != 0)
		return rc;
	view->reader_lock = folder_lock_segments(&view->folder, true);

	struct activity before = observe(&view->folder);
	rc = view_recover(view, wants_positions, err);
	if (rc == 0 && view->reader_lock == -EWOULDBLOCK) {
		uv_sleep(MERGE_WAIT_MS);
		return -EAGAIN;
	}
	if (rc == 0 && view->position_keys.count)
		rc = err_set(err, -ENOKEY,
			     "the positions are encrypted with key %s, which is not among "
			     "spool.encryption_keys",
			     key_id_name(view->position_keys.items).text);
	if (rc != 0)
		return rc;

	struct machine_time now = machine_time_now();
	clock_start(view, &now);
	corrections_follow(view, &now);
	if (view->damage.faults.count == 0)
		return 0;
	struct activity after = observe(&view->folder);
	return before.commits != after.commits ||
			       before.folder_changed_ns != after.folder_changed_ns
		       ? -EAGAIN
		       : 0;
}

static int open_view(struct spool_view **view, const struct spool_config *config,
		     bool wants_positions, struct err *err)
{
	int rc;

	*view = mem_alloc(sizeof(**view));
	for (int attempt = 1; (rc = try_open(*view, config, wants_positions, err)) == -EAGAIN;
	     attempt++) {
		if (attempt == OPEN_ATTEMPTS)
			return 0;
		view_free(*view);
	}
	if (rc != 0) {
		spool_view_close(*view);
		*view = NULL;
	}
	return rc;
}

int spool_view_open(struct spool_view **view, const struct spool_config *config, struct err *err)
{
	return open_view(view, config, false, err);
}

int spool_view_open_with_states(struct spool_view **view, const struct spool_config *config,
				struct err *err)
{
	return open_view(view, config, true, err);
}

struct str spool_view_state(const struct spool_view *view, const char *owner, struct str key)
{
	return positions_get(&view->positions, owner, key);
}

void spool_view_each_state(const struct spool_view *view, const char *owner, spool_state_fn visit,
			   void *context)
{
	positions_each(&view->positions, owner, visit, context);
}

int spool_view_each_owner(const struct spool_view *view, struct str key,
			  int (*visit)(void *context, const char *owner), void *context)
{
	return positions_each_owner(&view->positions, key, visit, context);
}

bool spool_view_lacks_key(const struct spool_view *view)
{
	const struct key_id *key = &view->ledger.encryption_key;

	return key_is_set(key) && !keyring_has(view->block_context.keyring, key);
}

void spool_view_close(struct spool_view *view)
{
	if (view)
		view_free(view);
	free(view);
}

void spool_view_report(struct spool_view *view, cJSON *status)
{
	uint64_t room = sub_or_zero(view_intake_room(view), view_intake_margin(view));

	view_measure_capacity(view);
	view_report(view, view->ledger.max_size ? view_full_classes(view, room) : 0, status);
}

cJSON *spool_view_head(const struct spool_view *view)
{
	const struct class_end *end = &ledger_default(&view->ledger)->end;

	return head_describe(&end->chain, end->final_end);
}

struct str spool_view_value(const struct spool_view *view, const char *key)
{
	const struct ledger_value *value = ledger_value(&view->ledger, key);

	return value ? buf_str(&value->bytes) : STR_NONE;
}

struct str spool_view_first_value(const struct spool_view *view, const char *key_prefix)
{
	ARRAY_EACH (value, &view->ledger.values)
		if (str_starts_with(str_from(value->key), str_from(key_prefix)))
			return buf_str(&value->bytes);
	return STR_NONE;
}

bool view_segment_was_deleted(const struct spool_view *view, const struct segment *segment)
{
	struct spool_view *now;
	struct err ignored;

	if (!segment || folder_file_size(&view->folder, block_file_name(&segment->file).text) > 0 ||
	    spool_view_open(&now, &(struct spool_config){.path = view->folder.path}, &ignored) != 0)
		return false;
	const struct spool_class *cls = ledger_class(&now->ledger, segment->file.class_id);
	bool is_deleted =
		ranges_were_deleted(&cls->missing_links, segment->start.link, segment->end.link);
	spool_view_close(now);
	return is_deleted;
}
