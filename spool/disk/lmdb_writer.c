/* A commit writes each page on the path to its values, the list of free pages and a meta page. To
 * make that path one page for a trickle, the main database is kept within its root: final values
 * have a database of their own, and provisional ones leave the root a page at a time. */
#include "spool/disk/lmdb_writer.h"

#include "spool/disk/lmdb_meta.h"

#include <endian.h>
#include <fcntl.h>
#include <lmdb.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

/* Pages that a commit may need beside its values: the tree's path and the list of free pages. */
enum { SPARE_PAGES = 8 };
enum { COMMITS_PER_MAP = 16 };

/* Upper bounds on what LMDB adds to a value, and to a page. */
enum { ENTRY_OVERHEAD = 24, PAGE_OVERHEAD = 96 };

#define FINAL_DATABASE "final" /* its entry in the main one comes after every commit's */

/* The provisional values of the latest commits, which lie in the root itself. */
struct recent {
	uint32_t count;
	size_t size;
};

struct lmdb_writer {
	const struct folder *folder;
	struct block_file_id file;
	MDB_env *env;
	MDB_dbi main;
	MDB_dbi final;
	int fd;
	size_t page_size;
	uint64_t used;
	uint64_t allocated; /* also the size of the map, so LMDB cannot write beyond it */
	uint32_t commits;
	struct recent recent;
	bool has_failed;
	struct stat as_written;
};

static int lmdb_error(const struct lmdb_writer *lmdb, int rc, struct err *err)
{
	return err_set(err, rc > 0 ? -rc : -EIO, "write %s/%s: %s", lmdb->folder->path,
		       block_file_name(&lmdb->file).text, mdb_strerror(rc));
}

static int open_environment(struct lmdb_writer *lmdb)
{
	struct buf path = {0};
	MDB_stat stat;
	int fd;

	buf_printf(&path, "%s/" SEGMENT_DRAFT_NAME, lmdb->folder->path);
	int rc = mdb_env_create(&lmdb->env);
	if (rc == 0)
		rc = mdb_env_set_maxdbs(lmdb->env, 1);
	if (rc == 0)
		rc = mdb_env_open(lmdb->env, buf_cstr(&path),
				  MDB_NOSUBDIR | MDB_NOLOCK | MDB_NORDAHEAD, 0600);
	if (rc == 0)
		rc = mdb_env_get_fd(lmdb->env, &fd);
	if (rc == 0 && fcntl(fd, F_SETFD, FD_CLOEXEC) != 0)
		rc = errno;
	if (rc == 0 && (rc = mdb_env_stat(lmdb->env, &stat)) == 0) {
		lmdb->page_size = stat.ms_psize;
		lmdb->used = lmdb->allocated = 2 * (uint64_t)stat.ms_psize;
	}
	buf_free(&path);
	return rc;
}

static int start_file(struct lmdb_writer *lmdb, struct allocator *allocator, struct err *err)
{
	uint64_t meta_size = 2 * (uint64_t)sysconf(_SC_PAGESIZE);
	uint64_t size = 0;

	lmdb->fd =
		folder_open_file(lmdb->folder, SEGMENT_DRAFT_NAME, O_RDWR | O_CREAT | O_TRUNC, err);
	if (lmdb->fd < 0)
		return lmdb->fd;
	/* LMDB takes only an empty file for a new one: make room, and give it up again. */
	int rc = allocator_extend(allocator, lmdb->fd, &size, meta_size, meta_size, err);
	if (rc != 0)
		return rc;
	rc = ftruncate(lmdb->fd, 0) == 0 ? open_environment(lmdb) : errno;
	return rc == 0 ? 0 : lmdb_error(lmdb, rc, err);
}

int lmdb_writer_create(struct lmdb_writer **lmdb, const struct block_file_id *file,
		       struct allocator *allocator, struct err *err)
{
	*lmdb = mem_alloc(sizeof(**lmdb));
	(*lmdb)->folder = allocator->folder;
	(*lmdb)->file = *file;

	int rc = start_file(*lmdb, allocator, err);
	if (rc != 0) {
		lmdb_writer_close(*lmdb);
		*lmdb = NULL;
	}
	return rc;
}

/* A key is the number of a commit: big-endian, so that keys sort in the order of writing. */
static int put(MDB_txn *txn, MDB_dbi dbi, uint32_t commit, struct str bytes, size_t least_size)
{
	uint32_t key = htobe32(commit);
	MDB_val value = {.mv_size = MAX(bytes.len, least_size)};
	int rc = mdb_put(txn, dbi, &(MDB_val){sizeof(key), &key}, &value, MDB_RESERVE);

	if (rc == 0) {
		memcpy(value.mv_data, bytes.ptr, bytes.len);
		memset((char *)value.mv_data + bytes.len, 0, value.mv_size - bytes.len);
	}
	return rc;
}

