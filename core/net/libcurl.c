#include "core/net/libcurl.h"

SHARED_LIBRARY_DEFINE(libcurl, LIBCURL_FUNCTIONS, "libcurl.so.4", "libcurl4");
