/* The `db` of Fluent Bit's tail input: an SQLite table with a row for each file. Newer versions add
 * a hash of the bytes before the offset, which tells a rewritten file from the one that was read.
 */
#include "agent/import/saved_offsets.h"

#include "core/base/shared_library.h"

#include <sqlite3.h>

#define LIBSQLITE3_FUNCTIONS(X) \
	X(sqlite3_close)        \
	X(sqlite3_column_int64) \
	X(sqlite3_column_text)  \
	X(sqlite3_column_type)  \
	X(sqlite3_db_config)    \
	X(sqlite3_errmsg)       \
	X(sqlite3_finalize)     \
	X(sqlite3_open_v2)      \
	X(sqlite3_prepare_v2)   \
	X(sqlite3_step)

SHARED_LIBRARY_DECLARE(libsqlite3, LIBSQLITE3_FUNCTIONS);
SHARED_LIBRARY_DEFINE(libsqlite3, LIBSQLITE3_FUNCTIONS, "libsqlite3.so.0", "libsqlite3-0");

enum column { ID, NAME, OFFSET, INODE, MARKER, MARKER_LENGTH };

#define QUERY(markers) "SELECT id, name, offset, inode, " markers " FROM in_tail_files"

static uint64_t number_in(sqlite3_stmt *row, enum column column)
{
	return (uint64_t)libsqlite3.sqlite3_column_int64(row, (int)column);
}

static int add_row(struct saved_offsets *offsets, sqlite3_stmt *row, struct err *err)
{
	bool has_numbers = libsqlite3.sqlite3_column_type(row, OFFSET) == SQLITE_INTEGER &&
			   libsqlite3.sqlite3_column_type(row, INODE) == SQLITE_INTEGER;
	const char *name = (const char *)libsqlite3.sqlite3_column_text(row, NAME);
	struct saved_offset saved = {.identity = SAVED_BY_INODE,
				     .offset = number_in(row, OFFSET),
				     .inode = number_in(row, INODE),
				     .marker = number_in(row, MARKER),
				     .marker_length = number_in(row, MARKER_LENGTH)};

	if (!name || !has_numbers || saved.offset > INT64_MAX ||
	    saved.marker_length > MAX_MARKER_LENGTH)
		return err_set(err, -EINVAL, "row %llu: expected a name, an offset and an inode",
			       (unsigned long long)number_in(row, ID));
	if (saved.offset == 0)
		saved.marker_length = 0;
	saved.path = arena_copy(offsets->arena, str_from(name)).ptr;
	*array_add(offsets) = saved;
	return 0;
}

static int add_rows(struct saved_offsets *offsets, sqlite3 *database, struct err *err)
{
	sqlite3_stmt *rows = NULL;
	int rc = 0;
	int status;

	/* A view could compute for ever. */
	libsqlite3.sqlite3_db_config(database, SQLITE_DBCONFIG_ENABLE_VIEW, 0, (int *)NULL);
	status = libsqlite3.sqlite3_prepare_v2(database, QUERY("offset_marker, offset_marker_size"),
					       -1, &rows, NULL);
	if (status == SQLITE_ERROR)
		status = libsqlite3.sqlite3_prepare_v2(database, QUERY("0, 0"), -1, &rows, NULL);
	while (rows && rc == 0 && (status = libsqlite3.sqlite3_step(rows)) == SQLITE_ROW)
		rc = add_row(offsets, rows, err);
	if (rc == 0 && status != SQLITE_DONE)
		rc = err_set(err, -EINVAL, "%s", libsqlite3.sqlite3_errmsg(database));
	libsqlite3.sqlite3_finalize(rows);
	return rc;
}

int saved_offsets_query_fluent_bit(struct saved_offsets *offsets, const char *path, struct err *err)
{
	sqlite3 *database;
	int rc = shared_library_load(&libsqlite3.library, err);

	if (rc != 0)
		return rc;
	if (libsqlite3.sqlite3_open_v2(path, &database, SQLITE_OPEN_READWRITE, NULL) == SQLITE_OK)
		rc = add_rows(offsets, database, err);
	else
		rc = err_set(err, -EIO, "%s", libsqlite3.sqlite3_errmsg(database));
	libsqlite3.sqlite3_close(database);
	return rc;
}
