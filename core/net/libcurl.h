/* With the thirty libraries that it brings, it would take a third of a quiet agent's memory. */
#pragma once

#include "core/base/shared_library.h"

#define CURL_DISABLE_TYPECHECK	 /* its macros cannot call through a pointer */
#define CURL_DISABLE_DEPRECATION /* of curl_multi_socket_all; see http_client.c */
#include <curl/curl.h>

#define LIBCURL_FUNCTIONS(X)        \
	X(curl_easy_cleanup)        \
	X(curl_easy_escape)         \
	X(curl_easy_getinfo)        \
	X(curl_easy_header)         \
	X(curl_easy_init)           \
	X(curl_easy_pause)          \
	X(curl_easy_setopt)         \
	X(curl_easy_strerror)       \
	X(curl_easy_unescape)       \
	X(curl_free)                \
	X(curl_getdate)             \
	X(curl_global_init)         \
	X(curl_multi_add_handle)    \
	X(curl_multi_assign)        \
	X(curl_multi_cleanup)       \
	X(curl_multi_info_read)     \
	X(curl_multi_init)          \
	X(curl_multi_remove_handle) \
	X(curl_multi_setopt)        \
	X(curl_multi_socket_action) \
	X(curl_multi_socket_all)    \
	X(curl_slist_append)        \
	X(curl_slist_free_all)      \
	X(curl_url)                 \
	X(curl_url_cleanup)         \
	X(curl_url_get)             \
	X(curl_url_set)             \
	X(curl_url_strerror)

SHARED_LIBRARY_DECLARE(libcurl, LIBCURL_FUNCTIONS);
