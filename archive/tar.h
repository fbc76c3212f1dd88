/* The ustar header, as far as an archive of plain files with short names needs it. */
#pragma once

#include "core/base/err.h"
#include "core/base/str.h"

enum { TAR_BLOCK = 512 };

struct tar_entry {
	char name[101];
	uint64_t size;
	bool is_folder;
};

/* The zeroes that follow a file of this size. */
static inline size_t tar_padding(uint64_t size)
{
	return (size_t)(0 - size) % TAR_BLOCK;
}

void tar_write_header(char block[TAR_BLOCK], const char *name, uint64_t size, uint64_t mtime);

/* Refuses links, devices and extended headers, by which tar could unpack something other than what
 * the entries say. */
int tar_read_header(const char block[TAR_BLOCK], struct tar_entry *entry, struct err *err);
