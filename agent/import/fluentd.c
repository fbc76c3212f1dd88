/* A pos_file has a line for each file: its path, offset and inode, the last two in hex, with tabs
 * between them. Lines are changed in place, and a file that is watched again gets a new one. */
#include "agent/import/saved_offsets.h"

#include "core/base/utf8.h"

#define UNWATCHED UINT64_MAX

static bool parse_hex(struct str text, uint64_t *number)
{
	char digits[17] = "";

	if (text.len == 0 || text.len >= sizeof(digits))
		return false;
	memcpy(digits, text.ptr, text.len);
	*number = strtoull(digits, NULL, 16);
	return strspn(digits, "0123456789abcdefABCDEF") == text.len;
}

int saved_offsets_parse_fluentd(struct saved_offsets *offsets, struct str text, struct err *err)
{
	text = utf8_without_bom(text);
	for (size_t number = 1; text.len; number++) {
		struct saved_offset saved = {.identity = SAVED_BY_INODE};
		struct str line;
		struct str path;
		struct str offset;

		str_cut(&text, '\n', &line);
		line = str_trim(line);
		if (line.len == 0)
			continue;
		if (!str_cut(&line, '\t', &path) || !str_cut(&line, '\t', &offset) ||
		    !parse_hex(offset, &saved.offset) || !parse_hex(line, &saved.inode))
			return err_set(
				err, -EINVAL,
				"line %zu: expected a path, an offset and an inode, with tabs "
				"between them",
				number);
		saved.path = arena_copy(offsets->arena, path).ptr;
		if (saved.offset != UNWATCHED && saved.inode != 0)
			*array_add(offsets) = saved;
	}
	return 0;
}
