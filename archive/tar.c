#include "archive/tar.h"

#include <inttypes.h>
#include <stdio.h>

struct header {
	char name[100];
	char mode[8];
	char uid[8];
	char gid[8];
	char size[12];
	char mtime[12];
	char checksum[8];
	char type;
	char link_name[100];
	char magic[6];
	char version[2];
	char owner_and_device[80];
	char prefix[155];
	char unused[12];
};

_Static_assert(sizeof(struct header) == TAR_BLOCK, "a header fills a block");

static uint64_t checksum(struct header header)
{
	const unsigned char *bytes = (const unsigned char *)&header;
	uint64_t sum = 0;

	memset(header.checksum, ' ', sizeof(header.checksum));
	for (size_t i = 0; i < sizeof(header); i++)
		sum += bytes[i];
	return sum;
}

void tar_write_header(char block[TAR_BLOCK], const char *name, uint64_t size, uint64_t mtime)
{
	struct header header = {.mode = "0000600",
				.uid = "0000000",
				.gid = "0000000",
				.type = '0',
				.magic = "ustar",
				.version = {'0', '0'}};

	snprintf(header.name, sizeof(header.name), "%s", name);
	snprintf(header.size, sizeof(header.size), "%011" PRIo64, size);
	snprintf(header.mtime, sizeof(header.mtime), "%011" PRIo64, mtime);
	snprintf(header.checksum, sizeof(header.checksum), "%07" PRIo64, checksum(header));
	memcpy(block, &header, TAR_BLOCK);
}

static bool read_octal(const char *field, size_t width, uint64_t *number)
{
	struct str digits = str_trim(str_of(field, strnlen(field, width)));

	*number = 0;
	for (size_t i = 0; i < digits.len; i++) {
		if (digits.ptr[i] < '0' || digits.ptr[i] > '7')
			return false;
		*number = *number * 8 + (uint64_t)(digits.ptr[i] - '0');
	}
	return digits.len > 0;
}

int tar_read_header(const char block[TAR_BLOCK], struct tar_entry *entry, struct err *err)
{
	struct header header;
	uint64_t sum;

	memcpy(&header, block, TAR_BLOCK);
	*entry = (struct tar_entry){.is_folder = header.type == '5'};
	memcpy(entry->name, header.name, sizeof(header.name));
	if (!read_octal(header.checksum, sizeof(header.checksum), &sum) ||
	    sum != checksum(header) || !read_octal(header.size, sizeof(header.size), &entry->size))
		return err_set(err, -EBADMSG, "a tar header is damaged");
	if (header.prefix[0] || (entry->is_folder ? entry->size != 0 : header.type != '0'))
		return err_set(err, -EBADMSG, "%s is not a plain file", entry->name);
	return 0;
}
