#include "spool/disk/lmdb_writer.h"

#include "core/base/bytes.h"
#include "spool/disk/lmdb_meta.h"

#include <fcntl.h>
#include <lmdb.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

/* Pages that a commit may need beside its values: the tree's path and the list of free pages. */
enum { SPARE_PAGES = 8 };
enum { KEY_FINAL = 'F', KEY_PROVISIONAL = 'P' };

struct store {
	const struct folder *folder;
	struct file_id file;
	MDB_env *env;
	MDB_dbi dbi;
	int fd;
	size_t page_size;
	uint64_t used;
	uint64_t allocated; /* also the size of the map, so LMDB cannot write beyond it */
	uint32_t commits;
	bool has_failed;
	struct stat as_written;
};

static int lmdb_error(const struct store *store, int rc, struct err *err)
{
	return err_set(err, rc > 0 ? -rc : -EIO, "write %s/%s: %s", store->folder->path,
		       file_name(&store->file).text, mdb_strerror(rc));
}

static int open_environment(struct store *store)
{
	struct buf path = {0};
	MDB_stat stat;
	int fd;

	buf_printf(&path, "%s/" SEGMENT_DRAFT_NAME, store->folder->path);
	int rc = mdb_env_create(&store->env);
	if (rc == 0)
		rc = mdb_env_open(store->env, buf_cstr(&path),
				  MDB_NOSUBDIR | MDB_NOLOCK | MDB_NORDAHEAD, 0600);
	if (rc == 0)
		rc = mdb_env_get_fd(store->env, &fd);
	if (rc == 0 && fcntl(fd, F_SETFD, FD_CLOEXEC) != 0)
		rc = errno;
	if (rc == 0 && (rc = mdb_env_stat(store->env, &stat)) == 0) {
		store->page_size = stat.ms_psize;
		store->used = store->allocated = 2 * (uint64_t)stat.ms_psize;
	}
	buf_free(&path);
	return rc;
}

static int start_file(struct store *store, struct room *room, struct err *err)
{
	uint64_t meta_size = 2 * (uint64_t)sysconf(_SC_PAGESIZE);
	uint64_t size = 0;

	store->fd = folder_open_file(store->folder, SEGMENT_DRAFT_NAME, O_RDWR | O_CREAT | O_TRUNC,
				     err);
	if (store->fd < 0)
		return store->fd;
	/* LMDB takes only an empty file for a new one: make room, and give it up again. */
	int rc = room_extend(room, store->fd, &size, meta_size, meta_size, err);
	if (rc != 0)
		return rc;
	rc = ftruncate(store->fd, 0) == 0 ? open_environment(store) : errno;
	return rc == 0 ? 0 : lmdb_error(store, rc, err);
}

int store_create(struct store **store, const struct file_id *file, struct room *room,
		 struct err *err)
{
	*store = mem_alloc(sizeof(**store));
	(*store)->folder = room->folder;
	(*store)->file = *file;

	int rc = start_file(*store, room, err);
	if (rc != 0) {
		store_close(*store);
		*store = NULL;
	}
	return rc;
}

/* Big-endian, so that keys sort in the order of writing. */
static MDB_val make_key(struct buf *key, char kind, uint64_t first_seq, uint32_t commit)
{
	key->len = 0;
	buf_add_char(key, kind);
	buf_add_be(key, first_seq, 8);
	buf_add_be(key, commit, 4);
	return (MDB_val){key->len, key->data};
}

static int put(struct store *store, MDB_txn *txn, MDB_val key, struct str bytes, size_t size,
	       unsigned flags)
{
	MDB_val value = {.mv_size = MAX(bytes.len, size)};
	int rc = mdb_put(txn, store->dbi, &key, &value, flags | MDB_RESERVE);

	if (rc == 0) {
		memcpy(value.mv_data, bytes.ptr, bytes.len);
		memset((char *)value.mv_data + bytes.len, 0, value.mv_size - bytes.len);
	}
	return rc;
}

static int remove_provisional(struct store *store, MDB_txn *txn)
{
	MDB_cursor *cursor;
	MDB_val key;
	MDB_val value;
	int rc = mdb_cursor_open(txn, store->dbi, &cursor);

	while (rc == 0 && (rc = mdb_cursor_get(cursor, &key, &value, MDB_LAST)) == 0 &&
	       *(const char *)key.mv_data == KEY_PROVISIONAL)
		rc = mdb_cursor_del(cursor, 0);
	return rc == MDB_NOTFOUND ? 0 : rc;
}

static int transact(struct store *store, const struct store_write *write, struct buf *key)
{
	uint32_t commit = store->commits + 1;
	MDB_txn *txn;
	int rc = mdb_txn_begin(store->env, NULL, 0, &txn);

	if (rc != 0)
		return rc;
	rc = mdb_dbi_open(txn, NULL, 0, &store->dbi);
	if (rc == 0 && write->removes_provisional)
		rc = remove_provisional(store, txn);
	/* A value this long gets pages of its own, which never move. One that fitted a single page
	 * would too, but LMDB uses such a page's memory again uncleared, leaving stale copies. */
	if (rc == 0 && write->final.len)
		rc = put(store, txn, make_key(key, KEY_FINAL, write->first_seq, commit),
			 write->final, store->page_size, 0);
	if (rc == 0)
		rc = put(store, txn, make_key(key, KEY_PROVISIONAL, write->first_seq, commit),
			 write->provisional, 0, MDB_APPEND);
	if (rc == 0)
		return mdb_txn_commit(txn);
	mdb_txn_abort(txn);
	return rc;
}

