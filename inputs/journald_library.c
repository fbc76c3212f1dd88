#include "inputs/journald_library.h"

SHARED_LIBRARY_DEFINE(libsystemd, LIBSYSTEMD_FUNCTIONS, "libsystemd.so.0", "libsystemd0");
