/* Loaded by the check of a journald input. */
#pragma once

#include "core/base/shared_library.h"

#include <systemd/sd-journal.h>

#define LIBSYSTEMD_FUNCTIONS(X)                \
	X(sd_id128_get_boot)                   \
	X(sd_id128_to_string)                  \
	X(sd_journal_add_conjunction)          \
	X(sd_journal_add_disjunction)          \
	X(sd_journal_add_match)                \
	X(sd_journal_close)                    \
	X(sd_journal_enumerate_available_data) \
	X(sd_journal_enumerate_unique)         \
	X(sd_journal_flush_matches)            \
	X(sd_journal_get_cursor)               \
	X(sd_journal_get_data)                 \
	X(sd_journal_get_fd)                   \
	X(sd_journal_get_monotonic_usec)       \
	X(sd_journal_get_realtime_usec)        \
	X(sd_journal_has_persistent_files)     \
	X(sd_journal_has_runtime_files)        \
	X(sd_journal_next)                     \
	X(sd_journal_open)                     \
	X(sd_journal_open_directory)           \
	X(sd_journal_open_files)               \
	X(sd_journal_previous)                 \
	X(sd_journal_process)                  \
	X(sd_journal_query_unique)             \
	X(sd_journal_reliable_fd)              \
	X(sd_journal_restart_data)             \
	X(sd_journal_seek_cursor)              \
	X(sd_journal_seek_head)                \
	X(sd_journal_seek_realtime_usec)       \
	X(sd_journal_seek_tail)                \
	X(sd_journal_set_data_threshold)       \
	X(sd_journal_test_cursor)

SHARED_LIBRARY_DECLARE(libsystemd, LIBSYSTEMD_FUNCTIONS);
