#include "pipeline/lua/library.h"

SHARED_LIBRARY_DEFINE(liblua, LIBLUA_FUNCTIONS, "liblua5.4.so.0", "liblua5.4-0");