/* Removes the values of the commits from `first` on, and adds them to `removed` unless it is NULL.
 */
static int remove_provisional(struct lmdb_writer *lmdb, MDB_txn *txn, uint32_t first,
			      struct buf *removed)
{
	uint32_t from = htobe32(first);
	MDB_cursor *cursor;
	int rc = mdb_cursor_open(txn, lmdb->main, &cursor);

	while (rc == 0) {
		MDB_val key = {sizeof(from), &from};
		MDB_val value;

		rc = mdb_cursor_get(cursor, &key, &value, MDB_SET_RANGE);
		if (rc != 0 || key.mv_size != sizeof(from))
			break;
		if (removed)
			buf_add(removed, value.mv_data, value.mv_size);
		rc = mdb_cursor_del(cursor, 0);
	}
	return rc == MDB_NOTFOUND ? 0 : rc;
}

/* LMDB gives a value of half a page or more pages of its own. Once their entries have filled most
 * of the root, it is left to split. */
static bool stays_in_root(const MDB_stat *tree, const struct recent *recent, size_t size)
{
	size_t taken = PAGE_OVERHEAD + (tree->ms_entries + 1) * ENTRY_OVERHEAD;

	return taken > tree->ms_psize / 4 * 3 ||
	       (size < tree->ms_psize / 2 && taken + recent->size + size <= tree->ms_psize);
}

static int put_provisional(struct lmdb_writer *lmdb, MDB_txn *txn, struct recent *recent,
			   struct str bytes)
{
	uint32_t commit = lmdb->commits + 1;
	struct buf gathered = {0};
	MDB_stat tree;
	int rc = mdb_stat(txn, lmdb->main, &tree);

	if (rc != 0)
		return rc;
	if (stays_in_root(&tree, recent, bytes.len)) {
		*recent = (struct recent){recent->count + 1, recent->size + bytes.len};
		return put(txn, lmdb->main, commit, bytes, 0);
	}

	bool joins =
		recent->count == 0 || PAGE_OVERHEAD + recent->size + bytes.len <= lmdb->page_size;
	rc = remove_provisional(lmdb, txn, commit - recent->count, &gathered);
	*recent = (struct recent){0};
	if (joins)
		buf_add_str(&gathered, bytes);
	if (rc == 0)
		rc = put(txn, lmdb->main, joins ? commit : commit - 1, buf_str(&gathered),
			 lmdb->page_size / 2);
	buf_free(&gathered);
	return rc != 0 || joins ? rc : put_provisional(lmdb, txn, recent, bytes);
}

/* A value as long as a page gets pages of its own, which never move. One that fitted a single page
 * would too, but LMDB uses such a page's memory again uncleared, leaving stale copies. */
static int put_final(struct lmdb_writer *lmdb, MDB_txn *txn, struct str bytes)
{
	int rc = mdb_dbi_open(txn, FINAL_DATABASE, MDB_CREATE, &lmdb->final);

	return rc != 0 ? rc : put(txn, lmdb->final, lmdb->commits + 1, bytes, lmdb->page_size);
}

static int transact(struct lmdb_writer *lmdb, const struct lmdb_write *write)
{
	struct recent recent = write->removes_provisional ? (struct recent){0} : lmdb->recent;
	MDB_txn *txn;
	int rc = mdb_txn_begin(lmdb->env, NULL, 0, &txn);

	if (rc != 0)
		return rc;
	rc = mdb_dbi_open(txn, NULL, 0, &lmdb->main);
	if (rc == 0 && write->removes_provisional)
		rc = remove_provisional(lmdb, txn, 0, NULL);
	if (rc == 0 && write->final.len)
		rc = put_final(lmdb, txn, write->final);
	if (rc == 0)
		rc = put_provisional(lmdb, txn, &recent, write->provisional);
	if (rc != 0) {
		mdb_txn_abort(txn);
		return rc;
	}
	rc = mdb_txn_commit(txn);
	if (rc == 0)
		lmdb->recent = recent;
	return rc;
}

/* LMDB tells where a value is mapped, not where it is in the file; but a page starts with its own
 * number. */
static int locate_final(struct lmdb_writer *lmdb, uint64_t *offset)
{
	uint32_t key = htobe32(lmdb->commits + 1);
	MDB_txn *txn;
	MDB_val value;
	int rc = mdb_txn_begin(lmdb->env, NULL, MDB_RDONLY, &txn);

	if (rc != 0)
		return rc;
	rc = mdb_get(txn, lmdb->final, &(MDB_val){sizeof(key), &key}, &value);
	if (rc == 0) {
		size_t within = (uintptr_t)value.mv_data % lmdb->page_size;
		size_t page;

		memcpy(&page, (const char *)value.mv_data - within, sizeof(page));
		*offset = (uint64_t)page * lmdb->page_size + within;
	}
	mdb_txn_abort(txn);
	return rc;
}