/* LMDB tells where a value is mapped, not where it is in the file; but a page starts with its own
 * number. */
static int locate(struct store *store, MDB_val key, uint64_t *offset)
{
	MDB_txn *txn;
	MDB_val value;
	int rc = mdb_txn_begin(store->env, NULL, MDB_RDONLY, &txn);

	if (rc != 0)
		return rc;
	rc = mdb_get(txn, store->dbi, &key, &value);
	if (rc == 0) {
		size_t within = (uintptr_t)value.mv_data % store->page_size;
		size_t page;

		memcpy(&page, (const char *)value.mv_data - within, sizeof(page));
		*offset = (uint64_t)page * store->page_size + within;
	}
	mdb_txn_abort(txn);
	return rc;
}

/* Mapping anew also releases the pages that LMDB has touched. */
static int extend(struct store *store, uint64_t needed, uint64_t growth, struct room *room,
		  struct err *err)
{
	needed = roundup(needed, store->page_size);
	if (needed <= store->allocated)
		return 0;
	int rc = room_extend(room, store->fd, &store->allocated, needed,
			     roundup(needed + growth, store->page_size), err);
	if (rc != 0)
		return rc;
	rc = mdb_env_set_mapsize(store->env, (size_t)store->allocated);
	store->has_failed = rc != 0;
	return rc == 0 ? 0 : lmdb_error(store, rc, err);
}

static int publish(struct store *store, struct err *err)
{
	const struct folder *folder = store->folder;
	struct file_name name = file_name(&store->file);

	/* Recovery relies on these pages, and a later LMDB may lay them out in another way. */
	if (summary_of(store->fd).commits != 1)
		return err_set(err, -ENOTSUP, "this holdfast cannot read the files that %s writes",
			       mdb_version(NULL, NULL, NULL));
	if (renameat(folder->fd, SEGMENT_DRAFT_NAME, folder->fd, name.text) != 0)
		return err_errno(err, "make %s/%s", folder->path, name.text);
	return folder_sync(folder, err) == 0 ? 0 : -EIO;
}

static int finish_commit(struct store *store, const struct store_write *write, struct buf *key,
			 uint64_t *final_offset, struct err *err)
{
	MDB_envinfo info;
	int rc = mdb_env_info(store->env, &info);

	if (rc == 0 && write->final.len)
		rc = locate(store, make_key(key, KEY_FINAL, write->first_seq, store->commits + 1),
			    final_offset);
	if (rc != 0)
		return lmdb_error(store, rc, err);
	store->used = ((uint64_t)info.me_last_pgno + 1) * store->page_size;
	if (store->commits == 0 && (rc = publish(store, err)) != 0)
		return rc;
	store->commits++;
	return fstat(store->fd, &store->as_written) == 0 ? 0 : lmdb_error(store, EIO, err);
}

int store_commit(struct store *store, const struct store_write *write, struct room *room,
		 uint64_t *final_offset, struct err *err)
{
	uint64_t spare = SPARE_PAGES * store->page_size;
	struct buf key = {0};
	int result = MDB_MAP_FULL;
	int rc = 0;

	for (; rc == 0 && result == MDB_MAP_FULL; spare *= 2) {
		rc = extend(store, store->used + write->final.len + write->provisional.len + spare,
			    write->growth, room, err);
		if (rc == 0)
			result = transact(store, write, &key);
	}
	if (rc == 0) {
		rc = result == 0 ? finish_commit(store, write, &key, final_offset, err)
				 : lmdb_error(store, result, err);
		store->has_failed = rc != 0;
	} else if (!store->has_failed && fstat(store->fd, &store->as_written) != 0) {
		store->has_failed = true;
	}
	buf_free(&key);
	return rc;
}

bool store_is_sound(const struct store *store)
{
	const struct stat *then = &store->as_written;
	struct stat now;

	return !store->has_failed && store->commits > 0 &&
	       fstatat(store->folder->fd, file_name(&store->file).text, &now, 0) == 0 &&
	       now.st_ino == then->st_ino && now.st_size == then->st_size &&
	       now.st_mtim.tv_sec == then->st_mtim.tv_sec &&
	       now.st_mtim.tv_nsec == then->st_mtim.tv_nsec;
}

uint64_t store_used(const struct store *store)
{
	return store->used;
}

uint64_t store_allocated(const struct store *store)
{
	return store->allocated;
}

void store_close(struct store *store)
{
	if (!store)
		return;
	if (store->env)
		mdb_env_close(store->env);
	if (store->fd >= 0)
		close(store->fd);
	if (store->commits == 0)
		unlinkat(store->folder->fd, SEGMENT_DRAFT_NAME, 0);
	free(store);
}
