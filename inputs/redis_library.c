#include "inputs/redis_library.h"

#define QUOTED(text) #text
#define EXPANDED(macro) QUOTED(macro)

/* Its structs differ between versions, so it must be the one of the header. */
#define VERSION EXPANDED(HIREDIS_SONAME)

SHARED_LIBRARY_DEFINE(libhiredis, LIBHIREDIS_FUNCTIONS, "libhiredis.so." VERSION,
		      "libhiredis" VERSION);