/* Mapping anew also releases the pages that LMDB has touched, so it is done now and then anyway. */
static int extend(struct lmdb_writer *lmdb, uint64_t needed, uint64_t growth,
		  struct allocator *allocator, struct err *err)
{
	needed = roundup(needed, lmdb->page_size);
	if (needed <= lmdb->allocated && lmdb->commits % COMMITS_PER_MAP != 0)
		return 0;
	int rc = allocator_extend(allocator, lmdb->fd, &lmdb->allocated, needed,
				  roundup(needed + growth, lmdb->page_size), err);
	if (rc != 0)
		return rc;
	rc = mdb_env_set_mapsize(lmdb->env, (size_t)lmdb->allocated);
	lmdb->has_failed = rc != 0;
	return rc == 0 ? 0 : lmdb_error(lmdb, rc, err);
}

static int publish(struct lmdb_writer *lmdb, struct err *err)
{
	const struct folder *folder = lmdb->folder;
	struct block_file_name name = block_file_name(&lmdb->file);

	/* Recovery relies on these pages, and a later LMDB may lay them out in another way. */
	if (lmdb_meta_of(lmdb->fd).commits != 1)
		return err_set(err, -ENOTSUP, "this holdfast cannot read the files that %s writes",
			       mdb_version(NULL, NULL, NULL));
	if (renameat(folder->fd, SEGMENT_DRAFT_NAME, folder->fd, name.text) != 0)
		return err_errno(err, "make %s/%s", folder->path, name.text);
	return folder_sync(folder, err) == 0 ? 0 : -EIO;
}

static int finish_commit(struct lmdb_writer *lmdb, const struct lmdb_write *write,
			 uint64_t *final_offset, struct err *err)
{
	MDB_envinfo info;
	int rc = mdb_env_info(lmdb->env, &info);

	if (rc == 0 && write->final.len)
		rc = locate_final(lmdb, final_offset);
	if (rc != 0)
		return lmdb_error(lmdb, rc, err);
	lmdb->used = ((uint64_t)info.me_last_pgno + 1) * lmdb->page_size;
	if (lmdb->commits == 0 && (rc = publish(lmdb, err)) != 0)
		return rc;
	lmdb->commits++;
	return fstat(lmdb->fd, &lmdb->as_written) == 0 ? 0 : lmdb_error(lmdb, EIO, err);
}

int lmdb_writer_commit(struct lmdb_writer *lmdb, const struct lmdb_write *write,
		       struct allocator *allocator, uint64_t *final_offset, struct err *err)
{
	uint64_t spare = SPARE_PAGES * lmdb->page_size;
	int result = MDB_MAP_FULL;
	int rc = 0;

	for (; rc == 0 && result == MDB_MAP_FULL; spare *= 2) {
		rc = extend(lmdb, lmdb->used + write->final.len + write->provisional.len + spare,
			    write->growth, allocator, err);
		if (rc == 0)
			result = transact(lmdb, write);
	}
	if (rc == 0) {
		rc = result == 0 ? finish_commit(lmdb, write, final_offset, err)
				 : lmdb_error(lmdb, result, err);
		lmdb->has_failed = rc != 0;
	} else if (!lmdb->has_failed && fstat(lmdb->fd, &lmdb->as_written) != 0) {
		lmdb->has_failed = true;
	}
	return rc;
}

bool lmdb_writer_is_sound(const struct lmdb_writer *lmdb)
{
	const struct stat *then = &lmdb->as_written;
	struct stat now;

	return !lmdb->has_failed && lmdb->commits > 0 &&
	       fstatat(lmdb->folder->fd, block_file_name(&lmdb->file).text, &now, 0) == 0 &&
	       now.st_ino == then->st_ino && now.st_size == then->st_size &&
	       now.st_mtim.tv_sec == then->st_mtim.tv_sec &&
	       now.st_mtim.tv_nsec == then->st_mtim.tv_nsec;
}

uint64_t lmdb_writer_used(const struct lmdb_writer *lmdb)
{
	return lmdb->used;
}

uint64_t lmdb_writer_allocated(const struct lmdb_writer *lmdb)
{
	return lmdb->allocated;
}

void lmdb_writer_close(struct lmdb_writer *lmdb)
{
	if (!lmdb)
		return;
	if (lmdb->env)
		mdb_env_close(lmdb->env);
	if (lmdb->fd >= 0)
		close(lmdb->fd);
	if (lmdb->commits == 0)
		unlinkat(lmdb->folder->fd, SEGMENT_DRAFT_NAME, 0);
	free(lmdb);
}
