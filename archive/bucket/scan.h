/* The part of archive_scan that reads a bucket: class after class, and by the times in the keys. */
#pragma once

#include "archive/scan.h"

int bucket_scan(const char *url, const struct archive_scan *scan, struct err *err);
