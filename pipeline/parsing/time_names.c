#include "pipeline/parsing/time_names.h"

#include "core/base/embed.h"
#include "core/base/unicode.h"

#include <ctype.h>

EMBED_TEXT(time_names_text, "pipeline/parsing/time_names.txt");

static const char *const kind_words[] = {"months", "days", "halves"};

static const char *const english[NAME_KIND_COUNT][13] = {
	{"january", "february", "march", "april", "may", "june", "july", "august", "september",
	 "october", "november", "december"},
	{"sunday", "monday", "tuesday", "wednesday", "thursday", "friday", "saturday"},
	{"am", "pm"},
};

static bool is_named(struct str language, struct str name)
{
	return unicode_take_caseless(&language, name) && language.len == 0;
}

int time_names_find(struct time_names *names, struct str locale, struct err *err)
{
	struct str rest = locale;
	struct str language = str_take_while(&rest, isalpha);
	struct buf known = {0};

	*names = (struct time_names){0};
	if (is_named(language, STR("en")) || is_named(language, STR("c")) ||
	    is_named(language, STR("posix")))
		return 0;
	if (is_named(language, STR("no")) || is_named(language, STR("nn")))
		language = STR("nb");
	for (struct str text = str_from(time_names_text), line; str_cut(&text, '\n', &line);) {
		struct str name;
		struct str word;

		str_cut(&line, ' ', &name);
		str_cut(&line, ' ', &word);
		if (str_equal(word, str_from(kind_words[0])))
			buf_printf(&known, ", %.*s", STR_ARG(name));
		for (size_t kind = 0; kind < NAME_KIND_COUNT; kind++)
			if (is_named(language, name) && str_equal(word, str_from(kind_words[kind])))
				names->spellings[kind] = line;
	}
	int rc = names->spellings[0].ptr
			 ? unicode_check(err)
			 : err_set(err, -EINVAL, "the language of \"%.*s\" is not one of en%s",
				   STR_ARG(str_head(locale, 50)), buf_cstr(&known));
	buf_free(&known);
	return rc;
}

/* A name in full or cut short, to no fewer than three letters. Returns its length, or 0. */
static size_t find_english(const char *const names[], struct str text, int *index)
{
	for (int i = 0; names[i]; i++) {
		size_t same = 0;

		while (same < text.len && names[i][same] &&
		       (text.ptr[same] | 0x20) == names[i][same])
			same++;
		if (same >= 3 || !names[i][same]) {
			*index = i;
			return same;
		}
	}
	return 0;
}

bool time_names_take(const struct time_names *names, enum time_name_kind kind, struct str *text,
		     int *index)
{
	struct str groups = names->spellings[kind];
	size_t longest = find_english(english[kind], *text, index);

	for (int i = 0; groups.len; i++) {
		struct str group;

		str_cut(&groups, ';', &group);
		for (struct str spelling; group.len;) {
			struct str rest = *text;

			str_cut(&group, ',', &spelling);
			if (unicode_take_caseless(&rest, spelling) &&
			    text->len - rest.len >= longest) {
				longest = text->len - rest.len;
				*index = i;
			}
		}
	}
	*text = str_skip(*text, longest);
	return longest > 0;
}
