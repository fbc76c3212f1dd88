#include "pipeline/substitution.h"

#include "core/base/utf8.h"

#include <ctype.h>

enum regex_result substitution_next(struct substitution *walk, struct regex *regex)
{
	while (walk->searched <= walk->subject.len) {
		enum regex_result result = regex_search(regex, walk->subject, walk->searched);
		struct str match = result == REGEX_MATCH ? regex_group(regex, 0) : STR_NONE;

		if (!match.ptr)
			return MIN(result, REGEX_NO_MATCH);
		size_t end = (size_t)(match.ptr - walk->subject.ptr) + match.len;
		if (match.len > 0 && end > walk->searched) {
			walk->searched = end;
			return REGEX_MATCH;
		}
		size_t from = MAX(end, walk->searched);
		size_t width = from < walk->subject.len
				       ? utf8_char_length(str_skip(walk->subject, from))
				       : 0;
		walk->searched = from + MAX(width, 1);
		if (!walk->has_changed || end > walk->copied)
			return REGEX_MATCH;
	}
	return REGEX_NO_MATCH;
}

bool substitution_skip(struct substitution *walk, struct buf *out, struct str part)
{
	size_t start = (size_t)(part.ptr - walk->subject.ptr);

	if (start < walk->copied)
		return false;
	buf_add(out, walk->subject.ptr + walk->copied, start - walk->copied);
	walk->copied = start + part.len;
	walk->has_changed = true;
	return true;
}

bool substitution_is_overgrown(const struct substitution *walk, const struct buf *out)
{
	return out->len > 64 * KIB && out->len / 2 > walk->subject.len;
}

void substitution_finish(const struct substitution *walk, struct buf *out)
{
	buf_add_str(out, str_skip(walk->subject, walk->copied));
}

static struct str find_group(const struct regex *regex, struct str name)
{
	uint64_t number;

	if (str_to_u64(name, &number))
		return number <= regex_group_count(regex) ? regex_group(regex, (size_t)number)
							  : STR_NONE;
	for (size_t group = 1; group <= regex_group_count(regex); group++) {
		const char *known = regex_group_name(regex, group);

		if (known && str_equal(str_from(known), name) && regex_group(regex, group).ptr)
			return regex_group(regex, group);
	}
	return STR_NONE;
}

/* Takes the name that follows a $ from the front; it is empty if there is none. */
static struct str take_name(struct str *rest)
{
	bool is_braced = str_starts_with(*rest, STR("{"));
	struct str text = str_skip(*rest, is_braced);
	struct str name = str_head(text, 0);

	while (name.len < text.len &&
	       (isalnum((unsigned char)text.ptr[name.len]) || text.ptr[name.len] == '_'))
		name.len++;
	text = str_skip(text, name.len);
	if (name.len == 0 || (is_braced && !str_starts_with(text, STR("}"))))
		return STR_NONE;
	*rest = str_skip(text, is_braced);
	return name;
}

void substitution_add_template(struct buf *out, const struct regex *regex, struct str template)
{
	struct str text;

	while (str_cut(&template, '$', &text)) {
		struct str name = take_name(&template);

		buf_add_str(out, text);
		buf_add_str(out, name.len ? find_group(regex, name) : STR("$"));
		if (!name.len && str_starts_with(template, STR("$")))
			template = str_skip(template, 1);
	}
	buf_add_str(out, text);
}

static bool has_group(const struct regex *regex, struct str name)
{
	uint64_t number;

	if (str_to_u64(name, &number))
		return number <= regex_group_count(regex);
	for (size_t group = 1; group <= regex_group_count(regex); group++)
		if (regex_group_name(regex, group) &&
		    str_equal(str_from(regex_group_name(regex, group)), name))
			return true;
	return false;
}

int substitution_check_template(const struct regex *regex, struct str template, struct err *err)
{
	while (template.len) {
		if (str_take(&template, STR("$$")))
			continue;
		char symbol = template.ptr[0];
		template = str_skip(template, 1);
		struct str digit = str_head(template, 1);
		struct str name = symbol == '$' ? take_name(&template) : STR_NONE;

		if (symbol == '\\' && !str_equal(digit, STR("0")) && has_group(regex, digit))
			return err_set(err, -EINVAL, "write $%.*s for the group, not \\%.*s",
				       STR_ARG(digit), STR_ARG(digit));
		if (name.len && !has_group(regex, name))
			return err_set(
				err, -EINVAL,
				"the pattern has no group \"%.*s\"; write $${1} for a group "
				"that a letter, digit or _ follows, and $$ for a dollar sign",
				STR_ARG(str_head(name, 100)));
	}
	return 0;
}
