/* Loaded by the check of a redis input. */
#pragma once

#include "core/base/shared_library.h"

#include <hiredis.h>

#define LIBHIREDIS_FUNCTIONS(X) \
	X(freeReplyObject)      \
	X(redisReaderCreate)    \
	X(redisReaderFeed)      \
	X(redisReaderFree)      \
	X(redisReaderGetReply)

SHARED_LIBRARY_DECLARE(libhiredis, LIBHIREDIS_FUNCTIONS);
