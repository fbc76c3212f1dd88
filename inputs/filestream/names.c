#include "inputs/filestream/names.h"

#include <ctype.h>
#include <stdlib.h>

enum { LONGEST_GENERATION = 4 }; /* digits; a longer number is a date */

struct str name_file(struct str path)
{
	const char *slash = memrchr(path.ptr, '/', path.len);

	return slash ? str_skip(path, (size_t)(slash - path.ptr) + 1) : path;
}

struct str name_folder(struct str path)
{
	size_t len = path.len - name_file(path).len;

	return str_head(path, len > 1 ? len - 1 : len);
}

static bool is_digit(char byte)
{
	return byte >= '0' && byte <= '9';
}

struct str name_base(struct str path)
{
	size_t first = path.len - name_file(path).len + 1; /* a base is never empty */

	if (path.len >= first + strlen(".gz") && str_ends_with(path, STR(".gz")))
		path.len -= strlen(".gz");
	size_t base_len = path.len;

	/* logrotate's name for a file that a writer made in the middle of a rotation. */
	if (path.len >= first + strlen(".backup") && str_ends_with(path, STR(".backup")))
		path.len -= strlen(".backup");
	if (path.len <= first || !is_digit(path.ptr[path.len - 1]))
		return str_of(path.ptr, base_len);
	for (size_t at = path.len - 1; at >= first; at--) {
		char byte = path.ptr[at];

		/* After a hyphen a short number tells siblings apart, as in worker-1. */
		if (byte == '.' || (byte == '-' && path.len - at - 1 > LONGEST_GENERATION))
			base_len = at;
		else if (!is_digit(byte) && byte != '_' && byte != '-')
			break;
	}
	return str_of(path.ptr, base_len);
}

bool name_derives_from(struct str path, struct str original)
{
	struct str name = name_file(path);
	struct str rest = name_file(name_base(original));
	struct str stem;

	str_cut(&rest, '.', &stem);
	return str_starts_with(name, stem) &&
	       (name.len == stem.len || !isalnum((unsigned char)name.ptr[stem.len]));
}

/* The N of ".N" or ".N.gz"; -1 for any other ending. */
static long generation(const char *ending)
{
	if (*ending != '.')
		return -1;
	size_t digits = strspn(ending + 1, "0123456789");
	const char *rest = ending + 1 + digits;
	bool is_number = digits > 0 && digits <= LONGEST_GENERATION;

	return is_number && (!*rest || strcmp(rest, ".gz") == 0) ? strtol(ending + 1, NULL, 10)
								 : -1;
}

int name_compare_endings(const char *a, const char *b)
{
	long a_generation = generation(a);
	long b_generation = generation(b);

	if (a_generation != b_generation)
		return a_generation > b_generation ? -1 : 1;
	return strverscmp(a, b);
}

bool name_add_undated(struct buf *out, struct str path)
{
	struct str name = name_file(path);
	const char *extension = memrchr(name.ptr, '.', name.len);
	const char *cut = NULL;

	if (!extension || extension == name.ptr || !is_digit(extension[-1]))
		return false;
	for (const char *at = extension - 1; at > name.ptr; at--) {
		if (*at == '.' || *at == '-' || *at == '_')
			cut = at;
		else if (!is_digit(*at) && !(*at == 'T' && is_digit(at[-1])))
			break;
	}
	if (!cut)
		return false;
	buf_add(out, path.ptr, (size_t)(cut - path.ptr));
	buf_add_str(out, str_skip(path, (size_t)(extension - path.ptr)));
	return true;
}

bool name_is_dated(struct str path)
{
	struct buf undated = {0};
	bool is_dated = name_add_undated(&undated, path);

	buf_free(&undated);
	return is_dated;
}

bool name_add_original(struct buf *out, struct str path)
{
	struct str name = name_file(path);
	struct str folder = str_head(path, path.len - name.len);
	struct str ending;

	if (!str_cut_last(&name, '.', &ending) ||
	    !(str_equal(ending, STR("gz")) || str_equal(ending, STR("tmp")) ||
	      (ending.len == strlen("XXXXXX") && str_take_char(&name, '.'))))
		return false;
	buf_add_str(out, folder);
	buf_add_str(out, name);
	return true;
}

/* mkstemp's letters, as far as they can be told from a word or a number. */
static bool looks_random(struct str letters)
{
	bool has_capital = false;
	bool has_other = false;

	for (size_t i = 0; i < letters.len; i++) {
		unsigned char letter = (unsigned char)letters.ptr[i];

		if (!isalnum(letter))
			return false;
		has_capital = has_capital || (i > 0 && isupper(letter));
		has_other = has_other || islower(letter);
	}
	return letters.len == strlen("XXXXXX") && has_capital && has_other;
}

bool name_is_temporary(struct str name)
{
	struct str ending;

	if (str_ends_with(name, STR("~")) || str_starts_with(name, STR(".goutputstream-")) ||
	    str_starts_with(name, STR(".#")) ||
	    (str_starts_with(name, STR("#")) && str_ends_with(name, STR("#"))))
		return true;
	if (!str_take_char(&name, '.') || !str_cut_last(&name, '.', &ending))
		return false;
	/* vim goes on from .swp to .swo and down the alphabet. */
	return (ending.len == strlen("swp") && str_starts_with(ending, STR("sw"))) ||
	       str_equal(ending, STR("swpx")) || str_equal(ending, STR("kate-swp")) ||
	       looks_random(ending);
}
